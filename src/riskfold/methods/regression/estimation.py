"""A regression's coefficients under its settings, and what can be inferred from them on complete data."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from riskfold.core.types import Floats, Ints
from riskfold.kernels.newton import Maximum
from riskfold.methods.families import Family
from riskfold.methods.regression.firth import Firth
from riskfold.methods.regression.inference import Inference, Test, ratio_test, wald_test
from riskfold.methods.regression.random_intercepts import Clustered, random_intercepts
from riskfold.methods.regression.shrinkage import ridge, ridge_penalty, uniform_factor, with_own_constants
from riskfold.modelfile.additive import Additive
from riskfold.modelfile.design import Design

Shrinkage = Literal["none", "firth", "ridge", "uniform"]

#: Each likelihood-ratio test and each end of a profile interval needs a fit of its own. Beyond these values
#: of patients × coefficients³, they would take longer than the validation, and Wald's stand in.
_MOST_WORK_FOR_TESTS, _MOST_WORK_FOR_PROFILES = 5e9, 2e8

_CAVEATS: dict[Shrinkage, str] = {
    "ridge": "The estimates are shrunk. Their intervals take the penalty as a prior.",
    "uniform": "The estimates are shrunk. Their intervals take the shrinkage as a prior.",
}


@dataclass(frozen=True)
class Solution:
    family: Family
    z: Floats
    estimate: Maximum
    #: What `estimate` was before any uniform shrinkage or correction of the constants.
    original: Maximum
    shrinkage: Shrinkage = "none"
    #: The uniform factor, or the ridge's penalty.
    amount: float = math.nan
    firth: Firth | None = None
    clustered: Clustered | None = None

    @property
    def _work(self) -> float:
        return len(self.z) * float(len(self.estimate.coefficients)) ** 3

    @property
    def _left(self) -> float:
        return self.family.residual_degrees(self.original.degrees)

    @property
    def has_likelihood(self) -> bool:
        """Whether twice a difference in its log likelihood is a chi-squared."""
        penalised = self.original.separated or self.shrinkage == "ridge"
        return not (penalised or self.clustered or self.family.weighted)

    def allows_ratio_tests(self, fits: int = 1) -> bool:
        """Whether its terms get likelihood-ratio tests, where each takes so many fits."""
        work = len(self.z) * float(max(len(self.estimate.coefficients), 10 * (fits > 1))) ** 3
        return math.isinf(self._left) and self.has_likelihood and fits * work <= _MOST_WORK_FOR_TESTS

    @property
    def caveat(self) -> str:
        return _CAVEATS.get(self.shrinkage, "")

    def block(self, design: Design, final: bool) -> Additive:
        fitted = self.family.fitted(self.z, self.estimate, final)
        if self.clustered is None:
            return self.family.additive(design, fitted)
        spreads = np.array([spread.estimate for spread in self.clustered.spreads])
        return self.family.for_new_sites(
            design, fitted._replace(eta=fitted.eta + self.clustered.offset, spreads=spreads)
        )

    def inference(self) -> Inference:
        left, test, name, profile = self._left, self._wald_test, "Wald tests", None
        if math.isfinite(left):
            name = "F tests"
        elif self.allows_ratio_tests():
            test, name = self._ratio_test, "Likelihood-ratio tests"
            if self.firth:
                test, name = self.firth.test, "Penalised likelihood-ratio tests"
                profile = self.firth.profile if self._work <= _MOST_WORK_FOR_PROFILES else None
        return Inference(
            self.family,
            self.estimate.coefficients,
            self.estimate.covariance,
            degrees=lambda weights: np.full(len(weights), left),
            test=test,
            test_name=name + " before shrinkage" * (self.shrinkage == "uniform"),
            caveat=self.caveat,
            profile=profile,
        )

    def uniformly_shrunk(self) -> "Solution":
        family, beta = self.family, self.original.coefficients
        slopes = np.arange(len(beta) - len(family.constants))
        if self.has_likelihood:
            null = family.maximum(self.z[:, :0])
            gain = 2 * (self.original.log_likelihood - null.log_likelihood)
            factor = uniform_factor(gain, round(self.original.degrees - null.degrees))
        else:
            factor = uniform_factor(*self._wald_test(slopes)[:2])
        return replace(self.with_own_constants(factor), amount=factor)

    def with_own_constants(self, factor: float = 1.0) -> "Solution":
        offset = self.clustered.offset if self.clustered else 0.0
        return replace(self, estimate=with_own_constants(self.family, self.z, self.original, factor, offset))

    def _wald_test(self, tested: Ints) -> Test:
        return wald_test(self.original.coefficients, self.original.covariance, tested, self._left)

    def _ratio_test(self, tested: Ints) -> Test:
        return ratio_test(self.family, self.z, self.original, tested)


def solve(family: Family, z: Floats, shrinkage: Shrinkage = "none", clusters: Ints | None = None) -> Solution:
    """With `clusters`, each has a random intercept; unless there is only one, as in a fold there may be."""
    firth, penalty, amount = None, None, math.nan
    # Least squares has no bias for Firth's penalty to remove.
    if shrinkage == "firth" and family.exponential and z.shape[1]:
        firth = Firth(family, z)
        estimate = firth.maximum()
    elif shrinkage == "ridge":
        estimate, amount = ridge(family, z)
    else:
        estimate = family.maximum(z)
    clustered = None
    if clusters is not None and np.ptp(clusters):
        if shrinkage == "ridge":
            penalty = amount * ridge_penalty(family, z.shape[1])
        clustered = random_intercepts(family.for_clusters(), z, clusters, estimate, penalty, firth is not None)
        estimate = clustered.estimate
    solution = Solution(family, z, estimate, estimate, shrinkage, amount, firth, clustered)
    if shrinkage == "uniform":
        return solution.uniformly_shrunk()
    return solution.with_own_constants() if firth else solution
