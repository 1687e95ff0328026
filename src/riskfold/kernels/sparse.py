"""The elastic net where most columns are categories, so that second derivatives would cost too much.

It takes proximal gradient steps of Barzilai and Borwein's length, as Wright, Nowak and Figueiredo (2009) do.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from riskfold.core.types import Floats, Ints
from riskfold.kernels.likelihood import CURVATURE, RESIDUAL, Likelihood
from riskfold.kernels.proximal import optimality_violations

#: Sparse columns pay from so many, if no more than this share of their entries differ from the usual.
_FEWEST_COLUMNS, _MOST_DENSE = 100, 0.15
#: So many patients show each column's usual value.
_GLANCE = 25
_MAX_STEPS = 20_000
#: A step must do better than the worst of so many before it.
_MEMORY = 8


class SparseColumns(NamedTuple):
    """A (patients, columns) matrix. The columns in `dense` are held as they are, as the rows of `zt`. For
    the others it holds each one's usual value, and a SciPy sparse array of the rest."""

    dense: Ints
    zt: Floats
    usual: Floats
    rest: Any

    @classmethod
    def of(cls, z: Floats) -> Self | None:
        """None where that would gain nothing."""
        if z.shape[1] < _FEWEST_COLUMNS:
            return None
        usual = np.sort(z[:_GLANCE], axis=0)[min(len(z), _GLANCE) // 2]
        shares = np.mean(z[:_GLANCE] != usual, axis=0)
        if shares.mean() > _MOST_DENSE:
            return None
        from scipy.sparse import csr_array

        dense, other = np.flatnonzero(shares > 0.5), z != usual
        other[:, dense], usual[dense] = False, 0.0
        rows, columns = np.divmod(np.flatnonzero(other), z.shape[1])
        rest = csr_array((z[rows, columns] - usual[columns], (rows, columns)), shape=z.shape)
        return cls(dense, np.ascontiguousarray(z[:, dense].T), usual, rest)

    def take(self, rows: Ints) -> Self:
        return self._replace(zt=self.zt.take(rows, axis=1), rest=self.rest[rows].tocsc())

    def sums(self, beta: Floats) -> Floats:
        """For slopes and then an intercept."""
        slopes = beta[:-1]
        return self.rest @ slopes + slopes[self.dense] @ self.zt + (self.usual @ slopes + beta[-1])


class SparseDescent:
    """Each solution starts from the last. `beta` ends with an intercept, which a Cox model leaves at zero."""

    def __init__(self, likelihood: Likelihood, z: SparseColumns) -> None:
        self._likelihood, self._everyone, self._z = likelihood, z, z.take(likelihood.order)
        self.beta, self._transposed = np.zeros(len(z.usual) + 1), self._z.rest.T
        self.loss, parts = likelihood.at(self._z.sums(self.beta))
        self._gradient, self._stiffness = self._score(parts), float(parts[CURVATURE].sum())

    @property
    def eta(self) -> Floats:
        return self._everyone.sums(self.beta)

    def solve(self, l1: float, l2: float, enough: float) -> bool:
        """Move `beta` and `eta` to the minimum. False if it was not reached."""
        l1s, l2s = (np.append(np.full(len(self.beta) - 1, weight), 0.0) for weight in (l1, l2))

        def penalty(beta: Floats) -> float:
            return float(l1s @ np.abs(beta) + l2s @ beta**2 / 2)

        recent = [self.loss + penalty(self.beta)]
        for _ in range(_MAX_STEPS):
            beta, gradient = self.beta, self._gradient
            if optimality_violations(beta, gradient - l2s * beta, l1s).max() < enough:
                return True
            for _ in range(60):
                aim = gradient + self._stiffness * beta
                self.beta = np.copysign(np.maximum(np.abs(aim) - l1s, 0.0), aim) / (self._stiffness + l2s)
                self.loss, parts = self._likelihood.at(self._z.sums(self.beta))
                if (value := self.loss + penalty(self.beta)) <= max(recent) * (1 + 1e-13):
                    break
                self._stiffness *= 2
            step, self._gradient = self.beta - beta, self._score(parts)
            if (bend := step @ (gradient - self._gradient)) > 0:
                self._stiffness = float(bend / (step @ step))
            recent = [*recent[-_MEMORY:], value]
        return False

    def _score(self, parts: Floats) -> Floats:
        z, residual, total = self._z, parts[RESIDUAL], parts[RESIDUAL].sum()
        score = np.append(self._transposed @ residual + z.usual * total, total * self._likelihood.has_intercept)
        score[z.dense] = z.zt @ residual
        return score
