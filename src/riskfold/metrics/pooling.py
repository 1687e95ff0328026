"""A random-effects summary of one figure over clusters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from riskfold.core.errors import DataError
from riskfold.core.estimate import Estimate
from riskfold.core.types import Floats, Ints
from riskfold.metrics.assessment import NAMES, RandomEffects
from riskfold.metrics.statistic import Scale, Statistic, Statistics, each_statistic, student_factor


def random_effects(
    values: ArrayLike, errors: ArrayLike, back: Callable[[float], float] = float
) -> RandomEffects:
    """Pool values with their standard errors; `back` returns the results to the scale of reporting.

    The variance between clusters is by restricted maximum likelihood. The interval of the mean is Hartung
    and Knapp's, but never narrower than the t interval. That for a new cluster is Higgins's (2009), widened
    where it overlooks the doubt about the variance between clusters.
    """
    from scipy.special import stdtrit

    y, within = np.asarray(values, dtype=np.float64), np.asarray(errors, dtype=np.float64) ** 2
    if y.ndim != 1 or y.shape != within.shape:
        raise DataError("Give one value and one standard error for each cluster.")
    usable = np.isfinite(y) & np.isfinite(within) & (within > 0)
    y, within, k = y[usable], within[usable], int(usable.sum())
    if k < 2:
        nothing = Estimate.undefined("fewer than two clusters have this figure")
        return RandomEffects(mean=nothing, prediction=nothing, clusters=k)
    between = _between(y, within)
    weight = 1 / (within + between)
    mean = float(weight @ y / weight.sum())
    variance = max(float(weight @ (y - mean) ** 2) / (k - 1), 1.0) / weight.sum()

    def figure(margin: float, **more: float) -> Estimate:
        return Estimate.of(back(mean), *sorted((back(mean - margin), back(mean + margin))), **more)

    prediction = Estimate.undefined("a prediction interval needs three clusters")
    if k > 2:
        higgins = stdtrit(k - 2, 0.975) * math.sqrt(between + variance)
        prediction = figure(max(higgins, _margin_for_new(y, within, mean)))
    pooled = figure(stdtrit(k - 1, 0.975) * math.sqrt(variance), sd=math.sqrt(between))
    return RandomEffects(mean=pooled, prediction=prediction, clusters=k)


def _between(y: Floats, within: Floats) -> float:
    """The maximum of the restricted likelihood, on ever finer grids: it can have two modes."""
    low, high = 0.0, 2 * float(np.ptp(y))
    for _ in range(6):
        grid = np.linspace(low, high, 101)
        weight = 1 / (within + grid[:, None] ** 2)
        total = weight.sum(axis=1)
        residuals = y - (weight @ y / total)[:, None]
        best = int(np.argmin((weight * residuals**2 - np.log(weight)).sum(axis=1) + np.log(total)))
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, 100)]
    return float(grid[best] ** 2)


def _margin_for_new(y: Floats, within: Floats, mean: float) -> float:
    """How far from `mean` a new cluster lies, 95 times in 100, over all the variances between clusters that the
    data allow. Small clusters often give an estimate of zero when the truth is well above it.

    The weighted sum of squares at the true variance is a chi-squared, which gives each variance its weight.
    """
    from scipy.special import chdtrc, ndtr

    edges = np.append(0.0, np.geomspace(within.min() / 100, 1e4 * (y.var() + within.max()), 200))
    between = np.append(0.0, (edges[:-1] + edges[1:]) / 2)
    weight = 1 / (within + edges[:, None])
    squares = (weight * (y - (weight @ y / weight.sum(axis=1))[:, None]) ** 2).sum(axis=1)
    chances = np.diff(chdtrc(len(y) - 1, squares), prepend=0.0)
    weight = 1 / (within + between[:, None])
    shifts, sds = weight @ y / weight.sum(axis=1) - mean, np.sqrt(between + 1 / weight.sum(axis=1))
    low, high = sds.min(), 2 * sds.max()
    for _ in range(24):
        margin = math.sqrt(low * high)
        inside = chances @ (ndtr((margin - shifts) / sds) - ndtr((-margin - shifts) / sds))
        low, high = (margin, high) if inside < 0.95 else (low, margin)
    return high


def _exp(x: float) -> float:
    return math.exp(min(x, 700.0))


_BACK: dict[Scale, Callable[[float], float]] = {
    "plain": float,
    "log": _exp,
    "explained": lambda x: 1 - _exp(x),
    "bounded": lambda x: 1 / (1 + _exp(-x)),
}


def pool_estimates(estimates: Sequence[Statistic], scale: Scale) -> RandomEffects:
    """Pool on a scale on which clusters are near normal: the logit for an AUC (Snell et al., 2018)."""
    pairs = np.array([_transformed(estimate, scale) for estimate in estimates]).reshape(-1, 2)
    return random_effects(pairs[:, 0], pairs[:, 1], _BACK[scale])


def pooled_as(whole: Estimate, estimates: Sequence[Statistic], scale: Scale) -> RandomEffects:
    """As `pool_estimates`, but without intervals where the figure of all clusters together has none."""
    pooled = pool_estimates(estimates, scale)
    if whole.estimate is None or whole.lower is not None:
        return pooled
    mean, new = (
        one.model_copy(update={"lower": None, "upper": None}) for one in (pooled.mean, pooled.prediction)
    )
    return RandomEffects(mean=mean, prediction=new, clusters=pooled.clusters)


def for_new_clusters(statistics: Statistics, clusters: Ints | None) -> Statistics:
    """With intervals that are at least those of the jackknife that takes the clusters as the sample.

    Unequal clusters count as fewer. Two give one degree of freedom, with which no model could be told from
    chance, so a figure of discrimination gets two.
    """
    if clusters is None or (count := np.count_nonzero(sizes := np.bincount(clusters))) < 2:
        return statistics
    shares = sizes / len(clusters)
    effective = min(float(count - 1), 1 / float(shares @ shares))

    def widened(key: str, statistic: Statistic) -> Statistic:
        if statistic.influence is None:
            return statistic
        if statistic.scale == "squared":
            # A correlation across a few clusters falls short even with the jackknife, so it has no interval.
            return replace(statistic, influence=None)
        sums = np.bincount(clusters, statistic.influence)
        moves = (sums - shares * sums.sum()) / (1 - shares)
        degrees = max(effective, 1 if NAMES[key].chance is None else 2)
        return replace(statistic, between=(count - 1) / count * float(moves @ moves) * student_factor(degrees))

    return each_statistic(statistics, widened)


def _transformed(estimate: Statistic, scale: Scale) -> tuple[float, float]:
    value, error = estimate.value, estimate.error()
    if scale == "plain" or not estimate.defined:
        return value, error
    if scale == "bounded":
        if error > 1e-9 and 0 < value < 1:
            return math.log(value / (1 - value)), error / (value * (1 - value))
        # To leave out the small clusters with a perfect AUC would bias the mean. They count as a share does.
        above, below = value * estimate.size + 0.5, (1 - value) * estimate.size + 0.5
        return math.log(above / below), math.sqrt(1 / above + 1 / below)
    distance = value if scale == "log" else 1 - value
    return (math.log(distance), error / distance) if distance > 0 else (math.nan, math.nan)
