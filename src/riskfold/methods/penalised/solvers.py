"""Paths of the elastic net and their held-out losses, by the quickest means that a family offers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.splits import Split
from riskfold.core.types import Floats
from riskfold.kernels.likelihood import Likelihood
from riskfold.kernels.penalised import PRECISE, DenseColumns, Paths, largest_gradient
from riskfold.kernels.proximal import proximal_paths
from riskfold.kernels.sparse import SparseColumns
from riskfold.methods.families import FAMILIES, Family, event_outcome, learnable, likelihood_of
from riskfold.methods.inner import Losses
from riskfold.outcomes import EventOutcome, Outcome

#: The solver's tolerance for a model that is only scored. It moves a held-out loss in its fifth digit.
_SCORED = 1e-4

#: Gives a fold's losses, (ratios, penalties), from where it stopped last to the penalty with this index.
Scorer = Callable[[int], Losses]


class _CompiledSolver:
    """Logistic and Cox regression, which have compiled paths of their own."""

    resumes = True

    def __init__(self, outcome: EventOutcome, likelihood: Likelihood) -> None:
        self.outcome, self._likelihood = outcome, likelihood

    def extent(self, z: Floats) -> tuple[float, float]:
        """The least lasso penalty at which every slope is zero, and the events that there are to learn from."""
        return largest_gradient(self._likelihood, z), min(self._likelihood.y.sum(), len(z) / 2)

    def columns(self, z: Floats) -> Any:
        return SparseColumns.of(z) or DenseColumns.of(z)

    def last(self, z: Any, ratio: float, penalties: Floats) -> Floats:
        paths = Paths(self._likelihood, z, [ratio], penalties)
        paths.extend(len(penalties) - 1, _SCORED)
        return paths.extend(len(penalties), PRECISE)[0, 0]

    def scorer(self, split: Split, z: Any, ratios: Sequence[float], grid: Floats) -> Scorer:
        """The log loss, or minus Verweij and van Houwelingen's (1993) partial log likelihood."""
        outcome, everyone = self.outcome, self._likelihood
        likelihood = likelihood_of(outcome.take(split.train))
        likelihood = likelihood._replace(order=split.train[likelihood.order])
        paths = Paths(likelihood, DenseColumns.of(z) if isinstance(z, np.ndarray) else z, ratios, grid)
        if likelihood.has_intercept:
            weight = outcome.weight[split.test]
            held_out = likelihood._replace(
                order=split.test, y=(outcome.observed[split.test] == 1) * 1.0, weight=weight
            )

        def losses(stop: int) -> Losses:
            fits = paths.extend_sums(stop, _SCORED)
            if likelihood.has_intercept:
                return Losses(np.array([held_out.at(eta[split.test])[0] for eta, _ in fits]), weight.sum())
            return Losses(
                np.array([everyone.at(eta[everyone.order])[0] - own for eta, own in fits]), len(split.test)
            )

        return losses


class _ProximalSolver:
    """The same for any family, such as those of categories."""

    resumes = False

    def __init__(self, outcome: Outcome) -> None:
        self.outcome, self._family = outcome, _penalised_family(outcome)

    def extent(self, z: Floats) -> tuple[float, float]:
        family = self._family
        residual = family.at_null(len(z)).residual
        return np.abs(residual @ z).max(initial=0.0) / len(z), len(z) / 2 / len(family.sums)

    def columns(self, z: Floats) -> Any:
        return z

    def last(self, z: Floats, ratio: float, penalties: Floats) -> Floats:
        return proximal_paths(self._family, z, [ratio], penalties, 100 * PRECISE)[0, -1]

    def scorer(self, split: Split, z: Floats, ratios: Sequence[float], grid: Floats) -> Scorer:
        train, test = z[split.train], z[split.test]
        learnt, tested = (_penalised_family(self.outcome.take(rows)) for rows in split)
        paths = proximal_paths(learnt, train, ratios, grid, _SCORED).reshape(grid.size, -1)
        return lambda _: Losses(np.array([tested.point(test, beta).loss for beta in paths]), len(test))


def _penalised_family(outcome: Outcome) -> Family:
    """Unlike `family_of`, it takes held-out patients who lack a level."""
    return FAMILIES[outcome.kind](outcome).for_penalty()


Solver = _CompiledSolver | _ProximalSolver


def solver_for(cohort: Cohort) -> Solver:
    outcome = learnable(cohort.outcome)
    likelihood = FAMILIES[outcome.kind].compiled(outcome)
    return (
        _ProximalSolver(outcome) if likelihood is None else _CompiledSolver(event_outcome(cohort), likelihood)
    )
