"""Linear SVMs with the hinge loss and a free intercept, for many sets of columns and values of C at once.

Each starts from the solution for a subset of its columns, or from its own for the value of C before.
"""

from collections.abc import Sequence

import numpy as np

from riskfold.core.errors import FitError
from riskfold.core.types import Bools, Floats, Ints
from riskfold.kernels.compiling import inline, inner_kernel, inner_routine
from riskfold.kernels.lanes import add_scaled, combine
from riskfold.kernels.memory import LANES, padded_within
from riskfold.kernels.vectors import aligned_zeros
from riskfold.methods.svm.active_set import BLOCK, Problem, Scratch, Solution, free_row, solve

#: The greatest shift of a patient's margin. It is taken out of the result again.
_JITTER = 1e-8
#: A `family` has a row for each set: its parent, its size with the intercept, where its basis starts, and how
#: many patients it holds.
_PARENT, _SIZE, _START, _HELD = range(4)
#: The bases, one after another; and for each set its theta, its held patients, and its sides and slacks.
_Stores = tuple[Floats, Floats, Ints, Floats]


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


def _fit_family(
    signed: Floats, weight: Floats, target: Floats, sets: Bools, costs: Floats, fits: Floats
) -> bool:
    """`sets` rise in size from the empty one. The last row of `signed` is the intercept's."""
    count, patients = len(sets), len(weight)
    family, columns = np.zeros((count, 4), np.int64), np.zeros((count, len(signed)), np.int64)
    room, largest = _find_parents(sets, family, columns)
    narrow, wide = (-(-length // LANES) * LANES for length in (largest, patients))
    short, long = aligned_zeros(count + 6, narrow), aligned_zeros(2 * count + largest + 2, wide)
    stores = aligned_zeros(room), short[6:], np.zeros((count, largest), np.int64), long[2 + largest :]
    scratch = short[:6], long[:2], long[1, :patients].view(np.int64), np.zeros(-(-patients // BLOCK), np.int64)
    rows, loaded = long[2 : 2 + largest], np.full(largest, -1)
    return _fit_all(signed, weight, target, costs, family, columns, rows, loaded, stores, scratch, fits)


@inner_kernel
def _fit_all(
    signed: Floats,
    weight: Floats,
    target: Floats,
    costs: Floats,
    family: Ints,
    columns: Ints,
    rows: Floats,
    loaded: Ints,
    stores: _Stores,
    room: tuple[Floats, Floats, Ints, Ints],
    fits: Floats,
) -> bool:
    """`rows` is room for a set's columns of `signed`, and `loaded` says which it holds."""
    patients, scratch = len(weight), Scratch(*room)
    for q in range(len(costs)):
        for s in range(len(family)):
            size, before = family[s, _SIZE], family[s, _PARENT]
            inherited = family[before, _SIZE]
            if s and size == inherited:
                for j in range(fits.shape[2]):
                    fits[s, q, j] = fits[before, q, j]
                continue
            for c in range(size):
                if loaded[c] != columns[s, c]:
                    loaded[c] = j = columns[s, c]
                    for i in range(patients):
                        rows[c, i] = signed[np.uintp(j), i]
            problem = Problem(rows, size, weight, target)
            solution, held = _stored(stores, family, s), family[s, _HELD]
            # The subset is the nearer start, until C is so large that raising it changes little.
            if s and (q == 0 or costs[q - 1] * patients < 100):
                held = family[before, _HELD]
                _inherit(solution, _stored(stores, family, before))
            else:
                inherited = size
            for afresh in range(2):
                if afresh:
                    held, inherited = _start_afresh(problem, solution), 1
                if held:
                    _widen(problem, solution, held, inherited, scratch.short[0])
                    held = solve(problem, solution, held, costs[q], scratch)
                if held:
                    break
            if not held:
                return False
            family[s, _HELD], shifts, exact = held, scratch.short[0], scratch.short[1]
            for r in range(held):
                shifts[r] = 1 - target[solution.held[r]]
            combine(exact, shifts, solution.basis, 0, held, size)
            for c in range(size):
                fits[s, q, columns[s, c]] = solution.theta[c] + exact[c]
    return True


@inner_kernel
def _find_parents(sets: Bools, family: Ints, columns: Ints) -> tuple[int, int]:
    """A set's parent is its largest earlier subset. Its columns are the intercept, the parent's, the rest.

    Returns the room that all the bases need, and the largest size.
    """
    count, p = sets.shape
    columns[0, 0], family[0, _SIZE], size, room = p, 1, 1, LANES
    for s in range(1, count):
        parent, inherited = 0, 1
        for other in range(s):
            if family[other, _SIZE] > inherited:
                foreign = 0
                for j in range(p):
                    foreign += sets[other, j] > sets[s, j]
                if not foreign:
                    parent, inherited = other, family[other, _SIZE]
        size = inherited
        for j in range(p + 1):
            if j < inherited:
                columns[s, j] = columns[parent, j]
            if j < p and sets[s, j] > sets[parent, j]:
                columns[s, size] = j
                size += 1
        family[s, _PARENT], family[s, _SIZE], family[s, _START] = parent, size, room
        room += (size > inherited) * size * (-(-size // LANES) * LANES)
    return room, size


@inline
def _stored(stores: _Stores, family: Ints, s: int) -> Solution:
    bases, thetas, who, vectors = stores
    basis = padded_within(bases, family[s, _START], family[s, _SIZE], family[s, _SIZE])
    return Solution(thetas[s], basis, who[s], vectors[2 * s], vectors[2 * s + 1])


@inner_routine
def _clear(theta: Floats, basis: Floats) -> None:
    for c in range(basis.shape[1]):
        theta[c] = 0.0
    for r in range(len(basis)):
        for c in range(basis.shape[1]):
            basis[r, c] = 0.0


@inner_routine
def _inherit(solution: Solution, earlier: Solution) -> None:
    """Copy the solution for the first few columns."""
    _clear(solution.theta, solution.basis)
    size = len(earlier.basis)
    add_scaled(solution.theta, 1.0, earlier.theta, size)
    for r in range(size):
        add_scaled(solution.basis[r], 1.0, earlier.basis[r], size)
        solution.held[r] = earlier.held[r]
    for i in range(len(solution.side)):
        solution.side[i], solution.slack[i] = earlier.side[i], earlier.slack[i]


@inner_routine
def _start_afresh(problem: Problem, solution: Solution) -> int:
    """The intercept alone, with the first patient held."""
    _clear(solution.theta, solution.basis)
    y, target = problem.signed[0], problem.target
    solution.theta[0], solution.basis[0, 0], solution.held[0] = y[0] * target[0], y[0], 0
    for i in range(len(target)):
        solution.slack[i] = y[i] * solution.theta[0] - target[i]
        solution.side[i] = 1.0 if solution.slack[i] > 0 else -1.0
    solution.side[0] = 0.0
    return 1


@inner_routine
def _widen(problem: Problem, solution: Solution, held: int, first: int, moves: Floats) -> None:
    """Give each column from `first` on a free row: its own slope, less what keeps the held margins."""
    basis = solution.basis
    for c in range(first, problem.size):
        for r in range(held):
            moves[r] = -problem.signed[c, solution.held[r]]
        combine(basis[c], moves, basis, 0, held, problem.size)
        basis[c, c] = 1.0
        free_row(basis, c, held, problem.size)
