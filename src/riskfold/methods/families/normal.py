"""A score, with normal errors of constant variance."""

import math
from collections.abc import Callable
from copy import copy
from typing import Self

import numpy as np

from riskfold.core.errors import FitError
from riskfold.core.types import Floats
from riskfold.kernels.newton import Maximum, Point, estimable, penalty_matrix
from riskfold.methods.families.family import INTERCEPT, Family, Fitted
from riskfold.modelfile.additive import Additive, Sum
from riskfold.modelfile.design import Design
from riskfold.modelfile.distributions import Normal
from riskfold.outcomes import Score

_LEAST_VARIANCE = 1e-24
_MAX_ROUNDS = 100


class NormalFamily(Family):
    """Sums are in the score's own units. `at` takes the errors to have `variance`, which starts as the
    score's own: a fitter that goes by `at` calls `rescaled` as it goes."""

    effect = "Difference"
    exponential = False
    scale = "mean score"
    reading = "The predicted score is x, held to the score’s range."
    model = "Linear regression"
    constants = (INTERCEPT,)

    def __init__(self, outcome: Score) -> None:
        self.outcome = outcome
        self.variance = max(float(outcome.y.var()), _LEAST_VARIANCE)
        self.effect_size = 0.4 * self.variance

    def start(self) -> Floats:
        return np.array([self.outcome.y.mean()])

    def at(self, eta: Floats, constants: Floats) -> Point:
        errors, variance = self.outcome.y - eta - constants[0], self.variance

        def information(z: Floats) -> Floats:
            totals = z.sum(axis=0)
            return np.block([[z.T @ z, totals[:, None]], [totals, len(z)]]) / variance

        loss = (np.sum(errors**2) / variance + errors.size * math.log(2 * math.pi * variance)) / 2
        residual = errors / variance
        return Point(float(loss), residual, np.full_like(errors, 1 / variance), residual, information)

    def each_patient(self, eta: Floats, constants: Floats) -> Callable[[Floats], Floats]:
        return lambda other: (self.outcome.y - other[0] - constants[0]) ** 2 / (-2 * self.variance)

    def residual_degrees(self, degrees: float) -> float:
        return len(self.outcome) - degrees

    def rescaled(self, eta: Floats, constants: Floats, degrees: float) -> Self:
        if (left := self.residual_degrees(degrees)) < 0.5:
            raise FitError("Linear regression needs more patients than coefficients. Use fewer predictors.")
        other = copy(self)
        other.variance = max(float(np.sum((self.outcome.y - eta - constants[0]) ** 2)) / left, _LEAST_VARIANCE)
        return other

    def maximum(self, z: Floats, penalty: Floats | None = None, start: Floats | None = None) -> Maximum:
        """The variance is estimated without bias, and the log likelihood is at its own best variance."""
        null = self.at_null(len(z))
        gram, products = null.information(z) * self.variance, null.score(z) * self.variance
        prior, family = penalty_matrix(penalty, len(gram)), self
        for _ in range(_MAX_ROUNDS):
            variance = family.variance
            hessian, inverse = gram + variance * prior, np.zeros_like(gram)
            among = np.ix_(*[estimable(hessian, 1)] * 2)
            inverse[among] = np.linalg.inv(hessian[among])
            coefficients = inverse @ products + np.append(np.zeros(z.shape[1]), self.start())
            degrees = float(len(among[0]) - variance * np.sum(inverse * prior))
            family = self.rescaled(z @ coefficients[:-1], coefficients[-1:], degrees)
            if penalty is None or math.isclose(family.variance, variance, rel_tol=1e-9):
                break
        best = family.variance * self.residual_degrees(degrees) / len(z)
        log_likelihood = -len(z) / 2 * (math.log(2 * math.pi * best) + 1)
        return Maximum(coefficients, family.variance * inverse, log_likelihood, degrees)

    def additive(self, design: Design, fitted: Fitted) -> Additive:
        variance = self.rescaled(fitted.eta, fitted.constants, fitted.degrees).variance
        # A new patient's score also carries the error of the coefficients, here averaged over patients.
        predictive = variance * (1 + fitted.degrees / len(self.outcome))
        return normal_block(design, fitted.constants[0], fitted.slopes[0], predictive, self.outcome)

    def for_new_sites(self, design: Design, fitted: Fitted) -> Additive:
        assert fitted.spreads is not None
        within = self.rescaled(fitted.eta, fitted.constants, fitted.degrees).variance
        predictive = (within + fitted.spreads[0] ** 2) * (1 + (fitted.slopes.size + 1) / len(self.outcome))
        if fitted.covariance is not None:
            # With few sites, their mean is far less sure than the number of patients suggests.
            predictive += fitted.covariance[-1, -1] - within / len(self.outcome)
        return normal_block(design, fitted.constants[0], fitted.slopes[0], predictive, self.outcome)


def normal_block(design: Design, intercept: float, slopes: Floats, variance: float, score: Score) -> Additive:
    sums = (
        Sum(intercept=intercept, slopes=slopes),
        Sum(intercept=np.log(variance) / 2, slopes=np.zeros_like(slopes)),
    )
    return Additive(design=design, sums=sums, response=Normal.of(score))
