"""Every patient's recorded values: fixed ones, those at a timepoint, and those at each visit."""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from riskfold.cohort.linking import Linked
from riskfold.cohort.timepoints import Rating, choose_rating
from riskfold.core.privacy import round_outward
from riskfold.core.recipe import Recipe, Scale
from riskfold.core.text import counted
from riskfold.core.types import Bools, Floats, Ints
from riskfold.expressions.evaluator import Column
from riskfold.reading.sheet import fold
from riskfold.reading.table import Log, TypedTable, picked, present
from riskfold.scales.catalogue import ranges


@dataclass
class Store:
    """Columns are asked for by key, and timepoints by their name in the recipe."""

    recipe: Recipe
    scales: list[Scale]
    #: Whole numbers where all are such, and otherwise texts.
    ids: np.ndarray
    patients: Linked
    visits: Linked
    #: Each visit's time, in ascending order within a patient. Visits without one come last.
    time: Floats
    #: Whether dates are counted from each patient's origin.
    dated: bool
    #: From the keys of other names for a column to its usual name.
    aliases: dict[str, str]
    log: Log
    #: By key: the units that the files themselves state.
    stated_units: dict[str, str]
    _ratings: dict[tuple[str, str], tuple[Rating, Bools]] = field(default_factory=dict)
    _varies: dict[str, bool] = field(default_factory=dict)
    _rated: dict[str, Bools] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.scale_of = {fold(name): scale for scale in self.scales for name in ranges(scale)}

    def __len__(self) -> int:
        return len(self.ids)

    def holder(self, key: str, timepoint: str = "") -> Linked | None:
        """The table that a column is read from."""
        if not timepoint and key in self.patients.table.columns:
            return self.patients
        return self.visits if key in self.visits.table.columns else None

    def column_names(self) -> list[str]:
        return [own.names[key] for own in (self.patients.table, self.visits.table) for key in own.columns]

    def is_heading(self, text: str) -> bool:
        """Whether the text, taken whole, names a column."""
        return self.holder(fold(text)) is not None or fold(text) in self.aliases

    def varies(self, key: str) -> bool:
        """Whether it is a column of the visits that differs between some patient's visits."""
        if key not in self._varies:
            self._varies[key] = key in self.visits.table.columns and len(self.visits.first_rows(key)[1]) > 0
        return self._varies[key]

    def is_repeated(self, key: str) -> bool:
        """Whether it is a column of the visits that varies, or that may, as it is part of a scale."""
        return key in self.visits.table.columns and (key in self.scale_of or self.varies(key))

    def cells(self, key: str, timepoint: str = "") -> tuple[TypedTable, Ints]:
        """The table and row that hold each patient's value."""
        if timepoint:
            return self.visits.table, self.rating(timepoint, key).row
        linked = self.holder(key) or self.visits
        return linked.table, linked.first_rows(key)[0]

    def values(self, key: str, timepoint: str = "") -> Column:
        """Each patient's value. It may be the store's own column, which must not be changed."""
        if timepoint:
            rating, conflicts = self._rating(timepoint, key)
            return rating.values(self.visits.table.columns[key], conflicts, self.recipe.data.duplicates)
        linked = self.holder(key) or self.visits
        column = linked.table.columns[key]
        return column if linked.one_row_each else picked(column, linked.first_rows(key)[0])

    def recorded_at(self, key: str, timepoint: str = "") -> Floats:
        """When each patient's value became known. It is NaN for what is known from the first visit."""
        if timepoint:
            return self.rating(timepoint, key).time
        if (self.holder(key) or self.visits) is not self.visits:
            return np.full(len(self), np.nan)
        table, rows = self.cells(key)
        time = np.where(rows >= 0, self.time[rows], np.nan)
        return np.where(time > self.time[np.minimum(self.visits.start[:-1], len(table) - 1)], time, np.nan)

    def together(self, key: str) -> list[str]:
        """The columns that are taken from one rating: all of a scale's, and any other by itself."""
        scale = self.scale_of.get(key)
        return (
            [other for other in self.visits.table.columns if self.scale_of.get(other) is scale]
            if scale
            else [key]
        )

    def rated(self, key: str) -> Bools:
        """Which visits hold a value of this column, or of its scale."""
        keys = self.together(key)
        if keys[0] not in self._rated:
            self._rated[keys[0]] = reduce(np.logical_or, (present(self.visits.table.columns[k]) for k in keys))
        return self._rated[keys[0]]

    def describe_window(self, timepoint: str) -> str:
        """What to say when no rating falls in a timepoint's window."""
        first, last = self.recipe.timepoints[timepoint].limits
        clock = ""
        if not np.isnan(self.time).all():
            low, high = round_outward(float(np.nanmin(self.time)), float(np.nanmax(self.time)))
            clock = f", and the visits' times lie between {low:g} and {high:g}"
        return f"The window of `{timepoint}` is {first:g} to {last:g}{clock}. Check `time`, `at` and `window`."

    def rating(self, timepoint: str, key: str) -> Rating:
        return self._rating(timepoint, key)[0]

    def _rating(self, name: str, key: str) -> tuple[Rating, Bools]:
        keys = self.together(key)
        if (name, keys[0]) not in self._ratings:
            timepoint = self.recipe.timepoints[name]
            after = None
            if earlier := timepoint.carry_forward_after:
                after = np.nan_to_num(
                    self.rating(earlier, key).time, nan=self.recipe.timepoints[earlier].limits[1]
                )
            rating = choose_rating(self.visits.patient, self.time, self.rated(key), len(self), timepoint, after)
            conflicts = rating.conflicts([self.visits.table.columns[other] for other in keys])
            self._ratings[name, keys[0]] = rating, conflicts
            self._report_repeats(name, keys, rating, conflicts)
        return self._ratings[name, keys[0]]

    def _report_repeats(self, timepoint: str, keys: list[str], rating: Rating, conflicts: Bools) -> None:
        if not len(conflicts):
            return
        table, duplicates = self.visits.table, self.recipe.data.duplicates
        scale = self.scale_of.get(keys[0])
        what = (scale.label or scale.name) if scale else f"`{table.names[keys[0]]}`"
        if conflicts.any() and duplicates == "error":
            one, other = rating.repeats[rating.starts[conflicts.argmax()] :][:2]
            layout = "" if scale else " If each row holds one test of several, set `item` and `value` instead."
            for key in keys:
                self.log.fault(
                    f"{fold(timepoint)}.{key}",
                    f"{table.place(one)} and {table.place(other)} are different ratings of {what} for one "
                    f"patient at the time of `{timepoint}` ({counted(conflicts.sum(), 'such patient')}). "
                    "Correct them, or set "
                    f'`duplicates` to "first", "last" or "mean".{layout}',
                )
        elif scale or conflicts.any():
            self.log.notes.append(
                f"At `{timepoint}`, {counted(len(conflicts), 'patient')} had more than one rating of {what} "
                f"at the same time: {(~conflicts).sum():,} in agreement and {conflicts.sum():,} in conflict"
                + (f", for which the {duplicates} is used." if conflicts.any() else ".")
            )
