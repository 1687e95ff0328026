"""A table as CSV: the same text as pandas writes, several times as fast."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

from riskfold.core.text import spreadsheet_text

#: Cells that are worded at a time, so that their memory is used again.
_CELLS = 40_000
#: So many of a column's cells show whether most are repeats, which are worded once.
_SAMPLE = 100
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
#: Text with none of these is written as it is.
_NEEDS_CARE = ',"\r\n\t=+-@'


def csv_bytes(table: pd.DataFrame | dict[str, Any]) -> bytes:
    """The table as CSV, in which no text can run as a formula."""
    return b"".join(csv_parts([table]))


def csv_parts(tables: Sequence[pd.DataFrame | dict[str, Any]]) -> Iterator[bytes]:
    """The same for the rows of several tables with the same columns, a few at a time."""
    yield (",".join(_quoted(str(name)) for name in tables[0]) + "\n").encode()
    for table in tables:
        columns = [_values(column) for _, column in table.items()]
        step = max(100, _CELLS // len(columns))
        for start in range(0, len(columns[0]), step):
            yield "\n".join([*_rows([values[start : start + step] for values in columns]), ""]).encode()


def _values(column: Any) -> np.ndarray:
    """As numbers, or as texts."""
    if column.dtype in (np.float64, np.int64):
        return np.asarray(column)
    if column.dtype == object or isinstance(column.dtype, pd.StringDtype):
        texts = np.asarray(column, dtype=object)
        if pd.api.types.infer_dtype(texts, skipna=False) == "string":
            return texts
    codes, distinct = pd.factorize(column)
    return np.array([*map(str, distinct), ""], dtype=object)[codes]


def _rows(columns: list[np.ndarray], varied: bool = False) -> Iterator[str]:
    """Neighbouring columns of one sort are worded together. If they are `varied`, none is mostly one value."""

    def wording(values: np.ndarray) -> Callable[[list[np.ndarray]], list[list[str]]]:
        counts = Counter(_keys(values[:_SAMPLE]).tolist())
        if not varied and max(counts.values()) > _SAMPLE / 2:
            return _mostly_alike
        return _numbers if values.dtype != object and 2 * len(counts) > counts.total() else _repeated

    cells = [texts for word, run in groupby(columns, wording) for texts in word(list(run))]
    return map(",".join, zip(*cells, strict=True))


def _keys(values: np.ndarray) -> np.ndarray:
    """Equal where the cells' texts are."""
    return values if values.dtype == object else values.view(np.int64)


def _mostly_alike(columns: list[np.ndarray]) -> list[list[str]]:
    """Such as remarks, which most rows lack."""
    usual, other = [], np.zeros(len(columns[0]), dtype=bool)
    for values in columns:
        keys = _keys(values)
        sample = keys[:_SAMPLE].tolist()
        row = sample.index(Counter(sample).most_common(1)[0][0])
        usual.append(values[row : row + 1])
        other |= keys != keys[row : row + 1]
    texts = np.array(list(_rows(usual, varied=True)), dtype=object).repeat(len(other))
    if len(rows := np.flatnonzero(other)):
        texts[rows] = list(_rows([values[rows] for values in columns], varied=True))
    return [texts.tolist()]


def _repeated(columns: list[np.ndarray]) -> list[list[str]]:
    return list(map(_cells, columns))


def _cells(values: np.ndarray) -> list[str]:
    if values.dtype != object:
        codes, distinct = pd.factorize(_keys(values))
        return np.array(_numbers([distinct.view(values.dtype)])[0], dtype=object)[codes].tolist()
    texts = values.tolist()
    joined = "".join(texts)
    if not any(character in joined for character in _NEEDS_CARE):
        return texts
    quoted = {text: _quoted(text) for text in set(texts)}
    return [quoted[text] for text in texts]


def _numbers(columns: list[np.ndarray]) -> list[list[str]]:
    """The shortest digits that give each number back. A JSON writer finds them much faster than `repr` does."""
    width, rows = len(columns), len(columns[0])
    numbers, (blank, odd) = [0.0] * (width * rows), np.zeros((2, rows), dtype=bool)
    for place, values in enumerate(columns):
        numbers[place::width] = values.tolist()
        blank |= np.isnan(values)
        # Only these are spelt differently by the two.
        odd |= ((sizes := np.abs(values)) >= 1e15) | ((sizes < 1e-4) & (sizes > 0))
    characters = np.frombuffer(to_json(numbers), np.uint8)[1:-1].copy()
    characters[np.flatnonzero(characters == ord(","))[width - 1 :: width]] = ord("\n")
    texts = str(characters.data, "ascii").split("\n")
    for row in np.flatnonzero(blank).tolist():
        texts[row] = texts[row].replace("NaN", "")
    for row in np.flatnonzero(odd).tolist():
        texts[row] = ",".join(map(repr, numbers[row * width : (row + 1) * width])).replace("nan", "")
    return [texts]


def _quoted(text: str) -> str:
    text = spreadsheet_text(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
