"""The maximum of a regression's likelihood, with or without a quadratic penalty, by Newton's method.

A regression has one or more sums, each with a slope for every column of the (patients, columns) matrix `z`,
and some constants, such as intercepts or thresholds. Its coefficients stand in one array: the first sum's
slopes, then each other sum's, and then the constants.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from riskfold.core.errors import FitError
from riskfold.core.types import Bools, Floats, Ints
from riskfold.kernels.likelihood import CURVATURE, RESIDUAL, Likelihood

#: Under separation, the prior standard deviation of each slope on a standardised column. It is the scale
#: that Gelman, Jakulin, Pittau and Su (2008) give their weakly informative prior.
PRIOR_SD = 1.25
#: A column is redundant if earlier ones leave less than this share of its variance unexplained.
_REDUNDANT = 1e-9
_MAX_STEPS = 25
#: A step moves a patient's linear predictor by at most its own size and this. For a rare, strong predictor a
#: whole step can land where the likelihood is flat to rounding, and there a maximum cannot be told from none.
_REACH = 4.0


class Point(NamedTuple):
    """A likelihood at some values of the sums and constants. Patients are in the cohort's order."""

    #: Minus the log likelihood. It is infinite where the constants are impossible.
    loss: float
    #: (sums, patients): minus the loss's derivative by each patient's sum.
    residual: Floats
    #: (sums, patients): the second derivative by the same, or a bound on it that is as good for small steps.
    curvature: Floats
    #: (constants, patients): each patient's part of minus the derivative by each constant.
    constant_residual: Floats
    #: From any matrix `z` to the loss's second derivatives by all the coefficients of a regression on it.
    information: Callable[[Floats], Floats]
    #: Stands in for `scores` where a patient also bears on the others' parts, as in a risk set.
    influence: Callable[[Floats], Floats] | None = None

    def score(self, z: Floats) -> Floats:
        """The log likelihood's derivative by each coefficient."""
        return np.append(self.residual @ z, self.constant_residual.sum(axis=1))

    def scores(self, z: Floats) -> Floats:
        """(coefficients, patients): each patient's part of `score`."""
        if self.influence:
            return self.influence(z)
        return np.vstack([*(z.T * residual for residual in self.residual), self.constant_residual])


class Objective(Protocol):
    @property
    def sums(self) -> Sequence[str]: ...

    @property
    def weighted(self) -> bool:
        """Whether patients have weights that are no counts, so that the covariance must be the sandwich."""

    def start(self) -> Floats:
        """The constants that fit best, or nearly so, where all slopes are zero."""

    def at(self, eta: Floats, constants: Floats) -> Point:
        """`eta` is (sums, patients), and leaves the constants out."""


class Maximum(NamedTuple):
    """A redundant column has zeros in both arrays."""

    coefficients: Floats
    covariance: Floats
    #: Without the penalty.
    log_likelihood: float = math.nan
    #: The effective number of coefficients: fewer than there are, under a penalty.
    degrees: float = 0.0
    #: The likelihood had no maximum, so the slopes have a prior.
    separated: bool = False


class Separate:
    """An objective whose sums each have a likelihood of their own, and an intercept if that has one."""

    def __init__(self, likelihoods: Sequence[Likelihood], sums: Sequence[str] = ("",)) -> None:
        self.likelihoods, self.sums = tuple(likelihoods), tuple(sums)
        self._intercepts = [k for k, one in enumerate(likelihoods) if one.has_intercept]

    @property
    def weighted(self) -> bool:
        return any(np.ptp(one.weight) > 0 for one in self.likelihoods)

    def start(self) -> Floats:
        own = [self.likelihoods[k] for k in self._intercepts]
        shares = np.array([min(max(one.y @ one.weight / one.weight.sum(), 1e-6), 1 - 1e-6) for one in own])
        return np.log(shares / (1 - shares))

    def at(self, eta: Floats, constants: Floats) -> Point:
        intercepts = dict(zip(self._intercepts, constants, strict=True))
        found = [one.at(eta[k][one.order] + intercepts.get(k, 0.0)) for k, one in enumerate(self.likelihoods)]
        residual, curvature = np.zeros(eta.shape), np.zeros(eta.shape)
        for k, (one, (_, parts)) in enumerate(zip(self.likelihoods, found, strict=True)):
            residual[k][one.order], curvature[k][one.order] = parts[RESIDUAL], parts[CURVATURE]

        def second_derivatives(z: Floats) -> Floats:
            width, first = z.shape[1], self.likelihoods[0]
            if len(found) == 1 and width:
                return first.information(first.arrange(z), found[0][1])
            whole = np.zeros((len(found) * width + len(constants),) * 2)
            for k, (one, (_, parts)) in enumerate(zip(self.likelihoods, found, strict=True)):
                own = list(range(k * width, (k + 1) * width))
                own += [len(found) * width + self._intercepts.index(k)] if one.has_intercept else []
                if own:
                    whole[np.ix_(own, own)] = one.information(one.arrange(z), parts)
            return whole

        loss = sum(value for value, _ in found)
        return Point(loss, residual, curvature, residual.take(self._intercepts, axis=0), second_derivatives)


