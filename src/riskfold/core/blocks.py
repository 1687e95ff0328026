"""Many columns at once. A call to NumPy costs more than a short column's arithmetic does."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from riskfold.core.types import Bools, Floats, Ints

#: So many numbers stay in the processor's cache.
_CELLS = 32_768
#: With more columns than this, blocks of rows get no shorter.
_WIDEST = 16


def blocks(count: int, length: int) -> Iterator[slice]:
    """Divides `count` columns of this `length` into blocks."""
    step = max(_CELLS // max(length, 1), 1)
    return (slice(start, start + step) for start in range(0, count, step))


def for_each(answer: Callable[[Floats], np.ndarray], columns: Sequence[Floats]) -> list[Any]:
    """An answer for each of equally long columns, from a function of a (columns, rows) matrix."""
    parts = (columns[block] for block in blocks(len(columns), len(columns[0]) if columns else 0))
    return [one for part in parts for one in answer(np.array(part) if part[1:] else part[0][None]).tolist()]


def as_matrix(columns: Sequence[Floats], rows: int) -> Floats:
    """(rows, columns), held row by row. It is filled a few rows at a time."""
    matrix = np.empty((rows, len(columns)))
    for block in blocks(rows, min(len(columns), _WIDEST)) if columns else ():
        matrix[block] = np.array([column[block] for column in columns]).T
    return matrix


def marked_rows(marks: Bools) -> Ints:
    """The rows with any mark. `any` is slow along short rows that are held one by one."""
    if marks.strides[0] <= marks.strides[1]:
        return np.flatnonzero(marks.any(axis=1))
    rows = np.flatnonzero(marks) // marks.shape[1] if marks.size else np.zeros(0, np.int64)
    return rows[np.diff(rows, prepend=-1) > 0]


def extremes(columns: Floats) -> Floats:
    """(columns, 2): the least and greatest known value in each row of a (columns, rows) matrix."""
    ends = np.fmin.reduce(columns, axis=1, initial=np.inf), np.fmax.reduce(columns, axis=1, initial=-np.inf)
    return np.column_stack(ends)
