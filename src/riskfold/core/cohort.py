"""The patients as validation splits them and as methods see them: numbers, without ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.schema import OTHER, Predictor, Schema
from riskfold.core.types import Bools, Floats, Ints

if TYPE_CHECKING:
    from riskfold.outcomes import Outcome

OutcomeT = TypeVar("OutcomeT", bound="Outcome")


#: A column's first rows settle, for most columns, that it is not nearly constant.
_GLANCE = 64


class Doubt(IntEnum):
    """What is amiss with a value, if anything."""

    NONE = 0
    #: A little beyond the range of the model's own patients.
    UNUSUAL = 1
    FAR = 2
    #: Not finite, although all that it rests on is known.
    UNDEFINED = 3


@dataclass(frozen=True)
class Visits:
    """Marker values, sorted by patient and time. Patient i has the rows `start[i]` to `start[i + 1]`."""

    start: Ints
    time: Floats
    #: (visits, markers), NaN where a marker was not measured.
    values: Floats

    @property
    def patient(self) -> Ints:
        """The cohort's row for each visit."""
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))

    def take(self, rows: Ints) -> "Visits":
        counts = self.start[rows + 1] - self.start[rows]
        start = np.r_[0, np.cumsum(counts)]
        kept = np.repeat(self.start[rows] - start[:-1], counts) + np.arange(start[-1])
        return Visits(start, self.time[kept], self.values[kept])

    def first_time(self, chosen: Bools) -> Floats:
        """For each patient, the time of the first of the `chosen` visits; infinite if there is none."""
        first = np.full(len(self.start) - 1, np.inf)
        np.minimum.at(first, self.patient[chosen], self.time[chosen])
        return first

    def until(self, landmark: float | Floats) -> "Visits":
        """The visits up to and including a landmark, which may differ by patient."""
        patient = self.patient
        kept = self.time <= np.broadcast_to(landmark, len(self.start) - 1)[patient]
        counts = np.bincount(patient[kept], minlength=len(self.start) - 1)
        return Visits(np.r_[0, np.cumsum(counts)], self.time[kept], self.values[kept])


