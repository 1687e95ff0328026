"""Figures for a predicted score: its mean, and its whole distribution where the model gives one."""

import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from riskfold.core.prediction import Prediction
from riskfold.core.types import Floats, Ints
from riskfold.metrics.calibration import SAME_RISK
from riskfold.metrics.clusters import level_over_clusters
from riskfold.metrics.events import NO_ANSWER
from riskfold.metrics.levels import ranked_scores
from riskfold.metrics.links import SURE
from riskfold.metrics.statistic import Scale, Statistic, derived, mean_of

SAME_SCORE = "every patient has the same score"


class Scores(Protocol):
    """Observed scores between `low` and `high`, and whether all are whole."""

    @property
    def y(self) -> Floats: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...
    @property
    def whole(self) -> bool: ...


def score_estimates(
    outcome: Scores, prediction: Prediction, clusters: Ints | None = None
) -> dict[str, Statistic]:
    """One repeat's figures, among the patients with an answer."""
    y, mean = outcome.y, prediction.value
    weight = (~np.isnan(mean)).astype(np.float64)
    if not weight.any():
        names = ("r2", "rmse", "mae", "calibration_in_the_large", "calibration_slope")
        return dict.fromkeys(names, Statistic.undefined(NO_ANSWER))

    def averaged(values: Floats, scale: Scale = "plain") -> Statistic:
        known = weight * ~np.isnan(values)
        if not known.any():
            return Statistic.undefined(NO_ANSWER)
        return mean_of(np.where(known > 0, values, 0.0), known, scale)

    error = y - mean
    squared = averaged(error**2)
    estimates = {
        "r2": _explained(squared, averaged((y - y @ weight / weight.sum()) ** 2)),
        "rmse": _root(squared),
        "mae": averaged(np.abs(error), "log"),
        "calibration_in_the_large": averaged(error),
        "calibration_slope": _regression(mean, y, weight)[0],
    }
    if clusters is not None:
        sizes = np.maximum(np.bincount(clusters, weight), 1)
        known = np.where(weight > 0, mean, 0.0)
        own_mean, own_y = (v - (np.bincount(clusters, v * weight) / sizes)[clusters] for v in (known, y))
        estimates["pooled_r2"] = estimates["r2"]
        estimates["r2"] = _explained(averaged((own_y - own_mean) ** 2), averaged(own_y**2))
        pooled = estimates["pooled_calibration_in_the_large"] = estimates["calibration_in_the_large"]
        estimates["calibration_in_the_large"] = _level(y - known, own_y - own_mean, weight, clusters, pooled)
        estimates["pooled_calibration_slope"] = estimates["calibration_slope"]
        # Adding the level back lets rounding error be told from a real spread.
        estimates["calibration_slope"] = _regression(own_mean + known.mean(), own_y, weight)[0]
    if math.isfinite(outcome.high - outcome.low):
        observed = logit_share(outcome, y)
        predicted = logit_share(outcome, mean) if prediction.logit_mean is None else prediction.logit_mean
        estimates["pseudo_r2"] = _regression(predicted, observed, weight)[1]
        estimates["rmse_logit"] = _root(averaged((observed - predicted) ** 2))
    if prediction.probabilities is not None and outcome.whole:
        estimates["log_score"] = averaged(log_scores(outcome, prediction.probabilities), "density")
        estimates["ranked_probability_score"] = averaged(
            ranked_scores(_columns(outcome), prediction.probabilities), "log"
        )
    if prediction.lower is not None and prediction.upper is not None:
        width = prediction.upper - prediction.lower
        inside = (prediction.lower <= y) & (y <= prediction.upper)
        estimates["interval_coverage"] = averaged(np.where(np.isnan(width), np.nan, inside), "share")
        estimates["interval_width"] = averaged(width)
    return {name: replace(estimate, long_tailed=True) for name, estimate in estimates.items()}


def _level(errors: Floats, centred: Floats, weight: Floats, clusters: Ints, pooled: Statistic) -> Statistic:
    """The mean error, as a mean over clusters. `centred` are the errors less the mean of their cluster."""
    noise = float(weight @ centred**2) / max(weight.sum() - np.count_nonzero(np.bincount(clusters, weight)), 1)
    if noise < 1e-20:
        return pooled
    information = np.full(len(errors), 1 / noise)
    longest = float(np.abs(errors * weight).max())
    return Statistic(
        *level_over_clusters(
            clusters, weight, lambda shift: ((errors - shift) / noise, information), pooled.value, longest
        )
    )


def logit_share(outcome: Scores, values: Floats) -> Floats:
    """The logit of a score's place in its range. A whole score is at the middle of its cell."""
    width = outcome.high - outcome.low
    # A few prorated totals do not make a scale continuous.
    cell = 1.0 if (outcome.y == np.round(outcome.y)).mean() >= 0.9 else width / 1000
    share = (np.clip(values, outcome.low, outcome.high) - outcome.low + cell / 2) / (width + cell)
    return np.log(share / (1 - share))


def _columns(outcome: Scores) -> Ints:
    return np.rint(outcome.y - outcome.low).astype(np.int64)


def _chance_of_observed(outcome: Scores, probabilities: Floats) -> Floats:
    return probabilities[np.arange(len(outcome.y)), _columns(outcome)].astype(np.float64)


def log_scores(outcome: Scores, probabilities: Floats) -> Floats:
    """Minus the logarithm of the probability given to each patient's own score."""
    return -np.log(np.maximum(_chance_of_observed(outcome, probabilities), SURE))


def pit_histogram(outcome: Scores, probabilities: Floats, bars: int = 10) -> Floats:
    """The share of patients in each bar of the non-randomised PIT (Czado, Gneiting and Held, 2009)."""
    own = np.maximum(_chance_of_observed(outcome, probabilities), SURE)
    below = (probabilities * (np.arange(probabilities.shape[1]) < _columns(outcome)[:, None])).sum(axis=1)
    known = ~np.isnan(own)
    reached = np.clip((np.arange(1, bars)[:, None] / bars - below[known]) / own[known], 0, 1)
    return np.diff(reached.mean(axis=1), prepend=0.0, append=1.0)


def _root(squared: Statistic) -> Statistic:
    root = math.sqrt(squared.value)
    return derived(root, [squared], [0.5 / root], "log") if root else Statistic(0.0)


def _explained(squared: Statistic, variance: Statistic) -> Statistic:
    if variance.value < 1e-20:
        return Statistic.undefined(SAME_SCORE)
    left = squared.value / variance.value
    return derived(1 - left, (squared, variance), (-1 / variance.value, left / variance.value), "explained")


def _regression(x: Floats, y: Floats, weight: Floats) -> tuple[Statistic, Statistic]:
    """The slope of `y` on `x`, and their squared correlation. Weights are 1 or 0."""
    x, n = np.where(weight > 0, x, 0.0), float(weight.sum())
    size = float(x @ x)
    x, y = (x - x.sum() / n) * weight, (y - y @ weight / n) * weight
    xx, xy, yy = float(x @ x), float(x @ y), float(y @ y)
    if xx <= 1e-20 * size or yy < 1e-20:
        return (Statistic.undefined(SAME_SCORE if yy < 1e-20 else SAME_RISK),) * 2
    slope, r2 = xy / xx, min(xy**2 / (xx * yy), 1.0)
    if n < 3:
        return Statistic(slope), Statistic(r2)
    return (
        Statistic(slope, x * (y - slope * x) * (math.sqrt(n / (n - 2)) / xx), "line"),
        Statistic(r2, 2 * slope * x * y / yy - r2 * (x * x / xx + y * y / yy), "squared", n),
    )
