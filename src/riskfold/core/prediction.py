"""What a model says about some patients."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from riskfold.core.types import Bools, Floats, Ints


@dataclass(frozen=True)
class Prediction:
    """Every array has one row per patient, and NaN where there is no answer."""

    #: The risk or the mean score; for a time to event, (patients, windows) risks.
    value: Floats
    #: The 95% interval of a risk, or the 90% prediction interval of a score.
    lower: Floats | None = None
    upper: Floats | None = None
    #: For a binary outcome: 1 if the event is predicted, 0 if it is not, NaN if not predictable.
    predicted: Floats | None = None
    #: For rules and trees: the index into `groups`.
    group: Floats | None = None
    groups: tuple[str, ...] = ()
    #: For a score: (patients, scores) probabilities of each whole score, from the lowest up.
    probabilities: Floats | None = None
    #: For a bounded score: the logit of the mean as a share of the range.
    logit_mean: Floats | None = None
    #: With competing events: the risk that one of them comes first, shaped as `value` is.
    competing: Floats | None = None
    #: From folds with many ties: it ranks their patients in place of `Outcome.ranked_by`, whose shape it has.
    standing: Floats | None = None

    def __len__(self) -> int:
        return len(self.value)

    @property
    def answered(self) -> Bools:
        """Who got any answer: a risk in some window, a mean, a group or a classification."""
        known = np.logical_or.reduce(~np.isnan(self.value), axis=tuple(range(1, self.value.ndim)))
        for other in (self.group, self.predicted):
            known = known if other is None else known | ~np.isnan(other)
        return known

    def arrays(self) -> dict[str, Floats]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def take(self, rows: Ints) -> Self:
        return replace(self, **{name: array[rows] for name, array in self.arrays().items()})  # type: ignore[arg-type]

    def without(self, refused: Bools) -> Self:
        """With no answer for the `refused` patients, or (patients, windows)."""
        blanked = {name: array.copy() for name, array in self.arrays().items()}
        for array in blanked.values():
            array[refused] = np.nan
        return replace(self, **blanked)  # type: ignore[arg-type]


def pool(parts: Sequence[tuple[Ints, Prediction]], patients: int) -> Prediction:
    """One prediction from those for separate rows. Rows in no part get no answer."""
    groups = tuple(dict.fromkeys(label for _, part in parts for label in part.groups))
    pooled: dict[str, Floats] = {}
    for rows, part in parts:
        for name, array in part.arrays().items():
            if name == "group":
                codes = np.array([*map(groups.index, part.groups), np.nan])
                array = codes[np.nan_to_num(array, nan=-1).astype(np.int64)]
            if name not in pooled:
                pooled[name] = np.full((patients, *array.shape[1:]), np.nan, dtype=array.dtype)
            pooled[name][rows] = array
    return Prediction(**pooled, groups=groups)


def ever_answered(predictions: Sequence[Prediction]) -> Bools:
    """Who got an answer in any repeat."""
    return np.logical_or.reduce([prediction.answered for prediction in predictions])