@dataclass(frozen=True)
class Cohort:
    """One row per patient."""

    schema: Schema
    #: (patients, predictors), NaN where missing; a predictor with levels holds the level's index.
    x: Floats
    #: Tells patients apart. Copies of one patient in a bootstrap sample have the same key.
    keys: Ints
    outcome: "Outcome | None" = None
    visits: Visits | None = None
    #: (patients, ingredients), coded as `x` is; None if the schema has none.
    ingredients: Floats | None = None
    #: (patients, `schema.checked`): each value's `Doubt`; None if there is none at all.
    doubts: NDArray[np.int8] | None = None
    #: A number for each patient's cluster, from 0 and with gaps; None if the study names no cluster.
    clusters: Ints | None = None

    def __len__(self) -> int:
        return len(self.x)

    @property
    def windows(self) -> Floats | None:
        """Where a model of a time to event predicts."""
        return None if self.outcome is None else self.outcome.windows

    @property
    def sources(self) -> Floats:
        """(patients, `schema.sources`)."""
        return self.x if self.ingredients is None else np.hstack([self.x, self.ingredients])

    def with_sources(self, sources: Floats) -> Self:
        if self.ingredients is None:
            return replace(self, x=sources)
        count = self.x.shape[1]
        return replace(self, x=np.ascontiguousarray(sources[:, :count]), ingredients=sources[:, count:])

    def keeping(self, predictors: Sequence[int]) -> Self:
        """With only these predictors, their interactions, and what they are computed from."""
        sources, kept = self.schema.sources, tuple(self.schema.predictors[j] for j in predictors)
        own = {predictor.expression for predictor in kept}
        needed = {expression for predictor in kept for expression in predictor.rests_on} - own
        others = [j for j, source in enumerate(sources) if source.expression in needed]
        changes = {
            "predictors": kept,
            "ingredients": tuple(sources[j] for j in others),
            "interactions": tuple(i for i in self.schema.interactions if own >= {f.expression for f in i}),
        }
        return replace(
            self,
            schema=self.schema.model_copy(update=changes),
            x=self.x[:, list(predictors)],
            ingredients=self.sources[:, others] if others else None,
            doubts=None,
        )

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            x=_rows_of(self.x, rows),
            keys=self.keys[rows],
            outcome=None if self.outcome is None else self.outcome.take(rows),
            visits=None if self.visits is None else self.visits.take(rows),
            ingredients=None if self.ingredients is None else self.ingredients[rows],
            doubts=None if self.doubts is None else _rows_of(self.doubts, rows),
            clusters=None if self.clusters is None else self.clusters[rows],
        )

    def outcome_as(self, kind: type[OutcomeT]) -> OutcomeT:
        if not isinstance(self.outcome, kind):
            raise TypeError(f"expected an outcome of the class {kind.__name__}")
        return self.outcome

    def for_training(self) -> Self:
        """These patients as a method may learn from them.

        Categories too rare to name are pooled, or count as missing if they are too few even together. A number
        that is the same for all but a few patients, as a rare flag is, becomes the same for those too.
        """
        cohort = self
        if self.outcome is not None and (usable := self.outcome.for_training()):
            cohort = replace(self, outcome=usable[0]).take(usable[1])
        if any(predictor.type == "nominal" for predictor in self.schema.predictors):
            pooled = tuple(_pooled(p, cohort.x[:, j]) for j, p in enumerate(self.schema.predictors))
            cohort = cohort.recoded(self.schema.model_copy(update={"predictors": pooled}))
        sources = cohort.sources
        rare = _nearly_constant(sources)
        if not rare:
            return cohort
        sources = sources.copy(order="K")
        for j, value in rare.items():
            sources[:, j] = value + 0 * sources[:, j]
        return cohort.with_sources(sources)

    def recoded(self, schema: Schema) -> Self:
        """The same predictors, with categories numbered as in `schema`."""
        if schema is self.schema:
            return self
        x = self.x
        for j, (old, new) in enumerate(zip(self.schema.predictors, schema.predictors, strict=True)):
            if old.levels != new.levels:
                x = x.copy() if x is self.x else x
                codes = np.r_[level_codes(old.levels, new.levels), np.nan]
                x[:, j] = codes[np.nan_to_num(x[:, j], nan=-1).astype(np.int64)]
        return replace(self, schema=schema, x=x)


def _rows_of(matrix: np.ndarray, rows: Ints) -> np.ndarray:
    """In the same order in memory. `take` is several times as quick as indexing."""
    return matrix.take(rows, axis=0) if matrix.flags.c_contiguous else matrix.T.take(rows, axis=1).T


def _nearly_constant(x: Floats) -> dict[int, float]:
    """By column: the value that most patients have, where one to four have another."""
    # Four odd values make at most eight changes from one row to the next.
    changes = (np.abs(x[1:_GLANCE] - x[: _GLANCE - 1][: len(x) - 1]) > 0).sum(axis=0)
    found = {}
    for j in np.flatnonzero(changes < 2 * SMALLEST_GROUP - 1).tolist():
        column = np.ascontiguousarray(x[:, j])
        known = column[column == column]
        first = np.sort(known[: 2 * SMALLEST_GROUP - 1])
        if len(first):
            common = first[len(first) // 2]
            if 0 < np.count_nonzero(known != common) < SMALLEST_GROUP:
                found[j] = float(common)
    return found


def level_codes(labels: tuple[str, ...], levels: tuple[str, ...]) -> Floats:
    """Each label's index among `levels`, in any letter case. One not listed is `OTHER`, or else missing."""
    index = {level.casefold(): float(code) for code, level in enumerate(levels)}
    unlisted = index.get(OTHER, np.nan)
    return np.array([index.get(label.casefold(), unlisted) for label in labels], dtype=np.float64)


def _pooled(predictor: Predictor, codes: Floats) -> Predictor:
    if predictor.type != "nominal":
        return predictor
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=len(predictor.levels))
    named = (counts >= SMALLEST_GROUP) & (np.array(predictor.levels) != OTHER)
    levels = [level for level, keep in zip(predictor.levels, named, strict=True) if keep]
    if counts[~named].sum() >= SMALLEST_GROUP:
        levels.append(OTHER)
    return predictor.model_copy(update={"levels": tuple(levels)})
