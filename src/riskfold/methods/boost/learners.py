"""The learners: an intercept, a slope for each column, and P-splines with one degree of freedom.

Each is scaled so that its fall in the residual sum of squares is the sum of squares of its projections of
the gradient. A line has one projection. With B-splines B, second differences D and Z = B D'(DD')^-1, a
spline has one for each eigenvector v of Z'Z: v'Z'u sqrt(e + 2 lambda) / (e + lambda), e being the eigenvalue.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskfold.core.types import Floats, Ints
from riskfold.kernels.compiling import inner_kernel, part
from riskfold.kernels.vectors import WIDTH, aligned_zeros, load, store, total
from riskfold.methods.boost.families.family import row_length
from riskfold.methods.boost.screen import Screen, empty_screen, enter

PIECES = 21
BASIS = PIECES + 3
#: A spline's leading projections, which the screen follows at every iteration.
HEAD = 5
_RIDGE = np.linalg.pinv(np.diff(np.eye(BASIS), 2, axis=0))
#: A column's rows are pooled if that leaves at most this many pools, and at most half as many as rows.
_MOST_POOLS = 8192
#: Rows closer than this never share a pool, so that no addition to a pool waits for the one before.
_APART = 6


class Knots(NamedTuple):
    """A column that gets a spline, and the range that the spline's pieces cover."""

    column: int
    low: float
    high: float


class Splines(NamedTuple):
    """Rows with one value are pooled. In a column with too many values, each row is a pool by itself."""

    #: (splines,) and (splines, rows): the number of pools, and each row's if they are fewer than the rows.
    pools: Ints
    pool: NDArray[np.uint16]
    #: (splines, rows) and (splines, rows, 4): each pool's piece, and the four B-splines not zero there.
    piece: NDArray[np.uint8]
    band: Floats
    #: (rows,): working space, with a number for each pool.
    pooled: Floats


class Learners(NamedTuple):
    """Learners are numbered as the lines, then the splines. Rows past `train` are held out, or padding."""

    train: int
    #: (lines, rows): the intercept and each column, divided by `lengths`, their norms over the training rows.
    lines: Floats
    lengths: Floats
    splines: Splines
    #: (splines, BASIS, BASIS): B'u times the first gives the projections; they, times the second, the fit.
    forward: Floats
    backward: Floats
    #: Of the lines, then of all splines' first projectors, then of their second, and so on.
    screen: Screen
    #: For each spline, with padding: the most that its other projections move, per unit of change.
    leak: Floats


def make_learners(z: Floats, train: int, knots: Sequence[Knots]) -> Learners:
    """Learners on the complete, centred columns `z`, learned from its first `train` rows."""
    rows, count = row_length(len(z)), len(knots)
    lines = aligned_zeros(z.shape[1] + 1, rows)
    lines[0], lines[1:, : len(z)] = 1.0, z.T
    pools, pool, piece = (
        np.empty(count, np.int64),
        np.empty((count, rows), np.uint16),
        np.empty((count, rows), np.uint8),
    )
    splines = Splines(pools, pool, piece, aligned_zeros(count, rows, 4), aligned_zeros(rows))
    gram, values, weights = np.zeros((count, BASIS, BASIS)), np.empty(rows), np.empty(rows)
    slots = np.empty((2 ** (2 * min(rows, _MOST_POOLS)).bit_length(), 2), np.int64)
    for s, (column, low, high) in enumerate(knots):
        pools[s] = _pool(lines[1 + column], train, slots, pool[s], values, weights)
        _place(values[: pools[s]], weights, low, high, piece[s], splines.band[s], gram[s])
    # A column that is constant in training has only rounding left in it, and must never be chosen.
    squares = np.einsum("ij,ij->i", lines[:, :train], lines[:, :train])
    lengths = np.where(squares > 1e-12, np.sqrt(squares), np.inf)
    lines /= lengths[:, None]

    eigenvalues, vectors = np.linalg.eigh(_RIDGE.T @ gram @ _RIDGE)
    e, penalties = np.maximum(eigenvalues[:, ::-1], 0.0), np.empty((count, 1))
    _find_penalties(e, penalties)
    root, vectors = np.sqrt(e + 2 * penalties), _RIDGE @ vectors[:, :, ::-1]
    factor, (forward, backward) = root / (e + penalties), aligned_zeros(2, count, BASIS, BASIS)
    forward[:, :, :-2], backward[:, :-2] = vectors * factor[:, None], (vectors / root[:, None]).swapaxes(1, 2)
    screen = empty_screen(len(lines) + HEAD * count, train)
    _fill_screen(screen, lines, splines, forward[:, :, :HEAD].swapaxes(1, 2).copy(), values)
    leak = np.zeros(count + WIDTH)
    leak[:count] = np.sqrt(e[:, HEAD]) * factor[:, HEAD]
    return Learners(train, lines, lengths, splines, forward, backward, screen, leak)


