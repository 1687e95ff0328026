"""Who gets an answer. Held-out predictions, `predict` and the calculator all obey this one rule."""

import math
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from riskfold.core.blocks import marked_rows
from riskfold.core.cohort import Cohort, Doubt
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.rounding import up_to
from riskfold.core.schema import Schema
from riskfold.core.types import Bools, Floats, Ints
from riskfold.expressions.syntax import names, parse

#: There is no answer where the blanks carry more than this share of the prediction.
MOST_UNKNOWN = 0.6
#: The limit rises as far as this, for blanks that at least this share of a model's own patients had.
EVER_UNKNOWN, _ORDINARY = 0.95, 0.005


@runtime_checkable
class Accountable(Protocol):
    """A block that can say what its predictions rest on, as all those in model files can."""

    def used(self) -> set[int]:
        """The predictors that it acts on."""

    def unknown_share(self, cohort: Cohort, windows: Floats | None) -> Floats:
        """For each patient, or (patients, windows): how much of the prediction the blanks carry."""


def followed(block: object) -> tuple[int, ...]:
    """The markers that a block follows from visit to visit, by their places in the schema."""
    return getattr(block, "markers", ())


def has_stand_ins(block: object) -> bool:
    """Whether values that a block does not act on may stand in for a blank."""
    return getattr(block, "stand_ins", True)


class Coverage(NamedTuple):
    """What stands between some patients and an answer."""

    #: (patients, `schema.checked`): the doubts about values that bear on the answer; None if there are none.
    doubts: NDArray[np.int8] | None
    #: For each patient, or (patients, windows).
    too_little: Bools
    #: (followed markers, patients, windows): the worst doubt about a marker's value up to the landmark.
    markers: Ints | None

    @property
    def refused(self) -> Bools:
        refused = self.too_little
        if self.markers is not None:
            refused = refused | (self.markers >= Doubt.FAR).any(axis=0)
        if self.doubts is not None:
            refused = refused.copy()
            refused[marked_rows(self.doubts >= Doubt.FAR)] = True
        return refused


def unknown_limit(block: Accountable, train: Cohort) -> float:
    """The share that blanks may carry. Those that were ordinary in training are part of what is validated."""
    if not np.isnan(train.x).any():
        return MOST_UNKNOWN
    shares = block.unknown_share(train, train.windows).reshape(len(train), -1).min(axis=1)
    doubtful = np.sort(shares[(shares > MOST_UNKNOWN) & (shares <= EVER_UNKNOWN)])
    enough = max(SMALLEST_GROUP, math.ceil(_ORDINARY * len(train)))
    return up_to(float(doubtful[-enough]), 0.05) if len(doubtful) >= enough else MOST_UNKNOWN


def coverage(block: Accountable, cohort: Cohort, windows: Floats | None, most_unknown: float) -> Coverage:
    doubts = None
    if cohort.doubts is not None:
        # A value that the model does not act on still matters to a patient for whom it helps to fill a blank.
        doubts = cohort.doubts * acted_on(cohort.schema, block)
        if has_stand_ins(block) and len(rows := marked_rows(cohort.doubts == Doubt.FAR)):
            helped = np.isnan(cohort.x[rows][:, sorted(block.used())]).any(axis=1, keepdims=True)
            doubts[rows] = np.where(helped & (cohort.doubts[rows] == Doubt.FAR), Doubt.FAR, doubts[rows])
    markers = [_marker_doubts(index, cohort, windows) for index in followed(block)]
    too_little = block.unknown_share(cohort, windows) > most_unknown
    return Coverage(doubts, too_little, np.array(markers) if markers else None)


def needed_names(schema: Schema, block: Accountable) -> set[str]:
    """The inputs and derived values that the model acts on. The others only stand in for missing ones."""
    used = [schema.predictors[j] for j in block.used()]
    used += [schema.markers[k] for k in followed(block)]
    needed = {name for variable in used for name in names(parse(variable.expression))}
    for derived in reversed(schema.derived):
        if derived.name in needed:
            needed.update(names(parse(derived.expression)))
    return needed


def acted_on(schema: Schema, block: Accountable) -> Bools:
    """The same, as a mask of `schema.checked`."""
    needed, used = needed_names(schema, block), block.used()
    values = [variable.name in needed for variable in schema.inputs + schema.derived]
    return np.array(values + [j in used for j in range(len(schema.predictors))], dtype=bool)


def _marker_doubts(index: int, cohort: Cohort, windows: Floats | None) -> Ints:
    assert cohort.visits is not None and windows is not None
    marker, visits = cohort.schema.markers[index], cohort.visits
    doubts, values = np.zeros((len(cohort), len(windows)), dtype=np.int64), visits.values[:, index]
    if marker.answered and marker.observed:
        for doubt, (low, high) in ((Doubt.UNUSUAL, marker.observed), (Doubt.FAR, marker.answered)):
            doubts[visits.first_time((values < low) | (values > high))[:, None] <= windows[:, 0]] = doubt
    return doubts
