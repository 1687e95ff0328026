"""One linear SVM, by a primal active-set method that can start from any other SVM's solution.

    minimise |w|^2 / 2 + C * sum_i weight_i * max(0, 1 - a_i . theta),   theta = (b, w),   a_i = y_i * (1, x_i)

The objective is quadratic between the kinks at which a patient crosses the margin. Patients on the margin
are held there. Each step aims at the minimum given those, passing as many kinks as pay, and either stops
between two or holds one more patient. A held patient is let go when the multiplier leaves [0, C * weight].

No system is ever factorised. `basis` has a row for each held patient, which moves that patient's margin
alone, and then rows that move no held margin. These last are orthonormal in w, and orthogonal to the former.
"""

from typing import NamedTuple

import numpy as np

from riskfold.core.types import Floats, Ints
from riskfold.kernels.compiling import any_int, inline, inner_routine
from riskfold.kernels.formulas import at_least, at_most
from riskfold.kernels.lanes import add_scaled, combine, dot

#: Steps to a kink are sorted as integers, with the patient in the low bits. This one stands for "never".
_NEVER = 0x7FE0000000000000
#: The nearest kink is found among the nearest of blocks of this many patients.
BLOCK = 256
#: A held patient is let go once that gains this many times more than the free directions do.
#: At zero, steps can go round in circles.
_EAGERNESS = 1.0


class Problem(NamedTuple):
    #: (size, patients): column i is a_i.
    signed: Floats
    size: int
    weight: Floats
    #: Each patient's margin: 1, plus a different tiny amount so that no two kinks coincide.
    target: Floats


class Solution(NamedTuple):
    theta: Floats
    basis: Floats
    #: The patients on the margin, in the order of their rows in `basis`.
    held: Ints
    #: 1 beyond the margin, -1 short of it, 0 held.
    side: Floats
    #: a_i . theta - target_i.
    slack: Floats


class Scratch(NamedTuple):
    #: (6, size) and (2, patients).
    short: Floats
    long: Floats
    #: The patients' part of the second row of `long`, as integers.
    keys: Ints
    nearest: Ints


@inner_routine
def free_row(basis: Floats, row: int, held: int, size: int) -> None:
    """Make a row that moves no held margin into a free one."""
    free = basis[row]
    factor = 1 / np.sqrt(dot(free, free, size) - free[0] * free[0])
    add_scaled(free, factor - 1, free, size)
    for r in range(held):
        add_scaled(basis[r], basis[r, 0] * free[0] - dot(basis[r], free, size), free, size)


@inner_routine
def _hold(basis: Floats, held: int, size: int, short: Floats) -> None:
    """Turn the first free row into that of the patient whose a_i is `short[2]`, by a Householder reflection."""
    patient, moves, steepest, first = short[2], short[3], short[4], basis[held]
    squares = 0.0
    for r in range(size):
        moves[r] = dot(basis[r], patient, size)
        squares += moves[r] * moves[r] if r >= held else 0.0
    combine(steepest, moves, basis, held, size, size)
    norm = np.sqrt(squares) if moves[held] > 0 else -np.sqrt(squares)
    add_scaled(first, 1 / norm, steepest, size)
    factor = -1 / (norm + moves[held])
    for r in range(held + 1, size):
        add_scaled(basis[r], factor * moves[r], first, size)
    moves[held] = 1 / squares
    for r in range(held):
        add_scaled(basis[r], -moves[r] * moves[held], steepest, size)
    for c in range(size):
        first[c] = steepest[c] * moves[held]


@inner_routine
def _pull(signed: Floats, size: int, pull: Floats, i: int, factor: float) -> None:
    for c in range(size):
        pull[c] += factor * signed[c, np.uintp(i)]


@inline
def _nearest(keys: Ints, first: int, stop: int) -> int:
    least = _NEVER
    for i in range(first, stop if stop < len(keys) else len(keys)):
        key = keys[np.uintp(i)]
        least = key if key < least else least
    return least


@inner_routine
def _search(
    problem: Problem, solution: Solution, scratch: Scratch, cost: float, slope: float, curvature: float
) -> tuple[float, int]:
    """The exact minimum along a direction that changes the margins by `long[0]`, and whose kink it is, or -1.

    The patients passed on the way change side, and change the loss's gradient `short[0]`.
    """
    side, slack, rate, steps = solution.side, solution.slack, scratch.long[0], scratch.long[1]
    keys, nearest, gradient, patients = scratch.keys, scratch.nearest, scratch.short[0], len(side)
    low_bits = 255
    while low_bits < patients:
        low_bits += low_bits + 1
    for i in range(patients):
        steps[i] = at_least(-slack[i] / rate[i], 0.0) if side[i] * rate[i] < 0 else np.inf
    for i in range(patients):
        keys[i] = keys[i] & (0x7FFFFFFFFFFFFFFF - low_bits) | i
    for block in range(len(nearest)):
        nearest[block] = _nearest(keys, block * BLOCK, block * BLOCK + BLOCK)
    while True:
        key = _nearest(nearest, any_int(0), len(nearest))
        i = key & low_bits
        step = at_least(-slack[i] / rate[i], 0.0)
        if key == _NEVER or slope + curvature * step >= 0:
            return -slope / curvature, -1
        force = cost * problem.weight[i]
        slope += force * abs(rate[i])
        if slope + curvature * step >= 0:
            if side[i] < 0:
                _pull(problem.signed, problem.size, gradient, i, force)
            side[i] = 0.0
            return step, i
        _pull(problem.signed, problem.size, gradient, i, -side[i] * force)
        side[i], keys[i], block = -side[i], _NEVER, i // BLOCK
        nearest[block] = _nearest(keys, block * BLOCK, block * BLOCK + BLOCK)


