"""A file's cells under their headings, before they are given types."""

import re
import unicodedata
from collections.abc import Set
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

import pandas as pd

from riskfold.core.errors import DataError, LimitError
from riskfold.reading.value_labels import ValueLabels

MAX_COLUMNS = 10_000


@lru_cache(maxsize=32_768)
def fold(name: str) -> str:
    """A name's key: the same in any letter case, and with spaces or hyphens for underscores."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip(" \t\r\n\xa0\ufeff")).casefold()


@dataclass(frozen=True)
class Sheet:
    name: str
    #: Its index holds the row numbers that the user sees.
    cells: pd.DataFrame
    #: The decimal mark that the file appears to use; "?" where a point may separate thousands.
    decimal: str = "."
    #: By heading: what its codes stand for, in a file from a statistics package.
    value_labels: dict[str, ValueLabels] = field(default_factory=dict)
    #: By heading: the heading in the file, where that differs.
    written: dict[str, str] = field(default_factory=dict)
    #: Each row was put together from several rows of the file, and has the number of the first.
    gathered: bool = False
    #: By heading: what a second row of the header says of the column, such as its unit.
    remarks: dict[str, str] = field(default_factory=dict)
    #: By heading: a text to give to every row that is a record.
    constants: dict[str, str] = field(default_factory=dict)
    #: It may have blank rows, totals and repeated headers among its records.
    typed_by_hand: bool = True
    #: What a reader of the report should know about how it was read.
    notes: list[str] = field(default_factory=list)

    def heading(self, name: str | None) -> str | None:
        """The heading of the column with this name, if there is one."""
        return None if name is None else self._headings.get(fold(name))

    def without_repeated_headings(self) -> tuple["Sheet", list[str]]:
        """With only the first column of each name; and the headings of the others."""
        twice = pd.Index(map(fold, self.cells.columns)).duplicated()
        return replace(self, cells=self.cells.loc[:, ~twice]), self.cells.columns[twice].tolist()

    @cached_property
    def _headings(self) -> dict[str, str]:
        return {fold(heading): heading for heading in reversed(self.cells.columns.tolist())}


def look_alike(first: Set[str], second: Set[str]) -> bool:
    """Whether two tables, given by the keys of their headings, seem to be parts or versions of one."""
    shared, (fewer, more) = len(first & second), sorted((len(first), len(second)))
    return shared > fewer / 2 and shared >= more / 3


def unreadable(path: Path, error: Exception) -> DataError:
    return DataError(
        f"Cannot read {path.name}: {error}. Check that it opens, and that its ending fits its format."
    )


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise LimitError(
            f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Keep those that the study uses."
        )
