"""Non-cyclic boosting (Thomas et al. 2018): each iteration updates the parameter whose best step gains more."""

import math
from typing import NamedTuple

import numpy as np

from riskfold.core.errors import FitError
from riskfold.core.types import Floats, Ints
from riskfold.kernels.compiling import any_int, inner_kernel, inner_routine, part
from riskfold.kernels.vectors import WIDTH, aligned_zeros, load, store
from riskfold.methods.boost.families.family import BOTH, LOSS, Family, evaluate
from riskfold.methods.boost.learners import BASIS, Learners
from riskfold.methods.boost.screen import follow
from riskfold.methods.boost.search import Search, choose, dot, make_search

_MOST_SHORTENINGS = 30
#: A step is tried on so many rows at a time, which stay in the processor's nearest cache.
_STRETCH = 512
#: How far the sums may move before the curvature is measured again, and before it says nothing.
_STALE, _FARTHEST = 0.04, 0.25


class Iterations(NamedTuple):
    #: For each iteration: the parameter that moved (0 for the location), and its learner.
    parameter: Ints
    learner: Ints
    #: The summed loss after 0, 1, 2, ... iterations, of the training rows and of those held out.
    loss: Floats
    held_out_loss: Floats
    #: (parameters, learners, BASIS): each learner's summed steps. A line has only the first.
    coefficients: Floats


class _State(NamedTuple):
    #: (parameters, 2, terms, rows): the family's terms as they stand and as tried; `current` says which.
    terms: Floats
    current: Ints
    #: (3, 3, rows): the gradients and the loss as they stand, and for each parameter's trial.
    results: Floats
    #: (parameters, rows): the loss's second derivative in each sum, as last measured.
    curvature: Floats
    #: For each parameter: no less than the distance that any patient's sums have moved since then.
    wandered: Floats
    #: Each parameter's best learner; the most that its step could gain, and could move any patient's sum.
    proposed: Ints
    promise: Floats
    reach: Floats


def boost(
    family: Family,
    learners: Learners,
    patients: int,
    offsets: tuple[float, float],
    iterations: int,
    step: float,
) -> Iterations:
    """Boost from `offsets`. The first `learners.train` of the patients are fitted, and the rest held out."""
    rows = learners.lines.shape[1]
    state = _State(
        aligned_zeros(2, 2, family.terms(), rows),
        np.zeros(2, np.int64),
        aligned_zeros(3, 3, rows),
        aligned_zeros(2, rows),
        np.full(2, np.inf),
        np.zeros(2, np.int64),
        *np.zeros((2, 2)),
    )
    state.terms[0, 0, 0], state.terms[1, 0, 0] = offsets
    path = Iterations(
        np.empty(iterations, np.int64),
        np.empty(iterations, np.int64),
        np.empty(iterations + 1),
        np.empty(iterations + 1),
        np.zeros((2, len(learners.lines) + len(learners.forward), BASIS)),
    )
    if not _iterate(family, learners, make_search(learners), state, path, patients, step):
        raise FitError("Boosting met a gradient that is not finite. Check the scores for extreme values.")
    return path


