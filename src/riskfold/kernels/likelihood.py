"""The logistic likelihood, and the partial likelihoods of Cox and of Fine and Gray, behind one interface.

Cox's has Efron's rule for ties, and Fine and Gray's has Breslow's, as in their paper.
Every matrix `zt` here is (columns, patients), with the patients in the likelihood's `order`.
"""

from typing import NamedTuple

import numpy as np

from riskfold.core.types import Bools, Floats, Ints
from riskfold.kernels.compiling import inner_kernel, inner_routine, kernel, routine
from riskfold.kernels.elementary import exp, log
from riskfold.kernels.formulas import at_least
from riskfold.kernels.linking import linked
from riskfold.kernels.memory import floats

#: The rows of the array that `loss` fills: minus the loss's derivative by each patient's linear predictor,
#: the diagonal part of the second derivative, and for Cox the relative risk and each event's step in hazard.
RESIDUAL, CURVATURE, RISK, STEP = range(4)


class Likelihood(NamedTuple):
    order: Ints
    y: Floats
    weight: Floats
    #: For Cox, where each run of tied times starts, from the latest time down, and then the end. Else empty.
    ties: Ints
    #: With delayed entry: for each patient, the first run that is no later than their entry. Else empty.
    entered: Ints = np.zeros(0, np.int64)
    #: For Fine and Gray: a patient with a competing event stays in each later run's risk set, with the weight
    #: `staying[patient] * followed[run]`. Else empty.
    staying: Floats = np.zeros(0)
    followed: Floats = np.zeros(0)

    @property
    def has_intercept(self) -> bool:
        return not len(self.ties)

    def arrange(self, z: Floats) -> Floats:
        """`zt` for the (patients, columns) matrix `z`. A logistic model's last row is ones."""
        zt = np.empty((z.shape[1] + self.has_intercept, len(self.order)))
        everyone = self.has_intercept and len(self.order) == len(z)
        rows = z if everyone else z.take(self.order, axis=0) if z.flags.c_contiguous else z[self.order]
        zt[: z.shape[1]], zt[z.shape[1] :] = rows.T, 1.0
        return zt

    def at(self, eta: Floats) -> tuple[float, Floats]:
        """The loss at these linear predictors, and the rows described above."""
        parts = np.empty((4, len(eta)))
        if self.has_intercept:
            return _logistic_loss(self.y, self.weight, eta, parts), parts
        return _partial_loss(self, eta, parts), parts

    def information(self, zt: Floats, parts: Floats) -> Floats:
        """The loss's second derivatives by the coefficients, from the `parts` that `at` gave."""
        hessian = (zt * parts[CURVATURE]) @ zt.T
        if self.has_intercept:
            return hessian
        means = risk_set_means(self, zt, parts)
        return hessian - means @ means.T


def logistic_likelihood(y: Floats, weight: Floats) -> Likelihood:
    order = np.flatnonzero(weight > 0)
    return Likelihood(
        order, y[order].astype(float), weight[order] / weight[order].mean(), np.zeros(0, np.int64)
    )


def cox_likelihood(time: Floats, event: Bools, entry: Floats | None = None) -> Likelihood:
    """A patient is at risk after their `entry`, or from the very start if it is zero."""
    order = np.argsort(-time, kind="stable")
    ties = np.concatenate([[0], np.flatnonzero(np.diff(time[order])) + 1, [len(time)]])
    likelihood = Likelihood(order, event[order].astype(float), np.ones(len(time)), ties)
    if entry is None:
        return likelihood
    entered = np.searchsorted(-time[order[ties[:-1]]], np.where(entry > 0, -entry, np.inf)[order])
    return likelihood._replace(entered=entered)


def fine_gray_likelihood(cox: Likelihood, competing: Bools, followed: Floats) -> Likelihood:
    """From Cox's for the same event. `followed` is the chance of being seen just before each patient's time."""
    followed = followed[cox.order]
    return cox._replace(staying=competing[cox.order] / followed, followed=followed[cox.ties[:-1]])


@inner_routine
def loss(likelihood: Likelihood, eta: Floats, parts: Floats) -> float:
    """Minus the log likelihood, summed over patients. Fills the (4, patients) array `parts`."""
    if len(likelihood.ties):
        return _partial_loss(likelihood, eta, parts)
    return _logistic_loss(likelihood.y, likelihood.weight, eta, parts)


@linked
@inner_kernel
def _logistic_loss(y: Floats, weight: Floats, eta: Floats, parts: Floats) -> float:
    residual, curvature = parts[RESIDUAL], parts[CURVATURE]
    total = 0.0
    for i in range(len(y)):
        odds = exp(-abs(eta[i]))
        greater = 1 / (1 + odds)
        residual[i] = weight[i] * (y[i] - (greater if eta[i] > 0 else odds * greater))
        curvature[i] = weight[i] * odds * greater * greater
        total += weight[i] * (at_least(eta[i], 0.0) - y[i] * eta[i] + log(1 + odds))
    return total


