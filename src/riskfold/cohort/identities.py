"""Whose each row of each file is: by the id column or, where each row is a patient, by counting rows."""

from riskfold.core.errors import DataError, suggest
from riskfold.core.recipe import DataSettings, Sources
from riskfold.reading.rows import evident_id, with_ids, with_row_numbers
from riskfold.reading.sheet import Sheet, fold, look_alike
from riskfold.reading.table import Log

#: The name of the id where rows are counted.
_COUNT = "id"


class Identities:
    """Unless the id is `required`, the first sheet settles how patients are named in all of them."""

    def __init__(self, sources: Sources, settings: DataSettings, required: bool, log: Log) -> None:
        #: The heading of the id column.
        self.name = settings.id
        self._settings, self._log, self._settled = settings, log, required
        self._only_patients = not (sources.visits or sources.medications)
        self._counted: list[Sheet] = []

    def identified(self, sheet: Sheet) -> Sheet:
        """With an id in each row, and without second columns of one name and rows that are not records."""
        sheet, repeated = sheet.without_repeated_headings()
        for name in repeated:
            self._log.fault(fold(name), f"{sheet.name} has two columns named `{name}`. Rename one.")
        heading = sheet.heading(self.name)
        if heading is None and not self._settled:
            heading = evident_id(sheet)
            if heading is None and self._has_a_row_each(sheet):
                return self._numbered(sheet)
            if heading and self.name and fold(self.name) != _COUNT:
                self._log.notes.append(f"There is no column `{self.name}`, so `{heading}` names the patients.")
            self.name = heading or self.name
        if self._counted:
            return self._numbered(sheet)
        if heading is None:
            raise self._no_id(sheet)
        self._settled = True
        return with_ids(sheet, heading, self._log)

    def _has_a_row_each(self, sheet: Sheet) -> bool:
        return self._only_patients and not any(map(sheet.heading, (self._settings.time, self._settings.item)))

    def _numbered(self, sheet: Sheet) -> Sheet:
        if not self._counted and self.name and fold(self.name) != _COUNT:
            self._log.notes.append(f"There is no column `{self.name}`, so the rows are counted from 1.")
        self.name, self._settled = _COUNT, True
        sheet = with_row_numbers(sheet, _COUNT, sum(len(other.cells) for other in self._counted), self._log)
        self._counted.append(sheet)
        first = self._counted[0]
        if not look_alike(*({fold(name) for name in one.cells.columns} - {_COUNT} for one in (first, sheet))):
            raise DataError(
                f"{first.name} and {sheet.name} have different columns, and no id to join their rows by. Give "
                "both a column that names the patient, and set `id` to it."
            )
        return sheet

    def _no_id(self, sheet: Sheet) -> DataError:
        remedy = "set `id` (for `riskfold predict`, `--id`) to the column that names the patient"
        if not self.name:
            return DataError(f"The rows of {sheet.name} must be matched to patients, so {remedy}.")
        hint = suggest(self.name, sheet.cells.columns)
        return DataError(f"{sheet.name} has no column `{self.name}`.{hint} Add it, or {remedy}.")
