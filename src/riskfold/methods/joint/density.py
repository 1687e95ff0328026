"""The compiled steps on either side of the likelihood: from parameters to its terms, and from its sums back.

`posterior` gives the order of the parameters.
"""

import math
from typing import NamedTuple

from riskfold.core.types import Floats, Ints
from riskfold.kernels.compiling import inner_kernel, kernel
from riskfold.kernels.linking import linked
from riskfold.kernels.memory import floats
from riskfold.methods.joint.priors import SMOOTHING_RATE, SMOOTHING_SHAPE


class Spread(NamedTuple):
    """One row per draw."""

    #: The residual SDs, and then the effects'; and each marker's inverse residual variance.
    sds: Floats
    weight: Floats
    #: One over the length of each row of the covariance's triangle, with ones on its diagonal.
    shrinks: Floats
    #: The covariance's Cholesky factor, its inverse, and the covariance's inverse.
    root: Floats
    inverse: Floats
    precision: Floats


@kernel
def spread_of(draws: Floats, markers: int, effects: int) -> tuple[Floats, ...]:
    """The fields of `Spread`."""
    count, first = len(draws), draws.shape[1] - effects * (effects + 1) // 2
    sds, weight, shrinks = floats(count, markers + effects), floats(count, markers), floats(count, effects)
    roots, inverses = floats(count, effects, effects), floats(count, effects, effects)
    precisions = floats(count, effects, effects)
    for d in range(count):
        theta, root, inverse, place = draws[d], roots[d], inverses[d], first
        for k in range(markers):
            sds[d, k] = sd = math.exp(max(theta[first - markers + k], -30.0))
            weight[d, k] = 1 / (sd * sd)
        for a in range(effects):
            square = 1.0
            for b in range(a):
                square += theta[place + b] * theta[place + b]
            sds[d, markers + a] = sd = math.exp(max(theta[place + a], -30.0))
            shrinks[d, a] = shrink = 1 / math.sqrt(square)
            root[a, a], inverse[a, a] = sd * shrink, 1 / (sd * shrink)
            for b in range(a):
                root[a, b] = sd * shrink * theta[place + b]
                for c in range(b + 1):
                    inverse[a, c] -= theta[place + b] * inverse[b, c]
            for b in range(a + 1):
                for c in range(a + 1):
                    precisions[d, b, c] += inverse[a, b] * inverse[a, c]
            place += a + 1
    return sds, weight, shrinks, roots, inverses, precisions


@linked
@inner_kernel
def add_spline_prior(
    theta: Floats, places: Ints, freedom: Floats, gradient: Floats, smoothing: Floats
) -> float:
    """Return the log prior of each cause's spline, add its gradient, and fill in its `smoothing`: the precision
    of its second differences.

    With `RANK` as a cause's `freedom`, that precision is integrated out. With the freedom that the data leave
    the spline, the mode is the one at the precision's own estimate, which is far less flat.
    """
    value = 0.0
    for cause in range(len(places)):
        shape, rate = SMOOTHING_SHAPE + freedom[cause] / 2, SMOOTHING_RATE
        first, last = places[cause, 0], places[cause, -1]
        for m in range(first + 1, last):
            bend = theta[m - 1] - 2 * theta[m] + theta[m + 1]
            rate += bend * bend / 2
        smoothing[cause] = shape / rate
        value -= shape * math.log(rate)
        for m in range(first + 1, last):
            pull = (theta[m - 1] - 2 * theta[m] + theta[m + 1]) * smoothing[cause]
            gradient[m - 1] -= pull
            gradient[m] += 2 * pull
            gradient[m + 1] -= pull
    return value


class Terms(NamedTuple):
    """What a candidate's density needs besides its parameters."""

    #: For each parameter: its place among the likelihood's sums, its normal prior's precision, and the log
    #: density's constant slope in it.
    gathered: Ints
    weights: Floats
    tilt: Floats
    #: The rates of the SDs' gamma priors, each marker's count of values, and the power of the `shrinks`.
    rates: Floats
    counts: Floats
    power: float
    #: Where the splines stand among the parameters, and where the effects' scatter starts among the sums.
    splines: Ints
    scatter: int


@kernel
def log_density(
    terms: Terms, draws: Floats, spread: Spread, sums: Floats, freedom: Floats
) -> tuple[Floats, Floats]:
    """With its gradient, from the `sums` of `add_expectations`."""
    (count, size), markers, effects = draws.shape, len(terms.counts), spread.root.shape[1]
    values, gradients = floats(count), floats(count, size)
    pulled, of_root, smoothing = floats(effects), floats(effects), floats(len(freedom))
    for d in range(count):
        theta, total, gradient, sds = draws[d], sums[d], gradients[d], spread.sds[d]
        value = total[-1] + add_spline_prior(theta, terms.splines, freedom, gradient, smoothing)
        place = size - effects * (effects + 1) // 2 - markers
        for p in range(size):
            gradient[p] += terms.tilt[p] - terms.weights[p] * theta[p]
            value += (terms.tilt[p] - terms.weights[p] * theta[p] / 2) * theta[p]
            if p < place:
                gradient[p] += total[terms.gathered[p]]
        for k in range(markers):
            # A standardised marker's sum of squares is its count.
            ratio, weight = sds[k] * terms.rates[k], spread.weight[d, k]
            gradient[place] += (total[terms.gathered[place]] + terms.counts[k]) * weight - ratio
            value -= terms.counts[k] * weight / 2 + ratio
            place += 1
        # From the expected scatter to the gradient in each row of the root, and on to that in the triangle.
        for a in range(effects):
            for c in range(effects):
                pulled[c] = 0.0
                for b in range(effects):
                    pulled[c] += spread.precision[d, a, b] * total[terms.scatter + b * effects + c]
            of_sd, shrink, ratio = 0.0, spread.shrinks[d, a], sds[markers + a] * terms.rates[markers + a]
            for b in range(a + 1):
                of_root[b] = 0.0
                for c in range(b + 1):
                    of_root[b] += pulled[c] * spread.inverse[d, b, c]
                of_sd += of_root[b] * spread.root[d, a, b]
            for b in range(a):
                shrinking = (of_sd + terms.power) * shrink * shrink * theta[place + b]
                gradient[place + b] += of_root[b] * spread.root[d, a, a] - shrinking
            gradient[place + a] += of_sd - ratio
            value += terms.power * math.log(shrink) - ratio
            place += a + 1
        values[d] = value
    return values, gradients
