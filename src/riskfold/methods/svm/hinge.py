"""Linear SVMs with the hinge loss and a free intercept, for many sets of columns and values of C at once.

Each starts from the solution for a subset of its columns, or from its own for the value of C before.
"""

from collections.abc import Sequence

import numpy as np

from riskfold.core.errors import FitError
from riskfold.core.types import Bools, Floats, Ints
from riskfold.kernels.compiling import allocator, inner_routine, kernel
from riskfold.kernels.lanes import add_scaled, combine
from riskfold.kernels.memory import LANES, ints, padded
from riskfold.methods.svm.active_set import BLOCK, Problem, Scratch, Solution, free_row, solve

#: The greatest shift of a patient's margin. It is taken out of the result again.
_JITTER = 1e-8


def fit_svms(z: Floats, y: Floats, weight: Floats, sets: Bools, costs: Sequence[float]) -> Floats:
    """(sets, costs, columns + 1): the slopes on `z`, then the intercept. `y` holds both 0 and 1.

    A set that is listed twice is fitted once. Rising costs are fastest.
    """
    # Small costs make small slopes, which the shifts must not drown.
    unit = min(1.0, min(costs) * len(y))
    target = 1 + _JITTER * unit * (1000 * np.pi * np.sqrt(np.arange(len(y)) + 0.5) % 1)
    signed = np.vstack([z.T, np.ones(len(y))]) * (2 * y - 1)
    fits = np.zeros((len(sets) + 1, len(costs), len(signed)))
    order = np.argsort(sets.sum(axis=1), kind="stable")
    family = np.vstack([np.zeros((1, z.shape[1]), dtype=np.bool_), sets[order]])
    if not _fit_family(np.ascontiguousarray(signed), weight, target, family, np.array(costs, float), fits):
        raise FitError("The SVM did not converge. Try smaller values of `C`.")
    # Where predictors are weak the optimum has no slopes at all, and what is left of them is rounding.
    slopes = fits[..., :-1]
    slopes[np.abs(slopes) < 10 * _JITTER * unit] = 0.0
    return fits[1 + np.argsort(order)]


