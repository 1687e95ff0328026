"""The differences between two models' figures, on the patients whom both answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from riskfold.core.prediction import Prediction
from riskfold.metrics.assessment import NAMES
from riskfold.metrics.statistic import Statistic, Statistics, difference

#: What says where an entry of a list belongs.
PLACES = ("landmark", "horizon", "level", "threshold", "patients", "events")


def on_same_patients(
    first: Sequence[Prediction], second: Sequence[Prediction]
) -> tuple[Sequence[Prediction], Sequence[Prediction]]:
    """Both models' repeats, with no answer wherever either has none. A single repeat pairs with all the
    other's. For a model that loses no answer, the very sequence given is returned."""
    return _within(first, second), _within(second, first)


def _within(own: Sequence[Prediction], other: Sequence[Prediction]) -> Sequence[Prediction]:
    pairs = [(own[r % len(own)], other[r % len(other)]) for r in range(max(len(own), len(other)))]
    loses = any((np.isnan(b.value) & ~np.isnan(a.value)).any() for a, b in pairs)
    return [_only_where(a, b) for a, b in pairs] if loses else own


def _only_where(prediction: Prediction, other: Prediction) -> Prediction:
    known = other.answered
    kept: dict[str, Any] = {
        name: np.where(known, array.T, np.nan).T for name, array in prediction.arrays().items()
    }
    if prediction.value.ndim == 2:
        kept["value"] = np.where(np.isnan(other.value), np.nan, prediction.value)
    return replace(prediction, **kept)


def differences(first: Statistics, second: Statistics) -> Statistics:
    """The first model's estimates minus the second's, for figures in which one direction is better."""
    found: Statistics = {}
    for name, part in first.items():
        other = second.get(name)
        if name in PLACES:
            found[name] = part
        elif isinstance(part, list) and isinstance(other, list):
            found[name] = list(map(differences, part, other))
        elif isinstance(part, Statistic) and isinstance(other, Statistic) and NAMES[name].comparable:
            found[name] = replace(difference(part, other), unseen=_unseen(name, part, other))
    return found


def _unseen(name: str, first: Statistic, second: Statistic) -> float:
    """The variance of a difference that does not show in the patients on whom the models differ."""
    if NAMES[name].of_calls and (patients := min(first.size, second.size)):
        # They may agree on all of a few patients. This is as if each had alone been right about one more.
        return 2 / patients**2
    # What noise adds to a distance need not be the same for both.
    return ((first.excess + second.excess) / 4) ** 2
