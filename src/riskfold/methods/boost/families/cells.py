"""A beta's mass in one cell of (0, 1), in three ways.

M is the integral of y^(a-1) (1-y)^(b-1) over the cell. Each way also gives the means of ln y and ln(1 - y).
In t = logit y the integrand is y^a (1-y)^b, which is smooth and log-concave, so quadrature works in t.
"""

import math

import numpy as np

from riskfold.core.types import Floats
from riskfold.kernels.compiling import inline, inner_routine
from riskfold.kernels.elementary import exp, log
from riskfold.kernels.formulas import at_least, at_most, formula
from riskfold.kernels.quadrature import legendre
from riskfold.kernels.vectors import WIDTH, Batch, highest, load, total, zeros

#: Gauss-Legendre rules of 5, 7 and 9 nodes. The first two are good to 4e-9 up to these roughnesses.
_RULES = [legendre(count) for count in (5, 7, 9)]
_ROUGHNESS = (1.9, 6.5)
#: Their nodes end to end, but for the middle ones. Those need no work, and weights are relative to theirs.
RULES, _SHARES = np.hstack([np.delete([t, w / w[len(w) // 2]], len(w) // 2, axis=1) for t, w in _RULES])
_MIDDLES = np.array([1 / w[len(w) // 2] for _, w in _RULES])
#: The rule for integrating in parts, as one batch.
_NODES, _WEIGHTS = legendre(WIDTH)

#: With this as its unit, Taylor's series for e^(x / 32) ends on a sixth power that has no factor.
_UNIT = 32 * 720 ** (1 / 6)
_TAYLOR = tuple((_UNIT / 32) ** k / math.factorial(k) for k in range(6))
#: The weights join the exponent.
_LOG_SHARES = np.log(_SHARES) / _UNIT


@inline
def roughness(nodes: Floats, at: int, a: Batch, b: Batch) -> Batch:
    """How steep and how curved a ln y + b ln(1 - y) is across some cells.

    From `at` on, `nodes` holds a batch of ln y and one of ln(1 - y) for each of `RULES`, less their values at
    the middle.
    """
    low, high = at + 2 * WIDTH * (len(RULES) - 8), at + 2 * WIDTH * (len(RULES) - 1)
    first = a * load(nodes, low, WIDTH) + b * load(nodes, low + WIDTH, WIDTH)
    last = a * load(nodes, high, WIDTH) + b * load(nodes, high + WIDTH, WIDTH)
    # A wide cell counts as rough whatever the beta, since ln y itself bends across it.
    width = load(nodes, high, WIDTH) - load(nodes, high + WIDTH, WIDTH)
    return at_least(at_least(first - last, last - first) - 6.0 * (first + last), 5.2 * width)


@inline
def by_nodes(nodes: Floats, at: int, a: Batch, b: Batch, roughest: float) -> tuple[Batch, Batch, Batch]:
    """The two means, less their values at the middle, and y^a (1-y)^b there over its mean."""
    rule = (roughest > _ROUGHNESS[0]) + (roughest > _ROUGHNESS[1])
    # The exponent is small, so a 32nd of it needs only a short series, which is then squared five times.
    a, b = a * (1 / _UNIT), b * (1 / _UNIT)
    sum_y = sum_rest = zeros(nodes, WIDTH)
    mass = sum_y + 1.0
    for k in range(rule * (rule + 3), (rule + 1) * (rule + 4)):
        to_y, to_rest = load(nodes, at + 2 * WIDTH * k, WIDTH), load(nodes, at + 2 * WIDTH * k + WIDTH, WIDTH)
        x = a * to_y + (b * to_rest + _LOG_SHARES[np.uintp(k)])
        piece = _TAYLOR[3] + x * (_TAYLOR[4] + x * (_TAYLOR[5] + x))
        piece = 1.0 + x * (_TAYLOR[1] + x * (_TAYLOR[2] + x * piece))
        for _ in range(5):
            piece *= piece
        mass, sum_y, sum_rest = mass + piece, sum_y + piece * to_y, sum_rest + piece * to_rest
    inverse = 1.0 / mass
    return sum_y * inverse, sum_rest * inverse, _MIDDLES[rule] * inverse


@inline
def by_series(a: Batch, b: Batch, x: float) -> tuple[Batch, Batch, Batch]:
    """For the cell (0, x), x <= 1/2: the two means, less their values at x, and x^a (1-x)^b over M.

    That is a / S, where S has the terms t[0] = 1 and t[n+1] = t[n] x (a + b + n) / (a + 1 + n) (DLMF 8.17.8).
    Below x = 1/2, Pfaff's form is quicker: a (1-x) / S, with (b - 1 - n) x / (1 - x) above the line. The two
    means are the derivatives of ln M in a and in b.
    """
    half = x == 0.5
    unit = x if half else x / (1.0 - x)
    above, below, rise = (b + a if half else b - 1.0) * unit, a + 1.0, unit if half else -unit
    # A term's derivative in b is `unit` times `by_b`. The a below the line takes `by_a` from that in a.
    by_a = by_b = sum_a = sum_b = 0.0 * a
    term = summed = by_b + 1.0
    for _ in range(400):
        for _ in range(3):
            inverse = 1.0 / below
            ratio = above * inverse
            by_b = by_b * ratio + term * inverse
            term *= ratio
            by_a = by_a * ratio + term * inverse
            summed, sum_a, sum_b = summed + term, sum_a + by_a, sum_b + by_b
            above, below = above + rise, below + 1.0
        # The terms to come fall at least as fast as the last ratio, or as `unit`.
        coming = (term * term + by_b * by_b * (unit * unit)) * (ratio * ratio + unit * unit)
        if not highest(coming - 1e-18 * summed * summed) > 0:
            break
    inverse = 1.0 / (summed * a)
    rest = unit * sum_b * a * inverse
    return (rest if half else 0.0 * a) - (summed + sum_a * a) * inverse, rest, a * a * inverse * (x / unit)


@formula
def _logs_at(t: Batch) -> tuple[Batch, Batch]:
    """ln y and ln(1 - y) where logit y = t."""
    shared = log(1.0 + exp(at_most(t, -t)))
    return at_most(t, 0.0) - shared, at_most(-t, 0.0) - shared


@inner_routine
def in_parts(a: float, b: float, cell: float, cells: int) -> tuple[float, float, float]:
    """The two means and ln M, for any cell and any a and b.

    The quadrature walks away from the integrand's highest point, in parts as long as the slope and the
    curvature allow, until nothing is left to add.
    """
    low = math.log(cell / (cells - cell)) if cell > 0 else -math.inf
    high = math.log((cell + 1) / (cells - cell - 1)) if cell < cells - 1 else math.inf
    peak = min(max(math.log(a / b), low), high)
    peak_y, peak_rest = _logs_at(peak)
    mass = sum_y = sum_rest = 0.0
    for direction in (-1.0, 1.0):
        room = high - peak if direction > 0 else peak - low
        walked = 0.0
        while walked < room:
            log_y, log_rest = _logs_at(peak + direction * walked)
            if not a * (log_y - peak_y) + b * (log_rest - peak_rest) > -30.0:
                break
            y, rest = exp(log_y), exp(log_rest)
            steepness = abs(a * rest - b * y) / 18.0 + math.sqrt((a + b) * y * rest) / 5.0
            length = min(1.0 / steepness, 2.5 + 0.7 * walked)
            part = min(length, room - walked)
            at_y, at_rest = _logs_at(peak + direction * (walked + part * load(_NODES, 0, WIDTH)))
            pieces = part * load(_WEIGHTS, 0, WIDTH) * exp(a * (at_y - peak_y) + b * (at_rest - peak_rest))
            mass += total(pieces)
            sum_y, sum_rest = sum_y + total(pieces * at_y), sum_rest + total(pieces * at_rest)
            walked += length
    return sum_y / mass, sum_rest / mass, math.log(mass) + a * peak_y + b * peak_rest
