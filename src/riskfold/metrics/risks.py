"""The figures of one column of risks."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskfold.core.privacy import too_few
from riskfold.core.types import Bools, Floats, Ints
from riskfold.metrics.accuracy import (
    auc_estimate,
    brier_estimate,
    dense_ranks,
    discrimination_slope,
    log_losses,
    share_below,
    weighted_auc,
)
from riskfold.metrics.calibration import calibration_estimates, fit_line, level_within, no_slope, slope_within
from riskfold.metrics.cluster_curves import WithinClusters
from riskfold.metrics.clusters import benefit_by_cluster, event_rates
from riskfold.metrics.curves import Ranked, enough_repeats
from riskfold.metrics.events import NO_PAIRS, Events
from riskfold.metrics.links import SURE, linked_for_fitting
from riskfold.metrics.statistic import Statistic, Statistics, average_each, derived

#: The figures that are also computed without intervals, for tuning, permutations and refits.
HEADLINE = ("auc", "brier", "calibration_slope", "calibration_intercept", "calibration_in_the_large")
FEW_ON_ONE_SIDE = "too few patients lie on one side of the threshold"


def risk_counts(events: Events, ever: Bools) -> Statistics:
    """`ever` are the patients who got an answer in some repeat."""
    counted = events.at_risk & ever
    return {
        "patients": int(counted.sum()),
        "events": int(events.y @ counted),
        "lost": int((counted & (events.weight == 0)).sum()),
        "unanswered": int((events.at_risk & ~ever).sum()),
    }


def risk_statistics(
    events: Events, risks: Sequence[Floats], rankings: Sequence[Floats], threshold: float | None
) -> Statistics:
    """Averaged over `risks`, and the `rankings` that give the AUC: one array of each for each repeat.

    Net benefit is that of acting from `threshold` up; without one, from the patients' own rate of events.
    """
    if threshold is None:
        threshold = float(events.case.sum() / (events.weight.sum() or 1))
    odds = threshold / (1 - threshold) if threshold < 1 else 0.0

    def one_repeat(events: Events, risk: Floats, ranking: Floats) -> dict[str, Statistic]:
        found = {
            "auc": auc_estimate(events, ranking),
            "brier": brier_estimate(events, risk),
            "log_loss": events.mean(log_losses(events, risk), "log"),
            **calibration_estimates(events, risk),
            "observed": events.mean(events.y, "share"),
            "expected": events.mean_of_all(risk, "bounded"),
            "discrimination_slope": discrimination_slope(events, risk),
            "net_benefit": events.mean((events.y * (1 + odds) - odds) * (risk >= threshold), "plain"),
        }
        if too_few(np.bincount(risk[events.weight > 0] >= threshold)).any():
            found["net_benefit"] = Statistic.undefined(FEW_ON_ONE_SIDE)
        if events.clusters is not None:
            found["pooled_auc"] = auc_estimate(replace(events, clusters=None), ranking)
            pooled = found["pooled_calibration_in_the_large"] = found["calibration_in_the_large"]
            found["calibration_in_the_large"] = level_within(events, risk, events.clusters, pooled)
            found["pooled_calibration_slope"] = found["calibration_slope"]
            found["calibration_slope"] = slope_within(events, risk, events.clusters)
            found |= _without_a_model(events, events.clusters, found["brier"], min(threshold, 1 - SURE))
        return found

    means: Statistics = {"threshold": threshold}
    means |= average_each(
        one_repeat(*events.answered(risk), np.nan_to_num(ranking))
        for risk, ranking in zip(risks, rankings, strict=True)
    )
    observed, expected = means["observed"], means["expected"]
    means.setdefault("scaled_brier", _scaled(means["brier"], observed))
    means["ici"] = _ici(events, risks)
    means["net_benefit_of_all"] = derived(observed.value * (1 + odds) - odds, [observed], [1 + odds], "plain")
    if expected.value == 0:
        return means | {"observed_over_expected": Statistic.undefined("every risk is zero")}
    ratio = observed.value / expected.value
    slopes = 1 / expected.value, -ratio / expected.value
    return means | {"observed_over_expected": derived(ratio, (observed, expected), slopes, "log")}


def _scaled(brier: Statistic, observed: Statistic) -> Statistic:
    """The share of the Brier score of the patients' own event rate that the risks remove."""
    rate = observed.value
    if (null := rate * (1 - rate)) < 1e-12:
        return Statistic.undefined("every patient had the event" if rate > 0.5 else "there are no events")
    slopes = -1 / null, brier.value * (1 - 2 * rate) / null**2
    return derived(1 - brier.value / null, (brier, observed), slopes, "explained")


