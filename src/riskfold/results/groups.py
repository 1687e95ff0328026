"""Ways to divide patients into groups that are large enough to describe."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskfold.core.prediction import Prediction
from riskfold.core.privacy import SMALLEST_GROUP, too_few
from riskfold.core.rounding import decimals
from riskfold.core.schema import OTHER
from riskfold.core.text import listed
from riskfold.core.types import Floats, Ints
from riskfold.expressions.evaluator import Column
from riskfold.outcomes import Outcome
from riskfold.validation.findings import ModelFindings

#: A number with more values than this is cut at its median.
MOST_GROUPS = 6
#: The label that `complete` gives to the patients who lack a value.
UNRECORDED = "(missing)"


class Groups(NamedTuple):
    labels: tuple[str, ...]
    #: Each patient's index into `labels`, or -1 for one in no group.
    codes: Ints

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.labels) + 1)[1:]

    def only(self, kept: Sequence[int] | Ints, rest: str | None = None) -> "Groups":
        """These groups in this order. The other patients form one called `rest`, or are in none."""
        renumbered = np.r_[np.full(len(self.labels), len(kept) if rest else -1), -1]
        renumbered[list(kept)] = np.arange(len(kept))
        labels = [self.labels[index] for index in kept]
        return Groups((*labels, rest) if rest else tuple(labels), renumbered[self.codes])

    def joined(self, kept: int, absorbed: int, label: str) -> "Groups":
        """With two groups as one, called `label`, in the place of `kept`."""
        labels = (*self.labels[:kept], label, *self.labels[kept + 1 :])
        both = Groups(labels, np.where(self.codes == absorbed, kept, self.codes))
        return both.only([index for index in range(len(labels)) if index != absorbed])

    def merged(self) -> "Groups":
        """Rare groups lose their names and form one. If that is still too small, it joins the smallest."""
        sizes = self.sizes
        named = [i for i in np.flatnonzero(sizes >= SMALLEST_GROUP).tolist() if self.labels[i] != OTHER]
        if len(named) == np.count_nonzero(sizes):
            return self.only(named)
        return self.only(named, rest=OTHER)._last_absorbed("other", min)

    def merged_in_order(self) -> "Groups":
        """For groups that have an order: each rare one joins the smaller of its neighbours."""
        groups = self.only(np.flatnonzero(self.sizes))
        runs = [[label] for label in groups.labels]
        while len(runs) > 1 and too_few(sizes := groups.sizes).any():
            rare = int(np.argmin(sizes))
            neighbour = min({rare - 1, rare + 1} & set(range(len(runs))), key=lambda i: (sizes[i], i))
            first = min(rare, neighbour)
            runs[first] += runs.pop(first + 1)
            groups = groups.joined(first, first + 1, listed(runs[first], "or"))
        return groups

    def complete(self, rest: str = "missing") -> "Groups":
        """With the patients who are in no group as one more, or in the largest if they are too few."""
        if (self.codes >= 0).all():
            return self
        codes = np.where(self.codes < 0, len(self.labels), self.codes)
        return Groups((*self.labels, f"({rest})"), codes)._last_absorbed(rest, max)

    def without_few_left(self, rest: str = "missing") -> "Groups":
        """Patients may be in no group, but never so few that subtraction would describe them."""
        return self.complete(rest) if too_few((self.codes < 0).sum()) else self

    def _last_absorbed(self, words: str, host_size: Callable[[list[int]], int]) -> "Groups":
        *others, last = self.sizes.tolist()
        if not others or last >= SMALLEST_GROUP:
            return self
        host = others.index(host_size(others))
        return self.joined(host, len(others), f"{self.labels[host]} or {words}")

    def pooled(self, most: int) -> "Groups":
        """At most `most` groups: the smallest lose their names, and form the last."""
        if len(self.labels) <= most:
            return self
        largest = [i for i in np.argsort(-self.sizes, kind="stable") if self.labels[i] != OTHER]
        return self.only(sorted(largest[: most - 1]), rest=OTHER)


def numbered(labels: Sequence[str], codes: Floats) -> Groups:
    return Groups(tuple(labels), np.nan_to_num(codes, nan=-1).astype(np.int64))


def categories_of(column: Column) -> Groups:
    if not isinstance(column, pd.Categorical):
        values = pd.Categorical(column)
        return Groups(tuple(f"{value:g}" for value in values.categories), values.codes.astype(np.int64))
    return Groups(tuple(map(str, column.categories)), column.codes.astype(np.int64))


def is_flag(column: Column) -> bool:
    return not isinstance(column, pd.Categorical) and bool(
        (np.isnan(column) | (column == 0) | (column == 1)).all()
    )


def is_cut(column: Column) -> bool:
    return not isinstance(column, pd.Categorical) and len(np.unique(column[~np.isnan(column)])) > MOST_GROUPS


def by_column(column: Column, like: Column | None = None) -> Groups:
    """By its categories, or at the median of a number with many values. No group is too small to describe.

    An external cohort's number is cut where `like`, the development cohort's, is.
    """
    if isinstance(column, pd.Categorical):
        return categories_of(column).merged()
    if is_flag(column):
        return numbered(("No", "Yes"), column).merged_in_order()
    if not is_cut(column):
        return categories_of(column).merged_in_order()
    source = column if like is None or isinstance(like, pd.Categorical) or np.isnan(like).all() else like
    spread = float(np.nanstd(source))
    cut = round(float(np.nanmedian(source)), decimals(spread, 2) - (spread < 10))
    if cut >= np.nanmax(source):
        halves = numbered((f"Under {cut:g}", f"{cut:g} or more"), (column >= cut) + 0 * column)
    else:
        halves = numbered((f"{cut:g} or less", f"Over {cut:g}"), (column > cut) + 0 * column)
    return halves.merged_in_order()


def by_outcome(outcome: Outcome) -> Groups:
    labels = outcome.levels or outcome.wording.groups
    return numbered(labels, outcome.observed) if labels else by_column(outcome.observed)


def fairest_prediction(model: ModelFindings) -> tuple[Prediction, str]:
    """One prediction for each patient, the fairest that there is, and a sentence that says which."""
    if not model.method.learns:
        return model.apparent, ""
    if model.folds.predictions:
        return model.folds.predictions[0], "Groups are from held-out predictions (the first repeat). "
    return model.apparent, "Groups are apparent: the model was fitted to these patients. "


def by_prediction(prediction: Prediction) -> Groups:
    """For a binary outcome: a rule's own groups if they are few, else whether the event is predicted."""
    if prediction.group is not None and 2 <= len(prediction.groups) <= 4:
        groups = numbered(prediction.groups, prediction.group)
        known = (groups.codes >= 0) & np.isfinite(prediction.value)
        risks = np.bincount(groups.codes[known], prediction.value[known], len(groups.labels))
        return groups.only(np.argsort(risks / np.maximum(groups.sizes, 1), kind="stable"))
    call = np.full(len(prediction), np.nan) if prediction.predicted is None else prediction.predicted
    codes = np.where(np.isnan(call), 1 + 0 * prediction.value, 2 * call)
    return numbered(("No event predicted", "Not predictable", "Event predicted"), codes)
