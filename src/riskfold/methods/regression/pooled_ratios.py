"""Likelihood-ratio tests over several imputations."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from riskfold.core.types import Floats, Ints
from riskfold.kernels.newton import Maximum, Point, maximum
from riskfold.methods.regression.estimation import Solution
from riskfold.methods.regression.inference import Test, ratio_test
from riskfold.metrics.rubin import pooled_ratio


class PooledRatios:
    """It is also the objective that the tests need: the mean of the imputations' log likelihoods, for their
    matrices one below another. A patient is never in a risk set with another imputation's patients."""

    weighted = False

    def __init__(self, solutions: Sequence[Solution]) -> None:
        self._solutions, self._family = solutions, solutions[0].family
        self.sums, self.start = self._family.sums, self._family.start

    def test(self, tested: Ints) -> Test:
        """That the coefficients at these places are all zero."""
        each = [ratio_test(self._family, one.z, one.original, tested).statistic for one in self._solutions]
        together = ratio_test(self, *self._together, tested)
        return Test.of(*pooled_ratio(np.array(each), together.statistic, together.degrees))

    def at(self, eta: Floats, constants: Floats) -> Point:
        count = len(self._solutions)
        points = [self._family.at(own.copy(), constants) for own in np.hsplit(eta, count)]

        def information(z: Floats) -> Floats:
            return np.mean(
                [one.information(own) for one, own in zip(points, np.vsplit(z, count), strict=True)], 0
            )

        return Point(
            sum(one.loss for one in points) / count,
            np.hstack([one.residual for one in points]) / count,
            np.hstack([one.curvature for one in points]) / count,
            np.hstack([one.constant_residual for one in points]) / count,
            information,
        )

    @cached_property
    def _together(self) -> tuple[Floats, Maximum]:
        z = np.vstack([one.z for one in self._solutions])
        return z, maximum(
            self, z, start=np.mean([one.original.coefficients for one in self._solutions], axis=0)
        )