def _without_a_model(
    events: Events, clusters: Ints, brier: Statistic, threshold: float
) -> dict[str, Statistic]:
    """The figures that hold a model against knowing only each cluster's rate of events."""
    if events.no_contrast:
        return dict.fromkeys(
            ("scaled_brier", "net_benefit_by_cluster"), Statistic.undefined(events.no_contrast)
        )
    y, weight = events.y, events.weight
    rates = event_rates(y, weight, clusters)[1][clusters]
    benefit = benefit_by_cluster(y, weight, clusters, np.array([threshold]))[0]
    null, scaled = events.mean((y - rates) ** 2, "plain"), Statistic.undefined(NO_PAIRS)
    if null.value > 1e-12:
        slopes = -1 / null.value, brier.value / null.value**2
        scaled = derived(1 - brier.value / null.value, (brier, null), slopes, "explained")
    # Which clusters are acted on varies more than any influence shows, so that figure has no interval.
    return {"scaled_brier": scaled, "net_benefit_by_cluster": Statistic(float(benefit))}


def _ici(events: Events, risks: Sequence[Floats]) -> Statistic:
    """From the smooth of the calibration plot, which pools the repeats."""
    columns = [events.answered(risk) for risk in enough_repeats(risks)]
    if not (usable := [(own, risk) for own, risk in columns if not own.no_contrast]):
        return Statistic.undefined(columns[0][0].no_contrast)
    ranked = Ranked([(risk, own.y, own.weight) for own, risk in usable], risks=True)
    found = (
        ranked if events.clusters is None else WithinClusters(ranked, events.clusters)
    ).calibration_statistic()
    if found.influence is None:
        return found
    return replace(usable[0][0].estimate(found.value, found.influence, found.scale), excess=found.excess)


def risk_headline(events: Events, risk: Floats, ranking: Floats) -> list[float]:
    """The figures of `HEADLINE`; NaN where undefined."""
    y, weight = events.y, events.weight
    brier = math.nan if events.no_figure else float(weight @ (y - risk) ** 2 / weight.sum())
    if events.no_contrast:
        return [math.nan, brier, math.nan, math.nan, math.nan]
    x = linked_for_fitting(risk)
    intercept, slope = (math.nan, math.nan) if no_slope(x, y, weight) else fit_line(x, y, weight)
    in_the_large = fit_line(x, y, weight, free_slope=False)[0]
    return [weighted_auc(events.case, events.control, ranking), brier, slope, intercept, in_the_large]


class Reweighted:
    """The headline of a binary outcome's resample, as a change of weights: nothing is sorted again, and
    the calibration lines start from those of the whole sample."""

    def __init__(self, events: Events, risk: Floats, whole: dict[str, float]) -> None:
        order = np.argsort(risk)
        self._y, self._weight, self._x = events.y[order], events.weight[order], linked_for_fitting(risk[order])
        self._ranks, self._squares = dense_ranks(risk[order]), (self._y - risk[order]) ** 2
        self._line = whole["calibration_intercept"], whole["calibration_slope"]
        self._level = whole["calibration_in_the_large"], 1.0
        # Newton's method leaves an error of about the square of its last step: far below the interval's width.
        self._tolerance = 0.01

    def __call__(self, rows: Ints) -> list[float]:
        weight = np.bincount(rows, minlength=len(rows)) * self._weight
        drawn = np.flatnonzero(weight > 0)
        weight, x, y = weight[drawn], self._x[drawn], self._y[drawn]
        case = weight * y
        brier = weight @ self._squares[drawn] / weight.sum() if len(drawn) else math.nan
        if not 0 < y.sum() < len(y):
            return [math.nan, brier, math.nan, math.nan, math.nan]
        auc = case @ share_below(self._ranks[drawn], weight - case) / case.sum()
        intercept = slope = math.nan
        if not no_slope(x, y, weight):
            intercept, slope = fit_line(x, y, weight, start=self._line, tolerance=self._tolerance)
        level = fit_line(x, y, weight, free_slope=False, start=self._level, tolerance=self._tolerance)[0]
        return [auc, brier, slope, intercept, level]
