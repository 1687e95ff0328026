"""From a study's files to three typed tables, whatever their layout: patients, visits and medications."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from riskfold.cohort.columns import TIME, ColumnReader
from riskfold.cohort.identities import Identities
from riskfold.core.errors import DataError, suggest
from riskfold.core.recipe import Recipe, Scale, Sources
from riskfold.core.schema import Schema
from riskfold.reading.files import read_sheets
from riskfold.reading.headers import NoIdError
from riskfold.reading.layouts import items_to_columns, side_by_side, visit_key
from riskfold.reading.sheet import Sheet, fold
from riskfold.reading.table import Log, TypedTable, stacked
from riskfold.scales.catalogue import find_columns
from riskfold.scales.units import analytes, analytes_named
from riskfold.standards import in_usual_layout
from riskfold.standards.cdisc import results_by_item


class TableReader:
    """Reads `sources`. With `schema`, the columns are those of new patients for that model."""

    def __init__(
        self,
        sources: Sources,
        recipe: Recipe,
        scales: list[Scale],
        schema: Schema | None,
        log: Log,
        id_optional: bool,
    ):
        self._settings, self._scales, self._log = recipe.data, scales, log
        self._recipe = recipe
        self._rename = {fold(old): new for old, new in recipe.data.rename.items()}
        self._timepoints = {point.at: name for name, point in reversed(recipe.timepoints.items())}
        self._named = {visit_key(name): name for name in recipe.timepoints}
        self._times = {visit_key(name): point.at for name, point in recipe.timepoints.items()}
        self._times |= {visit_key(name): time for name, time in recipe.data.visit_labels.items()}
        inputs = schema.inputs if schema else ()
        stems = [v.name.removeprefix(f"{v.timepoint}.") if v.timepoint else v.name for v in inputs]
        # Inputs that may be given without their timepoint, since the model needs them at just one.
        self._bare: dict[str, str] = {}
        # Inputs that are recorded at visits, where there is no file of visits.
        self._rated: set[str] = set()
        for stem, variable in () if sources.visits else zip(stems, inputs, strict=True):
            if stem != variable.name or variable.repeated:
                self._rated.add(fold(stem))
            if stem != variable.name and stems.count(stem) == 1 and "." not in stem:
                self._bare[fold(stem)] = visit_key(variable.timepoint)
        self._columns = ColumnReader(recipe, scales, dict(zip(stems, inputs, strict=True)), log)
        self._id_required = bool(recipe.data.id) and not id_optional
        self._identities = Identities(sources, recipe.data, self._id_required, log)
        #: From the key of a heading to its column's name, with a timepoint if visits are side by side.
        self.aliases = self._columns.aliases
        #: The units that the files themselves state, after conversion.
        self.units = self._columns.laboratory.units
        #: Whether every file could be read.
        self.complete = True

        parts: dict[str, list[TypedTable]] = {"patients": [], "visits": [], "medications": []}
        for role in parts:
            for source in getattr(sources, role):
                try:
                    for belongs, table in self._read(source, role):
                        parts[belongs].append(table)
                except DataError as error:
                    log.errors.append(str(error))
                    self.complete = False
        counts = sorted(self._columns.coded.items())
        if coded := ", ".join(f"{count:,} in {name}" for name, count in counts if count):
            log.notes.append(f"Cells with a declared missing code: {coded}.")
        self.patients, self.visits, self.medications = (stacked(tables, log) for tables in parts.values())

    @property
    def id(self) -> str:
        """The name of the id column, which the files may have settled."""
        return self._identities.name

    def _read(self, source: Any, role: str) -> Iterator[tuple[str, TypedTable]]:
        try:
            sheets = read_sheets(source, self._settings, role, self._is_text)
        except NoIdError:
            if self._id_required:
                raise
            sheets = read_sheets(source, self._settings.model_copy(update={"id": ""}), role, self._is_text)
        for whole in sheets:
            self._log.notes.extend(whole.notes)
            for belongs, sheet in in_usual_layout(whole, role, self._recipe, self._log):
                yield from self._tables(self._identities.identified(self._renamed(sheet)), belongs)

    def _typed(self, sheet: Sheet, timed: bool = False) -> TypedTable:
        return self._columns.typed(sheet, self.id, timed)

    def _tables(self, sheet: Sheet, role: str) -> Iterator[tuple[str, TypedTable]]:
        settings = self._settings
        if role == "medications":
            yield role, self._typed(sheet, timed=True)
            return
        time, item, value = map(sheet.heading, (settings.time, settings.item, settings.value))
        beside = self._beside_analytes(sheet)
        if not (item and value) and (standard := results_by_item(sheet)):
            item, value, beside = item or standard.item, value or standard.value, beside | standard.kept(sheet)
        if item and value:
            visit = list(filter(None, map(sheet.heading, (self.id, settings.admission, settings.time))))
            sheet = self._renamed(items_to_columns(sheet, visit, item, value, beside))
        elif item:
            raise self._absent(sheet, "value")
        if role == "visits" and time:
            yield role, self._typed(sheet, timed=True)
            return
        reserved = map(sheet.heading, (self.id, settings.cluster, settings.origin, settings.admission))
        visits = side_by_side(
            sheet.cells.columns.difference(list(filter(None, reserved)), sort=False), self._times
        )
        if role == "visits" and settings.time and not visits:
            raise self._absent(sheet, "time")
        # New patients' ratings that have a time belong to that time, whichever timepoint the model needs.
        columns = [*sheet.cells.columns, *find_columns(self._scales, sheet.cells.columns).values()]
        if time and not visits and self._rated.intersection(map(fold, columns)):
            yield "visits", self._typed(sheet, timed=True)
            return
        for heading in () if time else sheet.cells.columns:
            at = self._bare.get(fold(heading), "")
            if at in self._times and fold(heading) not in map(fold, visits.setdefault(at, {}).values()):
                visits[at][heading] = heading
        yield from self._split(sheet, visits)

    def _beside_analytes(self, sheet: Sheet) -> dict[str, dict[str, str]]:
        """By item code: the columns for a laboratory result's unit and upper limit, and their sources."""
        unit = sheet.heading("LBSTRESU") or sheet.heading("unit")
        limit = sheet.heading("LBSTNRHI") or sheet.heading("uln")
        beside: dict[str, dict[str, str]] = {}
        usual = {name: name for test in analytes().values() for name in test.names}
        for code, name in (usual | self._rename).items():
            if analytes_named(key := fold(name)):
                sources = {f"{key}_unit": unit, "ldh_uln": limit if key == "ldh" else None}
                beside[code] = {new: source for new, source in sources.items() if source}
        return beside

    def _split(self, sheet: Sheet, visits: dict[str, dict[str, str]]) -> Iterator[tuple[str, TypedTable]]:
        """Each visit's side-by-side columns as a table of visits, and the rest as a table of patients."""
        shared = list(filter(None, map(sheet.heading, (self.id, self._settings.admission))))
        moved: list[str] = []
        for visit, stems in visits.items():
            part = self._headed(replace(sheet, cells=sheet.cells[[*shared, *stems]]), stems)
            table = self._typed(self._renamed(part), timed=True)
            stated = table.columns.get(TIME, np.full(len(table), np.nan))
            table.put(TIME, "time", np.where(np.isnan(stated), self._times[visit], stated))
            yield "visits", table
            if timepoint := self._named.get(visit, self._timepoints.get(self._times[visit])):
                moved += stems
                for key, heading in table.files[0].headings.items():
                    if heading in stems and fold(heading) != key:
                        self.aliases[fold(heading)] = f"{timepoint}.{table.names[key]}"
        yield "patients", self._typed(replace(sheet, cells=sheet.cells.drop(columns=moved)))

    def _absent(self, sheet: Sheet, setting: str) -> DataError:
        name = getattr(self._settings, setting)
        if name is None:
            return DataError(f"{sheet.name} has one row per item. Set both `item` and `value`.")
        hint = suggest(name, sheet.cells.columns)
        return DataError(f"{sheet.name} has no column `{name}`.{hint} Correct `{setting}`, or add to `rename`.")

    def _is_text(self, heading: str) -> bool:
        return self._columns.is_text(self._rename.get(fold(heading), heading))

    def _renamed(self, sheet: Sheet) -> Sheet:
        headings = sheet.cells.columns
        return self._headed(
            sheet, {old: self._rename[fold(old)] for old in headings if fold(old) in self._rename}
        )

    @staticmethod
    def _headed(sheet: Sheet, names: dict[str, str]) -> Sheet:
        return replace(
            sheet,
            cells=sheet.cells.rename(columns=names),
            written=sheet.written | {new: sheet.written.get(old, old) for old, new in names.items()},
            value_labels={names.get(old, old): labels for old, labels in sheet.value_labels.items()},
        )