@linked
@inner_kernel
def _partial_loss(likelihood: Likelihood, eta: Floats, parts: Floats) -> float:
    y, ties = likelihood.y, likelihood.ties
    residual, curvature, risk, step = parts[RESIDUAL], parts[CURVATURE], parts[RISK], parts[STEP]
    total = 0.0
    top = eta[0]
    for i in range(len(y)):
        top = at_least(top, eta[i])
    for i in range(len(y)):
        risk[i] = exp(eta[i] - top)
    # Until the end, `residual` is room for one number for each run.
    runs, efron, by_run = len(ties) - 1, len(likelihood.staying) == 0, residual
    plain = efron and len(likelihood.entered) == 0
    if not plain:
        _beyond_order(likelihood, risk, by_run)
    later = 0.0
    for run in range(runs):
        events = tied = 0.0
        for i in range(ties[run], ties[run + 1]):
            later += risk[i]
            events += y[i]
            tied += y[i] * risk[i]
        # Taking away those yet to enter may lose all digits, but the events themselves are at risk.
        at_risk, gone = at_least(at_least(later if plain else later + by_run[run], tied), 1e-300), 0.0
        for i in range(ties[run], ties[run + 1]):
            # The share of the tied events that have already left the risk set waits in `curvature`.
            curvature[i] = efron * y[i] * gone / at_least(events, 1.0)
            step[i] = y[i] / (at_risk - curvature[i] * tied)
            gone += y[i]
    hazard = 0.0
    for run in range(runs - 1, -1, -1):
        spared = 0.0
        for i in range(ties[run], ties[run + 1]):
            hazard += step[i]
            spared += curvature[i] * step[i]
        by_run[run] = hazard
        for i in range(ties[run], ties[run + 1]):
            curvature[i] = risk[i] * (hazard - y[i] * spared)
    if not plain:
        _exposure_beyond_order(likelihood, by_run, parts)
    for i in range(len(y)):
        residual[i] = y[i] - curvature[i]
        total -= y[i] * (eta[i] - top + log(step[i] + (1 - y[i])))
    return total


@inner_routine
def _beyond_order(likelihood: Likelihood, values: Floats, by_run: Floats) -> None:
    """What each run's sum of `values` over its risk set has beyond the sum over this run and the later ones."""
    ties, runs = likelihood.ties, len(likelihood.ties) - 1
    for run in range(runs):
        by_run[run] = 0.0
    if len(likelihood.entered):
        for i in range(len(values)):
            if likelihood.entered[i] < runs:
                by_run[likelihood.entered[i]] -= values[i]
        for run in range(1, runs):
            by_run[run] += by_run[run - 1]
    staying = 0.0
    for run in range(len(likelihood.followed) - 1, -1, -1):
        by_run[run] += likelihood.followed[run] * staying
        for i in range(ties[run], ties[run + 1]):
            staying += likelihood.staying[i] * values[i]


@inner_routine
def _exposure_beyond_order(likelihood: Likelihood, hazards: Floats, parts: Floats) -> None:
    """Correct the expected events for late entry and competing events. `hazards` are cumulative, by run."""
    ties, expected, risk, step = likelihood.ties, parts[CURVATURE], parts[RISK], parts[STEP]
    for i in range(len(likelihood.entered)):
        if likelihood.entered[i] < len(ties) - 1:
            expected[i] -= risk[i] * hazards[likelihood.entered[i]]
    hazard = 0.0
    for run in range(len(likelihood.followed)):
        for i in range(ties[run], ties[run + 1]):
            expected[i] += risk[i] * likelihood.staying[i] * hazard
        for i in range(ties[run], ties[run + 1]):
            hazard += likelihood.followed[run] * step[i]


@routine
def _columns_beyond_order(likelihood: Likelihood, zt: Floats, risk: Floats, beyond: Floats) -> None:
    values = floats(len(risk))
    for j in range(len(zt)):
        for i in range(len(risk)):
            values[i] = risk[i] * zt[j, i]
        _beyond_order(likelihood, values, beyond[j])


def risk_set_means(likelihood: Likelihood, zt: Floats, parts: Floats) -> Floats:
    """(columns, events): each column's mean in the risk set of each event, from the latest down."""
    means = np.empty((len(zt), np.count_nonzero(likelihood.y)))
    _fill_risk_set_means(likelihood, np.ascontiguousarray(zt), parts, means)
    return means


@kernel
def _fill_risk_set_means(likelihood: Likelihood, zt: Floats, parts: Floats, means: Floats) -> None:
    y, ties, efron = likelihood.y, likelihood.ties, len(likelihood.staying) == 0
    columns = len(zt)
    later, tied = floats(columns), floats(columns)
    plain = efron and len(likelihood.entered) == 0
    beyond = floats(0 if plain else columns, len(ties))
    if not plain:
        _columns_beyond_order(likelihood, zt, parts[RISK], beyond)
    event = 0
    for run in range(len(ties) - 1):
        first = event
        for i in range(ties[run], ties[run + 1]):
            for j in range(columns):
                later[j] += parts[RISK, i] * zt[j, i]
            if y[i]:
                for j in range(columns):
                    tied[j] = parts[RISK, i] * zt[j, i] + (tied[j] if event > first else 0.0)
                event += 1
        gone = 0
        for i in range(ties[run], ties[run + 1]):
            if y[i]:
                share = efron * gone / (event - first)
                for j in range(columns):
                    at_risk = later[j] if plain else later[j] + beyond[j, run]
                    means[j, first + gone] = (at_risk - share * tied[j]) * parts[STEP, i]
                gone += 1
