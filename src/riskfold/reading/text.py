"""CSV and TSV files, as people save them."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from riskfold.core.errors import DataError
from riskfold.core.recipe import DataSettings
from riskfold.reading.headers import FIRST_ROWS, find_header, no_header, read_header
from riskfold.reading.numbers import SURE_COMMA, SURE_POINT
from riskfold.reading.sheet import Sheet, check_width

_DELIMITERS = ",;\t|"
_PREFIX = 1_000_000
#: With so many columns a file is parsed in one piece, which is quicker, unless it has over so many bytes.
_WIDE, _LARGE = 500, 100_000_000
_BLANKS = ["", "NA", "n/a"]
#: A plain number, by the decimal mark.
_PLAIN = {".": re.compile(r"-?\d+(\.\d+)?"), ",": re.compile(r"-?\d+(,\d+)?"), "?": re.compile(r"-?\d+")}


def read_text(path: Path, ids: Sequence[str], settings: DataSettings, is_text: Callable[[str], bool]) -> Sheet:
    """Columns that start as plain numbers are parsed as such, unless `is_text`; the rest stay text."""
    try:
        file = path.open(encoding=settings.encoding or "utf-8", newline="")
    except LookupError:
        raise _not_text(path.name, settings.encoding) from None
    try:
        with file:
            return _read(file, path, ids, settings, is_text)
    except UnicodeError:
        raise _not_text(path.name, settings.encoding) from None


def _read(
    file: TextIO, path: Path, ids: Sequence[str], settings: DataSettings, is_text: Callable[[str], bool]
) -> Sheet:
    name, start = path.name, file.read(_PREFIX)
    if "\0" in start:
        raise _not_text(name, settings.encoding)
    lines = list(islice(io.StringIO(start.removeprefix("\ufeff"), newline=""), 5 * FIRST_ROWS))
    delimiter, rows, ends, index = _layout(name, lines, ids)
    check_width(name, max(map(len, rows[index:])))
    header = read_header(rows, index, ids)
    headings, first, sample = header.headings, header.first, rows[header.first :]
    width = max(len(headings), *map(len, rows[index:]))

    decimal = _decimal_mark(sample, delimiter, settings)
    # Where the mark is in doubt, one that no number holds leaves every fraction as text.
    mark = decimal if settings.decimal in (None, decimal) and decimal != delimiter else "?"
    texts = [column for column, heading in enumerate(headings) if is_text(heading)]
    numeric = _holding(_PLAIN[mark], sample, [column for column in range(len(headings)) if column not in texts])
    # Ids and codes are quicker to read as numbers, which loses nothing unless one has a leading zero.
    whole = _holding(_PLAIN["?"], sample, texts) if len(start) == _PREFIX and not settings.encoding else []
    if whole and _has_leading_zeros(path, delimiter):
        whole = []

    def parsed(as_numbers: list[int]) -> pd.DataFrame:
        file.seek(0)
        for _ in range(ends[first - 1]):
            file.readline()
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                file,
                sep=delimiter,
                names=range(width),
                dtype=dict.fromkeys(set(range(width)) - set(as_numbers), object),
                decimal=delimiter if mark == "?" else mark,
                keep_default_na=False,
                na_values=dict.fromkeys(as_numbers, _BLANKS),  # type: ignore[arg-type]
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=width < _WIDE or path.stat().st_size > _LARGE,
            )

    try:
        cells = parsed(numeric + whole)
        kinds = [dtype.kind for dtype in cells.dtypes]
        still_numeric = [column for column in numeric if kinds[column] in "iuf"]
        still_numeric += [column for column in whole if kinds[column] == "i"]
        if still_numeric != numeric + whole:
            cells = parsed(still_numeric)
    except pd.errors.ParserError as error:
        line = re.search(r"in line (\d+)", str(error))
        if line:
            raise _too_long(name, first + int(line[1]), delimiter) from None
        raise DataError(f"{name} has a quotation mark that is never closed. Close or remove it.") from None
    cells.index = pd.RangeIndex(first + 1, first + 1 + len(cells))
    if width > len(headings):
        beyond = (cells.iloc[:, len(headings) :].fillna("") != "").any(axis=1)
        if beyond.any():
            raise _too_long(name, first + 1 + int(beyond.argmax()), delimiter)
    cells = cells.iloc[:, : len(headings)].set_axis(headings, axis=1)
    return Sheet(name, cells, decimal, remarks=header.remarks)


def _holding(pattern: re.Pattern[str], sample: list[list[str]], columns: list[int]) -> list[int]:
    """Those of the columns in which every cell of the sample is blank or matches."""
    return [
        column
        for column in columns
        if all(row[column] in _BLANKS or pattern.fullmatch(row[column]) for row in sample if column < len(row))
    ]


def _has_leading_zeros(path: Path, delimiter: str) -> bool:
    """Whether any cell may start with a zero and another digit."""
    content = np.memmap(path, mode="r")
    for start in range(0, len(content), _PREFIX):
        part = np.asarray(content[start : start + _PREFIX + 2])
        before, after = part[:-2], part[2:]
        opens = (before <= ord(",")) | (before == ord(delimiter))
        if (opens & (part[1:-1] == ord("0")) & (after >= ord("0")) & (after <= ord("9"))).any():
            return True
    return False


def _not_text(name: str, encoding: str | None) -> DataError:
    return DataError(
        f'{name} is not text in {encoding or "UTF-8"}. Save it as "CSV UTF-8", or set `encoding` (on the '
        'command line, `--encoding`): "cp1252" for a CSV from Excel in Western Europe or the Americas, '
        '"utf-16" for its "Unicode Text".'
    )


def _layout(name: str, lines: list[str], ids: Sequence[str]) -> tuple[str, list[list[str]], list[int], int]:
    """The delimiter that gives the widest header, the first rows, the last line of each, and the header."""
    layouts = []
    splits = []
    for delimiter in _DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            numbered = [(row, reader.line_num) for row in islice(reader, FIRST_ROWS)]
        except csv.Error:
            continue
        rows = [row for row, _ in numbered]
        splits.append(rows)
        if (header := find_header(rows, ids)) is not None:
            layouts.append((delimiter, rows, [end for _, end in numbered], header))
    if not splits:
        raise DataError(f"{name} has a cell of over {csv.field_size_limit():,} characters. Is it a table?")
    if not layouts:
        raise no_header(name, max(splits, key=lambda rows: sum(map(len, rows))), ids)
    return max(layouts, key=lambda layout: len(layout[1][layout[3]]))


def _decimal_mark(sample: list[list[str]], delimiter: str, settings: DataSettings) -> str:
    if delimiter == "," and settings.decimal != ",":
        return "."
    cells = {cell.strip() for row in sample for cell in row}
    comma, point = (any(map(pattern.fullmatch, cells)) for pattern in (SURE_COMMA, SURE_POINT))
    if comma != point:
        return "," if comma else "."
    if delimiter == ",":
        return "."
    return settings.decimal or ("?" if comma or delimiter == ";" else ".")


def _too_long(name: str, row: int, delimiter: str) -> DataError:
    return DataError(
        f"{name}, row {row} has more cells than the header. Put a value that holds {delimiter!r} in quotes."
    )
