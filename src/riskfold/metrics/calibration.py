"""Whether risks can be taken at face value: regressions of the outcome on the linked risk."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from riskfold.core.errors import FitError
from riskfold.core.types import Floats, Ints
from riskfold.metrics.clusters import level_over_clusters
from riskfold.metrics.events import NO_PAIRS, Events
from riskfold.metrics.links import Link, linked, linked_for_fitting
from riskfold.metrics.statistic import Scale, Statistic

SAME_RISK = "every patient has the same prediction"
UNSETTLED = "the calibration line does not converge"
_GLANCE, _MANY = 200, 20_000


def _moments(line: Floats, link: Link) -> tuple[Floats, Floats, Floats | float]:
    """The risk, its derivative in the line, and the factor that turns a residual into a score.

    `line` may be overwritten.
    """
    if link == "logit":
        risk = np.tanh(np.multiply(line, 0.5, out=line), out=line)
        risk += 1
        risk *= 0.5
        return risk, risk - risk * risk, 1.0
    hazard = np.exp(np.clip(line, -100, 5))
    risk = -np.expm1(-hazard)
    return risk, hazard * (1 - risk), hazard / risk


def fit_line(
    x: Floats,
    y: Floats,
    weight: Floats,
    *,
    link: Link = "logit",
    free_slope: bool = True,
    start: tuple[float, float] | None = None,
    tolerance: float = 1e-5,
) -> tuple[float, float]:
    """The intercept and slope of a weighted binary regression on `x`, by Fisher scoring; NaN if it diverges.

    It stops after a step that moved no patient's line by more than `tolerance`.
    """
    if start is None and len(x) > _MANY and _has_both(y[::16], weight[::16]):
        # Starting from the line of a few of the patients saves half of the steps.
        fit = partial(fit_line, link=link, free_slope=free_slope)
        with np.errstate(all="ignore"):
            near = fit(x[::16].copy(), y[::16].copy(), weight[::16].copy(), tolerance=0.01)
            line = fit(x, y, weight, start=near, tolerance=tolerance)
        if math.isfinite(sum(line)):
            return line
    reach = float(np.abs(x).max())
    if start is None:
        # From a flat line, steps stay short however extreme the risks are.
        total = weight.sum()
        level = float(linked(np.array(weight @ y / total), link))
        start = (level, 0.0) if free_slope else (level - float(weight @ x / total), 1.0)
    intercept, slope = start
    longest = 4.0
    previous = 0.0
    # Each sum of a step is one of these rows times a vector.
    powers = np.empty((3 if free_slope else 1, len(x)))
    powers[0] = weight
    if free_slope:
        middle = float(weight @ x) / (float(weight.sum()) or 1.0)
        centred = x - middle
        np.multiply(np.multiply(weight, centred, out=powers[1]), centred, out=powers[2])
    for _ in range(100):
        risk, derivative, factor = _moments(intercept + slope * x, link)
        score, information = y - risk, derivative
        if link != "logit":
            score, information = factor * score, factor * information
        g, h = (powers[:2] @ score).tolist(), (powers @ information).tolist()
        g0, h00 = g[0], h[0] + 1e-300
        if free_slope:
            centre = h[1] / h00
            tilt = (g[1] - centre * g0) / (max(h[2] - centre * h[1], 1e-15 * h[2]) + 1e-300)
            shift = g0 / h00 - tilt * (middle + centre)
        else:
            # The root is bracketed once the score changes sign, so ever shorter steps must reach it.
            longest /= 2 if g0 * previous < 0 else 1
            tilt, shift, previous = 0.0, min(max(g0 / h00, -longest), longest), g0
        intercept, slope = intercept + shift, slope + tilt
        if not abs(shift) + abs(tilt) * reach > tolerance:
            return intercept, slope
    return math.nan, math.nan


def _has_both(y: Floats, weight: Floats) -> bool:
    return bool(weight @ y > 0 and weight @ (1 - y) > 0)


def no_slope(x: Floats, y: Floats, weight: Floats) -> str:
    """Why a slope cannot be fitted to cases and controls; or nothing."""
    first = x[:_GLANCE], y[:_GLANCE], weight[:_GLANCE]
    if len(x) > 10 * _GLANCE and _has_both(*first[1:]) and not no_slope(*first):
        return ""  # An overlap among the first patients is one among all.
    cases, controls = x[(y == 1) & (weight > 0)], x[(y == 0) & (weight > 0)]
    lows, highs = (cases.min(), controls.min()), (cases.max(), controls.max())
    if max(highs) - min(lows) < 1e-9:
        return SAME_RISK
    return "the risks separate the patients with the event from the others" if max(lows) >= min(highs) else ""


def calibration_estimates(events: Events, risk: Floats) -> dict[str, Statistic]:
    """Calibration-in-the-large has the slope fixed at 1; the intercept and slope are fitted jointly."""
    names = ("calibration_in_the_large", "calibration_intercept", "calibration_slope")
    if events.no_contrast:
        return dict.fromkeys(names, Statistic.undefined(events.no_contrast))
    x, y, weight = linked_for_fitting(risk), events.y, events.weight
    (in_the_large,) = _coefficients(events, x, free_slope=False)
    reason = no_slope(x, y, weight)
    line = [Statistic.undefined(reason)] * 2 if reason else _coefficients(events, x, free_slope=True)
    return dict(zip(names, (in_the_large, *line), strict=True))


def _coefficients(events: Events, x: Floats, free_slope: bool) -> list[Statistic]:
    y, weight = events.y, events.weight
    intercept, slope = fit_line(x, y, weight, free_slope=free_slope)
    risk, variance, _ = _moments(intercept + slope * x, "logit")
    information = weight * variance
    total = float(information.sum())
    if not total > 1e-9:
        return [Statistic.undefined(UNSETTLED)] * (1 + free_slope)
    levers = [weight / total]
    if free_slope:
        centre = float(information @ x) / total
        centred = x - centre
        spread = float(information @ centred**2)
        if not spread > 0:
            return [Statistic.undefined(UNSETTLED)] * 2
        tilt = weight * centred / spread
        levers = [levers[0] - centre * tilt, tilt]
    scale: Scale = "line" if free_slope else "plain"
    pairs, residual = zip((intercept, slope), levers, strict=False), y - risk
    return [_coefficient(events, *pair, residual, variance, scale) for pair in pairs]


def _coefficient(
    events: Events, value: float, lever: Floats, residual: Floats, variances: Floats, scale: Scale
) -> Statistic:
    influence = lever * residual
    # Scaled to the regression's own variance, which is steadier than the sandwich in small clusters.
    variance = float(lever**2 @ variances)
    influence *= math.sqrt(variance / (float(influence @ influence) + 1e-300))
    return events.estimate(value, influence, scale)


def level_within(events: Events, risk: Floats, clusters: Ints, pooled: Statistic) -> Statistic:
    """Calibration-in-the-large as a mean over clusters. `pooled` is that of all the patients."""
    if not pooled.defined:
        return pooled
    x = linked_for_fitting(risk)

    def residuals(shift: Floats) -> tuple[Floats, Floats]:
        fitted, variance, _ = _moments(x + shift, "logit")
        return events.y - fitted, np.maximum(variance, 1e-12)

    level, influence = level_over_clusters(clusters, events.weight, residuals, pooled.value, longest=1.0)
    return events.estimate(level, influence)


def slope_within(events: Events, risk: Floats, clusters: Ints) -> Statistic:
    """The calibration slope when each cluster has an intercept of its own."""
    if events.no_contrast:
        return Statistic.undefined(events.no_contrast)
    cases, controls = np.bincount(clusters, events.case), np.bincount(clusters, events.control)
    mixed = (cases > 0) & (controls > 0)
    if not mixed.any():
        return Statistic.undefined(NO_PAIRS)
    x, y, weight = linked_for_fitting(risk), events.y, events.weight * mixed[clusters]
    intercepts, slope = np.log(np.where(mixed, cases, 1) / np.where(mixed, controls, 1)), 0.0
    for _ in range(50):
        fitted, variance, _ = _moments(intercepts[clusters] + slope * x, "logit")
        score, information = weight * (y - fitted), weight * variance
        totals = np.bincount(clusters, information) + 1e-12
        centres = np.bincount(clusters, information * x) / totals
        centred = x - centres[clusters]
        spread = float(information @ centred**2)
        if spread < 1e-9:
            return Statistic.undefined(UNSETTLED if slope else SAME_RISK)
        tilt = float(score @ centred) / spread
        shifts = np.clip(np.bincount(clusters, score) / totals, -4, 4)
        intercepts, slope = intercepts + shifts - tilt * centres, slope + tilt
        if abs(tilt) + np.abs(shifts).max() < 1e-6:
            return _coefficient(events, slope, weight * centred / spread, y - fitted, variance, "line")
    return Statistic.undefined(UNSETTLED)


def pooled_line(
    columns: Sequence[tuple[Events, Floats]], link: Link, free_slope: bool = True
) -> tuple[float, float]:
    """The intercept and slope that would recalibrate all these risks at once. Raises FitError if none would."""
    usable = [
        (linked_for_fitting(risk, link), events.y, events.weight)
        for events, risk in columns
        if not events.no_contrast
    ]
    reason = columns[0][0].no_contrast
    if usable:
        x, y, weight = map(np.concatenate, zip(*usable, strict=True))
        if not (reason := no_slope(x, y, weight) if free_slope else ""):
            line = fit_line(x, y, weight, link=link, free_slope=free_slope, tolerance=1e-8)
            if all(map(math.isfinite, line)):
                return line
    raise FitError(f"The risks cannot be recalibrated: {reason or UNSETTLED}.")
