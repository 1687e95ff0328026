"""A figure together with each patient's influence on it.

To first order, an estimate's error is a sum of one term for each patient. Keeping those terms gives its
interval, its average over repeats and its paired difference from another model's, all without resampling.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal

import numpy as np

from riskfold.core.estimate import Estimate
from riskfold.core.types import Floats
from riskfold.metrics.proportions import Z95, wilson

# These were chosen on the scenarios `CHOOSING` of `benchmarks/coverage_scenarios.py`, and confirmed on others.
#: The jackknife's variance is least just where the signal seems weakest, and so needs this factor.
JACKKNIFE = 1.5
#: It overstates how much a tree varies. So what fitting adds is held to this multiple of one repeat's variance.
MOST_FROM_FITTING = 2.5
#: The factor on the variance where each patient was held out once, so that nothing shows what fitting adds.
HELD_OUT_ONCE = 3.0
#: Patients who overstate a signal raise the cross-validated slope, and lower the final model's. The two errors
#: add up, by this share of the variance.
SLOPE_ERROR = 0.5
#: The error of a fitted level costs R² chi-squared over n, which no influence shows. Its SD is this over n.
LEVEL_ERROR = 2.5
#: A log score's interval is lengthened by at most this share.
MOST_STRETCH = 0.5
#: Influences whose squares sum to less are rounding errors, and their shape means nothing.
ROUNDING = 1e-24

#: How an interval is drawn. "plain": symmetric. "bounded": symmetric, and cut at 0 and 1. "share": Wilson's.
#: "log": symmetric in the logarithm. "explained": symmetric in the logarithm of 1 minus the value.
#: "gap": symmetric, for a difference between two shares. "distance": cut at 0, and longer below.
#: "squared": Fisher's, for the square of a correlation. "line": symmetric, for a calibration line.
#: "density": symmetric, for a log score, and longer than its influences suggest.
Scale = Literal[
    "plain", "bounded", "share", "gap", "line", "distance", "log", "explained", "squared", "density"
]

#: Shaped like an assessment, with a `Statistic` in the place of each figure.
Statistics = dict[str, Any]


@dataclass(slots=True)
class Statistic:
    """Never changed once made. It is not frozen, which would add a fifth to the time for many small repeats."""

    value: float
    #: One term for each patient of the sample; their squares sum to the variance. None: no interval.
    influence: Floats | None = None
    scale: Scale = "plain"
    #: For a value between 0 and 1: the patients behind it, which set the interval when it is 0 or 1.
    size: float = 0.0
    #: Why there is no value.
    reason: str = ""
    repeats: int = 1
    #: The sum, over repeats and patients, of the squared departures of the influence from its average.
    scatter: float = 0.0
    #: One contrast between the repeats' influences. Its direction tells how two estimates move together.
    drift: Floats | None = None
    #: The sum, over repeats, of the squared departures of the value from its average.
    spread: float = 0.0
    #: For a distance: what noise alone is expected to have added to it.
    excess: float = 0.0
    #: A few patients may carry most of the variance, as with squared errors. The interval allows for that.
    long_tailed: bool = False
    #: The variance of a share's jumps, as the parts of one repeat show it: see `classification.with_jumps`.
    jumps: float = 0.0
    #: A variance that is added to that of the influences, which cannot show it.
    unseen: float = 0.0
    #: The variance that takes clusters, and not patients, as the sample. The interval is never narrower.
    between: float = 0.0

    @classmethod
    def undefined(cls, reason: str) -> "Statistic":
        return cls(math.nan, reason=reason)

    @property
    def defined(self) -> bool:
        return math.isfinite(self.value)

    def variance(self, folds: int | None = None) -> float:
        """The sampling variance; with `folds`, of a figure that was cross-validated in so many.

        There, each patient also trains the models that predict the others, and the final model is one more
        fit. The variance that this adds shows in how the influences move between repeats, by the delete-d
        jackknife. A single repeat cannot show it, so much is assumed.

        A share such as sensitivity jumps when a tree's cut does, for many patients at once. Its repeats differ
        by more than the influences explain, and one model jumps `folds` times as far, in variance, as a repeat.
        The limit on the jackknife is for figures that hardly change when the cut moves, so a share has none.
        """
        if self.influence is None:
            return math.nan
        fixed = float(self.influence @ self.influence)
        unseen = self.unseen + ((LEVEL_ERROR / self.size) ** 2 if self.scale == "explained" else 0.0)
        if folds is None:
            return fixed + unseen
        if self.repeats == 1:
            return HELD_OUT_ONCE * fixed + folds * self.jumps + unseen
        if self.scale == "line":
            unseen += SLOPE_ERROR * fixed
        movement = self.scatter / (self.repeats - 1)
        most = math.inf if self.scale == "share" else MOST_FROM_FITTING * (fixed + movement)
        jumps = self.spread / (self.repeats - 1) - movement if self.scale in ("share", "gap") else 0.0
        return fixed + min(JACKKNIFE * (folds - 1) * movement, most) + folds * max(jumps, self.jumps) + unseen

    def error(self, folds: int | None = None) -> float:
        """The standard error, raised to where the normal interval is as wide as the one that is wanted."""
        if self.influence is None:
            return math.nan
        variance = self.variance(folds)
        # Wilson's interval already allows for a share of few patients, and one repeat's is wide enough.
        uneven = self.scale != "share" and (self.long_tailed if folds is None else self.repeats > 1)
        if uneven and self.influence @ self.influence > ROUNDING:
            variance *= student_factor(_degrees(self.influence))
            if self.long_tailed:
                variance *= _skew_factor(self.influence, 0.5 if folds is None else 1.0)
        if self.scale == "density":
            # Where the errors seen were too small by the factor exp(-m), so is the spread that was fitted to
            # them. New patients' log score is then worse not by m, but by (exp(2 m) - 1) / 2, or about m + m².
            variance *= (1 + min(Z95 * math.sqrt(variance), MOST_STRETCH)) ** 2
        return math.sqrt(max(variance, self.between))

    def figure(self, folds: int | None = None, *, null: float | None = None) -> Estimate:
        """With `null`, the figure has the two-sided p-value against it."""
        if not self.defined:
            return Estimate.undefined(self.reason) if self.reason else Estimate.of(self.value)
        error = self.error(folds)
        if math.isnan(error):
            return Estimate.of(self.value)
        limits = self._limits(error, cross_validated=folds is not None)
        if null is None or error < 1e-12:
            return Estimate.of(self.value, *limits)
        return Estimate.of(self.value, *limits, p=math.erfc(abs(self.value - null) / error / math.sqrt(2)))

    def _limits(self, error: float, cross_validated: bool) -> tuple[float, float]:
        value, margin = self.value, Z95 * error
        if self.scale in ("share", "bounded"):
            spread = value * (1 - value)
            if spread < 1e-12:
                return _wilson_limits(round(value), self.size) if self.size else (math.nan, math.nan)
            if error > 0 and (self.scale == "share" or cross_validated):
                return _wilson_limits(value, spread / error**2)
            return max(value - margin, 0.0), min(value + margin, 1.0)
        if self.scale in ("plain", "gap", "line", "density"):
            return value - margin, value + margin
        if self.scale == "distance":
            return max(value - margin - self.excess, 0.0), value + margin
        if self.scale == "squared":
            return _squared_limits(value, margin, self.size)
        distance = value if self.scale == "log" else 1 - value
        if distance <= 0:
            return math.nan, math.nan
        factor = math.exp(min(margin / distance, 50.0))
        if self.scale == "log":
            return value / factor, value * factor
        return 1 - distance * factor, 1 - distance / factor


def student_factor(degrees: float) -> float:
    """By how much a variance must grow for the normal 95% interval to be Student's."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 0.975) / Z95) ** 2


