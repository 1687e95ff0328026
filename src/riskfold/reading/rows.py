"""Which of a sheet's rows are records, and whose they are."""

import re
from dataclasses import replace
from itertools import filterfalse, islice
from typing import Any

import numpy as np
import pandas as pd

from riskfold.core.errors import DataError
from riskfold.core.text import counted
from riskfold.core.types import Bools, Ints
from riskfold.reading.cells import label, read_ids
from riskfold.reading.sheet import Sheet, fold
from riskfold.reading.spellings import is_blank
from riskfold.reading.table import Log

_PERSON = "(patient|subject|participant|record|pat|subj|person)"
_ID = re.compile(
    f"id|usubjid|subjectkey|mrn|{_PERSON}_?(id|no|nr|number)|(?P<bare>patient|subject|participant)"
)
_FOOTER_ROWS = 40
_TOTAL = re.compile(r"((grand )?totals?|sum|mean|average|median|sd):?", re.IGNORECASE)
_LEGEND = re.compile(r"(key|legend|notes?|abbreviations?|codes|coding)\s*(:|$)", re.IGNORECASE)
_REMARK = re.compile(r"^[^\w<>≤≥+-]|: |\w \w+ \w")


def is_id_name(heading: str) -> bool:
    return bool(_ID.fullmatch(fold(heading)))


def evident_id(sheet: Sheet) -> str | None:
    """The heading of a column that plainly names the patient. One called `patient` may be a yes or no."""
    cells = sheet.cells
    for place, heading in enumerate(cells.columns.tolist()):
        match = _ID.fullmatch(fold(str(heading)))
        if match and (not match["bare"] or cells.iloc[:, place].nunique() >= min(len(cells), 6)):
            return str(heading)
    return None


def with_ids(sheet: Sheet, heading: str, log: Log) -> Sheet:
    """With ids read, and without blank rows, repeated headers and a footer."""
    cells = _without_footer(sheet.cells, heading, log)
    if cells[heading].dtype == np.int64:
        return _completed(sheet, cells, heading, _numbered(cells[heading].to_numpy()))
    ids = read_ids(cells[heading])
    repeats_header = _among(ids, [heading, sheet.written.get(heading, heading)])
    nameless = ids.isna() | repeats_header | _among(ids, ["NA", "n/a"])
    if nameless.any():
        rest = cells[nameless & ~repeats_header]
        if len(rows := rest.index[~_blank(rest)]):
            log.errors.append(
                f"{sheet.name}, row {rows[0]} has values but no `{heading}` "
                f"({counted(len(rows), 'such row')}). Fill in the id, or delete the row."
            )
        cells, ids = cells[~nameless], ids[~nameless].remove_unused_categories()
    return _completed(sheet, cells, heading, ids)


def with_row_numbers(sheet: Sheet, heading: str, after: int, log: Log) -> Sheet:
    """Each row is a patient. The new column `heading` counts them, from `after` + 1."""
    cells = sheet.cells
    if sheet.typed_by_hand:
        first = cells.columns[0]
        cells = _without_footer(cells, first, log)
        repeats_header = cells[first].to_numpy() == sheet.written.get(first, first)
        if (idle := _blank(cells) | repeats_header).any():
            cells = cells[~idle]
    return _completed(sheet, cells, heading, _numbered(after + 1 + np.arange(len(cells))))


def _numbered(ids: Ints) -> pd.Categorical:
    distinct, codes = np.unique(ids, return_inverse=True)
    return pd.Categorical.from_codes(codes, pd.Index(distinct), validate=False)  # type: ignore[return-value]


def _completed(sheet: Sheet, cells: pd.DataFrame, heading: str, ids: pd.Categorical) -> Sheet:
    if not len(cells):
        raise DataError(f"{sheet.name} has a header and no rows. Give a file that holds patients.")
    same = np.zeros(len(cells), dtype=np.int8)
    columns: dict[str, Any] = {
        name: pd.Categorical.from_codes(same, pd.Index([text])) for name, text in sheet.constants.items()
    }
    if heading in cells.columns:
        cells = cells.assign(**{heading: ids})
    else:
        columns[heading] = ids
    return replace(
        sheet, cells=pd.concat([cells, pd.DataFrame(columns, cells.index)], axis=1) if columns else cells
    )


def _among(ids: pd.Categorical, texts: list[str]) -> Bools:
    codes = ids.categories.get_indexer(pd.Index(texts, dtype=object))
    return np.isin(ids.codes, codes[codes >= 0])


def _blank(cells: pd.DataFrame) -> Bools:
    rows = np.arange(len(cells))
    for _, column in cells.items():
        if not len(rows):
            break
        codes, distinct = pd.factorize(column.iloc[rows] if len(rows) < len(cells) else column)
        numeric = column.dtype.kind in "iuf"
        blank = [False] * len(distinct) if numeric else [is_blank(label(cell).strip()) for cell in distinct]
        rows = rows[np.array([*blank, True])[codes]]
    return np.isin(np.arange(len(cells)), rows)


def _without_footer(cells: pd.DataFrame, heading: str, log: Log) -> pd.DataFrame:
    """The last rows go, if the column `heading` shows them to hold totals, a lone remark or a legend."""
    last = cells.tail(_FOOTER_ROWS).to_numpy(object)
    # All that matters is whether a row has no value, one or more.
    filled = [len(list(islice(filterfalse(is_blank, map(_text, row)), 2))) for row in last]
    column = cells.columns.tolist().index(heading)
    after_gaps = (k for k in range(1, len(last)) if not filled[k - 1])
    legends = (k for k in after_gaps if _LEGEND.match(next(filter(None, map(_text, last[k])), "")))
    end = next(legends, len(last))
    while end:
        text = _text(last[end - 1, column])
        named = _TOTAL.fullmatch(text) or (filled[end - 1] == 1 and _REMARK.search(text))
        # `Average` may also be a category of the column.
        if filled[end - 1] and not (named and (cells[heading] == last[end - 1, column]).sum() == 1):
            break
        end -= 1
    if not (count := sum(map(bool, filled[end:]))):
        return cells
    log.notes.append(f"Left out {counted(count, 'row')} of totals or notes below a table.")
    return cells.iloc[: len(cells) - len(last) + end]


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) else label(cell).strip()
