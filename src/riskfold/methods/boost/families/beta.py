"""The beta density of one number between 0 and 1 for each patient.

mu = expit(eta1), sigma = expit(eta2), phi = 1 / sigma^2 - 1, a = mu phi and b = (1 - mu) phi.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from riskfold.core.types import Floats
from riskfold.kernels.compiling import inline, inner_kernel, inner_routine
from riskfold.kernels.elementary import exp, log
from riskfold.kernels.formulas import at_least, at_most, formula
from riskfold.kernels.linking import linked
from riskfold.kernels.vectors import WIDTH, Batch, aligned_zeros, load, store, zeros
from riskfold.methods.boost.families.family import LOCATION, LOSS, SCALE, Start, rows_of
from riskfold.methods.boost.families.gamma import gamma_parts
from riskfold.modelfile.distributions import LOGIT_LIMIT, Distribution

#: The rows of the location's terms, and of the scale's: 1 / sigma - 1, and the parts of phi's gamma function.
_MU = 1
_ODDS, _GAMMA, _INVERSE, _DIGAMMA = range(1, 5)


class BetaDensity(NamedTuple):
    train: int
    #: ln y and ln(1 - y).
    logs: Floats
    #: Working space for `finish`.
    factors: Floats

    @staticmethod
    def terms() -> int:
        return 5

    @staticmethod
    def kernel() -> Any:
        return _evaluate


def offsets_at(y: Floats) -> tuple[float, float]:
    """Start from the mean of y and sigma = 0.5, as gamboostLSS does."""
    mean = y.mean()
    return math.log(mean / (1 - mean)), 0.0


def start_at(y: Floats, train: int) -> Start:
    logs = rows_of(np.log(y), np.log1p(-y))
    return Start(BetaDensity(train, logs, aligned_zeros(logs.shape[1])), offsets_at(y[:train]))


def start_midpoint(scores: Floats, train: int, response: Distribution) -> Start:
    low, high = response.bounds
    return start_at((scores - low + 0.5) / (high - low + 1), train)


def start_upper_edge(scores: Floats, train: int, response: Distribution) -> Start:
    low, high = response.bounds
    return start_at((scores - low + 1) / (high - low + 1), train)


def start_continuous(scores: Floats, train: int, response: Distribution) -> Start:
    low, high = response.bounds
    return start_at((scores - low) / (high - low), train)


@formula
def _odds_against(eta: Batch) -> Batch:
    return exp(-at_most(at_least(eta, -LOGIT_LIMIT), LOGIT_LIMIT))


@inner_routine
def renew(location: Floats, scale: Floats, new: int, first: int, stop: int) -> None:
    rows = location.shape[1]
    if new != SCALE:
        for i in range(first, stop, WIDTH):
            store(location, _MU * rows + i, 1.0 / (1.0 + _odds_against(load(location, i, WIDTH))))
    if new != LOCATION:
        for i in range(first, stop, WIDTH):
            store(scale, _ODDS * rows + i, _odds_against(load(scale, i, WIDTH)))
        for i in range(first, stop, WIDTH):
            odds = load(scale, _ODDS * rows + i, WIDTH)
            gamma, ratio, digamma = gamma_parts(odds * (2.0 + odds))
            store(scale, _GAMMA * rows + i, gamma)
            store(scale, _INVERSE * rows + i, 1.0 / ratio)
            store(scale, _DIGAMMA * rows + i, digamma)


@inline
def shapes(location: Floats, scale: Floats, i: int) -> tuple[Batch, Batch]:
    """a and b, for the batch that starts at row i."""
    rows = location.shape[1]
    mu, odds = load(location, _MU * rows + i, WIDTH), load(scale, _ODDS * rows + i, WIDTH)
    phi = odds * (2.0 + odds)
    return mu * phi, (1.0 - mu) * phi


@inner_routine
def finish(
    location: Floats, scale: Floats, result: Floats, factors: Floats, first: int, stop: int, train: int
) -> None:
    """Turn a row's ln y, ln(1 - y) and H, which `result` brings, into its gradients and its loss.

    The loss is H + ln B(a, b) + ln F. `factors` brings each F, from row `first` on, and is used up.
    """
    rows = location.shape[1]
    # Short loops run faster than one long one, as the processor overlaps more patients.
    for side in range(2):
        for i in range(first, stop, WIDTH):
            a, b = shapes(location, scale, i)
            gamma, ratio, digamma = gamma_parts(b if side else a)
            store(result, side * rows + i, load(result, side * rows + i, WIDTH) - digamma)
            store(result, LOSS * rows + i, load(result, LOSS * rows + i, WIDTH) + gamma)
            store(factors, i - first, load(factors, i - first, WIDTH) * ratio)
    product = zeros(factors, WIDTH) + 1.0
    for i in range(first, stop, WIDTH):
        mu, odds = load(location, _MU * rows + i, WIDTH), load(scale, _ODDS * rows + i, WIDTH)
        below = load(result, rows + i, WIDTH)
        gap = mu * (load(result, i, WIDTH) - below)
        in_phi = below + gap + load(scale, _DIGAMMA * rows + i, WIDTH)
        store(result, LOCATION * rows + i, shapes(location, scale, i)[1] * gap)
        store(result, SCALE * rows + i, -2.0 * odds * (1.0 + odds) * in_phi)
        loss = load(result, LOSS * rows + i, WIDTH) - load(scale, _GAMMA * rows + i, WIDTH)
        product *= load(factors, i - first, WIDTH) * load(scale, _INVERSE * rows + i, WIDTH)
        # Up to eight batches of training rows share one logarithm. More might overflow.
        if i + 2 * WIDTH > train or i + WIDTH == stop or i // WIDTH % 8 == 7:
            loss, product = loss + log(product), zeros(factors, WIDTH) + 1.0
        store(result, LOSS * rows + i, loss)


@linked
@inner_kernel
def _evaluate(
    family: BetaDensity, location: Floats, scale: Floats, new: int, result: Floats, first: int, stop: int
) -> None:
    renew(location, scale, new, first, stop)
    (train, logs, factors), rows = family, result.shape[1]
    for i in range(first, stop, WIDTH):
        a, b = shapes(location, scale, i)
        log_y, log_rest = load(logs, i, WIDTH), load(logs, rows + i, WIDTH)
        store(result, i, log_y)
        store(result, rows + i, log_rest)
        store(result, LOSS * rows + i, (1.0 - a) * log_y + (1.0 - b) * log_rest)
        store(factors, i - first, zeros(factors, WIDTH) + 1.0)
    finish(location, scale, result, factors, first, stop, train)
