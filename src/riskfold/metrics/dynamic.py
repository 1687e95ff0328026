"""Figures that sum up a risk over all the times at which it is updated (Rizopoulos, 2016).

The dynamic discrimination index (DDI) of a horizon is its AUC averaged from the first landmark to the last,
each landmark weighted by the chance that a pair of patients can be compared there. The integrated prediction
error of a landmark is its Brier score averaged over the times of the events within the longest horizon.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riskfold.core.prediction import Prediction
from riskfold.core.types import Floats, Ints
from riskfold.metrics.accuracy import auc_estimate, brier_estimate, weighted_auc
from riskfold.metrics.events import Events
from riskfold.metrics.follow_up import FollowUp
from riskfold.metrics.statistic import Statistic, Statistics, average, combine, derived


def landmark_nodes(landmarks: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights that integrate from the first landmark to the last."""
    first, last = min(landmarks), max(landmarks)
    if first == last:
        return np.array([first]), np.ones(1)
    nodes, weights = np.polynomial.legendre.leggauss(15)
    return first + (last - first) * (nodes + 1) / 2, weights / 2


class _Term(NamedTuple):
    """One window of a weighted mean, and its column in a prediction."""

    column: int
    weight: float
    events: Events


class Integrals:
    """The windows and weights of one sample, for any number of models. Risks are at `windows`."""

    def __init__(
        self,
        follow_up: FollowUp,
        landmarks: tuple[float, ...],
        horizons: tuple[float, ...],
        windows: Floats,
        clusters: Ints | None = None,
    ) -> None:
        self._follow_up, self._landmarks, self._horizons, self._clusters = (
            follow_up,
            landmarks,
            horizons,
            clusters,
        )
        self._columns = {(t, h): column for column, (t, h) in enumerate(windows.tolist())}

    @cached_property
    def by_horizon(self) -> dict[float, list[_Term]]:
        landmarks, weights = landmark_nodes(self._landmarks)
        free, terms = self._follow_up.event_free(landmarks), {}
        before = self._follow_up.incidence(landmarks)[0]
        for horizon in self._horizons:
            cases = self._follow_up.incidence(landmarks + horizon)[0] - before
            pairs = zip(landmarks.tolist(), weights * cases * np.maximum(free - cases, 0), strict=True)
            terms[horizon] = [self._term(landmark, horizon, weight) for landmark, weight in pairs]
        return terms

    @cached_property
    def by_landmark(self) -> dict[float, list[_Term]]:
        """The error at an event's time is interpolated between the horizons, from zero at the landmark."""
        longest, terms = max(self._horizons), {}
        for landmark in self._landmarks:
            horizons = sorted(h for t, h in self._columns if t == landmark)
            case = self._follow_up.within(landmark, longest).case
            delays, shares = self._follow_up.time[case > 0] - landmark, case[case > 0] / (case.sum() or 1)
            hats = np.eye(len(horizons) + 1)[1:]
            terms[landmark] = [
                self._term(landmark, horizon, shares @ np.interp(delays, [0, *horizons], hat))
                for horizon, hat in zip(horizons, hats, strict=True)
            ]
        return terms

    def _term(self, landmark: float, horizon: float, weight: float) -> _Term:
        events = self._follow_up.within(landmark, horizon).within(self._clusters)
        return _Term(self._columns[landmark, horizon], float(weight), events)

    def ddi(self, risks: Floats) -> list[Statistic]:
        """For each horizon, without intervals."""
        return [_over(terms, risks, _auc_alone) for terms in self.by_horizon.values()]

    def error(self, risks: Floats) -> Statistic:
        """The mean over landmarks."""
        return combine([_error(terms, risks) for terms in self.by_landmark.values()])

    def statistics(self, predictions: Sequence[Prediction], rankings: Sequence[Floats] = ()) -> Statistics:
        """Both figures, averaged over repeats. Intervals take the windows' weights as known."""
        rankings = rankings or [prediction.value for prediction in predictions]
        ddi = [[_over(terms, own, auc_estimate) for terms in self.by_horizon.values()] for own in rankings]
        errors = [[_error(terms, p.value) for terms in self.by_landmark.values()] for p in predictions]
        return {
            "ddi": average(map(combine, ddi)),
            "integrated_error": average(map(combine, errors)),
            "ddi_by_horizon": [
                {"horizon": horizon, "ddi": average(repeats)}
                for horizon, repeats in zip(self.by_horizon, zip(*ddi, strict=True), strict=True)
            ],
            "integrated_error_by_landmark": [
                {"landmark": landmark, "horizon": max(self._horizons), "integrated_error": average(repeats)}
                for landmark, repeats in zip(self.by_landmark, zip(*errors, strict=True), strict=True)
            ],
        }


def _auc_alone(events: Events, risk: Floats) -> Statistic:
    events, risk = events.answered(risk)
    if events.no_contrast:
        return Statistic.undefined(events.no_contrast)
    return Statistic(weighted_auc(events.case, events.control, risk))


def _over(terms: list[_Term], risks: Floats, figure: Callable[[Events, Floats], Statistic]) -> Statistic:
    parts = [figure(term.events, risks[:, term.column]) for term in terms]
    return combine(parts, [term.weight for term in terms])


def _error(terms: list[_Term], risks: Floats) -> Statistic:
    # The weight that the terms lack belongs to the landmark itself, where there is no error.
    share = sum(term.weight for term in terms)
    error = _over(terms, risks, brier_estimate)
    return derived(share * error.value, [error], [share], error.scale)
