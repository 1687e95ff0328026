"""Who was at risk at each time, and the weights that make up for patients who were not seen then."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from riskfold.core.types import Bools, Floats, Ints


class RiskSets:
    """The counts at each time at which a patient enters or leaves.

    At one time, events come first, then censoring, then entry. So a patient is at risk of an event at the
    time of their censoring, and not at that of their entry. Those there from the start enter at minus infinity.

    With `groups`, numbered from 0 without gaps, each has times of its own, and they follow one another in the
    same arrays. `reached` and `under_observation` are for a single group.
    """

    def __init__(
        self, time: Floats, ended: Bools, entry: Floats | None = None, groups: Ints | None = None
    ) -> None:
        self.ended, patients = ended, len(time)
        self.groups = np.zeros(patients, np.int64) if groups is None else groups
        self.sizes = np.bincount(self.groups, minlength=1)
        delayed = np.zeros(0) if entry is None else np.where(entry > 0, entry, -np.inf)
        starts = np.full(len(self.sizes), -np.inf)
        self.times, index = np.unique(np.concatenate([time, delayed, starts]), return_inverse=True)
        if len(starts) > 1:
            owners = np.concatenate([self.groups, self.groups[: len(delayed)], np.arange(len(starts))])
            keys, index = np.unique(owners * len(self.times) + index, return_inverse=True)
            self.times = self.times[keys % len(self.times)]
        #: Where each group's times start, and then the end.
        self.bounds: Ints = np.append(index[-len(starts) :], len(self.times))
        #: The index among `times` of each patient's exit and entry.
        self.exit: Ints = index[:patients]
        self.entry: Ints = self.bounds[self.groups] if entry is None else index[patients : 2 * patients]
        self.events, self.censored = self.count(ended), self.count(~ended)
        self.entering = np.bincount(self.entry, minlength=len(self.times)).astype(np.float64)
        #: Just before each time.
        self.at_risk = _before(np.cumsum(self.entering - self.events - self.censored), 0.0)

    @property
    def parts(self) -> list[slice]:
        """Each group's times."""
        return [slice(*pair) for pair in pairwise(self.bounds.tolist())]

    def count(self, values: Bools | Floats) -> Floats:
        """The sum of `values` over the patients who leave at each time."""
        return np.bincount(self.exit, values, len(self.times)).astype(np.float64, copy=False)

    def reached(self, at: Floats | float) -> Ints:
        """The index of the last time up to each of these."""
        return np.searchsorted(self.times, np.asarray(at), side="right") - 1

    def while_at_risk(self, values: Floats) -> Floats:
        """For each patient, the sum of `values` over the times at which they were at risk."""
        total = np.cumsum(values, axis=-1)
        return total[..., self.exit] - total[..., self.entry]

    @cached_property
    def event_free(self) -> Floats:
        """The Kaplan-Meier estimate after each time."""
        factors = 1 - self.events / np.maximum(self.at_risk, 1)
        return np.concatenate([factors[part].cumprod() for part in self.parts])

    @cached_property
    def share(self) -> Floats:
        """The share of the group's patients that each one at risk stands for, at each time."""
        return _before(self.event_free, 1.0) / np.maximum(self.at_risk, 1)

    def exhausted(self, end: float) -> bool:
        """Whether the Kaplan-Meier estimate fell to zero before `end`, with patients still to enter."""
        return bool(((self.event_free == 0) & (self.entering > 0) & (self.times < end)).any())

    def weights(self, end: float) -> Floats:
        """The inverse of each patient's chance of being seen at their event, or at `end` if that comes first.

        They are 0 for those who were not, and sum to a group's size unless none of it was at risk at
        `end`. One censored exactly then counts, as when a study stops on its last day.
        """
        starts = self.bounds[:-1]
        last = np.minimum(starts + np.add.reduceat(self.times < end, starts), self.bounds[1:] - 1)[self.groups]
        reaches = (self.entry < last) & (self.times[self.exit] >= end)
        seen = reaches | (self.ended & (self.exit < last + (self.times[last] < end)))
        return seen * self.share[np.minimum(self.exit, last)] * self.sizes[self.groups]

    def influence(self, own: Floats, end: float) -> Floats:
        """What estimating `weights` adds to each patient's influence `own` (Blanche et al., 2013)."""
        through = np.cumsum(self.count(own))
        ends = through[self.bounds[1:] - 1]
        later = (ends.repeat(self.bounds[1:] - self.bounds[:-1]) - through) * (self.times < end)
        return self.by_way_of_weights(later) + (np.bincount(self.groups, own) / self.sizes)[self.groups]

    def by_way_of_weights(self, sensitivity: Floats) -> Floats:
        """Each patient's influence on figures that rise by `sensitivity` as the log of a factor falls by 1.

        The chance of being seen has one factor for each time, which falls with censoring and rises with entry.
        """
        staying = self.at_risk - self.events
        jump = sensitivity / np.maximum(staying + self.entering, 1)
        expected = jump * ((self.censored - self.entering) / np.maximum(staying, 1))
        observed = np.where(self.ended, expected[..., self.exit], jump[..., self.exit]) - jump[..., self.entry]
        return observed - self.while_at_risk(expected)

    def under_observation(self) -> Floats:
        """In proportion to the chance of being seen just before each time, for Fine and Gray's weights.

        Censoring has its own Kaplan-Meier curve, to which tied events are at risk. Entry follows Geskus (2011).
        """
        remaining = self.at_risk - self.events - self.censored
        # Where nobody is left the chance is unknown, and is taken to go on as it was.
        kept = 1 - self.censored / np.maximum(self.at_risk, 1)
        factors = np.where(remaining > 0, kept * (1 + self.entering / np.maximum(remaining, 1)), 1.0)
        return _before(np.cumprod(factors, dtype=np.float64), 1.0)


def kaplan_meier(time: Floats, event: Bools, at: Floats, entry: Floats | None = None) -> Floats:
    """The probability of being event-free after each time in `at`."""
    sets = RiskSets(time, event, entry)
    return sets.event_free[sets.reached(at)]


def _before(values: Floats, first: float) -> Floats:
    return np.concatenate(([first], values[:-1]))
