"""Ways to pull a regression's slopes towards zero, each by an amount that the data give without resampling."""

import math

import numpy as np

from riskfold.core.types import Floats
from riskfold.kernels.newton import Maximum, Point, maximum
from riskfold.methods.families import Family

#: Predictors that show no signal keep this much of their slopes, so that they still rank the patients.
LEAST_FACTOR = 0.01
#: The range of the ridge's penalty, in units of a slope's information. Its top is the same limit again.
_PENALTIES = (1e-7, 1 / LEAST_FACTOR - 1)


class _Held:
    """A family whose sums are given, so that only its constants are free."""

    def __init__(self, family: Family, eta: Floats) -> None:
        self.sums, self.weighted, self._family, self._eta = family.sums, family.weighted, family, eta

    def start(self) -> Floats:
        return self._family.start()

    def at(self, eta: Floats, constants: Floats) -> Point:
        return self._family.at(self._eta, constants)


def with_own_constants(
    family: Family, z: Floats, estimate: Maximum, factor: float = 1.0, offset: Floats | float = 0.0
) -> Maximum:
    """The slopes times `factor`, and the constants that are likeliest with them, so that the mean is right.

    The covariance is the posterior's under the prior that shrinks every slope by that factor, Zellner's.
    """
    slopes, constants = family.split(estimate.coefficients)
    eta, count = factor * slopes @ z.T + offset, len(constants)
    coefficients, covariance = factor * estimate.coefficients, factor * estimate.covariance
    degrees = estimate.degrees - (1 - factor) * np.count_nonzero(slopes)
    if count:
        held = _Held(family.rescaled(eta, constants, degrees), eta)
        own = maximum(held, z[:, :0], start=constants)
        coefficients[-count:] = own.coefficients
        covariance[-count:, -count:] += (1 - factor) * own.covariance
    return estimate._replace(coefficients=coefficients, covariance=covariance, degrees=degrees)


def uniform_factor(statistic: float, degrees: int) -> float:
    """Van Houwelingen and le Cessie's, from the chi-squared of all the slopes together."""
    return max(1 - degrees / max(statistic, 1e-12), LEAST_FACTOR) if degrees else 1.0


def ridge_penalty(family: Family, columns: int) -> Floats:
    """The precision of the slopes' prior, where the penalty is 1."""
    return np.kron(family.coupling, np.eye(columns)).astype(np.float64)


def ridge(family: Family, z: Floats) -> tuple[Maximum, float]:
    """The fit, and its penalty: the precision of a normal prior on each slope."""
    if z.shape[1] <= len(z):
        return _likeliest_ridge(family, z, z.shape[1])
    # The slopes lie in the space of the patients' rows, which is smaller.
    from scipy.linalg import block_diag

    axes = np.linalg.qr(z.T)[0]
    found, penalty = _likeliest_ridge(family, z @ axes, z.shape[1])
    back = block_diag(*[axes] * len(family.sums), np.eye(len(family.constants)))
    unseen = np.kron(np.linalg.inv(family.coupling), np.eye(len(axes)) - axes @ axes.T) / penalty
    covariance = back @ found.covariance @ back.T + np.pad(unseen, (0, len(family.constants)))
    return found._replace(coefficients=back @ found.coefficients, covariance=covariance), penalty


def _likeliest_ridge(family: Family, z: Floats, columns: int) -> tuple[Maximum, float]:
    """At the greatest marginal likelihood, the penalty is the effective number of slopes over their sum of
    squares (MacKay 1992). That point is bracketed from the side of more shrinkage, and then closed in on."""
    from scipy.optimize import brentq

    slopes = len(family.sums) * z.shape[1]
    if not slopes:
        return family.maximum(z), 0.0
    null = family.at_null(len(z))
    information = null.information(z).diagonal()[:slopes].sum() / (columns * len(family.sums))
    form = ridge_penalty(family, z.shape[1])
    fits: dict[float, Maximum] = {}

    def excess(log_penalty: float) -> float:
        """Above zero, the data ask for a greater penalty."""
        if log_penalty not in fits:
            start = fits[min(fits, key=lambda tried: abs(tried - log_penalty))].coefficients if fits else None
            fits[log_penalty] = family.maximum(z, math.exp(log_penalty) * form, start)
        found = fits[log_penalty]
        squares = max(float(found.coefficients[:slopes] @ form @ found.coefficients[:slopes]), 1e-300)
        return math.log(max(found.degrees - len(family.constants), 1e-300) / squares) - log_penalty

    least, most = (math.log(information * limit) for limit in _PENALTIES)
    chosen = above = most
    while chosen > least and excess(chosen) < 0 and fits[chosen].degrees < len(z) / 2:
        above, chosen = chosen, max(chosen + min(max(1.5 * excess(chosen), -8), -1), least)
        if slopes >= len(z) / 2:
            # Near a perfect fit there may be nothing left from which to estimate a score's variance.
            chosen = max(chosen, above - 1)
    if excess(chosen) > 0 and chosen < above:
        chosen = brentq(excess, chosen, above, xtol=1e-4)
        excess(chosen)
    return fits[chosen], math.exp(chosen)