@inner_kernel
def _iterate(
    family: Family,
    learners: Learners,
    search: Search,
    state: _State,
    path: Iterations,
    patients: int,
    step: float,
) -> bool:
    terms, current, results, curvature, wandered, proposed, promise, reach = state
    train, rows, fits = learners.train, results.shape[2], search.fits
    before, now = any_int(1), any_int(0)
    evaluate(family, terms[0, 0], terms[1, 0], BOTH, results[now], now, rows)
    path.loss[0] = _sum(results[now, LOSS], 0, train)
    path.held_out_loss[0] = _sum(results[now, LOSS], train, patients)
    for m in range(len(path.learner)):
        if not follow(learners.screen, results[before], results[now], search.screened, search.moved):
            return False
        choose(learners, search, results[now], proposed)
        for p in range(2):
            promise[p], reach[p] = _promise(results[now, p], curvature[p], wandered[p], fits[p], step, train)
        # The more promising step is tried first, which mostly spares the other its trial.
        moved, taken, lowest = -1, 0.0, np.inf
        for turn in range(2):
            p = turn ^ (promise[1] > promise[0])
            if path.loss[m] - promise[p] > lowest:
                continue
            # A step overshoots if it ends uphill. It is then cut to half of the way to where the loss turns,
            # judged from the slopes at its two ends, but by no more than a factor of ten at a time.
            length = step
            for attempt in range(_MOST_SHORTENINGS):
                loss, downhill = _try(family, state, now, p, fits[p], length, train)
                if (downhill >= 0 and loss <= path.loss[m] + 1e-9 * train) or attempt == _MOST_SHORTENINGS - 1:
                    break
                at_start = dot(results[now, p], fits[p], train)
                share = 0.5 * at_start / (at_start - downhill)
                length *= share if 0.1 < share < 0.5 else 0.1
            if wandered[p] > _STALE and reach[p] < _FARTHEST:
                _measure(results[now, p], results[(now + 1 + p) % 3, p], fits[p], length, train, curvature[p])
                wandered[p] = reach[p]
            if loss < lowest or (loss == lowest and p == 0):
                moved, taken, lowest = p, length, loss
        if moved < 0:
            return False
        current[moved] = 1 - current[moved]
        wandered[0], wandered[1] = wandered[0] + reach[moved], wandered[1] + reach[moved]
        before, now, learner = now, (now + 1 + moved) % 3, proposed[moved]
        path.parameter[m], path.learner[m], path.loss[m + 1] = moved, learner, lowest
        path.held_out_loss[m + 1] = _sum(results[now, LOSS], train, patients)
        for j in range(1 if learner < len(learners.lines) else BASIS):
            path.coefficients[moved, learner, j] += taken * search.chosen[moved, j]
    return True


@inner_routine
def _promise(
    gradient: Floats, curvature: Floats, wandered: float, fit: Floats, step: float, train: int
) -> tuple[float, float]:
    """The most by which the step h, or a part of it, could lower the loss; and a bound on |h|.

    To second order the loss falls by u'h less half the sum of w h^2, where w is the curvature. The loss is
    convex but for the bend of a link, so w is at least -2|u|. Its excess over that changes smoothly with the
    sums: the measured excess is trusted the less the farther they have moved, and not at all past `_FARTHEST`.
    """
    slope = bend = curve = powers = 0.0
    for i in range(train):
        h = step * fit[i]
        square = h * h
        slope += h * gradient[i]
        bend += square * math.fabs(gradient[i])
        curve += square * curvature[i]
        powers += (square * square) * (square * square)
    reach = math.sqrt(math.sqrt(math.sqrt(powers)))
    trust = 0.95 * (1 - (wandered + reach) / _FARTHEST)
    least = trust * (curve + 2 * bend) - 2 * bend if trust > 0 else -2 * bend
    return slope * slope / (2 * least) if least > slope > 0 else slope - least / 2, reach


@inner_routine
def _measure(before: Floats, after: Floats, fit: Floats, length: float, train: int, curvature: Floats) -> None:
    """The curvature, from the gradients at the ends of a step. A row that hardly moved gets the least."""
    for i in range(train):
        h = length * fit[i]
        curvature[i] = (before[i] - after[i]) / h if math.fabs(h) > 1e-6 else -2 * math.fabs(before[i])


@part
def _try(
    family: Family, state: _State, now: int, p: int, fit: Floats, length: float, train: int
) -> tuple[float, float]:
    """Try a step of parameter p. Returns the training loss after it, and how fast that then falls."""
    terms, current, trial = state.terms, state.current, state.results[(now + 1 + p) % 3]
    start, end = terms[p, current[p]], terms[p, 1 - current[p]]
    location, scale = terms[0, current[0] ^ (1 - p)], terms[1, current[1] ^ p]
    gradient, losses, loss, downhill = trial[p], trial[LOSS], 0.0, 0.0
    for low in range(0, len(fit), _STRETCH):
        high = low + _STRETCH if low + _STRETCH < len(fit) else len(fit)
        for i in range(low, high, WIDTH):
            store(end, i, load(start, i, WIDTH) + length * load(fit, i, WIDTH))
        evaluate(family, location, scale, p, trial, low, high)
        for row in range(np.uintp(low), np.uintp(high if high < train else train)):
            loss += losses[row]
            downhill += gradient[row] * fit[row]
    return loss, downhill


@inner_routine
def _sum(values: Floats, first: int, stop: int) -> float:
    summed = 0.0
    for i in range(np.uintp(first), np.uintp(stop)):
        summed += values[i]
    return summed