@part
def spline_values(splines: Splines, s: int, coefficients: Floats, values: Floats) -> None:
    """Set `values`, on all rows, to spline s with these B-spline coefficients."""
    pools, pool, piece, band = splines.pools[s], splines.pool[s], splines.piece[s], splines.band[s]
    pooled = splines.pooled if pools < len(values) else values
    for k in range(pools):
        pooled[k] = total(load(coefficients, piece[k], 4) * load(band, 4 * k, 4))
    if pools < len(values):
        for i in range(len(values)):
            values[i] = pooled[pool[i]]


@inner_kernel
def _pool(x: Floats, train: int, slots: Ints, pool: NDArray[np.uint16], values: Floats, weights: Floats) -> int:
    """Give each pool its value and its number of training rows, and return the number of pools.

    `slots` is a hash table, of pools and of the last row that each took.
    """
    mask, pools = len(slots) - 1, 0
    for slot in range(len(slots)):
        slots[slot, 0] = -1
    for i in range(len(x)):
        slot = int(x[i] * 1e9) * 2654435761 >> 20 & mask
        while slots[slot, 0] >= 0 and (values[slots[slot, 0]] != x[i] or slots[slot, 1] > i - _APART):
            slot = slot + 1 & mask
        if slots[slot, 0] < 0:
            slots[slot, 0], values[pools], weights[pools] = pools, x[i], 0.0
            pools += 1
        if 2 * pools > len(x) or pools > _MOST_POOLS:
            for row in range(len(x)):
                values[row], weights[row] = x[row], row < train
            return len(x)
        pool[i], slots[slot, 1] = slots[slot, 0], i
        weights[pool[i]] += i < train
    return pools


@inner_kernel
def _place(
    x: Floats, weights: Floats, low: float, high: float, piece: NDArray[np.uint8], band: Floats, gram: Floats
) -> None:
    """The uniform cubic B-splines at each x, continued along their tangents outside the range; and B'WB."""
    for i in range(len(x)):
        position = (x[i] - low) * (PIECES / (high - low))
        inside = 0.0 if position < 0 else float(PIECES) if position > PIECES else position
        start = int(inside) - (inside == PIECES)
        t, beyond = inside - start, position - inside
        r = 1.0 - t
        piece[i] = start
        band[i, 0] = r * r * (r / 6 - beyond / 2)
        band[i, 1] = t * t * (t / 2 - 1) + 2 / 3 + beyond * t * (1.5 * t - 2)
        band[i, 2] = r * r * (r / 2 - 1) + 2 / 3 - beyond * r * (1.5 * r - 2)
        band[i, 3] = t * t * (t / 6 + beyond / 2)
    for i in range(len(x)):
        for j in range(4):
            at = (BASIS + 1) * np.int64(piece[i]) + BASIS * j
            store(gram, at, load(gram, at, 4) + weights[i] * band[i, j] * load(band, 4 * i, 4))


@inner_kernel
def _find_penalties(eigenvalues: Floats, penalties: Floats) -> None:
    """The lambda at which trace(2S - S'S) is one. The trace is concave in 1 / lambda, so Newton is safe."""
    for s in range(len(eigenvalues)):
        inverse = 0.0
        for _ in range(60):
            freedom, slope = 0.0, 0.0
            for c in range(BASIS - 2):
                left = 1.0 / (1.0 + eigenvalues[s, c] * inverse)
                freedom += 1.0 - left * left
                slope += 2.0 * eigenvalues[s, c] * left * left * left
            inverse += (1.0 - freedom) / slope
            if freedom > 1.0 - 1e-10:
                break
        penalties[s, 0] = 1.0 / inverse


@inner_kernel
def _fill_screen(screen: Screen, lines: Floats, splines: Splines, heads: Floats, values: Floats) -> None:
    for j in range(len(lines)):
        enter(screen, j, lines[j])
    for s in range(len(heads)):
        for c in range(HEAD):
            spline_values(splines, s, heads[s, c], values)
            enter(screen, len(lines) + len(heads) * c + s, values)