def independent_columns(gram: Floats) -> Ints:
    """The columns, of those with these cross-products, that are no combination of earlier ones."""
    floor = _REDUNDANT * gram.diagonal().max(initial=0.0)
    try:
        if (np.linalg.cholesky(gram).diagonal() ** 2 > floor).all():
            return np.arange(len(gram))
    except np.linalg.LinAlgError:
        pass
    rest, kept = gram.copy(), []
    for j in range(len(gram)):
        if rest[j, j] > floor:
            kept.append(j)
            rest[j:, j:] -= rest[j:, j, None] * (rest[j, j:] / rest[j, j])
    return np.array(kept, dtype=np.int64)


def estimable(hessian: Floats, constants: int) -> Bools:
    """Which coefficients can be told apart. The constants come first, so that none is the redundant one."""
    order = np.roll(np.arange(len(hessian)), constants)
    free = np.zeros(len(hessian), dtype=bool)
    free[order[independent_columns(hessian[np.ix_(order, order)])]] = True
    return free


def penalty_matrix(penalty: Floats | None, size: int) -> Floats:
    """Over all the coefficients, from the diagonal or the whole matrix for the first ones."""
    matrix = np.zeros((size, size))
    if penalty is not None:
        matrix[: len(penalty), : len(penalty)] = np.diag(penalty) if penalty.ndim == 1 else penalty
    return matrix


def maximise(likelihood: Likelihood, z: Floats) -> Maximum:
    """`maximum` for a likelihood of one sum."""
    return maximum(Separate([likelihood]), z)


def maximum(
    objective: Objective,
    z: Floats,
    penalty: Floats | None = None,
    start: Floats | None = None,
    held: Bools | None = None,
) -> Maximum:
    """The estimate for standardised columns `z`; if there is none, the posterior mode.

    `penalty` is the precision of a normal prior on the slopes. `start` is a guess at the coefficients. The
    slopes that are `held` stay at zero.
    """
    constants, slopes = objective.start(), len(objective.sums) * z.shape[1]
    null = np.append(np.zeros(slopes), constants)
    prior = penalty_matrix(penalty, len(null))
    moving = np.ones(len(null), dtype=bool) if held is None else ~held
    found = _newton(objective, z, prior, null if start is None else start, moving, screened=True)
    if found is None and start is not None:
        return maximum(objective, z, penalty, held=held)
    if found is None:
        prior += np.diag((np.arange(len(null)) < slopes) & (prior.diagonal() == 0)) / PRIOR_SD**2
        if (found := _newton(objective, z, prior, null, moving, screened=False)) is None:
            raise FitError("The regression did not converge. Look for extreme values among the predictors.")
        return found._replace(separated=True)
    return found


def _newton(
    objective: Objective, z: Floats, prior: Floats, beta: Floats, moving: Bools, screened: bool
) -> Maximum | None:
    """None if the steps do not shrink, as when a coefficient is on its way to infinity.

    Only the `moving` coefficients change; and if they are `screened`, only those that are not redundant.
    """
    shape = (len(objective.sums), z.shape[1])
    slopes = math.prod(shape)
    eta = beta[:slopes].reshape(shape) @ z.T
    point = objective.at(eta, beta[slopes:])
    if not math.isfinite(point.loss):
        return None
    value, hessian = point.loss + beta @ prior @ beta / 2, point.information(z) + prior
    free = estimable(hessian * np.outer(moving, moving), len(beta) - slopes) if screened else moving
    if beta[~free].any():
        return None
    among = np.ix_(free, free)
    for _ in range(_MAX_STEPS):
        step = np.zeros(len(beta))
        try:
            step[free] = np.linalg.solve(hessian[among], (point.score(z) - prior @ beta)[free])
        except np.linalg.LinAlgError:
            return None
        change = step[:slopes].reshape(shape) @ z.T
        largest = max(np.abs(change).max(), np.abs(step[slopes:]).max(initial=0.0))
        if largest < 1e-7:
            covariance = np.zeros_like(hessian)
            covariance[among] = np.linalg.inv(hessian[among])
            degrees = float(free.sum() - np.sum(covariance * prior))
            if objective.weighted and len(beta):
                influence = covariance @ point.scores(z)
                covariance = influence @ influence.T + covariance @ prior @ covariance
            return Maximum(beta + step, covariance, -point.loss, degrees)
        if largest > _REACH:
            excess = max((np.abs(change) / (_REACH + np.abs(eta))).max(), 1.0)
            step, change = step / excess, change / excess
        for _ in range(30):
            point = objective.at(eta + change, (beta + step)[slopes:])
            trial = point.loss + (beta + step) @ prior @ (beta + step) / 2
            if trial <= value + 1e-10 * (1 + abs(value)):
                break
            step, change = step / 2, change / 2
        else:
            return None
        beta, eta, value = beta + step, eta + change, trial
        hessian = point.information(z) + prior
    return None
