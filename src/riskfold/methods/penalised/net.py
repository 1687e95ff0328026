"""The elastic net of a cohort, with its settings chosen by inner validation."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.rounding import significant
from riskfold.core.splits import Resampling, Split
from riskfold.core.types import Floats, Ints
from riskfold.features.design import inner_designs, learn_design, selected_predictors
from riskfold.kernels.penalised import DenseColumns
from riskfold.kernels.sparse import SparseColumns
from riskfold.methods.inner import InnerFold, cross_validate, mean_losses, per_patient
from riskfold.methods.penalised.solvers import Scorer, Solver, solver_for
from riskfold.modelfile.design import Design

ELASTIC_NET_PAPER = (
    "Zou H, Hastie T. Regularization and variable selection via the elastic net. "
    "J R Stat Soc B 2005;67:301-320."
)
_STEPS_PER_DECADE = 10
#: The default path is followed so far at first, and then in such steps. It ends once the held-out loss has been
#: past its least for so many penalties, and is this much higher.
_FIRST, _FURTHER, _PAST, _HIGHER = 7, 3, 3, 1.002
#: The folds' matrices are kept from one step to the next, unless they would hold more numbers than this.
_MOST_KEPT = 50_000_000
_LEAST_VARIANCE = 1e-3


@dataclass(frozen=True)
class ElasticNet:
    design: Design
    z: Floats
    #: Slopes, then constants, of the family `for_penalty`. With competing events, the first cause's alone.
    coefficients: Floats
    l1_ratio: float
    #: The chosen ratio's penalties, the index of the chosen one, and their held-out losses, if scored.
    penalties: Floats
    chosen: int
    losses: Floats | None

    @property
    def slopes(self) -> Floats:
        return self.coefficients[: self.z.shape[1]]


def fit_elastic_net(
    cohort: Cohort, inner: Resampling, l1_ratios: Sequence[float], penalties: Sequence[float] | None = None
) -> ElasticNet:
    """Choose by held-out log loss or partial likelihood. A tie goes to the larger ratio, then penalty."""
    solver = solver_for(cohort)
    design, z = learn_design(cohort)
    ratios = sorted(set(l1_ratios), reverse=True)
    if penalties is None:
        grid = _default_penalties(*solver.extent(z), z.shape[1], ratios)
    else:
        grid = np.tile(sorted(set(penalties), reverse=True), (len(ratios), 1))
    columns = solver.columns(z)
    losses = None
    if grid.size > 1:
        folds = _FoldColumns(cohort, design, z, columns)
        stops = penalties is None and (folds.shared or z.size * inner.folds * inner.repeats < _MOST_KEPT)
        losses = _held_out_losses(solver, cohort, folds, inner, ratios, grid, stops and solver.resumes)
        grid = grid[:, : losses.shape[1]]
    a, q = (0, 0) if losses is None else divmod(int(np.argmin(losses.round(10))), grid.shape[1])
    coefficients = solver.last(columns, ratios[a], grid[a, : q + 1])
    return ElasticNet(design, z, coefficients, ratios[a], grid[a], q, None if losses is None else losses[a])


def select_by_lasso_cox(cohort: Cohort, inner: Resampling) -> Ints:
    """The indices of the predictors that the lasso keeps at its best cross-validated penalty."""
    net = fit_elastic_net(cohort, inner, [1.0])
    return selected_predictors(net.design, net.slopes)


def _default_penalties(gradient: float, events: float, columns: int, ratios: Sequence[float]) -> Floats:
    """Round values, falling from one that keeps no predictor. Few events make the last decade useless."""
    decades, gradient = 3 if events > 5 * columns else 2, max(gradient, 1e-3)
    # Ridge never drops a predictor, so it starts where the slopes are merely very small.
    tops = [math.ceil(_STEPS_PER_DECADE * math.log10(gradient / max(ratio, 0.02))) for ratio in ratios]
    steps = range((decades + (min(ratios) < 0.1)) * _STEPS_PER_DECADE + 1)
    return np.array([[significant(10 ** ((top - k) / _STEPS_PER_DECADE), 2) for k in steps] for top in tops])


class _FoldColumns:
    """Every patient's columns, as an inner fold's training patients would fill and scale them."""

    def __init__(self, cohort: Cohort, design: Design, z: Floats, columns: Any) -> None:
        self._cohort, self._z, self._columns = cohort, z, columns
        plain = isinstance(columns, DenseColumns) and design.terms is None and not np.isnan(cohort.x).any()
        #: Whether the folds can do without matrices of their own.
        self.shared = plain or isinstance(columns, SparseColumns)

    @cached_property
    def _matrices(self) -> Callable[[Split], tuple[Floats, Floats]]:
        return inner_designs(self._cohort)

    def of(self, split: Split) -> Any:
        """Sparse columns serve as they are: their scaling and filling used no outcome."""
        if isinstance(self._columns, SparseColumns):
            return self._columns
        if self.shared and (factor := _rescaling(self._z, split)) is not None:
            return self._columns._replace(factor=np.append(factor, 1.0))
        train, test = self._matrices(split)
        z = np.empty((len(self._cohort), train.shape[1]))
        z[split.train], z[split.test] = train, test
        return z


def _rescaling(z: Floats, split: Split) -> Floats | None:
    """What gives standardised columns unit variance among the training patients; 0 where they have none.

    None if some column hardly varies among them, and so must be centred anew.
    """
    test, patients = z[split.test], len(split.train)
    variance = (len(z) - np.einsum("ij,ij->j", test, test)) / patients - (test.sum(axis=0) / patients) ** 2
    flat = variance < _LEAST_VARIANCE
    if flat.any() and np.ptp(z[np.ix_(split.train, flat)], axis=0).any():
        return None
    return np.where(flat, np.inf, variance) ** -0.5


def _held_out_losses(
    solver: Solver,
    cohort: Cohort,
    columns: _FoldColumns,
    inner: Resampling,
    ratios: Sequence[float],
    grid: Floats,
    stops: bool,
) -> Floats:
    """(ratios, penalties), per patient. If it `stops`, the penalties end soon after the best."""

    def begin(fold: InnerFold) -> Scorer | None:
        if not solver.outcome.take(fold.split.train).varies:
            return None
        return solver.scorer(fold.split, columns.of(fold.split), ratios, grid)

    if not stops:
        whole = mean_losses(
            cohort, inner, lambda fold: (one := begin(fold)) and one(grid.shape[1]), "a penalty"
        )
        return whole.reshape(grid.shape)
    scorers = [scorer for scored in cross_validate(cohort, inner, begin) for _, scorer in scored]
    losses = np.zeros((len(ratios), 0))
    for stop in range(_FIRST, grid.shape[1] + _FURTHER, _FURTHER):
        more = per_patient([scorer(stop) for scorer in scorers], "a penalty")
        losses = np.hstack([losses, more.reshape(len(ratios), -1)])
        past = losses.shape[1] - 1 - losses.argmin(axis=1)
        if ((past >= _PAST) & (losses[:, -1] > _HIGHER * losses.min(axis=1))).all():
            break
    return losses
