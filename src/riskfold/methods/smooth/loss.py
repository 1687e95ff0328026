"""The likelihood that a smooth model climbs: its family's, aimed at the times that are asked about."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from riskfold.methods.families import Family, family_of
from riskfold.methods.families.fading import find_strengths
from riskfold.methods.smooth.sums import SmoothSum
from riskfold.outcomes import Outcome

#: The weight of an event after the last horizon. Effects often fade, so this aims the curves at the time asked
#: about. With few events before the horizon, the later ones count for more.
_LATE, _FEW_EVENTS = 0.2, 10


class _Period(NamedTuple):
    """The likelihood of one period's events, its weight, and the factor of the first sum in it."""

    family: Family
    weight: float
    strength: float = 1.0


class SmoothLoss:
    """For sums that have intercepts of their own. `residual` and `curvature` are (sums, patients)."""

    def __init__(self, outcome: Outcome, aimed: bool, information: float) -> None:
        self.family, self._information = family_of(outcome).for_penalty(), information
        self.constants = self.family.start()
        #: Sums or thresholds that bear on each other are updated in turn, which takes more rounds.
        self.passes = 1 + (len(self.constants) > 1)
        self._outcome = self._early = outcome
        self._periods: list[_Period] = []
        self._late: list[_Period] = []
        if aimed and (windows := outcome.reported_windows) is not None and len(windows):
            last = float(windows.sum(axis=1).max())
            early, late = outcome.between(-np.inf, last), outcome.between(last, np.inf)
            if early.events and late.events:
                weight = _LATE + (1 - _LATE) * _FEW_EVENTS / (_FEW_EVENTS + early.events)
                self._early, self._late = early, [_Period(family_of(late), weight)]
                self._periods = [_Period(family_of(early), 1.0), *self._late]
        self.aimed = bool(self._late)
        self.eta = np.zeros((len(self.family.sums), len(outcome)))
        self._differentiate()

    def follow(self, sums: Sequence[SmoothSum]) -> None:
        """Move to these sums, and bring any variance or thresholds up to date."""
        self.eta = eta = np.array([one.eta for one in sums])
        self.family = self.family.rescaled(eta, self.constants, degrees_of(sums))
        if len(self.constants) > len(sums):
            point, none = self.family.at(eta, self.constants), np.zeros((eta.shape[1], 0))
            step = np.linalg.solve(point.information(none), point.score(none))
            while self.family.at(eta, self.constants + step).loss > point.loss + 1e-9:
                step /= 2
            self.constants = self.constants + step
        self._differentiate()

    def fade(self) -> bool:
        """Give the first sum its strength between each horizon and the next. False if there is one period."""
        changes, strengths = find_strengths(self._outcome, self.eta[0], any_time=False)
        if changes:
            self._periods = [
                _Period(family_of(self._early.between(*span)), 1.0, strength)
                for span, strength in zip(pairwise((-np.inf, *changes, np.inf)), strengths, strict=True)
            ] + [late._replace(strength=strengths[-1]) for late in self._late]
            self._differentiate()
        return bool(changes)

    def _differentiate(self) -> None:
        if not self._periods:
            point = self.family.at(self.eta, self.constants)
            self.residual, self.curvature = (
                self._information * point.residual,
                self._information * point.curvature,
            )
            return
        self.residual, self.curvature = np.zeros((2, *self.eta.shape))
        for family, weight, strength in self._periods:
            # A competing event that is too rare in a period has no sum there.
            own = slice(len(family.sums))
            factors = np.ones((len(family.sums), 1))
            factors[0] = strength
            point = family.at(factors * self.eta[own], self.constants)
            self.residual[own] += self._information * weight * factors * point.residual
            self.curvature[own] += self._information * weight * factors**2 * point.curvature


def degrees_of(sums: Sequence[SmoothSum]) -> float:
    """The effective number of coefficients, raised so that a score's predictive variance is that of generalised
    cross-validation. It then stays honest where predictors outnumber patients."""
    patients = len(sums[0].eta)
    inflation = (patients / max(patients - sum(1 + float(one.degrees.sum()) for one in sums), 1)) ** 2
    return min(patients * (inflation - 1) / (inflation + 1), patients - 1)
