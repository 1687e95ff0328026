"""The `[data]` and `[variables]` tables of a draft."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskfold.core.recipe import Scale
from riskfold.reading.cells import as_categories
from riskfold.reading.sheet import fold
from riskfold.reading.table import present
from riskfold.reading.toml_text import setting, written_key
from riskfold.reading.words import has
from riskfold.scales.drugs import Formulary
from riskfold.scales.units import readings
from riskfold.standards import cdisc
from riskfold.study.draft import headings
from riskfold.study.draft.cells import doubted_settings
from riskfold.study.draft.columns import Column
from riskfold.study.draft.files import Guess
from riskfold.study.draft.scales import has_zeros, scale_columns, stray_codes
from riskfold.study.draft.schedule import Schedule

_MOST_CODES = 10
#: Why a setting was written, and what to say of one that only the user can settle.
_NEEDED = {
    "dates": "some dates could be read either way, and the others show the order",
    "swapped_dates": "a spreadsheet seems to have swapped their days and months",
    "earliest_year": "some years have two digits: check the century",
    "detection_limits": 'a result such as <0.2 counts as its limit; or "half" or "missing"',
}
_OPEN = {
    "dates": "the dates could be day-first or month-first: choose, and remove the #",
    "decimal": 'numbers such as 1,234 could be read either way: choose "," or ".", and remove the #',
}


def unknown_drugs(files: list[Guess]) -> list[str]:
    names = (
        as_categories(f.columns[heading].values)
        for f in files
        if f.drugs and (heading := f.sheet.heading("drug"))
    )
    formulary = Formulary({})
    return sorted({str(name) for column in names for name in column.categories if formulary.find(name) is None})


def file_lines(files: list[Guess], folder: Path) -> list[str]:
    lines = []
    for role in ("patients", "visits", "medications"):
        if paths := list(dict.fromkeys(_relative(file.path, folder) for file in files if file.role == role)):
            lines.append(setting(role, paths if len(paths) > 1 else paths[0]))
            if role == "medications" and unknown_drugs(files):
                lines[-1] = f"# {lines[-1]}  # first classify its drugs under [data.drugs], below"
    sheets: dict[str, list[str]] = {}
    for file in (file for file in files if file.titles):
        sheets[file.role] = [*sheets.get(file.role, ()), *file.titles]
    if sheets:
        named = {role: titles if len(titles) > 1 else titles[0] for role, titles in sheets.items()}
        lines.append(
            setting("sheets", named, "the sheets that hold data; those with the same columns are stacked")
        )
    return lines


def reading_lines(files: list[Guess], needed: dict[str, Any]) -> list[str]:
    still_open = doubted_settings([file.reading for file in files])
    return [setting(key, value, _NEEDED.get(key, "")) for key, value in needed.items()] + [
        f"# {setting(key, value, _OPEN[key])}"
        for key, value in still_open.items()
        if key in _OPEN.keys() - needed
    ]


def _relative(path: Path, folder: Path) -> str:
    """A path inside or beside the folder moves with it. Any other stays absolute."""
    path, folder = path.absolute(), folder.absolute()
    near = path.is_relative_to(folder.parent)
    return Path(os.path.relpath(path, folder) if near else path).as_posix()


def layout_lines(files: list[Guess], schedule: Schedule) -> list[str]:
    lines = []
    rename: dict[str, str] = {}
    for key in ("id", "time", "item", "value"):
        if names := [heading for file in files if (heading := getattr(file, key))]:
            lines.append(setting(key, names[0]))
            others = (name for name in names if not (cdisc.is_study_day(name) and cdisc.is_study_day(names[0])))
            rename |= {name: names[0] for name in others if fold(name) != fold(names[0])}
    if not any(file.id for file in files):
        lines.append("# No column names the patient, so each row counts as one.")
    if rename:
        lines.append(setting("rename", rename))
    if order := next((file.order for file in files if file.order), None):
        lines.append(
            setting("admission", order, "ids repeat: only each patient's last row by this column is kept")
        )
    elif any(file.repeats and file.role == "patients" for file in files):
        lines.append('# admission = "COLUMN"  # ids repeat: name the column that orders admissions')
    if any(map(_has_duplicates, files)):
        lines.append(setting("duplicates", "last", 'some visits have several rows; or "first" or "mean"'))
    if schedule.no_day_zero:
        lines.append(setting("no_day_zero", True, "day 1 is time 0"))
    if schedule.labels:
        lines.append(setting("visit_labels", schedule.labels, "check the time of each"))
    return lines


def _has_duplicates(file: Guess) -> bool:
    if not file.time:
        return False
    visits = pd.DataFrame({"patient": file.patient, "time": file.columns[file.time].values}).dropna()
    repeated = visits[visits.duplicated(keep=False)]
    rows = repeated.index.to_numpy()
    values = (typed.values for heading, typed in file.columns.items() if heading not in file.bookkeeping)
    return any(
        repeated.assign(value=column[rows])[present(column)[rows]]
        .drop_duplicates()
        .duplicated(["patient", "time"])
        .any()
        for column in (values if len(repeated) else ())
    )


def value_lines(files: list[Guess], scales: list[Scale]) -> list[str]:
    lines = [setting("scales", [scale.name for scale in scales])] if scales else []
    missing: dict[str, list[Any]] = {}
    for scale in scales:
        missing |= stray_codes(files, scale)
    for file in files:
        scaled = {heading for scale in scales for heading in scale_columns(file, scale)}
        for heading, codes in file.reading.missing.items():
            own = [code for code in codes if heading not in scaled or isinstance(code, str)]
            if own and heading not in file.bookkeeping:
                missing[heading] = list(dict.fromkeys([*missing.get(heading, ()), *own]))
    if missing:
        lines.append(
            setting("missing", missing, "taken for codes that mean unknown: check that none is a real value")
        )
    if from_zero := [scale.name for scale in scales if has_zeros(files, scale)]:
        lines.append("# " + setting("zero_based", from_zero, 'unless its zeros mean "not assessed"'))
    return lines


def drug_lines(files: list[Guess]) -> list[str]:
    if not (names := unknown_drugs(files)):
        return []
    head = "# [data.drugs]  # riskfold does not know these. Give each its type, and remove the #"
    return [head, *(f"# {setting(name, {'type': 'other'})}" for name in names)]


def variable_lines(predictors: list[Column]) -> list[str]:
    lines = []
    for column in predictors:
        units = (
            [test.unit for test in readings(column.name, column.known.to_numpy())]
            if column.kind == "number"
            else []
        )
        if len(units) > 1:
            lines.append(
                "# " + setting(column.name, {"unit": units[0]}, f"or {' or '.join(units[1:])}: say which")
            )
        elif not _may_be_codes(column):
            lines.append(f"# {written_key(column.name)} = {{}}  # {_summary(column)}")
        elif column.distinct > 2 and headings.names_categories(column.name):
            lines.append(setting(column.name, {"type": "nominal"}, "its numbers seem to be codes"))
        else:
            question = f"only {column.distinct} values: are they codes, which need `labels`?"
            lines.append(f"# {written_key(column.name)} = {{}}  # number, with {question}")
    return lines


def _may_be_codes(column: Column) -> bool:
    return column.is_whole and not column.is_flag and len(np.unique(column.known)) <= _MOST_CODES


def _summary(column: Column) -> str:
    """A column's type, in words that quote no patient's value."""
    if column.kind == "text":
        return f"nominal, {column.distinct:,} categories"
    if column.is_flag and has(column.name, "sex|gender"):
        return "read as yes or no: give it `labels`"
    return "yes or no" if column.is_flag else column.kind
