"""Elastic-net paths for a regression whose sums or constants bear on each other, by proximal Newton steps.

The objective is that of `penalised.py`, and the coefficients are laid out as in `newton.py`.
"""

from collections.abc import Sequence

import numpy as np

from riskfold.core.errors import FitError
from riskfold.core.types import Floats
from riskfold.kernels.compiling import inner_kernel
from riskfold.kernels.newton import Objective, Point

_MAX_STEPS = 200
_MAX_CYCLES = 1000


def proximal_paths(
    objective: Objective, z: Floats, l1_ratios: Sequence[float], penalties: Floats, tolerance: float
) -> Floats:
    """(l1_ratios, penalties, coefficients). `penalties` fall, and are one list or one for each ratio."""
    lasso = len(z) * np.array(l1_ratios)[:, None] * penalties
    ridge, paths = len(z) * penalties - lasso, []
    for l1s, l2s in zip(lasso, ridge, strict=True):
        if not l1s.any() and z.shape[1] > len(z):
            paths.append(_wide_ridge(objective, z, l2s, tolerance))
        else:
            descent = _Descent(objective, z, tolerance)
            paths.append(np.array([descent.solve(l1, l2) for l1, l2 in zip(l1s, l2s, strict=True)]))
    return np.array(paths)


def optimality_violations(beta: Floats, pull: Floats, l1s: Floats) -> Floats:
    """None is above zero at the minimum. `pull` is minus the gradient of all but the lasso's penalty."""
    return np.where(beta, np.abs(pull - np.copysign(l1s, beta)), np.abs(pull) - l1s)


def _wide_ridge(objective: Objective, z: Floats, penalties: Floats, tolerance: float) -> Floats:
    """A ridge penalty does not mind a rotation, so it takes no more columns than there are patients."""
    axes = np.linalg.qr(z.T)[0]
    descent = _Descent(objective, z @ axes, tolerance)
    slopes, constants = np.hsplit(np.array([descent.solve(0.0, l2) for l2 in penalties]), [descent.slopes])
    turned = slopes.reshape(len(penalties), len(objective.sums), -1) @ axes.T
    return np.hstack([turned.reshape(len(penalties), -1), constants])


class _Descent:
    """Each solution starts from the last. The gradient is always exact. The Hessian covers only the columns
    that are in the model or near to entering it, and is renewed when another enters or progress slows."""

    def __init__(self, objective: Objective, z: Floats, tolerance: float) -> None:
        self._objective, self._z, self._enough = objective, z, tolerance * len(z)
        self._shape = (len(objective.sums), z.shape[1])
        self.slopes = self._shape[0] * self._shape[1]
        self._beta = np.append(np.zeros(self.slopes), objective.start())
        self._point = self._at(self._beta)
        self._score = self._point.score(z)
        self._penalised = np.arange(len(self._beta)) < self.slopes
        self._covered, self._hessian = np.zeros(len(self._beta), dtype=bool), np.zeros((0, 0))

    def _at(self, beta: Floats) -> Point:
        return self._objective.at(beta[: self.slopes].reshape(self._shape) @ self._z.T, beta[self.slopes :])

    def solve(self, l1: float, l2: float) -> Floats:
        l1s, l2s, previous = l1 * self._penalised, l2 * self._penalised, np.inf
        for _ in range(_MAX_STEPS):
            beta = self._beta
            pull = self._score - l2s * beta
            violations = optimality_violations(beta, pull, l1s)
            if (worst := violations.max()) < self._enough:
                return beta
            if worst > 0.25 * previous or (violations[~self._covered] > 0).any():
                self._cover((beta != 0) | (np.abs(pull) >= 0.7 * l1s))
            covered, previous = self._covered, worst
            moved, target = beta[covered], beta.copy()
            _cycle(self._hessian, self._score[covered], moved, l1s[covered], l2s[covered], 0.03 * worst)
            target[covered] = moved
            self._move_towards(target, l1s, l2s)
        raise FitError("The elastic net did not converge. Give it a larger `penalty`.")

    def _cover(self, wanted: np.ndarray) -> None:
        columns = wanted[: self.slopes].reshape(self._shape).any(axis=0)
        self._covered = np.append(np.tile(columns, self._shape[0]), ~self._penalised[self.slopes :])
        self._hessian = np.ascontiguousarray(self._point.information(self._z[:, columns]))

    def _move_towards(self, target: Floats, l1s: Floats, l2s: Floats) -> None:
        def value(point: Point, beta: Floats) -> float:
            return float(point.loss + l1s @ np.abs(beta) + l2s @ beta**2 / 2)

        before = value(self._point, self._beta)
        for _ in range(40):
            point = self._at(target)
            if value(point, target) <= before + 1e-12 * (len(self._z) + abs(before)):
                self._beta, self._point, self._score = target, point, point.score(self._z)
                return
            target = (target + self._beta) / 2


@inner_kernel
def _cycle(hessian: Floats, score: Floats, beta: Floats, l1: Floats, l2: Floats, enough: float) -> None:
    """Move `beta` to the minimum of the penalised quadratic, by coordinate descent. `score` follows it."""
    for _ in range(_MAX_CYCLES):
        largest = 0.0
        for c in range(len(beta)):
            pull = score[c] + hessian[c, c] * beta[c]
            curvature = hessian[c, c] + l2[c] + 1e-12
            value = (pull - min(max(pull, -l1[c]), l1[c])) / curvature
            move = value - beta[c]
            if move != 0:
                for k in range(len(beta)):
                    score[k] -= move * hessian[c, k]
                largest = max(largest, abs(move) * curvature)
                beta[c] = value
        if largest < enough:
            return
