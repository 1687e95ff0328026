"""Elastic-net paths for logistic and Cox regression, by proximal Newton steps and coordinate descent.

The objective is glmnet's: the mean loss + penalty * (l1_ratio * |b|_1 + (1 - l1_ratio) / 2 * |b|^2).
"""

from collections.abc import Sequence

import numpy as np

from riskfold.core.errors import FitError
from riskfold.core.types import Floats, Ints
from riskfold.kernels.compiling import inner_routine, kernel, routine
from riskfold.kernels.lanes import add_scaled, sweep
from riskfold.kernels.likelihood import CURVATURE, RESIDUAL, Likelihood, fill_risk_set_means, loss
from riskfold.kernels.linking import blas
from riskfold.kernels.memory import floats, padded
from riskfold.kernels.sparse import SparseColumns, descend_sparsely

#: The greatest violation of the optimality conditions, for a model that is kept and for one only scored.
PRECISE, ROUGH = 1e-9, 1e-5
_MAX_STEPS = 500
_MAX_CYCLES = 1000
#: After this many Newton steps, coordinate descent alone is taken to be crawling.
_PATIENCE = 8
#: A column is close to entering once its gradient has this share of the size that lets it in.
_NEAR = 0.7
#: With so many patients for each column, the Hessian covers all from the start. With more than this share of
#: columns to patients, there is none.
_TALL, _WIDE = 10, 0.75
#: The Hessian is summed over so many patients at a time, whose weighted columns then stay in the cache.
_CHUNK = 512

_gemv, _syrk = blas("dgemv"), blas("dsyrk")
_TRANSPOSED, _UPPER = np.uint8(ord("T")), np.uint8(ord("U"))


