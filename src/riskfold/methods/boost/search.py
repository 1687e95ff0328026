"""The learner that fits a gradient best, found without fitting most of them.

The screen bounds each learner's gain, the root of its fall in the residual sum of squares. Learners are then
fitted in order of their bounds until none is left that could win, so the choice is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from riskfold.core.types import Floats, Ints
from riskfold.kernels.compiling import inner_routine, part
from riskfold.kernels.formulas import at_least, sqrt
from riskfold.kernels.vectors import WIDTH, aligned_zeros, load, store, total, zeros
from riskfold.methods.boost.learners import BASIS, HEAD, Learners, Splines, spline_values

#: B'u is summed by piece, four numbers to each, with room for three empty pieces on either side.
_SUMS = 4 * (BASIS + 3)


class Search(NamedTuple):
    """What is remembered between iterations. The first axis is the parameter: location, then scale."""

    #: The screen's projections, and the norm of the gradient's last change.
    screened: Floats
    moved: Floats
    #: For each learner: the norms of all changes since it was last fitted, summed; and for a spline, the norm
    #: that its projections outside the screen then had.
    drift: Floats
    tail: Floats
    #: The chosen learner's coefficients, one for a line and BASIS for a spline; and its fit on all rows.
    chosen: Floats
    fits: Floats
    #: Working space.
    bounds: Floats
    sums: Floats
    projections: Floats


def make_search(learners: Learners) -> Search:
    count = len(learners.lines) + len(learners.forward) + WIDTH
    return Search(
        screened=np.zeros((2, len(learners.screen.units))),
        moved=np.zeros(2),
        drift=np.zeros((2, count)),
        tail=np.zeros((2, count)),
        chosen=np.zeros((2, BASIS)),
        fits=aligned_zeros(2, learners.lines.shape[1]),
        bounds=np.zeros(count),
        sums=aligned_zeros(2 * _SUMS),
        projections=np.zeros((count, BASIS)),
    )


@inner_routine
def choose(learners: Learners, search: Search, gradients: Floats, winners: Ints) -> None:
    """Find each parameter's best learner, the first on a tie. Its coefficients and fit are left in `search`."""
    train, lines, splines = learners.train, len(learners.lines), len(learners.forward)
    bounds, sums = search.bounds, search.sums
    for p in range(2):
        gradient, screened, drift, tails = gradients[p], search.screened[p], search.drift[p], search.tail[p]
        _bound(
            learners.screen.errors,
            learners.leak,
            lines,
            splines,
            screened,
            search.moved[p],
            drift,
            tails,
            bounds,
        )
        winner, best = 0, -0.5
        while True:
            j, highest = 0, -1.0
            for other in range(lines + splines):
                j, highest = (other, bounds[other]) if bounds[other] > highest else (j, highest)
            if highest * (1 + 1e-12) < best:
                break
            bounds[j], drift[j], projections = -1.0, 0.0, search.projections[j]
            if j < lines:
                screened[j] = projections[0] = dot(learners.lines[j], gradient, train)
                gain = math.fabs(screened[j])
            else:
                _project(learners.splines, j - lines, gradient, train, sums, learners.forward, projections)
                last = load(projections, 8, 16)
                head, tail = 0.0, total(last * last)
                for c in range(HEAD):
                    screened[np.uintp(j + splines * c)] = projections[c]
                    head += projections[c] * projections[c]
                for c in range(HEAD, 8):
                    tail += projections[c] * projections[c]
                gain, tails[j] = math.sqrt(head + tail), math.sqrt(tail)
            if gain > best or (gain == best and j < winner):
                winner, best = j, gain
        winners[p], chosen, fit, projections = (
            winner,
            search.chosen[p],
            search.fits[p],
            search.projections[winner],
        )
        if winner < lines:
            chosen[0] = slope = projections[0]
            for i in range(0, len(fit), WIDTH):
                store(fit, i, slope * load(learners.lines, winner * len(fit) + i, WIDTH))
        else:
            _multiply(projections, learners.backward, winner - lines, chosen)
            spline_values(learners.splines, winner - lines, chosen, fit)


@part
def _bound(
    errors: Floats,
    leak: Floats,
    lines: int,
    splines: int,
    screened: Floats,
    moved: float,
    drift: Floats,
    tails: Floats,
    bounds: Floats,
) -> None:
    """Add the gradient's last move to each learner's drift, and bound its gain."""
    for j in range(0, lines + splines, WIDTH):
        store(drift, j, load(drift, j, WIDTH) + moved)
        head = load(screened, j, WIDTH)
        store(bounds, j, at_least(head, -head) + load(errors, j, WIDTH) * load(drift, j, WIDTH))
    for j in range(lines, lines + splines, WIDTH):
        heads = misses = zeros(bounds, WIDTH)
        for c in range(HEAD):
            head, miss = load(screened, j + splines * c, WIDTH), load(errors, j + splines * c, WIDTH)
            heads, misses = heads + head * head, misses + miss * miss
        ahead = sqrt(heads) + sqrt(misses) * load(drift, j, WIDTH)
        behind = load(tails, j, WIDTH) + load(leak, j - lines, WIDTH) * load(drift, j, WIDTH)
        store(bounds, j, sqrt(ahead * ahead + behind * behind))


@inner_routine
def dot(a: Floats, b: Floats, length: int) -> float:
    summed = 0.0
    for i in range(length):
        summed += a[i] * b[i]
    return summed


@part
def _project(
    splines: Splines, s: int, gradient: Floats, train: int, sums: Floats, forward: Floats, projections: Floats
) -> None:
    """Spline s's projections of the gradient."""
    pools, pool, piece, band, pooled = (
        splines.pools[s],
        splines.pool[s],
        splines.piece[s],
        splines.band[s],
        splines.pooled,
    )
    if pools < len(gradient):
        for k in range(pools):
            pooled[k] = 0.0
        for i in range(train):
            pooled[pool[i]] += gradient[i]
    else:
        pools, pooled = train, gradient
    # Even and odd pools are summed apart, so that fewer wait for the one before.
    for k in range(len(sums)):
        sums[k] = 0.0
    for k in range(pools):
        at = 4 * (np.int64(piece[k]) + 3) + _SUMS * (k & 1)
        store(sums, at, load(sums, at, 4) + pooled[k] * load(band, 4 * k, 4))
    for k in range(0, _SUMS, 4):
        store(sums, k, load(sums, k, 4) + load(sums, _SUMS + k, 4))
    for j in range(BASIS):
        projections[j] = (sums[4 * j + 12] + sums[4 * j + 9]) + (sums[4 * j + 6] + sums[4 * j + 3])
    _multiply(projections, forward, s, projections)


@part
def _multiply(vector: Floats, matrices: Floats, s: int, product: Floats) -> None:
    """product = vector @ matrices[s]. Compilers make poor code of a batch of 24, so it is taken as 16 and 8."""
    # Even and odd rows are summed apart, which halves the wait for each addition.
    front = other_front = zeros(product, 16)
    back = other_back = zeros(product, 8)
    for j in range(0, BASIS, 2):
        at = BASIS * (BASIS * s + j)
        front += vector[j] * load(matrices, at, 16)
        back += vector[j] * load(matrices, at + 16, 8)
        other_front += vector[j + 1] * load(matrices, at + BASIS, 16)
        other_back += vector[j + 1] * load(matrices, at + BASIS + 16, 8)
    store(product, 0, front + other_front)
    store(product, 16, back + other_back)
