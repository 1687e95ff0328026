"""Elastic-net paths for logistic and Cox regression, by proximal Newton steps and coordinate descent.

The objective is glmnet's: the mean loss + penalty * (l1_ratio * |b|_1 + (1 - l1_ratio) / 2 * |b|^2).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from riskfold.core.errors import FitError
from riskfold.core.types import Floats, Ints
from riskfold.kernels.coordinates import AIM, BETA, ETA, FACTOR, GRADIENT, PULL, ROWS, descend
from riskfold.kernels.likelihood import CURVATURE, RESIDUAL, Likelihood
from riskfold.kernels.memory import LANES
from riskfold.kernels.sparse import SparseColumns, SparseDescent
from riskfold.kernels.vectors import aligned_zeros

#: The greatest violation of the optimality conditions, for a model that is kept and for one only scored.
PRECISE, ROUGH = 1e-9, 1e-5
_MAX_STEPS = 500
#: After this many Newton steps, coordinate descent alone is taken to be crawling.
_PATIENCE = 8
#: A column is close to entering once its gradient has this share of the size that lets it in.
_NEAR = 0.8
#: Up to so many columns, or with so many patients for each, all are in the working set from the start.
_FEW, _TALL = 120, 10
#: A working set has room for as many columns again as are in the model, and so many more.
_MORE = 100
#: With so many patients for each column, the Hessian of a Cox model need not be exact.
_TALL_FOR_COX = 3
_NO_HESSIAN = np.zeros((0, 0))


class DenseColumns(NamedTuple):
    """Column j is `zt[j] * factor[j]`, so that folds can share `zt`. Its last row is ones."""

    zt: Floats
    factor: Floats

    @classmethod
    def of(cls, z: Floats) -> Self:
        zt = aligned_zeros(z.shape[1] + 1, len(z))
        zt[:-1], zt[-1] = z.T, 1.0
        return cls(zt, np.ones(len(zt)))


class Paths:
    """The fits to standardised columns `z`, for each L1 ratio, as far down the penalties as is asked.

    `penalties` is one list, or one for each ratio. Falling order is fastest. Patients who are not in the
    likelihood's `order` influence nothing.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        z: DenseColumns | SparseColumns,
        l1_ratios: Sequence[float],
        penalties: Sequence[float] | Floats,
    ) -> None:
        self._patients, self._done = len(likelihood.y), 0
        self._kept = slice(None if likelihood.has_intercept else -1)
        self._lasso = self._patients * np.array(l1_ratios, dtype=np.float64)[:, None] * penalties
        self._ridge = self._patients * np.asarray(penalties) - self._lasso
        self._descents: list[_Descent | SparseDescent] = [
            SparseDescent(likelihood, z) if isinstance(z, SparseColumns) else _Descent(likelihood, z)
            for _ in l1_ratios
        ]

    def extend(self, stop: int, tolerance: float) -> Floats:
        """(l1_ratios, penalties not yet fitted up to `stop`, coefficients): slopes, then any intercept."""
        found = np.array([descent.beta.copy() for descent in self._solved(stop, tolerance)])
        return found.reshape(len(self._descents), -1, len(self._descents[0].beta))[..., self._kept]

    def extend_sums(self, stop: int, tolerance: float) -> list[tuple[Floats, float]]:
        """For the same fits, in one list: every patient's linear predictor, and the loss."""
        return [(descent.eta.copy(), descent.loss) for descent in self._solved(stop, tolerance)]

    def _solved(self, stop: int, tolerance: float) -> Iterator["_Descent | SparseDescent"]:
        lasso, ridge = self._lasso[:, self._done : stop], np.maximum(self._ridge[:, self._done : stop], 0.0)
        self._done += lasso.shape[1]
        for descent, l1s, l2s in zip(self._descents, lasso.tolist(), ridge.tolist(), strict=True):
            for l1, l2 in zip(l1s, l2s, strict=True):
                if not descent.solve(l1, l2, self._patients * tolerance):
                    raise FitError("The elastic net did not converge. Give it a larger `penalty`.")
                yield descent


def elastic_net_paths(
    likelihood: Likelihood,
    z: Floats,
    l1_ratios: Sequence[float],
    penalties: Sequence[float] | Floats,
    tolerance: float = PRECISE,
) -> Floats:
    """The whole of `Paths`, for a (patients, columns) matrix."""
    return Paths(likelihood, DenseColumns.of(z), l1_ratios, penalties).extend(
        np.shape(penalties)[-1], tolerance
    )


def null_residuals(likelihood: Likelihood, patients: int) -> Floats:
    """Each patient's events less those expected with every slope at zero, in the cohort's order."""
    residuals = np.zeros(patients)
    residuals[likelihood.order] = likelihood.at(np.full(len(likelihood.y), _null(likelihood)))[1][RESIDUAL]
    return residuals


