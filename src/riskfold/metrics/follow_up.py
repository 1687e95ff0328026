"""Times to an event or to censoring, and what can be read from them without a model."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from riskfold.core.estimate import Estimate
from riskfold.core.privacy import SMALLEST_GROUP, too_few
from riskfold.core.rounding import significant
from riskfold.core.types import Bools, Floats, Ints
from riskfold.metrics.censoring import RiskSets, kaplan_meier
from riskfold.metrics.events import Censoring, Events
from riskfold.metrics.proportions import Z95

#: Sites with fewer patients at risk share one estimate of censoring.
SMALLEST_SITE = 20
NOT_FOLLOWED = "no patient was followed to the horizon"
EXHAUSTED = "all who had entered by some time had an event, before the others entered"


@dataclass(frozen=True)
class FollowUp:
    """Every figure and curve of an event in time learns from here who was at risk, and what became of them."""

    time: Floats
    event: Bools
    #: Whose follow-up ended in another event, after which this one cannot happen.
    competing: Bools | None = None
    #: With delayed entry: a patient is at risk after this time, or from the very start if it is zero.
    entry: Floats | None = None
    #: Each patient's cluster. Censoring is estimated within each.
    sites: Ints | None = None

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, **{name: array[rows] for name, array in vars(self).items() if array is not None})

    @property
    def ended(self) -> Bools:
        """Who had either event. The others were censored."""
        return self.event if self.competing is None else self.event | self.competing

    @property
    def competing_events(self) -> int | None:
        """Their number, unless it or that of the censored is too small to show."""
        if self.competing is None or too_few([self.competing.sum(), (~self.ended).sum()]).any():
            return None
        return int(self.competing.sum())

    @property
    def end(self) -> float:
        """The time up to which something is known. Where nobody was censored, all is."""
        return np.inf if self.ended.all() else float(self.time.max())

    @property
    def length(self) -> Floats:
        """How long each patient was under observation."""
        return self.time if self.entry is None else self.time - self.entry

    def at_risk(self, landmark: float) -> Bools:
        """Who is followed beyond a landmark. Time zero precedes every event, even one on the first day."""
        return (self.time > landmark) | (landmark <= 0)

    def followed_to(self, time: float) -> int:
        """The number at risk, as a table under a Kaplan-Meier curve gives it."""
        return int(((self.time >= time) & (self.entry is None or self.entry <= time)).sum())

    def since(self, landmark: float) -> Self:
        """On a clock that starts at the landmark."""
        entry = None if self.entry is None else np.maximum(self.entry - landmark, 0.0)
        return replace(self, time=self.time - landmark, entry=entry)

    def until(self, end: float) -> Self:
        """With everyone censored at `end` at the latest."""
        sooner = self.time <= end
        competing = None if self.competing is None else self.competing & sooner
        entry = None if self.entry is None else np.minimum(self.entry, end)
        return replace(
            self, time=np.minimum(self.time, end), event=self.event & sooner, competing=competing, entry=entry
        )

    def within(self, landmark: float, horizon: float) -> Events:
        """An event within `horizon` after `landmark`, among those at risk then or entering in time.

        A patient with a competing event is known not to have had it, and so is a control.
        """
        end = landmark + horizon
        return self._between(landmark, end, self.at_risk(landmark) & (self.entry is None or self.entry < end))

    def _between(self, start: float, end: float, at_risk: Bools) -> Events:
        weight, represented = np.zeros(len(self.time)), at_risk.copy()
        if not at_risk.any():
            return Events(weight, weight, at_risk, "no patient is still at risk")
        case, again = self.event & (self.time <= end), partial(self._between, start, end)
        known = (self.time >= end) | self.ended
        if known[at_risk].all() and (self.entry is None or (self.entry[at_risk] <= start).all()):
            weight[at_risk] = 1.0
            return Events(weight * case, weight * ~case, at_risk)
        rows = np.flatnonzero(at_risk)
        sets = self._by_site(rows, start, end)
        if sets.exhausted(end):
            return Events(weight, weight, at_risk, EXHAUSTED)
        weight[rows] = sets.weights(end)
        # A site that stopped too soon has cases but no controls, so it must be left out whole.
        represented[rows] = (np.bincount(sets.groups, weight[rows]) > sets.sizes * (1 - 1e-9))[sets.groups]
        if not represented.any():
            return Events(weight * case, weight * ~case, at_risk, NOT_FOLLOWED)
        weight *= represented
        left_out = int(at_risk.sum() - represented.sum())
        censoring = Censoring(rows, sets, end, represented if self.entry is None else None, left_out, again)
        return Events(weight * case, weight * ~case, at_risk, censoring=censoring)

    def _by_site(self, rows: Ints, start: float, end: float) -> RiskSets:
        """Of these patients, in the groups within which censoring is estimated."""
        entry = None if self.entry is None else self.entry[rows]
        in_groups = partial(RiskSets, self.time[rows], self.ended[rows], entry)
        if self.sites is None:
            return in_groups()
        sites = self.sites[rows]
        sizes = np.bincount(sites)
        small = sizes[sites] < SMALLEST_SITE
        # Where the small sites are too few even together, they join the largest.
        sites = np.where(small, len(sizes) if small.sum() >= SMALLEST_SITE else sizes.argmax(), sites)
        sets = in_groups((np.cumsum(np.bincount(sites) > 0) - 1)[sites])
        # A site's own curve says nothing of a time at which next to none of its patients had entered.
        if entry is not None and (
            np.bincount(sets.groups, entry <= start).min() < SMALLEST_GROUP or sets.exhausted(end)
        ):
            return in_groups()
        return sets

    def event_free(self, at: Floats) -> Floats:
        """The chance of having had neither event."""
        return kaplan_meier(self.time, self.ended, at, self.entry)

    def incidence(self, at: Floats) -> tuple[Floats, Floats]:
        """The Aalen-Johansen estimate of the risk by each time, and its variance by the delta method.

        Without competing events they are one minus the Kaplan-Meier estimate, and Greenwood's variance.
        """
        times, size, own, either = self._hazards()
        free = np.cumprod(1 - either)
        before = np.append(1.0, free[:-1])
        risk = np.cumsum(before * own)
        a, b = either / (size * np.where(either < 1 - 1e-12, 1 - either, np.inf)), before * own / size
        # The variance is the sum, up to each time, of a (R - risk)^2 - 2 b (R - risk) + b before (1 - own).
        terms = np.array([a, -2 * (a * risk + b), a * risk**2 + 2 * b * risk + b * before * (1 - own)])
        square, linear, constant = np.cumsum(terms, axis=1)
        reached = np.searchsorted(times, at, side="right") - 1
        return np.minimum(risk, 1.0)[reached], np.maximum((square * risk + linear) * risk + constant, 0)[
            reached
        ]

    def _hazards(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The times, the effective number at risk, and the hazards of the event and of either event.

        Each site counts by its patients who would be at risk had none been lost.
        """
        times = np.append(-np.inf, np.unique(self.time[self.ended]))
        total, squares, own, either = np.zeros((4, len(times)))
        sets = self._by_site(np.arange(len(self.time)), 0.0, np.inf)
        cases = sets.count(self.event)
        for size, part in zip(sets.sizes, sets.parts, strict=True):
            index = np.minimum(part.start + np.searchsorted(sets.times[part], times), part.stop - 1)
            weight = size * sets.share[index] * (times <= sets.times[part.stop - 1])
            total += weight * sets.at_risk[index]
            squares += weight**2 * sets.at_risk[index]
            own += weight * cases[index] * (sets.times[index] == times)
            either += weight * sets.events[index] * (sets.times[index] == times)
        total, squares = np.where(total > 0, [total, squares], 1.0)
        return times, total**2 / squares, own / total, np.minimum(either / total, 1.0)

    def cumulative_risk(self, at: Floats) -> list[Estimate]:
        """`incidence`, with an interval on the log-log scale."""
        risk, variance = self.incidence(at)
        free = 1 - risk
        with np.errstate(all="ignore"):
            power = np.exp(Z95 * np.sqrt(variance) / (free * np.log(free)))
            rows = zip(risk, 1 - free**power, 1 - free ** (1 / power), strict=True)
        return [Estimate.of(*row) for row in rows]

    @property
    def median(self) -> float | None:
        """By the reverse Kaplan-Meier method; None if not reached. Rounded, since it is one patient's time."""
        sets = RiskSets(self.length, ~self.ended)
        reached = sets.times[sets.event_free <= 0.5]
        return significant(reached[0], 2) if len(reached) else None