def _degrees(influence: Floats) -> float:
    """Satterthwaite's degrees of freedom for the sum of the squared influences."""
    squares, patients = influence**2, len(influence)
    unevenness = float(squares @ squares) / float(squares.sum()) ** 2 - 1 / patients
    return max(2 / max(unevenness, 2 / patients), 2.0)


def _skew_factor(influence: Floats, share: float) -> float:
    """Skewness moves both limits of a studentised mean the same way. Each is moved outwards by this `share` of
    that. A sample that lacks the large errors also shows too little skewness, and gives a worse final model."""
    skewness = abs(float(influence**2 @ influence)) / float(influence @ influence) ** 1.5
    return (1 + share * skewness * (2 * Z95**2 + 1) / (6 * Z95)) ** 2


def _squared_limits(value: float, margin: float, patients: float) -> tuple[float, float]:
    if value > 1 - 1e-12:
        return math.nan, math.nan
    root = math.sqrt(value)
    reach = max(margin / (2 * root * (1 - value) + 1e-300), Z95 / math.sqrt(max(patients - 3, 1)))
    return math.tanh(max(math.atanh(root) - reach, 0.0)) ** 2, math.tanh(math.atanh(root) + reach) ** 2


def _wilson_limits(share: float, patients: float) -> tuple[float, float]:
    figure = wilson(share * patients, patients)
    return figure.lower or 0.0, figure.upper or 0.0


