"""The negative binomial of the count above the lowest score, with variance mu + mu^2 / size and log links."""

import math
from typing import Any, NamedTuple

from scipy.special import gammaln

from riskfold.core.types import Floats
from riskfold.kernels.compiling import inner_kernel
from riskfold.kernels.elementary import exp, log
from riskfold.kernels.formulas import at_least, at_most
from riskfold.kernels.linking import linked
from riskfold.kernels.vectors import WIDTH, load, store
from riskfold.methods.boost.families.family import LOCATION, LOSS, SCALE, Start, rows_of
from riskfold.methods.boost.families.gamma import gamma_parts
from riskfold.modelfile.distributions import LOG_LIMIT, Distribution

_SIZE, _GAMMA, _DIGAMMA = range(1, 4)


class Counts(NamedTuple):
    #: The count, and the log of its factorial.
    observed: Floats

    @staticmethod
    def terms() -> int:
        return 4

    @staticmethod
    def kernel() -> Any:
        return _evaluate


def start_negative_binomial(scores: Floats, train: int, response: Distribution) -> Start:
    """Start from the mean and the size that match the moments, or from a size of 100 if that is less."""
    y = scores - response.bounds[0]
    mean = max(y[:train].mean(), 0.5 / train)
    size = mean**2 / max(y[:train].var() - mean, mean**2 / 100)
    return Start(Counts(rows_of(y, gammaln(y + 1))), (math.log(mean), math.log(size)))


@linked
@inner_kernel
def _evaluate(
    family: Counts, location: Floats, scale: Floats, new: int, result: Floats, first: int, stop: int
) -> None:
    rows = result.shape[1]
    if new != SCALE:
        for i in range(first, stop, WIDTH):
            store(location, rows + i, exp(at_most(at_least(load(location, i, WIDTH), -LOG_LIMIT), LOG_LIMIT)))
    if new != LOCATION:
        for i in range(first, stop, WIDTH):
            size = exp(at_most(at_least(load(scale, i, WIDTH), -LOG_LIMIT), LOG_LIMIT))
            gamma, ratio, digamma = gamma_parts(size)
            store(scale, _SIZE * rows + i, size)
            store(scale, _GAMMA * rows + i, gamma + log(ratio))
            store(scale, _DIGAMMA * rows + i, digamma)
    for i in range(first, stop, WIDTH):
        y, log_factorial = load(family.observed, i, WIDTH), load(family.observed, rows + i, WIDTH)
        mu, size = load(location, rows + i, WIDTH), load(scale, _SIZE * rows + i, WIDTH)
        gamma, ratio, digamma = gamma_parts(y + size)
        share = size / (mu + size)
        coefficient = gamma + log(ratio) - load(scale, _GAMMA * rows + i, WIDTH) - log_factorial
        in_size = digamma - load(scale, _DIGAMMA * rows + i, WIDTH) + log(share)
        store(result, LOSS * rows + i, -coefficient - size * log(share) - y * log(mu / (mu + size)))
        store(result, LOCATION * rows + i, (y - mu) * share)
        store(result, SCALE * rows + i, size * in_size - (y - mu) * share)