@inner_routine
def solve(problem: Problem, solution: Solution, held: int, cost: float, scratch: Scratch) -> int:
    """Move `solution` to the optimum. Returns how many patients are then held, or 0 if rounding defeated it."""
    signed, size, weight = problem.signed, problem.size, problem.weight
    theta, basis, who, side, slack = solution
    short, rate, patients = scratch.short, scratch.long[0], len(weight)
    gradient, direction, patient, along = short[0], short[1], short[2], short[5]
    for r in range(len(short)):
        for c in range(short.shape[1]):
            short[r, c] = 0.0
    for i in range(patients):
        rate[i] = cost * weight[i] if side[i] < 0 else 0.0
    for c in range(size):
        gradient[c] = (theta[c] if c else 0.0) - dot(signed[c], rate, patients)
    tolerance = 1e-12 * cost * patients
    for _ in range(1000 + 20 * (patients + size)):
        free, worst, gain, excess = 0.0, -1, 0.0, 0.0
        for r in range(held, size):
            along[r] = -dot(basis[r], gradient, size)
            free += along[r] * along[r]
        for r in range(held):
            along[r] = multiplier = dot(basis[r], gradient, size)
            beyond = multiplier - at_most(at_least(multiplier, 0.0), cost * weight[np.uintp(who[r])])
            if beyond != 0:
                steepness = beyond * beyond / dot(basis[r], basis[r], size)
                if steepness > gain:
                    worst, gain, excess = r, steepness, beyond
        if at_least(free, gain) < tolerance * tolerance:
            return held if _is_optimal(problem, solution, held, cost, scratch) else 0
        if gain > _EAGERNESS * free:
            i, held = who[worst], held - 1
            side[i], slack[i] = (-1.0 if excess > 0 else 1.0), 0.0
            if excess > 0:
                _pull(signed, size, gradient, i, -cost * weight[i])
            who[worst] = who[held]
            for c in range(size):
                basis[worst, c], basis[held, c] = basis[held, c], basis[worst, c]
            if held:
                free_row(basis, held, held, size)
                along[held] = -dot(basis[held], gradient, size)
                free += along[held] * along[held]
        if held:
            combine(direction, along, basis, held, size, size)
            slope, curvature = -free, free
        else:
            # With no patient held, only the intercept moves, until it meets one.
            for c in range(size):
                direction[c] = 0.0
            direction[0] = -gradient[0]
            slope, curvature = -gradient[0] * gradient[0], 0.0
        combine(rate, direction, signed, 0, size, patients)
        step, i = _search(problem, solution, scratch, cost, slope, curvature)
        if not step < np.inf:
            return 0
        add_scaled(theta, step, direction, size)
        add_scaled(slack, step, rate, patients)
        direction[0] = 0.0
        add_scaled(gradient, step, direction, size)
        if i >= 0:
            for c in range(size):
                patient[c] = signed[c, np.uintp(i)]
            if held:
                _hold(basis, held, size, short)
            else:
                for r in range(1, size):
                    basis[r, 0] -= patient[0] * dot(basis[r], patient, size)
                    basis[0, r] = 0.0
                basis[0, 0] = patient[0]
            who[held] = i
            held += 1
    return 0


@inner_routine
def _is_optimal(problem: Problem, solution: Solution, held: int, cost: float, scratch: Scratch) -> bool:
    """Check the optimality conditions afresh, from the data and the multipliers in `short[5]`."""
    signed, size, weight, target = problem
    theta, side, work, patients = solution.theta, solution.side, scratch.long[0], len(weight)
    combine(work, theta, signed, 0, size, patients)
    wrong = 0
    for i in range(patients):
        slack = work[i] - target[i]
        wrong += not (abs(slack) if side[i] == 0 else -side[i] * slack) < 1e-7
        work[i] = cost * weight[i] if side[i] < 0 else 0.0
    for r in range(held):
        work[solution.held[r]] = scratch.short[5, r]
    for c in range(size):
        wrong += not abs((theta[c] if c else 0.0) - dot(signed[c], work, patients)) < 1e-8 * cost * patients
    return wrong == 0
