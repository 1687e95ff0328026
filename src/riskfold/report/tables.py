"""A table for the page, and as CSV."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import median_low
from typing import Literal, NamedTuple

from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import INDENT, Cell, Table
from riskfold.core.privacy import WITHHELD
from riskfold.core.text import spreadsheet_text
from riskfold.report.wording import (
    SIMULATED,
    decimals,
    figure_parts,
    number,
    p_value,
    percent,
    significant_decimals,
    spelled_out,
)

#: The page shows no more of one table; its CSV file has every row.
MOST_ROWS = 250
#: About as many characters as fit across the page, on a screen and in print.
_ON_SCREEN, _IN_PRINT = 112, 134
_PRECISE_DIGITS = 4


class Shown(NamedTuple):
    text: str
    interval: str = ""


class Row(NamedTuple):
    #: A heading has one cell, across the table.
    cells: list[Shown]
    style: Literal["heading", "indented", "grouped", ""]


class TableView(NamedTuple):
    columns: tuple[str, ...]
    #: Whether each column holds words, and so is set flush left.
    wordy: list[bool]
    rows: list[Row]
    notes: list[str]
    #: "stacked" where intervals go under their estimates for want of room; "snug" if only on a screen.
    fit: Literal["inline", "snug", "stacked"] = "inline"


def _columns(table: Table) -> list[list[Cell]]:
    return [[row[j] if j < len(row) else "" for row in table.rows] for j in range(len(table.columns))]


def table_view(table: Table, most: int = MOST_ROWS) -> TableView:
    """Of at most so many rows. A column with nothing in it is left out."""
    columns = _columns(table)
    kept = [j for j, cells in enumerate(columns) if not j or not set(cells) <= {None, ""}]
    names, columns = tuple(table.columns[j] for j in kept), [columns[j] for j in kept]
    shown = [
        list(_shown(cells[:most], table.formats.get(name), even=table.topic != "model"))
        for name, cells in zip(names, columns, strict=True)
    ]
    rows = _rows([list(cells) for cells in zip(*shown, strict=True)])
    first = int(_is_grouped(columns))
    rows = list(_under_headings(rows, names[0], _is_wordy(columns[0]))) if first else rows
    wordy = [j == 0 or _is_wordy(cells) for j, cells in enumerate(columns[first:])]
    width = sum(map(_characters, names[first:], shown[first:]))
    reasons = dict.fromkeys(
        c.reason
        for row in table.rows
        for c in row
        if isinstance(c, Estimate) and c.reason and c.estimate is None
    )
    others = "; ".join(reason.rstrip(".") for reason in reasons if reason != WITHHELD)
    notes = [f"Undefined: {others}."] * bool(others) + [f"Withheld: {WITHHELD}."] * (WITHHELD in reasons)
    if len(table.rows) > most:
        notes.append(f"These are the first {most} of {len(table.rows):,} rows. The CSV file has them all.")
    return TableView(
        names[first:],
        wordy,
        rows,
        notes,
        "stacked" if width > _IN_PRINT else "snug" if width > _ON_SCREEN else "inline",
    )


def _rows(lines: Sequence[list[Shown]]) -> list[Row]:
    """A line with only a first cell is a heading, unless it merely names one variable among others."""
    indented = [cells[0].text.startswith(INDENT) for cells in lines]
    alone = [len(cells) > 1 and not any(cell.text for cell in cells[1:]) for cells in lines]
    headed = not any(indented) or all(a or b for a, b in zip(indented, alone, strict=True))
    return [
        Row(cells[:1], "heading") if headed and lone else Row(cells, "indented" if inside else "")
        for cells, inside, lone in zip(lines, indented, alone, strict=True)
    ]


def _is_grouped(columns: Sequence[Sequence[Cell]]) -> bool:
    """Whether the first column sorts the rows into runs, whose rows the second column names."""
    if len(columns) < 3 or not all(isinstance(c, str) and c[:1].strip() for c in (*columns[0], *columns[1])):
        return False
    runs = [name for name, _ in groupby(columns[0])]
    return len(runs) == len(set(runs)) and 0 < 3 * len(runs) <= 2 * len(columns[0])


def _under_headings(rows: Sequence[Row], column: str, wordy: bool) -> Iterator[Row]:
    for name, run in groupby(rows, key=lambda row: row.cells[0].text):
        yield Row([Shown(name if wordy else f"{column}: {name}")], "heading")
        previous = None
        for row in run:
            _, lead, *rest = row.cells
            yield Row([Shown("") if lead == previous else lead, *rest], "grouped")
            previous = lead


def _characters(name: str, cells: Sequence[Shown]) -> float:
    """The width that a column needs. Long texts can wrap, and intervals are set smaller."""
    widths = (min(len(cell.text), 22) + 0.8 * len(cell.interval) for cell in cells)
    return 2.5 + max(0, 0, *widths, *map(len, name.replace("-", " ").split()))


def _is_wordy(cells: Sequence[Cell]) -> bool:
    filled = [cell for cell in cells if cell is not None and cell != ""]
    words = sum(isinstance(cell, str) and (len(cell) > 24 or cell[:1].isalpha()) for cell in filled)
    return 2 * words > len(filled) or any(isinstance(cell, str) and len(cell) > 30 for cell in filled)


def _needs_its_own(figure: Estimate, digits: int, usual: int) -> bool:
    if digits <= usual:
        return digits < usual - 1
    if figure.lower is None or figure.upper is None or figure.lower == figure.upper:
        return abs(figure.estimate or 0) < 3 * 10.0 ** (1 - usual)
    return figure.upper - figure.lower < (2 if figure.lower < 0 < figure.upper else 10) * 10.0**-usual


def _is_round(cell: Cell) -> bool:
    """A bare 0 or 1, such as an apparent calibration slope, says nothing about the decimals needed."""
    value = cell.estimate if isinstance(cell, Estimate) and cell.lower is None else None
    return value is not None and min(abs(value), abs(value - 1)) < 1e-6


def _shown(cells: Sequence[Cell], form: str | None, even: bool) -> Iterator[Shown]:
    """A column's numbers get the same decimals. One keeps its own where those would pad it with many, or,
    unless they are to be `even` as figures of performance are, where they would hide a digit."""
    figures = [Estimate(estimate=cell) if isinstance(cell, float) else cell for cell in cells]
    own = [decimals(f) if isinstance(f, Estimate) and f.estimate is not None else None for f in figures]
    telling = [d for d, f in zip(own, figures, strict=True) if d is not None and not _is_round(f)]
    usual = median_low(telling or [digits for digits in own if digits is not None] or [0])
    whole = all(cell % 1 == 0 for cell in cells if isinstance(cell, float))
    for cell, figure, wanted in zip(cells, figures, own, strict=True):
        digits = usual
        if wanted is not None and isinstance(figure, Estimate):
            if form == "precise":
                digits = significant_decimals(figure.estimate or 0.0, _PRECISE_DIGITS)
            elif _needs_its_own(figure, wanted, usual) and not (even and wanted > usual):
                digits = wanted
        if cell is None or isinstance(cell, str):
            yield Shown("–" if cell is None else spelled_out(cell))
        elif isinstance(cell, Estimate):
            yield Shown(*figure_parts(cell, None if form == "percent" else digits, form == "percent"))
        elif form in ("p", "percent"):
            yield Shown(p_value(cell) if form == "p" else percent(cell, 1))
        else:
            yield Shown(number(cell, 0 if whole or isinstance(cell, int) else digits))


def csv_file(table: Table, simulated: bool) -> bytes:
    """Numbers are unformatted, and a figure takes a column for each of its parts."""
    columns: list[list[Cell]] = []
    for name, cells in zip(table.columns, _columns(table), strict=True):
        columns.append([name, *(cell.estimate if isinstance(cell, Estimate) else cell for cell in cells)])
        for part in ("lower", "upper", "sd", "p", "reason"):
            values = [getattr(cell, part) if isinstance(cell, Estimate) else None for cell in cells]
            if any(value is not None for value in values):
                columns.append([f"{name}: {part}", *values])
    if simulated:
        columns.append(["Data", *[SIMULATED] * len(table.rows)])
    text = io.StringIO()
    csv.writer(text).writerows(map(_field, row) for row in zip(*columns, strict=True))
    # Excel takes a file for UTF-8 only if it starts with the mark.
    return text.getvalue().encode("utf-8-sig", "replace")


def _field(cell: Cell) -> Cell:
    return (
        spreadsheet_text(cell) if isinstance(cell, str) else f"{cell:.6g}" if isinstance(cell, float) else cell
    )
