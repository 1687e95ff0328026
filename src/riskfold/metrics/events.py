"""A binary outcome, or one window of a time to event, as weighted cases and controls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from riskfold.core.types import Bools, Floats, Ints
from riskfold.metrics.censoring import RiskSets
from riskfold.metrics.statistic import Scale, Statistic, mean_of

NO_ANSWER = "the model has no answer for these patients"
NO_PAIRS = "no cluster has patients both with and without the event"
#: A window with fewer events would add little but noise to a mean over windows.
FEWEST_EVENTS = 5


class Censoring(NamedTuple):
    """How the weights of a window were estimated."""

    #: The patients at risk, and their risk sets.
    rows: Ints
    sets: RiskSets
    end: float
    #: Whom the weighted patients stand for. None with delayed entry, as some of those were never seen.
    represented: Bools | None
    #: How many patients are of sites in which nobody was followed to the end.
    left_out: int
    #: Makes the same window for other patients at risk.
    among: Callable[[Bools], "Events"]

    def term(self, influence: Floats) -> Floats:
        """What estimating them adds to each patient's influence."""
        added = np.zeros(len(influence))
        added[self.rows] = self.sets.influence(influence[self.rows], self.end)
        return added


@dataclass(frozen=True)
class Events:
    """Every array has a row for each patient of the sample; one who does not count has no weight."""

    case: Floats
    control: Floats
    #: Those who were at risk, whether or not they were followed to the end.
    at_risk: Bools
    #: Why no figure can be computed, if none can.
    obstacle: str = ""
    censoring: Censoring | None = None
    #: Each patient's cluster, where patients are to be compared only with others of their own.
    clusters: Ints | None = None

    @classmethod
    def known(cls, y: Floats, weight: Floats | float = 1.0) -> Self:
        """An event that did (1) or did not (0) happen, with weights that were not estimated."""
        return cls(weight * (y == 1), weight * (y == 0), np.ones(len(y), dtype=np.bool_))

    @cached_property
    def weight(self) -> Floats:
        return self.case + self.control

    @cached_property
    def y(self) -> Floats:
        return (self.case > 0).astype(np.float64)

    @cached_property
    def no_figure(self) -> str:
        """Why there can be no figure at all; or nothing."""
        return self.obstacle or ("" if self.weight.any() else NO_ANSWER)

    @cached_property
    def no_contrast(self) -> str:
        """Why cases cannot be compared with controls; or nothing."""
        if self.no_figure or not self.case.any():
            return self.no_figure or "there are no events"
        return "" if self.control.any() else "every patient had the event"

    def within(self, clusters: Ints | None) -> Self:
        return self if clusters is None else replace(self, clusters=clusters)

    @cached_property
    def _latest(self) -> dict[bytes, "Events"]:
        """What `among` last gave. Most repeats and figures leave out the same patients."""
        return {}

    def among(self, known: Bools) -> "Events":
        """Without the other patients. Those who stay may be lost more often, so they are weighted anew."""
        at_risk = self.at_risk & known
        if np.array_equal(at_risk, self.at_risk):
            return self
        if self.censoring is not None and at_risk.any():
            events = self._latest.get(key := at_risk.tobytes())
            if events is None:
                self._latest.clear()
                events = self._latest[key] = self.censoring.among(at_risk).within(self.clusters)
            return events
        return replace(self, case=self.case * known, control=self.control * known, at_risk=at_risk)

    def answered(self, values: Floats) -> tuple["Events", Floats]:
        """These events without the patients whose value is NaN, and the values with those filled in."""
        known = ~np.isnan(values)
        return (self, values) if known.all() else (self.among(known), np.where(known, values, 0.5))

    def estimate(self, value: float, influence: Floats, scale: Scale = "plain", size: float = 0.0) -> Statistic:
        """An estimate, from the influence that it would have if the weights were known."""
        if self.censoring is not None:
            influence = influence + self.censoring.term(influence)
        return Statistic(value, influence, scale, size)

    def mean(self, values: Floats, scale: Scale, among: Bools | None = None, empty: str = "") -> Statistic:
        """The weighted mean of `values`. If nobody is `among` those who count, `empty` is the reason."""
        weight = self.weight if among is None else self.weight * among
        if self.no_figure or (among is not None and not weight.any()):
            return Statistic.undefined(self.no_figure or empty)
        mean = mean_of(values, weight, scale)
        if mean.influence is None or self.censoring is None:
            return mean
        return self.estimate(mean.value, mean.influence, scale, mean.size)

    def mean_of_all(self, values: Floats, scale: Scale) -> Statistic:
        """The mean of values that are known for the lost too, such as predicted risks."""
        if self.no_figure or self.censoring is None or self.censoring.represented is None:
            return self.mean(values, scale)
        return mean_of(values, self.censoring.represented.astype(np.float64), scale)


def has_enough(window: Events) -> bool:
    return not window.no_contrast and bool(np.count_nonzero(window.case) >= FEWEST_EVENTS)


def in_the_mean(windows: Sequence[Events]) -> list[bool]:
    """Which windows count in a mean over them: those with enough events, or all if none has."""
    enough = list(map(has_enough, windows))
    return enough if any(enough) else [True] * len(windows)
