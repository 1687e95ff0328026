"""What a file appears to hold: its patients, its times and its layout."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from riskfold.cohort.linking import comparable
from riskfold.core.recipe import DataSettings, Recipe
from riskfold.core.types import Ints
from riskfold.reading.cells import Typed, read_ids
from riskfold.reading.files import read_sheets, sheet_groups
from riskfold.reading.layouts import items_to_columns
from riskfold.reading.rows import evident_id, with_ids, with_row_numbers
from riskfold.reading.sheet import Sheet, fold
from riskfold.reading.table import ID, Log
from riskfold.reading.words import has
from riskfold.standards import cdisc, concomitant, in_usual_layout, redcap
from riskfold.standards.columns import filled
from riskfold.study.draft import headings
from riskfold.study.draft.cells import Reading, read_cells

#: Patterns for a column's key, the likeliest first.
_IDS = ("usubjid|subjectkey", "(patient|subject|participant|record|pat|pt|subj|case|person)[_.]?id|pid")
_TIMES = (
    "visday|days_baseline|daysrz|(visit_|study_)?days?",
    "(visit_)?(week|month|year)s?",
    "a?visit|visit_name|timepoint",
    ".*date.*",
    ".*(time|day|week|month|visit).*",
)
_STARTS = ("t?start|start_?time|time_?[01]?|t[01]|begin|entry",)
_STOPS = ("t?stop|stop_?time|end(_?time)?|time_?[12]|t[12]|exit",)
_ORDERS = (".*admi.*|episode.*|enum|etype|.*seq", ".*date.*", "rownames|obs")
_ITEMS = ("(lab_)?(test|item|analyte|parameter|variable|measure)(_?(name|code))?",)
_VISIT = r"baseline|bl|pre|post|(?:w|wk|week|v|visit|t|m|month|d|day)_?\d+|\d+[wmy]"
_VISIT_IN_HEADING = re.compile(rf"(.+)[._ ]({_VISIT})", re.IGNORECASE)
#: Visits that follow a schedule have at most this many different times.
_SCHEDULED = 12


@dataclass(frozen=True)
class Guess:
    """One table. `id`, `time`, `stop`, `order`, `item` and `value` are headings."""

    path: Path
    #: The sheets that it was read from, if its workbook has several.
    titles: tuple[str, ...]
    sheet: Sheet
    id: str | None
    reading: Reading
    time: str | None = None
    #: Where each row is a span of follow-up that starts at `time`: its end.
    stop: str | None = None
    #: Where a patient has several rows and no visits: what tells which is the last.
    order: str | None = None
    item: str | None = None
    value: str | None = None
    #: The columns that a standard defines, and that say nothing of the patient at the start.
    bookkeeping: frozenset[str] = field(default_factory=frozenset)
    drugs: bool = False
    flags_baseline: bool = False

    @property
    def columns(self) -> dict[str, Typed]:
        return self.reading.columns

    @cached_property
    def ids(self) -> pd.Categorical:
        cells = self.sheet.cells[self.id or ID]
        read = isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.categories.dtype.kind == "i"
        return pd.Categorical(cells) if read else read_ids(cells)

    @cached_property
    def patient(self) -> Ints:
        return self.ids.codes.astype(np.int64)

    @property
    def role(self) -> str:
        return "medications" if self.drugs else "visits" if self.time else "patients"

    @cached_property
    def repeats(self) -> bool:
        return bool(np.bincount(self.patient, minlength=1).max() > 1)

    def varies(self, heading: str) -> bool:
        values = pd.Series(comparable(self.columns[heading].values))
        return self.repeats and bool((values.groupby(self.patient).nunique() > 1).any())

    @cached_property
    def side_by_side(self) -> dict[str, tuple[str, str]]:
        """By heading: what it measures and its visit label, for what is measured at several visits."""
        matches = filter(None, map(_VISIT_IN_HEADING.fullmatch, () if self.time else self.columns))
        found = {match[0]: (match[1], match[2]) for match in matches if self.columns[match[0]].kind != "date"}
        counts = Counter(fold(stem) for stem, _ in found.values())
        return {heading: parts for heading, parts in found.items() if counts[fold(parts[0])] > 1}


def tables_in(path: Path, settings: DataSettings) -> list[Guess]:
    """A workbook's main sheets, and those others that can be joined to them by an id."""
    groups = sheet_groups(path) or [[]]
    found = [_guess(path, tuple(titles), settings) for titles in groups]
    main = found[0]
    found = [main, *(other for other in found[1:] if main.id and fold(other.id or "") == fold(main.id))]
    return found if sum(map(len, groups)) > 1 else [replace(main, titles=())]