class Paths:
    """The fits to standardised columns `z`, for each L1 ratio, as far down the penalties as is asked.

    `penalties` is one list, or one for each ratio. Falling order is fastest.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        z: Floats | SparseColumns,
        l1_ratios: Sequence[float],
        penalties: Sequence[float] | Floats,
    ) -> None:
        self._likelihood, self._done = likelihood, 0
        self._lasso = np.array(l1_ratios, dtype=np.float64)[:, None] * penalties
        self._ridge = penalties - self._lasso
        self._z: Floats | SparseColumns
        if isinstance(z, SparseColumns):
            self._z, self._slopes = z.take(likelihood.order), len(z.least)
        else:
            self._z, self._slopes = likelihood.arrange(z).T, z.shape[1]
        self._paths = np.zeros((*self._lasso.shape, self._slopes + likelihood.has_intercept))
        self._members, self._hessian = np.zeros(self._paths.shape[2] + 1, np.int64), np.zeros((0, 0))

    def extend(self, stop: int, tolerance: float) -> Floats:
        """(l1_ratios, penalties not yet fitted up to `stop`, coefficients): slopes, then any intercept."""
        first, self._done, paths = self._done, min(stop, self._paths.shape[1]), self._paths
        converged = True
        if isinstance(self._z, SparseColumns):
            converged = self._sparsely(self._z, first, tolerance)
        elif paths.size:
            problem = self._likelihood, self._z.T, self._slopes, self._lasso, self._ridge
            state = paths, self._members, self._hessian
            converged, self._hessian = _descend(*problem, (first, self._done), tolerance, *state)
        if not converged:
            raise FitError("The elastic net did not converge. Give it a larger `penalty`.")
        return paths[:, first : self._done]

    def sums(self, coefficients: Floats) -> Floats:
        """(any, patients in the likelihood's order), for (any, coefficients)."""
        return (
            np.ascontiguousarray((self._z @ coefficients.T).T)
            if isinstance(self._z, SparseColumns)
            else coefficients @ self._z.T
        )

    def _sparsely(self, z: SparseColumns, first: int, tolerance: float) -> bool:
        n = len(self._likelihood.y)
        for path, l1s, l2s in zip(self._paths, n * self._lasso, n * self._ridge, strict=True):
            for q in range(first, self._done):
                found = descend_sparsely(
                    self._likelihood, z, path[max(q - 1, 0)], l1s[q], l2s[q], n * tolerance
                )
                if found is None:
                    return False
                path[q] = found
        return True


def elastic_net_paths(
    likelihood: Likelihood,
    z: Floats,
    l1_ratios: Sequence[float],
    penalties: Sequence[float] | Floats,
    tolerance: float = PRECISE,
) -> Floats:
    """The whole of `Paths`."""
    return Paths(likelihood, z, l1_ratios, penalties).extend(np.shape(penalties)[-1], tolerance)


def null_residuals(likelihood: Likelihood, patients: int) -> Floats:
    """Each patient's events less those expected with every slope at zero, in the cohort's order."""
    share = np.average(likelihood.y, weights=likelihood.weight)
    intercept = np.log(share / (1 - share)) if likelihood.has_intercept else 0.0
    residuals = np.zeros(patients)
    residuals[likelihood.order] = likelihood.at(np.full(len(likelihood.y), intercept))[1][RESIDUAL]
    return residuals


def largest_gradient(likelihood: Likelihood, z: Floats) -> float:
    """The least lasso penalty at which every slope is zero."""
    return float(np.abs(null_residuals(likelihood, len(z)) @ z).max(initial=0.0) / len(likelihood.y))


@kernel
def _descend(
    likelihood: Likelihood,
    zt: Floats,
    slopes: int,
    lasso: Floats,
    ridge: Floats,
    span: tuple[int, int],
    tolerance: float,
    paths: Floats,
    members: Ints,
    hessian: Floats,
) -> tuple[bool, Floats]:
    """Fill `paths` for the penalties in `span`; False if a fit did not converge. Rows of `zt` from `slopes` on
    are not penalised.

    The gradient is always exact. The `hessian` covers the first `members`: the columns that are in the model
    or close to entering it. It is renewed when another enters or progress slows, and returned for reuse.
    """
    size, n = zt.shape
    beta, eta, trial, change = floats(size), floats(n), floats(n), floats(n)
    parts, gradient, covered = floats(4, n), floats(size), floats(size)
    local, count, current = padded(4, size), len(hessian), 0.0
    remaining, moved, start = local[0], local[1], local[2]
    near = _NEAR if size * _TALL > n else 0.0
    for c in range(count):
        covered[members[c]] = 1.0
    for a in range(lasso.shape[0]):
        for q in range(span[0], span[1]):
            l1, l2 = lasso[a, q] * n, ridge[a, q] * n
            # Along a fine path, the last change foretells the next. The guess stands unless it does worse.
            guess = q > 1 and lasso[a, q] + ridge[a, q] > 0.5 * (lasso[a, q - 1] + ridge[a, q - 1])
            to_beat = current + _penalty(beta, slopes, l1, l2) if q > span[0] else np.inf
            while True:
                for j in range(size):
                    beta[j] = paths[a, q - 1, j] if q else paths[a - 1, 0, j] if a else 0.0
                    if guess:
                        ahead = 2 * beta[j] - paths[a, q - 2, j]
                        beta[j] = ahead if ahead * beta[j] > 0 else 0.0
                _combine(beta, zt, eta)
                current, previous = loss(likelihood, eta, parts), np.inf
                if not guess or current + _penalty(beta, slopes, l1, l2) <= to_beat:
                    break
                guess = False
            for step in range(_MAX_STEPS + 1):
                _gemv(_TRANSPOSED, n, size, 1.0, zt, n, parts[RESIDUAL], 1, 0.0, gradient, 1)
                worst, renew = 0.0, len(hessian) < count
                for j in range(size):
                    if j >= slopes:
                        violation = abs(gradient[j])
                    elif beta[j] == 0:
                        violation = abs(gradient[j]) - l1
                    else:
                        violation = abs(gradient[j] - l2 * beta[j] - (l1 if beta[j] > 0 else -l1))
                    worst = max(worst, violation)
                    renew |= (violation > 0 or beta[j] != 0) and not covered[j]
                if worst < tolerance * n:
                    break
                if step == _MAX_STEPS:
                    return False, hessian
                if renew or worst > 0.25 * previous:
                    count = 0
                    for j in range(size):
                        covered[j] = j >= slopes or beta[j] != 0 or abs(gradient[j]) >= near * l1
                        members[count] = j
                        count += int(covered[j])
                    # With about as many columns as patients, it costs less to go without.
                    side = 0 if count > _WIDE * n and step < _PATIENCE else count
                    hessian = padded(side, side)
                    if side:
                        _fill_hessian(likelihood, zt, members, parts, hessian)
                previous = worst
                for c in range(count):
                    remaining[c] = gradient[members[c]]
                    start[c] = moved[c] = beta[members[c]]
                penalised = count - (size - slopes)
                before = current + _penalty(start, penalised, l1, l2)
                if len(hessian):
                    _cycle(hessian, local, penalised, l1, l2, 0.1 * worst, step >= _PATIENCE)
                else:
                    _cycle_rows(zt, members[:count], parts, local, penalised, l1, l2, 0.05 * worst)
                for _ in range(40):
                    for j in range(size):
                        gradient[j] = 0.0
                    for c in range(count):
                        gradient[members[c]] = moved[c] - start[c]
                    _combine(gradient, zt, change)
                    for i in range(n):
                        trial[i] = eta[i] + change[i]
                    current = loss(likelihood, trial, parts)
                    if current + _penalty(moved, penalised, l1, l2) <= before + 1e-12 * (n + before):
                        break
                    for c in range(count):
                        moved[c] = (moved[c] + start[c]) / 2
                for c in range(count):
                    beta[members[c]] = moved[c]
                eta, trial = trial, eta
            for j in range(size):
                paths[a, q, j] = beta[j]
    return True, hessian


@routine
def _fill_hessian(likelihood: Likelihood, zt: Floats, members: Ints, parts: Floats, hessian: Floats) -> None:
    """From zeros to the loss's second derivatives by the coefficients of the first `members`."""
    (count, width), n = hessian.shape, zt.shape[1]
    chunk = min(n, _CHUNK)
    rows, roots = floats(count, chunk), floats(chunk)
    for first in range(0, n, _CHUNK):
        curvature = parts[CURVATURE, first : first + _CHUNK]
        for i in range(len(curvature)):
            roots[i] = np.sqrt(max(curvature[i], 0.0))
        for c in range(count):
            column = zt[members[c], first:]
            for i in range(len(curvature)):
                rows[c, i] = column[i] * roots[i]
        _syrk(_UPPER, _TRANSPOSED, count, len(curvature), 1.0, rows, chunk, 1.0, hessian, width)
    if len(likelihood.ties):
        _less_means(likelihood, zt, members, parts, hessian)
    for j in range(count):
        for k in range(j):
            hessian[k, j] = hessian[j, k]


@routine
def _less_means(likelihood: Likelihood, zt: Floats, members: Ints, parts: Floats, hessian: Floats) -> None:
    """What a partial likelihood takes from the lower triangle."""
    (count, width), n = hessian.shape, zt.shape[1]
    rows, events = floats(count, n), 0
    for c in range(count):
        for i in range(n):
            rows[c, i] = zt[members[c], i]
    for i in range(n):
        events += likelihood.y[i] != 0
    means = floats(count, events)
    fill_risk_set_means(likelihood, rows, parts, means)
    _syrk(_UPPER, _TRANSPOSED, count, events, -1.0, means, max(events, 1), 1.0, hessian, width)


@inner_routine
def _cycle_rows(
    zt: Floats, members: Ints, parts: Floats, local: Floats, penalised: int, l1: float, l2: float, enough: float
) -> None:
    """As `_cycle`, from each patient's residual and curvature. It uses up the residuals."""
    residual, curvature, beta, stiffness = parts[RESIDUAL], parts[CURVATURE], local[1], local[3]
    for c in range(len(members)):
        row, total = zt[members[c]], 0.0
        for i in range(len(row)):
            total += curvature[i] * row[i] * row[i]
        stiffness[c] = total
    for cycle in range(_MAX_CYCLES // 10):
        largest = 0.0
        for c in range(len(members)):
            if beta[c] == 0 and cycle % 4:
                continue
            row, pull = zt[members[c]], stiffness[c] * beta[c]
            for i in range(len(row)):
                pull += row[i] * residual[i]
            threshold, ridge = (l1, l2) if c < penalised else (0.0, 0.0)
            value = (pull - min(max(pull, -threshold), threshold)) / (stiffness[c] + ridge + 1e-12)
            move = value - beta[c]
            if move != 0:
                for i in range(len(row)):
                    residual[i] -= move * curvature[i] * row[i]
                largest, beta[c] = max(largest, abs(move) * stiffness[c]), value
        if largest < enough:
            return


@inner_routine
def _combine(factors: Floats, rows: Floats, total: Floats) -> None:
    """total = factors @ rows, where most factors may be zero."""
    for i in range(len(total)):
        total[i] = 0.0
    for j in range(len(factors)):
        if factors[j] != 0:
            factor, row = factors[j], rows[j]
            for i in range(len(total)):
                total[i] += factor * row[i]


@inner_routine
def _penalty(beta: Floats, count: int, l1: float, l2: float) -> float:
    total = 0.0
    for c in range(count):
        total += l1 * abs(beta[c]) + l2 / 2 * beta[c] * beta[c]
    return total


@inner_routine
def _cycle(
    hessian: Floats, local: Floats, penalised: int, l1: float, l2: float, enough: float, stuck: bool
) -> None:
    """Minimise the penalised quadratic. The first two rows of `local` are minus its gradient, and the point."""
    count, gradient, beta, inverse = len(hessian), local[0], local[1], local[3]
    for c in range(count):
        inverse[c] = 1 / (hessian[c, c] + (l2 if c < penalised else 0.0) + 1e-12)
    for cycle in range(1, _MAX_CYCLES):
        largest = 0.0
        for c in range(count):
            pull, threshold = gradient[c] + hessian[c, c] * beta[c], l1 if c < penalised else 0.0
            value = (pull - min(max(pull, -threshold), threshold)) * inverse[c]
            if value != beta[c]:
                add_scaled(gradient, beta[c] - value, hessian[c], count)
                largest = max(largest, abs(beta[c] - value) * hessian[c, c])
                beta[c] = value
        if (stuck and cycle == 1) or cycle % (10 + count // 2) == 0:
            _leap(hessian, local, penalised, l1, l2)
        elif largest < enough:
            return


@routine
def _leap(hessian: Floats, local: Floats, penalised: int, l1: float, l2: float) -> None:
    """Solve for the coefficients that are not zero, dropping any that reach zero on the way.

    Coordinate descent crawls where columns are nearly collinear. This does not.
    """
    count, gradient, beta = len(hessian), local[0], local[1]
    system, free = padded(count + 1, count + 1), floats(count)
    for c in range(count):
        add_scaled(system[c], 1.0, hessian[c], count)
        system[c, c] += 1e-9 * hessian[c, c] + 1e-12
        system[c, count] = gradient[c]
        if c < penalised:
            system[c, c] += l2
            system[c, count] -= l2 * beta[c] + (l1 if beta[c] > 0 else -l1)
    for c in range(count):
        if c >= penalised or beta[c] != 0:
            sweep(system, c, count + 1)
            free[c] = 1.0
    while True:
        share, first = 1.0, -1
        for c in range(penalised):
            if l1 and free[c] and system[c, count] * beta[c] < 0 and -beta[c] / system[c, count] < share:
                share, first = -beta[c] / system[c, count], c
        for c in range(count):
            move = -beta[c] if c == first else free[c] * share * system[c, count]
            add_scaled(gradient, -move, hessian[c], count)
            beta[c] += move
            system[c, count] *= 1 - share
        if first < 0:
            return
        sweep(system, first, count + 1)
        free[first] = 0.0
