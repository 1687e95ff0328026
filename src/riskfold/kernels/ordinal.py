"""The likelihood of proportional odds, and its derivatives.

The log odds of level k or any higher one is `intercepts[k - 1]` plus the sum. With u and l those of reaching a
patient's own level and the next, the chance of that level is expit(u) expit(-l) (1 - exp(l - u)). The last
factor holds only intercepts, and pushes its two apart.
"""

import math

import numpy as np

from riskfold.core.types import Floats, Ints
from riskfold.kernels.compiling import kernel
from riskfold.kernels.elementary import exp, log
from riskfold.kernels.formulas import at_least, at_most
from riskfold.kernels.memory import floats

#: The rows of `parts`: minus the loss's derivative by each patient's sum, and its second derivative, of which
#: `OWN` comes from the intercept of the patient's own level. Then minus the derivative by each intercept.
RESIDUAL, CURVATURE, OWN, BY_INTERCEPT = range(4)
#: Log odds are held within this, so that products of their exponentials stay finite.
_FURTHEST = 150.0


@kernel
def ordinal_loss(y: Ints, eta: Floats, intercepts: Floats, parts: Floats) -> float:
    """Minus the log likelihood; infinite unless the intercepts fall. It fills `parts`, which start as zeros."""
    last = len(intercepts)
    short, beyond, push, gap = floats(last + 1), floats(last + 1), floats(last + 1), floats(last + 1)
    for k in range(last):
        beyond[k] = math.exp(at_most(at_least(intercepts[k], -_FURTHEST), _FURTHEST))
        short[k + 1] = 1 / beyond[k]
        if k:
            width = intercepts[k - 1] - intercepts[k]
            if width <= 0:
                return math.inf
            push[k], gap[k] = 1 / math.expm1(at_most(width, _FURTHEST)), math.log(-math.expm1(-width))
    under, over, own, total = parts[RESIDUAL], parts[CURVATURE], parts[OWN], 0.0
    for i in range(len(y)):
        under[i], over[i] = short[y[i]], beyond[y[i]]
        total -= gap[y[i]]
    for i in range(len(y)):
        odds = exp(at_most(at_least(eta[i], -_FURTHEST), _FURTHEST))
        below, above = under[i] / odds, over[i] * odds
        under[i], over[i] = below / (1 + below), above / (1 + above)
        total += log((1 + below) * (1 + above))
    for i in range(len(y)):
        k, below, above = y[i], under[i], over[i]
        if k > 0:
            parts[BY_INTERCEPT + k - 1, i] = below + push[k]
        if k < last:
            parts[BY_INTERCEPT + k, i] = -above - push[k]
        own[i] = below * (1 - below)
        under[i], over[i] = below - above, own[i] + above * (1 - above)
    return total


def ordinal_information(y: Ints, z: Floats, intercepts: Floats, parts: Floats) -> Floats:
    """The loss's second derivatives by the slopes of the (patients, columns) `z`, and then the intercepts."""
    width = z.shape[1]
    weighted, whole = np.empty(z.shape), np.zeros((width + len(intercepts),) * 2)
    _fill_by_intercepts(y, z, intercepts, parts, weighted, whole)
    whole[:width, :width] = weighted.T @ z
    return whole


@kernel
def _fill_by_intercepts(
    y: Ints, z: Floats, intercepts: Floats, parts: Floats, weighted: Floats, whole: Floats
) -> None:
    """The intercepts' rows and columns of `whole`. `weighted` becomes `z` times the curvature."""
    (patients, width), last = z.shape, len(intercepts)
    sizes = floats(last + 1)
    # By intercept, with a spare row at each end: the sums for each column, and last for the intercept itself.
    across = floats(last + 2, width + 1)
    for i in range(patients):
        k, own, curvature = y[i], parts[OWN, i], parts[CURVATURE, i]
        row, lower, upper = z[i], across[k], across[k + 1]
        for j in range(width):
            weighted[i, j] = curvature * row[j]
        for j in range(width):
            lower[j] += own * row[j]
        for j in range(width):
            upper[j] += (curvature - own) * row[j]
        lower[width] += own
        upper[width] += curvature - own
        sizes[k] += 1
    for k in range(last):
        c = width + k
        for j in range(width):
            whole[c, j] = whole[j, c] = across[k + 1, j]
        whole[c, c] += across[k + 1, width]
        if k:
            push = 1 / math.expm1(at_most(intercepts[k - 1] - intercepts[k], _FURTHEST))
            stiffness = sizes[k] * push * (1 + push)
            whole[c, c] += stiffness
            whole[c - 1, c - 1] += stiffness
            whole[c, c - 1] = whole[c - 1, c] = -stiffness
