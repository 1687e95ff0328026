"""Means over clusters that are quick enough for every subgroup, window and point of a curve."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.types import Floats, Ints

#: A cluster's weight in a mean, its figure, and its patients' influences on that.
Weighed = tuple[float, float, Floats]
_MOST_STEPS = 25


def members(clusters: Ints) -> list[Ints]:
    """The rows of each cluster that has any, in their order."""
    parts = np.split(np.argsort(clusters, kind="stable"), np.cumsum(np.bincount(clusters))[:-1])
    return [rows for rows in parts if len(rows)]


def mean_within(clusters: Ints, figure: Callable[[Ints], Weighed | None]) -> tuple[float, Floats] | None:
    """The weighted mean of the clusters' figures, and each patient's influence. None if no cluster has one."""
    total, mean, (influence, share) = 0.0, 0.0, np.zeros((2, len(clusters)))
    for rows in members(clusters):
        if found := figure(rows):
            weight, own, its_influence = found
            total, mean, share[rows] = total + weight, mean + weight * own, weight / len(rows)
            influence[rows] = weight * its_influence + share[rows] * own
    # A cluster's patients share its departure from the mean, so that their influences add up to the cluster's.
    return (mean / total, (influence - share * mean / total) / total) if total else None


class Spread(NamedTuple):
    """A random-effects model of one value in each cluster."""

    mean: float
    #: The variance between clusters, and that of the mean.
    between: float
    variance: float
    #: Each cluster's share in the mean.
    shares: Floats
    #: Each cluster's value, drawn towards the mean by as much as is noise.
    shrunk: Floats


def spread_of(values: Floats, precision: Floats) -> Spread:
    """By the method of moments, repeated with the weights that it gives (DerSimonian and Kacker, 2007): a
    single round follows the largest cluster. A cluster without precision does not count; one must."""
    between, weight = 0.0, precision
    for _ in range(3 * (np.count_nonzero(precision) > 1)):
        shares = weight / weight.sum()
        noise = (precision > 0) / (1 + between * precision) @ (1 - shares)
        excess = float(weight @ (values - shares @ values) ** 2 - noise)
        if not (between := max(excess, 0.0) / max(float(weight @ (1 - shares)), 1e-12)):
            weight = precision
            break
        weight = precision / (1 + between * precision)
    shares = weight / weight.sum()
    mean = float(shares @ values)
    return Spread(mean, between, 1 / float(weight.sum()), shares, mean + between * weight * (values - mean))


def level_over_clusters(
    clusters: Ints,
    weight: Floats,
    residuals: Callable[[Floats], tuple[Floats, Floats]],
    start: float,
    longest: float,
) -> tuple[float, Floats]:
    """The random-effects mean of the shift that puts a cluster's predictions right, with its influences.

    `residuals` takes each patient's shift, and gives the score and the information for it. Each cluster's
    likelihood is made quadratic at its shrunk shift, so that one without events has a say too. No step is
    longer than `longest`.
    """
    shifts, sizes = np.full(clusters.max() + 1, start), np.maximum(np.bincount(clusters, weight), 1e-300)
    # Weights that make up for lost patients add no information.
    effective = sizes / np.maximum(np.bincount(clusters, weight**2), 1e-300)
    for step in range(_MOST_STEPS + 1):
        score, information = residuals(shifts[clusters])
        totals = np.bincount(clusters, weight * information)
        steps = np.bincount(clusters, weight * score) / np.maximum(totals, 1e-300)
        spread = spread_of(shifts + steps, totals * effective)
        moved = np.clip(spread.shrunk - shifts, -longest, longest)
        if np.abs(moved).max() < 1e-3 * longest or step == _MOST_STEPS:
            break
        shifts += moved
    lever = (spread.shares / np.maximum(totals, 1e-300))[clusters] * weight
    return spread.mean, lever * (score + information * (shifts - spread.mean)[clusters])


def event_rates(y: Floats, weight: Floats, clusters: Ints) -> tuple[Floats, Floats]:
    """Each cluster's share of the patients, and its rate of events.

    The rates are shrunk, or the luck of small clusters would pass for knowledge of them.
    """
    sizes, known = np.bincount(clusters, weight), np.bincount(clusters, weight > 0)
    rate = float(weight @ y / sizes.sum())
    precision = known * (known >= SMALLEST_GROUP) / max(rate * (1 - rate), 1e-12)
    if not precision.any():
        return sizes / sizes.sum(), np.full(len(sizes), rate)
    shrunk = spread_of(np.bincount(clusters, weight * y) / np.maximum(sizes, 1e-300), precision).shrunk
    return sizes / sizes.sum(), shrunk + rate - shrunk @ sizes / sizes.sum()


def benefit_by_cluster(y: Floats, weight: Floats, clusters: Ints, thresholds: Floats) -> Floats:
    """The net benefit of acting on everyone in the clusters where that pays, and on nobody in the others."""
    shares, rates = event_rates(y, weight, clusters)
    return np.maximum(rates - thresholds[:, None], 0) @ shares / (1 - thresholds)
