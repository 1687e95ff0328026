"""The posterior's mode, and the normal approximation about it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from riskfold.core.errors import FitError
from riskfold.core.types import Floats
from riskfold.methods.joint.density import add_spline_prior
from riskfold.methods.joint.likelihood import Rule
from riskfold.methods.joint.posterior import Posterior
from riskfold.methods.joint.priors import RANK, ROUGHNESS
from riskfold.methods.joint.scoring import scoring_matrix
from riskfold.modelfile.dynamic import Dynamic

_STEPS = 60
#: Squared steps, in posterior SDs: one that ends the search, and is still taken; and one that is near enough to
#: the mode for the curvature met on the way to be of use.
_TOLERANCE, _NEAR = 1e-3, 60.0
#: The most that a finer quadrature may move a reported fit, and the step that measures curvature, in SDs.
_SETTLED, _NUDGE = 0.1, 0.02
#: In a large cohort SDs are small, and the curvature is the same over many more of them.
_NEAR_PER_EVENT = 1.5
_AT_ONCE = 32


@dataclass(frozen=True)
class Laplace:
    posterior: Posterior
    mode: Floats
    #: The search's own guess at the covariance.
    metric: Floats
    #: Of each cause's spline.
    freedom: Floats
    #: The index of the quadrature among the posterior's rules.
    level: int
    converged: bool

    @property
    def rule(self) -> Rule:
        return self.posterior.rules[self.level]

    @property
    def block(self) -> Dynamic:
        """The model at the mode."""
        return self.posterior.block(self.mode[None])

    @cached_property
    def covariance(self) -> Floats:
        """The inverse of the curvature, by differences of the gradient. No fold needs it."""
        # The symmetric root does not depend on the order of the parameters.
        sizes, directions = np.linalg.eigh(self.metric)
        axes = directions * np.sqrt(np.abs(sizes)) @ directions.T
        points = self.mode + _NUDGE * np.vstack([np.zeros(len(axes)), axes])
        parts = (points[first : first + _AT_ONCE] for first in range(0, len(points), _AT_ONCE))
        gradients = np.vstack([self.posterior.at(part, self.rule, self.freedom)[1] for part in parts])
        curvature = (gradients[0] - gradients[1:]) @ axes.T / _NUDGE
        if not np.isfinite(curvature).all():
            raise FitError("The joint model's standard errors cannot be computed. Try a simpler model.")
        sizes, directions = np.linalg.eigh((curvature + curvature.T) / 2)
        root = axes.T @ directions / np.sqrt(np.maximum(np.abs(sizes), 1e-2))
        return root @ root.T

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self.mode + rng.standard_normal((count, len(self.mode))) @ np.linalg.cholesky(self.covariance).T


def fit_laplace(posterior: Posterior) -> Laplace:
    """A stall means that the quadrature is too coarse: the search starts again with a finer one."""
    theta, freedom = posterior.start(), np.full(posterior.workspace.causes, 2.0)
    for level in range(len(posterior.rules)):
        fit = _climb(posterior, theta, freedom, level)
        if fit.converged:
            return fit
    raise FitError("The joint model did not converge. Try a simpler trajectory or association.")


def fit_without(fit: Laplace, predictor: int) -> Laplace:
    """The fit less one predictor. It starts where the normal approximation is when its terms are zero."""
    whole, at = fit.posterior, fit.posterior.places
    columns = whole.workspace.columns((predictor,))
    dropped = np.append(
        at.slopes[:, np.isin(whole.columns, columns)], at.means[np.isin(whole.sources, columns)]
    )
    if not len(dropped):
        return fit
    reduced, kept = (
        Posterior(whole.workspace, whole.candidate.without(predictor)),
        np.delete(np.arange(whole.size), dropped),
    )
    pull = np.linalg.solve(fit.metric[np.ix_(dropped, dropped)], fit.metric[dropped]).T
    theta, metric = fit.mode - pull @ fit.mode[dropped], fit.metric - pull @ fit.metric[dropped]
    near = _climb(reduced, theta[kept], fit.freedom, fit.level, metric[np.ix_(kept, kept)])
    return near if near.converged else fit_laplace(reduced)


def refine(fit: Laplace) -> Laplace:
    """The fit with the roughest quadrature that a finer one would hardly move."""
    for level in range(fit.level + 1, len(fit.posterior.rules)):
        finer = _climb(fit.posterior, fit.mode, fit.freedom, level, fit.metric)
        if finer.converged:
            if (np.abs(finer.mode - fit.mode) < _SETTLED * np.diag(finer.metric) ** 0.5).all():
                break
            fit = finer
    return fit


@np.errstate(all="ignore")
def _climb(
    posterior: Posterior, theta: Floats, freedom: Floats, level: int, metric: Floats | None = None
) -> Laplace:
    """Scoring steps while the mode is far, and then quasi-Newton steps (BFGS)."""
    rule, spline = posterior.rules[level], posterior.places.spline
    (value,), (gradient,) = posterior.at(theta[None], rule, freedom)
    near = max(_NEAR, _NEAR_PER_EVENT * posterior.data.event.sum())
    for _ in range(_STEPS):
        if not math.isfinite(value + gradient.sum()):
            break
        if metric is None:
            before, smoothing = np.zeros(len(theta)), np.zeros(len(freedom))
            value -= add_spline_prior(theta, spline, freedom, before, smoothing)
            metric, freedom = _scored(posterior, theta, smoothing)
            value += add_spline_prior(theta, spline, freedom, gradient, smoothing)
            gradient -= before
        step = metric @ gradient
        length = float(step @ gradient)
        if 0 <= length < _TOLERANCE:
            return Laplace(posterior, theta + step, metric, freedom, level, True)
        for _ in range(10):
            (trial,), (ahead,) = posterior.at((theta + step)[None], rule, freedom)
            # The nodes move with the parameters, so the gradient is not quite the value's. It has the say.
            if trial > value or (trial > value - 1 - 1e-5 * abs(value) and (gradient + ahead) @ step > 0):
                break
            step = step / 2
        else:
            break
        metric = _updated(metric, step, gradient - ahead) if step @ gradient < near else None
        theta, value, gradient = theta + step, trial, ahead
    return Laplace(posterior, theta, np.eye(len(theta)), freedom, level, False)


def _scored(posterior: Posterior, theta: Floats, smoothing: Floats) -> tuple[Floats, Floats]:
    """The inverse of the scoring matrix, and the freedom that each cause's spline then has."""
    information = scoring_matrix(posterior, theta)
    splines = [(slice(own[0], own[-1] + 1),) * 2 for own in posterior.places.spline]
    for own, precision in zip(splines, smoothing, strict=True):
        information[own] += precision * ROUGHNESS
    metric = dpotrs(dpotrf(information)[0], np.eye(len(theta)))[0]
    return metric, (RANK - smoothing * [np.vdot(metric[own], ROUGHNESS) for own in splines]).clip(0, RANK)


def _updated(metric: Floats, step: Floats, fall: Floats) -> Floats:
    """After a `step` over which the gradient fell so."""
    curvature, moved = step @ fall, metric @ fall
    if not curvature > 0:
        return metric
    half = np.outer(step, ((1 + fall @ moved / curvature) * step / 2 - moved) / curvature)
    return metric + half + half.T
