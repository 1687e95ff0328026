"""The regression that is added for comparison where predictors are many.

One decomposition gives the leave-one-out error at every penalty, so it needs no inner folds, and a fit never
has more coefficients than there are patients.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.recipe import Kind
from riskfold.core.splits import Resampling
from riskfold.core.types import Floats
from riskfold.features.design import IMPUTATION, learn_design
from riskfold.kernels.penalised import ROUGH, elastic_net_paths, null_residuals
from riskfold.methods.contract import Fit, Method
from riskfold.methods.families import FAMILIES, family_of, learnable
from riskfold.methods.families.normal import normal_block
from riskfold.methods.penalised.net import ElasticNet, fit_elastic_net
from riskfold.methods.regression.elastic_net import ElasticNetMethod
from riskfold.outcomes import Score

#: The penalties that are tried, as multiples of the components' mean sum of squares.
_PENALTIES = np.logspace(3, -2, 26)
#: With more categories, three inner folds of sparse columns cost less than the decomposition.
_MANY_LEVELS = 300
_DESCRIPTION = "The regression was fitted to standardised predictors with a cross-validated ridge penalty."


@dataclass(frozen=True)
class Components:
    """The principal components of centred columns `z`, which hold all that a ridge regression can use."""

    z: Floats
    #: (patients, components), and each one's sum of squares.
    scores: Floats
    squares: Floats

    @classmethod
    def of(cls, z: Floats) -> "Components":
        wide = z.shape[1] > len(z)
        squares, vectors = np.linalg.eigh(z @ z.T if wide else z.T @ z)
        kept = squares > 1e-9 * squares.max(initial=0.0)
        squares, vectors = squares[kept], vectors[:, kept]
        return cls(z, vectors * np.sqrt(squares) if wide else z @ vectors, squares)

    def best_penalty(self, y: Floats) -> tuple[float, float]:
        """The penalty on the sum of squares, and its mean squared leave-one-out error, for a centred `y`."""
        penalties = _PENALTIES * (self.squares.mean() if len(self.squares) else 1.0)
        shrunk = 1 / (self.squares[:, None] + penalties)
        fitted = self.scores @ (shrunk * (y @ self.scores)[:, None])
        leverage = 1 / len(y) + self.scores**2 @ shrunk
        errors = np.mean(((y[:, None] - fitted) / (1 - leverage)) ** 2, axis=0)
        return float(penalties[errors.argmin()]), float(errors.min())

    def slopes(self, coefficients: Floats) -> Floats:
        """On the columns of `z`, from those on the components."""
        return self.scores @ (coefficients / self.squares) @ self.z


class RidgeMethod(ElasticNetMethod):
    """For an event, or for categories."""

    references: ClassVar[tuple[str, ...]] = ()

    def net(self, train: Cohort, inner: Resampling) -> ElasticNet:
        outcome = learnable(train.outcome)
        if (likelihood := FAMILIES[outcome.kind].compiled(outcome)) is None:
            return _of_several_sums(train)
        if sum(len(predictor.levels) for predictor in train.schema.predictors) > _MANY_LEVELS:
            return fit_elastic_net(train, replace(inner, repeats=1, folds=3), [0.0])
        design, z = learn_design(train)
        components, residuals = Components.of(z), null_residuals(likelihood, len(z))
        # With no slopes, a residual's variance is the loss's curvature, which turns one penalty into the other.
        penalty = components.best_penalty(residuals)[0] * residuals.var() / len(z)
        found = elastic_net_paths(likelihood, components.scores, [0.0], [penalty], ROUGH)[0, 0]
        slopes, intercept = np.split(found, [len(components.squares)])
        coefficients = np.append(components.slopes(slopes), intercept)
        return ElasticNet(design, z, coefficients, 0.0, np.array([penalty]), 0, None)

    def description(self) -> str:
        return _DESCRIPTION


def _of_several_sums(train: Cohort) -> ElasticNet:
    """All the sums share one penalty: the geometric mean of those that each would choose."""
    family = family_of(train.outcome).for_penalty()
    design, z = learn_design(train)
    components = Components.of(z)
    residuals = family.at_null(len(z)).residual
    penalty = np.exp(np.mean([np.log(components.best_penalty(own)[0] * own.var()) for own in residuals]))
    found = family.maximum(components.scores, np.full(len(family.sums) * len(components.squares), penalty))
    slopes, constants = family.split(found.coefficients)
    coefficients = np.append([components.slopes(own) for own in slopes], constants)
    return ElasticNet(design, z, coefficients, 0.0, np.array([penalty / len(z)]), 0, None)


class LinearRidgeMethod(Method):
    outcomes: ClassVar[tuple[Kind, ...]] = ("score",)
    on_missing: ClassVar[str] = IMPUTATION

    def fit(self, train: Cohort, inner: Resampling) -> Fit:
        score = train.outcome_as(Score)
        design, z = learn_design(train)
        components, centred = Components.of(z), score.y - score.y.mean()
        penalty, error = components.best_penalty(centred)
        slopes = components.slopes(centred @ components.scores / (components.squares + penalty))
        return Fit(normal_block(design, score.y.mean(), slopes, max(error, 1e-24), score))

    def description(self) -> str:
        return _DESCRIPTION
