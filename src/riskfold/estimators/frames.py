"""The estimator's two DataFrames as arrays. They are joined by id, never by the order of their rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from riskfold.core.cohort import Visits
from riskfold.core.errors import DataError, suggest
from riskfold.core.types import Bools, Floats
from riskfold.expressions.evaluator import Column, evaluate
from riskfold.expressions.syntax import Name, names, parse, unparse, walk
from riskfold.reading.series import categories_of, holds_numbers, numbers_of


@dataclass(frozen=True)
class UserFrame:
    table: pd.DataFrame
    #: What its rows are, for messages.
    rows: str
    #: The columns that held text in `fit`. One that is blank for a new patient would pass for numbers.
    worded: frozenset[str] = frozenset()
    #: pandas makes a column anew each time it is asked, which costs a small fit a tenth of its time.
    _taken: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.table, pd.DataFrame):
            raise DataError(f"The {self.rows} must be a pandas DataFrame.")

    def series(self, name: str) -> Any:
        if name in self._taken:
            return self._taken[name]
        if name not in self.table.columns:
            raise DataError(
                f"The {self.rows} have no column `{name}`.{suggest(name, map(str, self.table.columns))}"
            )
        if isinstance(series := self.table[name], pd.DataFrame):
            raise DataError(f"The {self.rows} have several columns called `{name}`. Keep one.")
        return self._taken.setdefault(name, series)

    def _named(self, name: str, spellings: tuple[str, ...] = ()) -> Column:
        series = self.series(name)
        if name not in self.worded and holds_numbers(series):
            return numbers_of(series)
        codes, levels, ordered = categories_of(series, spellings)
        return pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object), ordered)

    def column(self, text: str) -> Column:
        """A column, or an expression in columns. Categories are spelt as the expression spells them."""
        if text in self.table.columns:
            return self._named(text)
        expression = parse(text)
        quoted = tuple(part for part in walk(expression) if isinstance(part, str))
        return evaluate(expression, lambda name: self._named(name, quoted), len(self.table))

    def expression(self, text: str) -> str:
        """What `column` takes `text` for: a column's own name needs no backticks there."""
        return unparse(Name(text)) if text in self.table.columns else text

    def predictors(self, texts: Sequence[str]) -> pd.DataFrame:
        """Plain columns stay as they are, to be typed as every estimator's are."""
        plain = self.table.columns
        return pd.DataFrame(
            {t: self.series(t).array if t in plain else self.column(t) for t in texts}, copy=False
        )

    def text_columns(self, texts: Sequence[str]) -> frozenset[str]:
        """Of the columns that these draw on, those that do not hold numbers."""
        used = {name for text in texts for name in names(parse(self.expression(text)))}
        return frozenset(name for name in used if not holds_numbers(self.series(name)))

    def numbers(self, text: str) -> Floats:
        """NaN where a value is missing or not finite."""
        computed = text not in self.table.columns
        values = numbers_of(pd.Series(self.column(text), name=text) if computed else self.series(text))
        return np.where(np.isfinite(values), values, np.nan)

    def ids(self, name: str) -> pd.Index:
        ids = pd.Index(self.series(name))
        if ids.hasnans or not ids.is_unique:
            self.require(
                ~(ids.isna() | ids.duplicated()), name, "is missing or repeated. Give each patient one row"
            )
        return ids

    def require(self, right: Bools, text: str, complaint: str) -> None:
        if not right.all():
            raise DataError(f"`{text}`, in row {np.argmin(right) + 1} of the {self.rows}, {complaint}.")


def read_visits(
    frame: UserFrame, id_column: str, when: str, markers: Sequence[str], ids: pd.Index, until: Floats | None
) -> tuple[Visits, list[str]]:
    """The visits of the patients with these `ids`, each up to `until`; and counts of what was left out."""
    patient = ids.get_indexer(frame.series(id_column))
    if (
        len(patient)
        and (patient < 0).all()
        and (until is not None or frame.series(id_column).dtype != ids.dtype)
    ):
        raise DataError(f"No visit's `{id_column}` is among the patients'. Write the ids alike in both tables.")
    time, values = frame.numbers(when), np.column_stack([frame.numbers(text) for text in markers])
    listed = patient >= 0
    timed = listed & ~np.isnan(time)
    kept = timed if until is None else timed & (time <= until[patient])
    rows = np.flatnonzero(kept)
    onward, later = np.diff(patient[rows]), np.diff(time[rows]) > 0
    if not ((onward > 0) | ((onward == 0) & later)).all():
        rows = rows[np.lexsort((*values[rows].T, time[rows], patient[rows]))]
    start = np.searchsorted(patient[rows], np.arange(len(ids) + 1))
    counts = {
        "Visits left out because their patient is not in the table of patients": (~listed).sum(),
        "Visits left out for want of a time": (listed & ~timed).sum(),
        "Visits left out because they follow the event or the end of follow-up": (timed & ~kept).sum(),
    }
    for text, known in zip(markers, ~np.isnan(values[rows].T), strict=True):
        counts[f"Visits at which `{text}` is missing or not finite"] = (~known).sum()
        unmeasured = (np.bincount(patient[rows][known], minlength=len(ids)) == 0).sum()
        counts[f"Patients with no value of `{text}`, whose follow-up still counts"] = unmeasured
    return Visits(start, time[rows], values[rows]), [f"{what}: {n:,}." for what, n in counts.items() if n]