def _stacked(path: Path, titles: tuple[str, ...], settings: DataSettings) -> Sheet:
    first, *others = read_sheets(
        path, settings.model_copy(update={"sheets": {"patients": titles} if titles else {}})
    )
    if not others:
        return first
    parts = [sheet.without_repeated_headings()[0].cells.assign(**sheet.constants) for sheet in (first, *others)]
    spelling = {fold(heading): heading for part in reversed(parts) for heading in part.columns}
    cells = pd.concat([part.rename(columns=lambda heading: spelling[fold(heading)]) for part in parts])
    return replace(first, cells=cells.reset_index(drop=True), constants={})


def _guess(path: Path, titles: tuple[str, ...], settings: DataSettings) -> Guess:
    sheet = replace(_stacked(path, titles, settings), constants={})
    drugs = concomitant.is_domain(sheet)
    is_redcap, is_cdisc = redcap.is_export(sheet), cdisc.is_dataset(sheet)
    # Of an export with repeating instruments and no events, this leaves the forms that are filled in once.
    parts = in_usual_layout(sheet, "medications" if drugs else "patients", Recipe(data=settings), Log())
    sheet, _ = parts[0][1].without_repeated_headings()
    identifier = _id_of(sheet) or (sheet.cells.columns[0] if is_redcap else None)
    sheet = with_ids(sheet, identifier, Log()) if identifier else with_row_numbers(sheet, ID, 0, Log())
    found = _typed(Guess(path, titles, sheet, identifier, Reading()), settings)
    listed = sheet.heading("drug") and sheet.heading("dose")
    if drugs or (listed and found.repeats and not _time_of(found)):
        return replace(found, drugs=True)

    if standard := cdisc.results_by_item(sheet):
        dated = sheet.heading("ADT") or sheet.heading(f"{standard.item[:2]}DTC")
        time = standard.day or sheet.heading("AVISIT") or sheet.heading("VISIT") or dated
        found = _by_item(replace(found, time=time), standard.item, standard.value, settings)
        found = replace(found, flags_baseline=standard.baseline is not None and time != dated)
    elif found.repeats:
        found = _with_times(found, redcap.event_heading(sheet) if is_redcap else None)
        texts = [heading for heading, typed in found.columns.items() if typed.kind == "text"]
        if (item := _likeliest(texts, _ITEMS)) and (value := _likeliest(found.columns, ("value|result",))):
            found = replace(_by_item(found, item, value, settings), item=item, value=value)
        elif not found.time:
            found = _last_rows(found, settings)
    own = set(sheet.cells.columns)
    bookkeeping = {
        h
        for h in own
        if (is_cdisc and cdisc.is_bookkeeping(h, sheet)) or (is_redcap and redcap.is_bookkeeping(h))
    }
    return replace(found, bookkeeping=frozenset(bookkeeping))


