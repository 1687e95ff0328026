"""A sheet's columns with their types, names and units, as the study declares them or a model expects them."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from riskfold.cohort.laboratory import StatedUnits, units_in_headings
from riskfold.core.recipe import UNDECLARED, Recipe, Scale, VariableSettings
from riskfold.core.schema import Variable
from riskfold.core.text import counted
from riskfold.core.types import Floats
from riskfold.reading.cells import Typed, label, read_column, read_ids
from riskfold.reading.dates import serials_as_dates
from riskfold.reading.layouts import times_of
from riskfold.reading.numbers import Unread, plain_numbers
from riskfold.reading.rows import is_id_name
from riskfold.reading.sheet import Sheet, fold
from riskfold.reading.spellings import TRUTHS, is_blank
from riskfold.reading.table import ID, File, Log, TypedTable, present
from riskfold.reading.value_labels import ValueLabels
from riskfold.scales.catalogue import applicable_codes, find_columns, ranges, scale_key
from riskfold.scales.units import analytes_named

#: The keys of a visit's time, where it is stored as a number and where as a date.
TIME, DATE = " time", " date"


class ColumnReader:
    """`inputs` are a model's, by their names without a timepoint, where the sheets hold new patients for it."""

    def __init__(self, recipe: Recipe, scales: list[Scale], inputs: dict[str, Variable], log: Log) -> None:
        self._settings, self._scales, self._log = recipe.data, scales, log
        self._missing = {fold(name): codes for name, codes in recipe.data.missing.items()}
        self._scale_of = {fold(name): scale for scale in scales for name in ranges(scale)}
        self._times = {name: point.at for name, point in recipe.timepoints.items()} | recipe.data.visit_labels
        self._inputs = {fold(name): variable for name, variable in inputs.items()}
        self._variables = {fold(name): variable for name, variable in recipe.variables.items()}
        for key, variable in self._inputs.items():
            expected = {"type": variable.type, "levels": variable.levels if variable.type == "ordinal" else ()}
            self._variables[key] = self._variables.get(key, UNDECLARED).model_copy(update=expected)
        if cluster := fold(recipe.data.cluster or ""):
            labels = self._variables.get(cluster, UNDECLARED).labels
            self._variables[cluster] = VariableSettings(type="nominal", labels=labels)
        #: From the key of a heading to the name that its column goes by.
        self.aliases: dict[str, str] = {}
        self.laboratory = StatedUnits(self._variables, log)
        #: By column or scale: how many cells held a missing code.
        self.coded: Counter[str] = Counter()

    def is_text(self, name: str) -> bool:
        """Whether a column's digits must be kept as they are written."""
        key, settings = fold(name), self._settings
        nominal = self._variables.get(key, UNDECLARED).type == "nominal"
        return nominal or is_id_name(key) or key in (fold(settings.id), fold(settings.item or ""))

    def typed(self, sheet: Sheet, id_name: str, timed: bool = False) -> TypedTable:
        """With `timed`, the rows are visits, and the labels in the time column become times."""
        headings = [heading for heading in sheet.cells.columns.tolist() if fold(heading) != fold(id_name)]
        names, units = self._names_and_units(sheet, headings)
        file = File(sheet.name, {fold(names[h]): sheet.written.get(h, h) for h in headings}, sheet.gathered)
        rows = sheet.cells.index.to_numpy(np.int64)
        table = TypedTable({}, {}, {}, (file,), np.zeros(len(rows), dtype=np.int64), rows)
        table.put(ID, id_name, sheet.cells[sheet.heading(id_name)].array, "text")
        plain = plain_numbers(sheet.cells)
        columns = {h: self._column(sheet, h, fold(names[h]), plain.get(h)) for h in headings}
        for heading, typed in self._with_serials_as_dates(columns, names).items():
            key = fold(names[heading])
            is_time = key == fold(self._settings.time or "")
            if is_time and timed:
                typed = self._time(sheet, heading, typed)
            table.put(key, names[heading], typed.values, typed.kind)
            table.codes[key] = typed.codes
            if is_time and typed.kind != "text":
                table.put(DATE if typed.kind == "date" else TIME, "time", typed.values)
            if fold(heading) != key:
                self.aliases.setdefault(fold(heading), names[heading])
            for doubt in typed.doubts:
                wrong = np.flatnonzero(doubt.which)
                message = table.complaint(wrong, key, doubt.message, sheet.cells[heading].iloc[wrong[0]])
                self._log.fault(TIME if is_time and timed else key, message)
        self.laboratory.convert(table, units)
        return table

    def _names_and_units(self, sheet: Sheet, headings: list[str]) -> tuple[dict[str, str], dict[str, str]]:
        """Each heading's name; and by key, the unit that the header gives for a laboratory value."""
        names = {heading: heading for heading in headings} | find_columns(self._scales, headings)
        units, headed = {}, units_in_headings(headings)
        for heading in headings:
            remark = sheet.remarks.get(sheet.written.get(heading, heading), "").strip("()[] ")
            if heading in headed:
                name, unit = headed[heading]
                names[heading], units[fold(name)] = name, unit
            elif "/" in remark and " " not in remark and analytes_named(heading):
                units[fold(heading)] = remark
        return names, units

    def _column(self, sheet: Sheet, heading: str, key: str, plain: Floats | None) -> Typed:
        """`plain` holds its numbers, if they need no reading."""
        keys = dict.fromkeys((key, fold(heading), fold(sheet.written.get(heading, heading))))
        variable = next((self._variables[k] for k in reversed(keys) if k in self._variables), UNDECLARED)
        missing = [code for k in keys for code in self._missing.get(k, ())]
        if scale := self._scale_of.get(key):
            variable = VariableSettings(type="number")
            for name, codes in self._missing.items():
                if scale_key(name) == scale_key(scale.name):
                    missing += applicable_codes(scale, key, codes)
        labels = sheet.value_labels.get(heading)
        if plain is not None and not (missing or labels or variable.type == "nominal" or variable.levels):
            return Typed(plain, "number")
        cells = sheet.cells[heading]
        if (expected := self._inputs.get(key)) and expected.levels:
            labels = _labels_for(expected, labels or {})
        elif expected and expected.flag and labels and not scale:
            variable = UNDECLARED
            if all(text.strip().casefold() in TRUTHS for text in labels.values()):
                cells = cells.astype(object).replace(dict(labels))
        typed = read_column(cells, variable, missing, sheet.decimal, self._settings, labels)
        self.coded[(scale.label or scale.name) if scale else f"`{heading}`"] += typed.coded
        if isinstance(typed.values, np.ndarray) and (infinite := np.isinf(typed.values)).any():
            self._log.notes.append(
                f"`{heading}` has {counted(infinite.sum(), 'infinite value')}, counted as missing."
            )
            return replace(typed, values=np.where(infinite, np.nan, typed.values))
        return typed

    def _with_serials_as_dates(self, columns: dict[str, Typed], names: dict[str, str]) -> dict[str, Typed]:
        """A column that its heading shows to hold dates may in turn show that others do, hence two rounds."""
        columns = dict(columns)
        for again in (False, True):
            dates = [np.asarray(typed.values) for typed in columns.values() if typed.kind == "date"]
            if again and not dates:
                break
            for heading, typed in columns.items():
                declared = self._variables.get(fold(names[heading]), UNDECLARED)
                if typed.kind == "number" and not (declared.type or declared.unit or declared.range):
                    is_origin = fold(heading) == fold(self._settings.origin or "")
                    values = serials_as_dates(np.asarray(typed.values), "date" if is_origin else heading, dates)
                    columns[heading] = typed if values is None else replace(typed, values=values, kind="date")
        return columns

    def _time(self, sheet: Sheet, heading: str, typed: Typed) -> Typed:
        """Visit labels become their times."""
        relabelled = self._settings.visit_labels and typed.kind == "number"
        if typed.kind != "text" and not typed.doubts and not relabelled:
            return self._elapsed(typed)
        missing = {label(code).strip().casefold() for code in self._missing.get(fold(heading), ())}
        labels = read_ids(sheet.cells[heading])
        labels = labels.remove_categories(
            [t for t in labels.categories if is_blank(t) or t.casefold() in missing]
        )
        times = times_of(labels.categories, self._times)
        if typed.kind != "text" and np.isnan(times).all():
            return self._elapsed(typed)
        numbers = Typed(pd.to_numeric(labels.categories.to_numpy(), errors="coerce").astype(float), "number")
        times = np.where(np.isnan(times), self._elapsed(numbers).values, times)
        values = np.r_[times, np.nan][labels.codes]
        unknown = present(labels) & np.isnan(values)
        untimed = ", ".join(labels.categories[np.isnan(times)][:12])
        message = f"is not a time. Give each of {untimed} a time under `visit_labels`, or list it as `missing`"
        return Typed(values, "number", [Unread(unknown, message)] if unknown.any() else [])

    def _elapsed(self, time: Typed) -> Typed:
        """Study days as times. A date, like a label's time, is on the timepoints' clock already."""
        if not self._settings.no_day_zero or time.kind == "date":
            return time
        days = np.asarray(time.values)
        return replace(time, values=days - (days > 0))


def _labels_for(expected: Variable, own: ValueLabels) -> ValueLabels:
    """The file's `own` labels outrank the model's codes, unless the model knows a code and not its label."""
    levels = {level.casefold(): level for level in expected.levels}
    kept = {
        code: text
        for code, text in own.items()
        if text.casefold() in levels or label(code).casefold() not in levels
    }
    return {**expected.codes, **levels, **kept}