def largest_gradient(likelihood: Likelihood, z: Floats) -> float:
    """The least lasso penalty at which every slope is zero."""
    return float(np.abs(null_residuals(likelihood, len(z)) @ z).max(initial=0.0) / len(likelihood.y))


def _null(likelihood: Likelihood) -> float:
    """The intercept where every slope is zero."""
    events, others = likelihood.weight @ likelihood.y, likelihood.weight @ (1 - likelihood.y)
    return float(np.log(events / others)) if likelihood.has_intercept and events and others else 0.0


def _padded(rows: int, length: int) -> Floats:
    return aligned_zeros(rows, -(-length // LANES) * LANES)


class _Descent:
    """Each solution starts from the last. Steps are taken in a working set: the columns that are in the model
    or close to entering it. The gradient is always exact, and the Hessian is renewed when progress slows.

    A Cox model has an intercept too. It changes no likelihood, but it centres the columns in a Hessian that is
    made from each patient's own curvature, which then comes close to the true one.
    """

    def __init__(self, likelihood: Likelihood, z: DenseColumns) -> None:
        self._likelihood, (self._zt, self._factor) = likelihood, z
        size, everyone = self._zt.shape
        self._patients, self._parts = aligned_zeros(4, everyone), np.zeros((5, len(likelihood.y)))
        self.beta, self.eta = np.zeros(size), self._patients[ETA]
        self.beta[-1] = self.eta[:] = _null(likelihood)
        self.loss, self._parts[:4] = likelihood.at(self.eta[likelihood.order])
        self._patients[:ETA, likelihood.order] = self._parts[:ETA]
        self._gradient = self._whole_gradient()
        self._work_on(np.arange(size if size <= max(_FEW, len(likelihood.y) / _TALL) else 0))

    def solve(self, l1: float, l2: float, enough: float) -> bool:
        """Move `beta` and `eta` to the minimum. False if it was not reached."""
        solved = False
        while len(self._members) < len(self.beta):
            outside = np.abs(self._gradient)
            outside[self._members] = 0.0
            if outside.max() > l1 + enough * solved or not len(self._members):
                self._work_on(self._likeliest(l1))
                outside[self._members] = 0.0
            elif solved:
                return True
            # While columns that want to enter are left out, a rough solution will do.
            rough = (float(outside.max()) - l1) / 3
            if not self._newton(l1, l2, max(enough, rough)):
                return False
            self._gradient, solved = self._whole_gradient(), rough <= enough
        return solved or self._newton(l1, l2, enough)

    def _whole_gradient(self) -> Floats:
        return self._zt @ self._patients[RESIDUAL] * self._factor

    def _likeliest(self, l1: float) -> Ints:
        """The model's columns, and those that are closest to entering."""
        size, active = np.abs(self._gradient), np.flatnonzero(self.beta[:-1])
        size[active] = size[-1] = np.inf
        near, most = np.flatnonzero(size >= _NEAR * l1), 2 * len(active) + _MORE
        if l1 and len(near) > most:
            return np.sort(near[np.argpartition(size[near], -most)[-most:]])
        return near

    def _work_on(self, members: Ints) -> None:
        self._members, self._hessian = members, _NO_HESSIAN
        self._local = local = _padded(ROWS, count := len(members))
        local[FACTOR, :count] = self._factor[members]
        local[BETA, :count] = local[AIM, :count] = self.beta[members]
        local[GRADIENT, :count] = local[PULL, :count] = self._gradient[members]

    def _newton(self, l1: float, l2: float, enough: float) -> bool:
        count, patients = len(self._members), len(self._likelihood.y)
        # With more columns than patients it costs less to go without a Hessian, and the more so, the longer.
        steps, patience = 0, _PATIENCE * max(count // patients, 1)
        while steps < _MAX_STEPS:
            stuck = steps >= patience
            if steps or (count <= patients and not len(self._hessian)):
                self._renew_hessian(exact=stuck or count * _TALL_FOR_COX > patients)
            problem = self._likelihood, self._zt, self._members, self._local, self._hessian
            state, most = (self._patients, self._parts, self.loss), (_MAX_STEPS if stuck else patience) - steps
            worst, self.loss, taken = descend(*problem, *state, (l1, l2, enough), most, stuck)
            if worst < enough:
                self.beta[self._members] = self._local[BETA, :count]
                return True
            steps += taken
        return False

    def _renew_hessian(self, exact: bool) -> None:
        likelihood, count, rows = self._likelihood, len(self._members), self._zt[self._members]
        if exact and not likelihood.has_intercept:
            products = likelihood.information(rows.take(likelihood.order, axis=1), self._parts)
            products[-1, -1] = 1.0
        else:
            rows *= np.sqrt(np.abs(self._patients[CURVATURE]))
            products = rows @ rows.T
        factor, self._hessian = self._local[FACTOR, :count], _padded(count, count)
        self._hessian[:, :count] = products * factor * factor[:, None]