def _id_of(sheet: Sheet) -> str | None:
    """A column with a name that leaves doubt must differ in each row, or go with a column of times."""
    if (
        sure := _likeliest(sheet.cells.columns, _IDS[:1])
        or evident_id(sheet)
        or _likeliest(sheet.cells.columns, _IDS)
    ):
        return sure
    timed = _likeliest(sheet.cells.columns, _TIMES[:3])
    for heading, cells in sheet.cells.items():
        named = has(str(heading), "id") and (timed is None or headings.cluster_rank(str(heading)) is None)
        if named or (headings.names_numbering(str(heading)) and fold(str(heading)) != "rownames"):
            known = cells[filled(cells)]
            if len(known) >= 0.9 * len(cells) and (known.is_unique or (named and timed)):
                return str(heading)
    return None


def _typed(found: Guess, settings: DataSettings) -> Guess:
    sheet = replace(found.sheet, cells=found.sheet.cells.drop(columns=found.id or ID))
    return replace(found, reading=read_cells(sheet, found.ids, settings))


def _by_item(found: Guess, item: str, value: str, settings: DataSettings) -> Guess:
    visit = [heading for heading in (found.id or ID, found.time) if heading]
    return _typed(replace(found, sheet=items_to_columns(found.sheet, visit, item, value, {})), settings)


def span_of(columns: dict[str, Typed]) -> tuple[str, str] | None:
    """The headings of the start and the end of follow-up, where both are given."""
    numbers = {h: typed.values for h, typed in columns.items() if typed.kind == "number"}
    start = _likeliest(numbers, _STARTS)
    stop = _likeliest([heading for heading in numbers if heading != start], _STOPS)
    if not (start and stop):
        return None
    lengths = np.asarray(numbers[stop]) - np.asarray(numbers[start])
    return (start, stop) if not (lengths < 0).any() and (lengths > 0).mean() > 0.9 else None


def _with_times(found: Guess, event: str | None) -> Guess:
    if span := span_of(found.columns):
        return replace(found, time=span[0], stop=span[1])
    return replace(found, time=event or _time_of(found))


def _time_of(found: Guess) -> str | None:
    """The visits' time. A time that changes with an event, and follows no schedule, is that event's."""
    undated = [heading for heading, typed in found.columns.items() if typed.kind == "date" and typed.doubts]
    changing = [heading for heading in found.columns if heading in undated or found.varies(heading)]
    time = _likeliest(changing, _TIMES)
    if len(found.titles) > 1 and all(re.fullmatch(_VISIT, fold(title)) for title in found.titles):
        return time or "sheet"
    if time is None or _likeliest([time], _TIMES[:-1]):
        return time
    if len(np.unique(found.patient)) > 0.9 * len(found.patient):
        return None
    has_event = any(headings.event_likelihood(heading) for heading in changing if heading != time)
    return None if has_event and pd.Series(found.columns[time].values).nunique() > _SCHEDULED else time


def _last_rows(found: Guess, settings: DataSettings) -> Guess:
    """Only each patient's last row, if a column puts their rows in order."""
    ordering = [
        heading
        for heading, typed in found.columns.items()
        if typed.kind in ("number", "date")
        and not np.isnan(typed.values).any()
        and not pd.DataFrame({"patient": found.patient, "value": typed.values}).duplicated().any()
    ]
    order = _likeliest(ordering, _ORDERS)
    # As for two eyes. A few repeats are likelier mistakes, which `check` will show.
    if order is None and len(np.unique(found.patient)) < 0.9 * len(found.patient):
        fates = [h for h in ordering if headings.event_likelihood(h) or headings.names_follow_up(h)]
        order = next((heading for heading in ordering if heading not in fates), None)
    if order is None:
        return found
    last = pd.Series(found.columns[order].values).groupby(found.patient).idxmax().to_numpy()
    sheet = replace(found.sheet, cells=found.sheet.cells.iloc[np.sort(last)])
    return _typed(replace(found, sheet=sheet, order=order), settings)


def _likeliest(names: Iterable[str], patterns: tuple[str, ...]) -> str | None:
    names = list(names)
    return next((name for pattern in patterns for name in names if re.fullmatch(pattern, fold(name))), None)
