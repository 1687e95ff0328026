"""Typed columns that remember the file and row of every cell, and the log of what was wrong with them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from riskfold.core.errors import DataError, bulleted
from riskfold.core.text import counted
from riskfold.core.types import Bools, Ints
from riskfold.expressions.evaluator import Column
from riskfold.reading.cells import Kind, as_categories, categories, label

#: The key of the id column, which no heading can have.
ID = " id"


def present(values: Column) -> Bools:
    return values.codes >= 0 if isinstance(values, pd.Categorical) else ~np.isnan(values)


def as_texts(ids: pd.Index | np.ndarray) -> np.ndarray:
    """Ids that are plain whole numbers are kept as such, for speed, until they meet others or are shown."""
    return np.array(list(map(str, ids.tolist())) if ids.dtype.kind == "i" else ids, dtype=object)


def picked(values: Column, rows: Ints) -> Column:
    """The values in these rows, and a missing one for row -1."""
    if isinstance(values, pd.Categorical):
        return values.take(rows, allow_fill=True)
    return np.where(rows >= 0, values[rows], np.nan) if len(values) else np.full(len(rows), np.nan)


@dataclass
class Log:
    """Errors stop the work, all together. A column's faults do so only if it is used. Notes are shareable."""

    errors: list[str] = field(default_factory=list)
    faults: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def fault(self, key: str, message: str) -> None:
        self.faults.setdefault(key, []).append(message)

    def check(self, used: Iterable[str] = (), more: Sequence[str] = ()) -> None:
        """Raise one error for everything that is known to be wrong, if any of it matters."""
        errors = [*self.errors, *more, *(message for key in used for message in self.faults.get(key, ()))]
        errors = list(dict.fromkeys(errors))
        if not errors:
            return
        others = [message for messages in self.faults.values() for message in messages if message not in errors]
        remark = f"\nIn other columns, if the study uses them:{bulleted(others)}" if others else ""
        raise DataError.listing("The data have", errors, remark)


@dataclass(frozen=True)
class File:
    name: str
    #: By key: the heading as the file has it.
    headings: dict[str, str]
    gathered: bool = False


@dataclass(frozen=True)
class TypedTable:
    """Columns, their names and their kinds are held by key."""

    columns: dict[str, Column]
    names: dict[str, str]
    kinds: dict[str, Kind]
    files: tuple[File, ...]
    file: Ints
    row: Ints
    #: The category that each code or other spelling in a column stands for.
    codes: dict[str, dict[str, str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.row)

    def put(self, key: str, name: str, values: Column, kind: Kind = "number") -> None:
        self.columns[key], self.names[key], self.kinds[key] = values, name, kind

    def take(self, rows: Ints) -> "TypedTable":
        if len(rows) == len(self) and (rows == np.arange(len(self))).all():
            return self
        columns = {key: values[rows] for key, values in self.columns.items()}
        return replace(self, columns=columns, file=self.file[rows], row=self.row[rows])

    def place(self, index: int, key: str | None = None) -> str:
        file = self.files[self.file[index]]
        column = "" if key is None else f", column `{file.headings.get(key, self.names.get(key, key))}`"
        return f"{file.name}, {'from ' if file.gathered else ''}row {self.row[index]}{column}"

    def complaint(self, rows: Ints, key: str, message: str, cell: object = None) -> str:
        """A message about the first of these rows, which counts the others."""
        shown = label(self.columns[key][rows[0]] if cell is None else cell).strip()[:40]
        others = f" ({counted(len(rows) - 1, 'more cell')} like it)" if len(rows) > 1 else ""
        return f"{self.place(rows[0], key)}: `{shown}` {message}{others}."


def stacked(tables: Sequence[TypedTable], log: Log) -> TypedTable:
    """One table of all the rows. A column is missing in the rows of a file that lacks it."""
    if len(tables) == 1:
        return tables[0]
    offsets = np.cumsum([0, *(len(table.files) for table in tables)])
    none = np.zeros(0, dtype=np.int64)
    whole = TypedTable(
        {},
        {},
        {},
        tuple(file for table in tables for file in table.files),
        np.concatenate([none, *(table.file + offset for table, offset in zip(tables, offsets, strict=False))]),
        np.concatenate([none, *(table.row for table in tables)]),
    )
    for key in dict.fromkeys(key for table in tables for key in table.columns):
        holders = [table for table in tables if key in table.columns]
        kinds = {table.kinds[key]: table for table in holders if present(table.columns[key]).any()}
        kind: Kind = next((k for k in ("text", "date", "number", "flag") if k in kinds), "number")  # type: ignore[assignment]
        if len(set(kinds) - {"flag"}) > 1:
            held = " but ".join(f"a {kind} in {table.files[0].name}" for kind, table in kinds.items())
            log.fault(key, f"Column `{holders[0].names[key]}` holds {held}. Store it in one way.")
        parts = [table.columns.get(key, np.full(len(table), np.nan)) for table in tables]
        if kind == "text":
            flags = [table.kinds.get(key) == "flag" for table in tables]
            values: Column = _joined(list(map(as_categories, parts, flags)), exact=key == ID)
        else:
            blank = [np.full(len(part), np.nan) if isinstance(part, pd.Categorical) else part for part in parts]
            values = np.concatenate(blank)
        whole.put(key, holders[0].names[key], values, kind)
        whole.codes[key] = {code: text for table in holders for code, text in table.codes.get(key, {}).items()}
    return whole


def _joined(parts: list[pd.Categorical], exact: bool) -> pd.Categorical:
    filled = [part for part in parts if len(part.categories)]
    if all(part.categories.equals(filled[0].categories) for part in filled):
        return pd.Categorical.from_codes(np.concatenate([part.codes for part in parts]), dtype=filled[0].dtype)
    merged, texts = pd.factorize(np.concatenate([as_texts(part.categories) for part in parts]))
    offsets = np.cumsum([0, *(len(part.categories) for part in parts)])
    codes = np.concatenate(
        [np.r_[merged[offsets[i] : offsets[i + 1]], -1][part.codes] for i, part in enumerate(parts)]
    )
    return (
        pd.Categorical.from_codes(codes, pd.Index(texts, dtype=object))
        if exact
        else categories(codes, list(texts))
    )