@kernel
def _fit_family(
    signed: Floats, weight: Floats, target: Floats, sets: Bools, costs: Floats, fits: Floats
) -> bool:
    """`sets` rise in size from the empty one. The last row of `signed` is the intercept's."""
    count, patients = len(sets), len(weight)
    parent, sizes, columns = ints(count), ints(count), ints(count, fits.shape[2])
    _find_parents(sets, parent, sizes, columns)
    largest, starts = sizes[-1], ints(count + 1)
    for s in range(count):
        fresh = s == 0 or sizes[s] > sizes[parent[s]]
        starts[s + 1] = starts[s] + fresh * (sizes[s] + 1) * (-(-sizes[s] // LANES) * LANES)
    # For each set: its basis and then theta, its sides and slacks, and the patients that it holds.
    matrices, vectors = padded(1, starts[-1])[0], padded(2 * count, patients)
    who, held = ints(count, largest), ints(count)
    rows, long = padded(largest, patients), padded(2, patients)
    nearest = ints(-(-long.shape[1] // BLOCK))
    scratch = Scratch(padded(6, largest), long, long[1].view(np.int64), nearest)
    for q in range(len(costs)):
        for s in range(count):
            size, before = sizes[s], parent[s]
            if s and size == sizes[before]:
                for j in range(fits.shape[2]):
                    fits[s, q, j] = fits[before, q, j]
                continue
            for c in range(size):
                for i in range(patients):
                    rows[c, i] = signed[np.uintp(columns[s, c]), i]
            problem = Problem(rows, size, weight, target)
            solution = _stored(matrices, starts, sizes, who, vectors, s)
            # The subset is the nearer start, until C is so large that raising it changes little.
            if s and (q == 0 or costs[q - 1] * patients < 100):
                earlier = _stored(matrices, starts, sizes, who, vectors, before)
                held[s] = _inherit(solution, earlier, held[before])
                _widen(problem, solution, held[s], sizes[before], scratch)
            if held[s]:
                held[s] = solve(problem, solution, held[s], costs[q], scratch)
            if not held[s]:
                held[s] = _start_afresh(problem, solution)
                _widen(problem, solution, held[s], sizes[0], scratch)
                held[s] = solve(problem, solution, held[s], costs[q], scratch)
                if not held[s]:
                    return False
            shifts, exact = scratch.short[0], scratch.short[1]
            for r in range(held[s]):
                shifts[r] = 1 - target[who[s, r]]
            combine(exact, shifts, solution.basis, 0, held[s], size)
            for c in range(size):
                fits[s, q, columns[s, c]] = solution.theta[c] + exact[c]
    return True


@inner_routine
def _find_parents(sets: Bools, parent: Ints, sizes: Ints, columns: Ints) -> None:
    """A set's parent is its largest earlier subset. Its columns are the intercept, the parent's, the rest."""
    count, p = sets.shape
    columns[0, 0], sizes[0] = p, 1
    for s in range(1, count):
        for other in range(s):
            if sizes[other] > sizes[parent[s]]:
                foreign = 0
                for j in range(p):
                    foreign += sets[other, j] > sets[s, j]
                parent[s] = parent[s] if foreign else other
        sizes[s] = sizes[parent[s]]
        for c in range(sizes[s]):
            columns[s, c] = columns[parent[s], c]
        for j in range(p):
            if sets[s, j] > sets[parent[s], j]:
                columns[s, sizes[s]] = j
                sizes[s] += 1


@allocator
def _stored(matrices: Floats, starts: Ints, sizes: Ints, who: Ints, vectors: Floats, s: int) -> Solution:
    size = sizes[s]
    matrix = matrices[starts[s] : starts[s + 1]].reshape(size + 1, -1)
    return Solution(matrix[size], matrix[:size], who[s], vectors[2 * s], vectors[2 * s + 1])


@inner_routine
def _clear(solution: Solution) -> None:
    for c in range(len(solution.theta)):
        solution.theta[c] = 0.0
    for r in range(len(solution.basis)):
        for c in range(len(solution.theta)):
            solution.basis[r, c] = 0.0


@inner_routine
def _inherit(solution: Solution, earlier: Solution, held: int) -> int:
    """Copy the solution for the first few columns."""
    _clear(solution)
    size = len(earlier.basis)
    add_scaled(solution.theta, 1.0, earlier.theta, size)
    for r in range(size):
        add_scaled(solution.basis[r], 1.0, earlier.basis[r], size)
        solution.held[r] = earlier.held[r]
    for i in range(len(solution.side)):
        solution.side[i], solution.slack[i] = earlier.side[i], earlier.slack[i]
    return held


@inner_routine
def _start_afresh(problem: Problem, solution: Solution) -> int:
    """The intercept alone, with the first patient held."""
    _clear(solution)
    y, target = problem.signed[0], problem.target
    solution.theta[0], solution.basis[0, 0], solution.held[0] = y[0] * target[0], y[0], 0
    for i in range(len(target)):
        solution.slack[i] = y[i] * solution.theta[0] - target[i]
        solution.side[i] = 1.0 if solution.slack[i] > 0 else -1.0
    solution.side[0] = 0.0
    return 1


@inner_routine
def _widen(problem: Problem, solution: Solution, held: int, first: int, scratch: Scratch) -> None:
    """Give each column from `first` on a free row: its own slope, less what keeps the held margins."""
    basis, moves = solution.basis, scratch.short[0]
    for c in range(first, problem.size):
        for r in range(held):
            moves[r] = -problem.signed[c, solution.held[r]]
        combine(basis[c], moves, basis, 0, held, problem.size)
        basis[c, c] = 1.0
        free_row(basis, c, held, problem.size)
