"""Rubin's rules: one estimate, and tests, from the fits to several imputations."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from riskfold.core.types import Floats, Ints
from riskfold.kernels.newton import independent_columns


def pooled_ratio(each: Floats, together: float, degrees: int) -> tuple[float, int, float]:
    """Chan and Meng's (2022) test, known as D4, in the form that `Pooled.test` has.

    It takes the likelihood-ratio statistic of `each` imputation, and that of the mean of their log likelihoods.
    """
    t = max(degrees, 1) * (len(each) - 1)
    increase = max((len(each) + 1) / t * (float(each.mean()) - together), 1e-12)
    return together / (1 + increase), degrees, t * (1 + 1 / increase) ** 2


@dataclass(frozen=True)
class Pooled:
    coefficients: Floats
    #: The mean of the fits' covariances, and the covariance between their estimates times 1 + 1 / `count`.
    within: Floats
    between: Floats
    count: int
    #: The degrees of freedom that complete data would leave.
    complete: float = math.inf

    @classmethod
    def of(cls, fits: Iterable[tuple[Floats, Floats]], complete: float = math.inf) -> Self:
        """From two or more pairs of coefficients and their covariance."""
        estimates, total = [], np.zeros(())
        for coefficients, covariance in fits:
            estimates.append(coefficients)
            total = total + covariance
        count, mean = len(estimates), np.mean(estimates, axis=0)
        departures = np.array(estimates) - mean
        between = departures.T @ departures * (1 + 1 / count) / (count - 1)
        return cls(mean, total / count, between, count, complete)

    @property
    def covariance(self) -> Floats:
        return self.within + self.between

    def missing_share(self, weights: Floats) -> Floats:
        """For each contrast, a row of `weights`: the share of its variance that is due to the gaps."""
        between, total = (np.einsum("ij,ij->i", weights @ v, weights) for v in (self.between, self.covariance))
        return np.clip(between / np.maximum(total, 1e-300), 0.0, 1 - 1e-12)

    def degrees(self, weights: Floats) -> Floats:
        """Barnard and Rubin's (1999) degrees of freedom for each contrast."""
        share = self.missing_share(weights)
        return 1 / np.maximum(share**2 / (self.count - 1) + 1 / (self._observed * (1 - share)), 1e-18)

    @property
    def _observed(self) -> float:
        return self.complete * (1 - 2 / (self.complete + 3))

    def test(self, tested: Ints) -> tuple[float, int, float]:
        """That the coefficients at these places are all zero: F times its numerator's degrees of freedom,
        those degrees, and the denominator's.

        It is Li, Raghunathan and Rubin's (1991) Wald test, known as D1. For one coefficient it is the t test.
        """
        tested = tested[independent_columns(self.within[np.ix_(tested, tested)])]
        if not (size := len(tested)):
            return math.nan, 0, math.inf
        among, values = np.ix_(tested, tested), self.coefficients[tested]
        increase = float(np.trace(np.linalg.solve(self.within[among], self.between[among]))) / size
        statistic = float(values @ np.linalg.solve(self.within[among], values)) / (1 + increase)
        if size == 1:
            return statistic, size, float(self.degrees(np.eye(len(self.coefficients))[tested])[0])
        return statistic, size, self._denominator(size, max(increase, 1e-12))

    def _denominator(self, size: int, increase: float) -> float:
        """Reiter's (2007), which never passes the complete data's; for large samples it is Li's own."""
        t, observed = size * (self.count - 1), self._observed
        a = increase * t / max(t - 2, 1)
        near, far = observed - 2 * (1 + a), observed - 4 * (1 + a)
        if t <= 4 or far <= 0:
            few = t * (1 + 1 / size) * (1 + 1 / increase) ** 2 / 2
            return 1 / (1 / few + (1 + increase) / observed)
        if math.isinf(observed):
            return 4 + (t - 4) * (1 + 1 / a) ** 2
        terms = near / (1 + a) ** 2 + (8 * near / far + 4) / (1 + a) + 4 / near + (16 * near / far + 8) / far
        return 4 + far / (1 + a**2 * terms / (t - 4))