def mean_of(values: Floats, weight: Floats, scale: Scale = "plain") -> Statistic:
    """The weighted mean of each patient's value. Patients without weight must have a finite one too."""
    total, patients = float(weight.sum()), int(np.count_nonzero(weight != 0))
    mean = float(weight @ values) / total
    if patients < 2 and scale != "share":
        return Statistic(mean)
    unbiased = 1.0 if scale == "share" else math.sqrt(patients / (patients - 1))
    size = total**2 / float(weight @ weight)
    influence = values - mean
    influence *= weight
    influence *= unbiased / total
    return Statistic(mean, influence, scale, size)


def defined_mean(values: Floats, otherwise: float = math.nan) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else otherwise


def derived(value: float, parts: Sequence[Statistic], slopes: Iterable[float], scale: Scale) -> Statistic:
    """A function of other estimates, from its value and its derivative in each of them."""
    for part in parts:
        if not part.defined:
            return part
    influence: Floats | None = None
    drift: Floats | None = None
    spread = excess = jumps = 0.0
    for part, slope in zip(parts, slopes, strict=True):
        if part.influence is None:
            return Statistic(value)
        influence = _plus(influence, slope * part.influence)
        spread += slope**2 * part.spread
        jumps += slope**2 * part.jumps
        excess += slope * part.excess
        if part.drift is not None and (length := float(part.drift @ part.drift)):
            drift = _plus(drift, slope * math.sqrt(part.scatter / length) * part.drift)
    size, repeats = min(part.size for part in parts), max(part.repeats for part in parts)
    scatter = 0.0 if drift is None else float(drift @ drift)
    long_tailed = any(part.long_tailed for part in parts)
    return Statistic(
        value, influence, scale, size, "", repeats, scatter, drift, spread, excess, long_tailed, jumps
    )


def _plus(total: Floats | None, term: Floats) -> Floats:
    return term if total is None else total + term


def combine(parts: Sequence[Statistic], weights: Iterable[float] | None = None) -> Statistic:
    """The weighted mean of those estimates that are defined, such as one for each window."""
    given = [1.0] * len(parts) if weights is None else weights
    kept = [(part, weight) for part, weight in zip(parts, given, strict=True) if part.defined and weight > 0]
    if not kept:
        return Statistic.undefined(next((part.reason for part in parts if part.reason), "there are no events"))
    total = sum(weight for _, weight in kept)
    value = float(sum(part.value * weight for part, weight in kept) / total)
    return derived(value, [part for part, _ in kept], [weight / total for _, weight in kept], kept[0][0].scale)


def difference(first: Statistic, second: Statistic) -> Statistic:
    scale: Scale = "gap" if first.scale == "share" else "density" if first.scale == "density" else "plain"
    return derived(first.value - second.value, (first, second), (1.0, -1.0), scale)


def average(repeats: Iterable[Statistic]) -> Statistic:
    """The mean over the repeats in which it is defined. Each patient still counts once."""
    return reduce(_with_repeat, repeats)


def average_each(repeats: Iterable[dict[str, Statistic]]) -> dict[str, Statistic]:
    """`average` for several figures, holding one repeat in memory at a time."""
    means: dict[str, Statistic] = {}
    for repeat in repeats:
        for name, estimate in repeat.items():
            means[name] = _with_repeat(means[name], estimate) if name in means else estimate
    return means


def _with_repeat(mean: Statistic, new: Statistic) -> Statistic:
    if not (mean.defined and new.defined):
        return new if new.defined else mean
    repeats = mean.repeats + 1
    value = mean.value + (new.value - mean.value) / repeats
    if mean.influence is None or new.influence is None:
        return replace(mean if new.influence is None else new, value=value, repeats=repeats)
    step = new.influence - mean.influence
    contrast = step * math.sqrt(mean.repeats / repeats)
    # `replace` would take as long as all the arithmetic.
    return Statistic(
        value=value,
        influence=mean.influence + step / repeats,
        scale=mean.scale,
        size=mean.size + (new.size - mean.size) / repeats,
        repeats=repeats,
        scatter=mean.scatter + float(contrast @ contrast),
        drift=_plus(mean.drift, contrast),
        spread=mean.spread + (new.value - mean.value) * (new.value - value),
        excess=mean.excess,
        long_tailed=mean.long_tailed,
        jumps=mean.jumps,
        unseen=mean.unseen,
        between=mean.between,
    )


def each_statistic(statistics: Statistics, change: Callable[[str, Statistic], object]) -> Statistics:
    """The same dictionaries and lists, with what `change` makes of each statistic and its key."""

    def changed(key: str, part: Any) -> Any:
        if isinstance(part, dict):
            return each_statistic(part, change)
        if isinstance(part, list):
            return [changed(key, inner) for inner in part]
        return change(key, part) if isinstance(part, Statistic) else part

    return {key: changed(key, part) for key, part in statistics.items()}
