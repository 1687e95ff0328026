"""Figures of a model's classifications, and of the groups that a rule or tree puts patients in."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from riskfold.core.prediction import Prediction
from riskfold.core.types import Bools, Floats, Ints
from riskfold.metrics.accuracy import auc_estimate
from riskfold.metrics.assessment import NAMES
from riskfold.metrics.events import Events
from riskfold.metrics.statistic import Scale, Statistic, Statistics, average, average_each, derived

#: Fewer repeats than this cannot be trusted to show how far a classification jumps.
ENOUGH_REPEATS = 5


def classification_statistics(events: Events, predictions: Sequence[Prediction]) -> Statistics:
    """Averaged over `predictions`. Nothing for a model that neither classifies patients nor groups them."""
    statistics: Statistics = {}
    grouped = any(prediction.group is not None for prediction in predictions)
    if repeats := [(p.predicted, p.answered) for p in predictions if p.predicted is not None]:
        may_abstain = grouped or any(np.isnan(predicted[known]).any() for predicted, known in repeats)
        statistics |= _with_ratios(average_each(_shares(events, *repeat, may_abstain) for repeat in repeats))
        if events.clusters is not None:
            within = average(auc_estimate(events, predicted) for predicted, _ in repeats)
            statistics["balanced_accuracy"] = replace(within, unseen=statistics["balanced_accuracy"].unseen)
    if grouped:
        statistics["groups"] = _groups(events, predictions)
    return statistics


def _shares(events: Events, predicted: Floats, answered: Bools, may_abstain: bool) -> dict[str, Statistic]:
    """One repeat's shares. Patients who are not predictable count only against `coverage`."""
    events = events.among(answered)
    y, positive, negative = events.y, predicted == 1, predicted == 0
    classified = positive | negative
    right = (predicted == y).astype(np.float64)
    nobody = "no patient gets a prediction"
    shares = {
        "sensitivity": events.mean(right, "share", classified & (y == 1), "there are no events"),
        "specificity": events.mean(right, "share", classified & (y == 0), "every patient had the event"),
        "ppv": events.mean(right, "share", positive, "no patient is predicted to have the event"),
        "npv": events.mean(right, "share", negative, "no patient is predicted to be free of the event"),
        "accuracy": events.mean(right, "share", classified, nobody),
    }
    if may_abstain:
        # Whether a patient is predictable is known without follow-up, so it needs no weights.
        everyone = Events(answered.astype(np.float64), np.zeros(len(y)), answered)
        shares["coverage"] = everyone.mean(classified.astype(np.float64), "share")
    return shares


def _with_ratios(shares: dict[str, Statistic]) -> dict[str, Statistic]:
    """Add the figures that follow from the shares, once those are averaged over repeats."""
    rates = shares["sensitivity"], shares["specificity"]
    values = shares["ppv"], shares["npv"]
    se, sp = rates[0].value, rates[1].value

    def ratio(top: float, bottom: float, log_slopes: tuple[float, float], reason: str) -> Statistic:
        if bottom < 1e-12:
            return Statistic.undefined(reason)
        if top < 1e-12:
            return Statistic(0.0)
        return derived(top / bottom, rates, (top / bottom / part for part in log_slopes), "log")

    def total(value: float, parts: Sequence[Statistic], slope: float, scale: Scale) -> Statistic:
        # A share of few patients that is 0 or 1 has no influences, and yet one more patient would move it.
        unseen = sum((slope / part.size) ** 2 for part in parts if part.size)
        return replace(derived(value, parts, (slope, slope), scale), unseen=unseen)

    more = {
        "balanced_accuracy": total((se + sp) / 2, rates, 0.5, "bounded"),
        "positive_likelihood_ratio": ratio(se, 1 - sp, (se, 1 - sp), "there are no false positives"),
        "negative_likelihood_ratio": ratio(1 - se, sp, (se - 1, -sp), "there are no true negatives"),
        "diagnostic_odds_ratio": ratio(
            se * sp,
            (1 - se) * (1 - sp),
            (se * (1 - se), sp * (1 - sp)),
            "there are no false positives, or no false negatives",
        ),
        "risk_difference": total(values[0].value + values[1].value - 1, values, 1.0, "plain"),
    }
    if "coverage" in shares:
        for name, source in (("not_predictable", "coverage"), ("misidentified", "accuracy")):
            more[name] = derived(1 - shares[source].value, [shares[source]], [-1.0], "share")
    return shares | more


def with_jumps(estimates: Statistics, parts: Ints | None, once: Statistics | None = None) -> Statistics:
    """For patients who were each held out once, in these `parts`: folds or clusters. Where `estimates` are of
    several repeats, `once` are those of that one.

    A classification jumps when a tree's cut moves, or a penalty drops the last predictor. The parts were
    classified by different fits, so the jumps are what they differ by, beyond what the influences explain.
    """
    if parts is None or len(present := np.unique(parts)) < 2:
        return estimates
    jumping = {}
    for name, own in (once or estimates).items():
        if isinstance(own, Statistic) and NAMES[name].of_calls and own.influence is not None:
            between = len(present) * np.bincount(parts, own.influence)[present].var(ddof=1)
            jumping[name] = replace(estimates[name], jumps=max(float(between) - own.variance(), 0.0))
    return estimates | jumping


def _groups(events: Events, predictions: Sequence[Prediction]) -> dict[str, dict[str, Any]]:
    """By label: the patients and events, averaged over repeats, and the rate of events."""
    repeats = [(events.answered(p.group)[0], p.group, p.groups) for p in predictions if p.group is not None]
    table = {}
    for label in dict.fromkeys(label for _, _, labels in repeats for label in labels):
        members = [(own, group == labels.index(label)) for own, group, labels in repeats if label in labels]
        table[label] = {
            "patients": _count(sum(int(member.sum()) for _, member in members) / len(repeats)),
            "events": _count(sum(float(events.y @ member) for _, member in members) / len(repeats)),
            "rate": average(own.mean(own.y, "share", member, "the group is empty") for own, member in members),
        }
    return table


def _count(mean: float) -> int | float:
    return round(mean) if math.isclose(mean, round(mean)) else mean
