"""How well risks rank patients, and how close they come to what happened."""

import math

import numpy as np

from riskfold.core.types import Floats, Ints
from riskfold.metrics.clusters import Weighed, mean_within
from riskfold.metrics.events import NO_PAIRS, Events
from riskfold.metrics.links import SURE
from riskfold.metrics.statistic import Statistic, difference

_MANY = 5000


def rising_order(values: Floats) -> Ints:
    """As `np.argsort`. Sorting is quicker, so each of many values carries its position in its last bits."""
    if len(values) < _MANY:
        return np.argsort(values)
    bits, last = np.asarray(values, np.float64).view(np.int64), (1 << len(values).bit_length()) - 1
    # The bits of a float sort as it does, once those of a negative one are turned over.
    keys = (bits ^ (bits >> 63 & np.iinfo(np.int64).max)) & ~last | np.arange(len(values))
    keys.sort()
    ordered = values[order := keys & last]
    # Values that differ only in their last bits may be left out of order.
    return order if (ordered[1:] >= ordered[:-1]).all() else order[np.argsort(ordered, kind="stable")]


def dense_ranks(values: Floats) -> Ints:
    """0 for the lowest value, 1 for the next, and so on; equal values share a rank."""
    order = rising_order(values)
    ordered = values[order]
    ranks = np.zeros(len(values), dtype=np.int64)
    ranks[order[1:]] = np.cumsum(ordered[1:] != ordered[:-1])
    return ranks


def share_below(ranks: Ints, weight: Floats) -> Floats:
    """For each patient, the share of `weight` that ranks lower. Ties count half."""
    tied = np.bincount(ranks, weight)
    through = np.cumsum(tied)
    return ((through - tied / 2) / through[-1])[ranks]


def weighted_auc(case: Floats, control: Floats, risk: Floats) -> float:
    """The AUC alone, from each patient's weight as a case and as a control. NaN without both."""
    if not (case.any() and control.any()):
        return math.nan
    return float(case @ share_below(dense_ranks(risk), control) / case.sum())


def auc_estimate(events: Events, risk: Floats) -> Statistic:
    """The AUC. Without censoring, its variance is that of DeLong, DeLong and Clarke-Pearson (1988)."""
    events, risk = events.answered(risk)
    if events.no_contrast:
        return Statistic.undefined(events.no_contrast)
    size = int(min(np.count_nonzero(events.case > 0), np.count_nonzero(events.control > 0)))
    if events.clusters is None:
        return events.estimate(*_auc(events.case, events.control, risk), "bounded", size)

    def of_cluster(rows: Ints) -> Weighed | None:
        case, control = events.case[rows], events.control[rows]
        # Van Elteren's weight: in proportion to the precision of the cluster's AUC.
        weight = float(case.sum() * control.sum() / (case.sum() + control.sum() or 1))
        return (weight, *_auc(case, control, risk[rows])) if weight else None

    if (found := mean_within(events.clusters, of_cluster)) is None:
        return Statistic.undefined(NO_PAIRS)
    return events.estimate(min(found[0], 1.0), found[1], "bounded", size)


def _auc(case: Floats, control: Floats, risk: Floats) -> tuple[float, Floats]:
    ranks = dense_ranks(risk)
    as_case, as_control = share_below(ranks, control), 1 - share_below(ranks, case)
    auc = min(float(case @ as_case / case.sum()), 1.0)
    return auc, _placed(as_case - auc, case) + _placed(as_control - auc, control)


def _placed(departure: Floats, weight: Floats) -> Floats:
    """The influence of the cases, or of the controls. A lone one has the spread of a rank drawn at random."""
    count = np.count_nonzero(weight != 0)
    share = weight / weight.sum()
    return share / math.sqrt(12) if count == 1 else departure * share * math.sqrt(count / (count - 1))


def brier_estimate(events: Events, risk: Floats) -> Statistic:
    events, risk = events.answered(risk)
    return events.mean((events.y - risk) ** 2, "bounded")


def log_losses(events: Events, risk: Floats) -> Floats:
    return -np.log(np.maximum(np.abs(1 - events.y - risk), SURE))


def discrimination_slope(events: Events, risk: Floats) -> Statistic:
    """Yates's (1982) slope: the mean risk of those with the event, less that of those without."""
    if events.no_contrast:
        return Statistic.undefined(events.no_contrast)
    return difference(events.mean(risk, "plain", events.y == 1), events.mean(risk, "plain", events.y == 0))
