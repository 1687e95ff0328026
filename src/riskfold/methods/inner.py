"""Inner cross-validation: the one loop by which every method chooses among its candidates.

A method offers a scorer. It is given a fold, and answers for a whole path of candidates at once, such as all
penalties or all numbers of iterations. That is where a method's speed comes from.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.errors import FitError
from riskfold.core.prediction import Prediction, pool
from riskfold.core.splits import Resampling, Split
from riskfold.core.types import Floats

Scored = TypeVar("Scored")
Key = TypeVar("Key")


@dataclass(frozen=True)
class InnerFold:
    """A scorer learns from `train` alone, and is judged on `test`. One that keeps arrays uses `split`."""

    cohort: Cohort
    split: Split
    #: For any validation within this fold.
    inner: Resampling

    @cached_property
    def train(self) -> Cohort:
        return self.cohort.take(self.split.train)

    @cached_property
    def test(self) -> Cohort:
        return self.cohort.take(self.split.test)


class Losses(NamedTuple):
    """A fold's summed held-out loss for each candidate, and the weight of the patients that it sums over."""

    total: Floats
    weight: float


class PooledFolds(NamedTuple):
    """A candidate's held-out predictions in one repeat, and the number of folds that gave them."""

    prediction: Prediction
    folds: int


def cross_validate(
    cohort: Cohort, inner: Resampling, scorer: Callable[[InnerFold], Scored | None]
) -> Iterator[list[tuple[Split, Scored]]]:
    """For each repeat, what `scorer` makes of each fold. It answers None for a fold that it cannot use."""
    for repeat, splits in enumerate(inner.splits(cohort)):
        scored = []
        for number, split in enumerate(splits):
            within = Resampling(1, inner.folds, (*inner.seed, repeat, number))
            if len(split.train) and (score := scorer(InnerFold(cohort, split, within))) is not None:
                scored.append((split, score))
        yield scored


def mean_losses(
    cohort: Cohort, inner: Resampling, scorer: Callable[[InnerFold], Losses | None], choosing: str
) -> Floats:
    """Each candidate's held-out loss per patient; infinite for one that broke down in some fold."""
    return per_patient([one for scored in cross_validate(cohort, inner, scorer) for _, one in scored], choosing)


def per_patient(folds: Sequence[Losses], choosing: str) -> Floats:
    if not (weight := sum(fold.weight for fold in folds)):
        raise FitError(f"There are too few patients, or too few with each outcome, to choose {choosing}.")
    total = sum((fold.total for fold in folds), np.zeros(1))
    return np.where(np.isnan(total), np.inf, total / weight)


def pooled_predictions(
    cohort: Cohort, inner: Resampling, scorer: Callable[[InnerFold], Mapping[Key, Prediction] | None]
) -> Iterator[tuple[Key, PooledFolds]]:
    """For a criterion that is no sum over patients: each candidate's predictions, once for each repeat."""
    for scored in cross_validate(cohort, inner, scorer):
        for key in dict.fromkeys(key for _, predictions in scored for key in predictions):
            yield key, _pooled(scored, key, len(cohort))


def _pooled(scored: Sequence[tuple[Split, Mapping[Key, Prediction]]], key: Key, patients: int) -> PooledFolds:
    parts = [(split.test, predictions[key]) for split, predictions in scored if key in predictions]
    return PooledFolds(pool(parts, patients), len(parts))
