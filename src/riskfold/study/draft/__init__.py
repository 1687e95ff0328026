"""A first study file, drafted from what the data appear to hold, and tried on them before it is written."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from riskfold.cohort.endings import UnexplainedEndingError
from riskfold.cohort.medication import LABELS
from riskfold.cohort.records import Records
from riskfold.core.errors import RiskfoldError, StudyError
from riskfold.core.recipe import DataSettings, OutcomeSettings
from riskfold.expressions.syntax import Name, unparse
from riskfold.methods import DEFAULT_METHOD
from riskfold.outcomes import KINDS
from riskfold.reading.toml_text import setting, written
from riskfold.study.draft import data
from riskfold.study.draft.cells import doubted_settings, order_of_dates
from riskfold.study.draft.columns import Column, cluster_of, own_columns
from riskfold.study.draft.files import Guess, tables_in
from riskfold.study.draft.outcomes import Proposal, competing_lines, likely_outcome, other_event
from riskfold.study.draft.predictors import NO_TWO_VALUES, reasons_against
from riskfold.study.draft.scales import main_values, scales_in
from riskfold.study.draft.schedule import Schedule
from riskfold.study.mistakes import validated
from riskfold.study.refusals import refused_predictors
from riskfold.study.settings import Settings, cohort_in
from riskfold.validation.settings import ValidationSettings

_MOST_PREDICTORS = 60


def draft_study(files: Sequence[str | PathLike[str]], folder: Path, encoding: str | None = None) -> str:
    """The text of a study file that will be saved in `folder`."""
    if not files:
        raise StudyError("Name at least one data file.")
    draft = _Draft(*_read(list(map(Path, files)), encoding), folder)
    # What stops the whole study is for `check` to explain, with its rows.
    with suppress(RiskfoldError):
        study = draft.settings()
        records = cohort_in(study, study.data, ("data",), folder).read()
        draft.ask_about_endings(records)
        study = draft.settings()
        used = dict.fromkeys(study.outcomes, study.predictors)
        refused = refused_predictors(records, study.predictors, study.outcomes, used)
        for name in study.predictors:
            if name in refused:
                draft.reasons[name] = "refused as it is: put it back, and `riskfold check` says why"
            elif pd.Series(records.column(name)).nunique() < 2:
                draft.reasons[name] = NO_TWO_VALUES
    return draft.text()


def _read(paths: list[Path], encoding: str | None) -> tuple[list[Guess], dict[str, Any]]:
    """The tables, and the settings for reading them that the data themselves show to be needed."""
    settings = DataSettings(encoding=encoding)
    files = [table for path in paths for table in tables_in(path, settings)]
    needed = doubted_settings([file.reading for file in files])
    needed.pop("decimal", None)
    if needed.pop("dates", None) and (order := order_of_dates([(f.sheet, f.reading) for f in files], settings)):
        needed["dates"] = order
    if needed:
        files = [
            table for path in paths for table in tables_in(path, DataSettings(encoding=encoding, **needed))
        ]
    return files, needed | ({"encoding": encoding} if encoding else {})


class _Draft:
    def __init__(self, files: list[Guess], needed: dict[str, Any], folder: Path) -> None:
        self._files, self._needed, self._folder = files, needed, folder
        self._tables = [file for file in files if not file.drugs]
        self._scales = scales_in(self._tables)
        self._schedule = Schedule(self._tables)
        columns = own_columns(self._tables, self._scales)
        self._cluster = cluster_of(columns)
        ratings = self._ratings()
        totals = [name for name, repeated in ratings.items() if repeated and name.endswith("_total")]
        self._outcome = likely_outcome(columns, totals, self._schedule)
        self._other = other_event(columns, self._schedule, self._outcome)

        #: By expression: why it is left out, or nothing for a predictor.
        self.reasons = {self._at_start(name, repeated): "" for name, repeated in ratings.items()}
        self._columns: dict[str, Column] = {}
        for column, reason in reasons_against(columns, self._outcome).items():
            if not reason and self._schedule.is_recorded_later(column.file, column.heading):
                reason = f"not recorded by `{self._schedule.start}`"
            if column is not self._cluster and not column.bookkeeping:
                name = self._at_start(column.name, column.repeated and not column.is_id)
                self.reasons[name], self._columns[name] = reason, column
        if len(self._tables) < len(files) and not data.unknown_drugs(files):
            self.reasons |= {name: "" for name in LABELS if name != "antipsychotics"}
        for name in self._predictors[_MOST_PREDICTORS:]:
            self.reasons[name] = f"a draft has at most {_MOST_PREDICTORS} predictors"

    @property
    def _predictors(self) -> list[str]:
        return [name for name, reason in self.reasons.items() if not reason]

    def settings(self) -> Settings:
        return validated(Settings, tomllib.loads(self.text()), ())

    def ask_about_endings(self, records: Records) -> None:
        """Add `competing` where `check` would ask for it."""
        for outcome in filter(None, (self._outcome, self._other)):
            settings = OutcomeSettings(type=outcome.type, **tomllib.loads("\n".join(outcome.lines)))
            try:
                records.with_outcome(outcome.name, settings)
            except UnexplainedEndingError as error:
                outcome.lines.extend(competing_lines(error.condition))
            except RiskfoldError:
                pass

    def _ratings(self) -> dict[str, bool]:
        """The scales' values, and whether each is rated at visits."""
        return {
            name: bool(file.time or file.side_by_side)
            for scale in self._scales
            for file in self._tables
            for name in main_values(file, scale)
        }

    def _at_start(self, name: str, repeated: bool) -> str:
        start = self._schedule.start
        return unparse(Name(f"{start}.{name}" if repeated and start else name))

    def text(self) -> str:
        columns = [self._columns[name] for name in self._predictors if name in self._columns]
        timepoints = self._schedule.timepoints
        sections = [
            [
                "# A draft, guessed from the data. Read each line, then run `riskfold check` on this file.",
                setting("title", self._files[0].path.stem),
                "# " + setting("population", "Adults who ...", "whom the model is for, in words"),
            ],
            [
                "# Keep only what is known when the prediction is made.",
                "predictors = [",
                *(f"    {written(name)}," for name in self._predictors),
                *(f"    # {written(name)},  # {reason}" for name, reason in self.reasons.items() if reason),
                "]",
            ],
            ["[data]", *self._data_lines()],
            data.drug_lines(self._files),
            [
                "[variables]  # what the data do not tell, as in: sex = "
                '{ label = "Sex", labels = { 1 = "female", 2 = "male" } }',
                *data.variable_lines(columns),
            ],
            ["[timepoints]  # the rating nearest `at` inside `window`"] * bool(timepoints)
            + [setting(name, point.model_dump(exclude_none=True)) for name, point in timepoints.items()],
            _outcome_lines(self._outcome),
            _other_lines(self._other),
            _model_lines(self._outcome, [column for column in columns if column.repeated]),
            _validation_lines(self._outcome),
        ]
        return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"

    def _data_lines(self) -> list[str]:
        lines = [*data.file_lines(self._files, self._folder), *data.layout_lines(self._files, self._schedule)]
        follow_up = self._outcome.follow_up if self._outcome else None
        unit = follow_up.unit if follow_up else ""
        if any(file.time for file in self._files) and self._schedule.unit in ("day", "week", "month", "year"):
            unit = f"{self._schedule.unit}s"
        if unit:
            lines.append(setting("time_unit", unit))
        elif follow_up:
            lines.append("# " + setting("time_unit", "days", "or months or years: the data do not say which"))
        if self._cluster:
            lines.append(setting("cluster", self._cluster.name, "each is also left out in turn"))
        return (
            lines + data.reading_lines(self._files, self._needed) + data.value_lines(self._tables, self._scales)
        )


def _outcome_lines(outcome: Proposal | None) -> list[str]:
    if outcome is None:
        return [
            "# No column looks like an outcome. Say what to predict, and remove the # before these lines.",
            *("# [outcomes.outcome]", '# type = "binary"', '# value = "COLUMN"'),
        ]
    label = "# " + setting("label", "Relapse", "what the report and the calculator should call it")
    heading = f"[outcomes.{outcome.name}]  # what to predict"
    return [heading, label, setting("type", outcome.type), *outcome.lines]


def _other_lines(other: Proposal | None) -> list[str]:
    if other is None:
        return []
    lines = ["[outcomes.other]", setting("type", other.type), *other.lines]
    return ["# The data hold another event. To predict it too, remove the first # of these lines."] + [
        f"# {line}" for line in lines
    ]


def _validation_lines(outcome: Proposal | None) -> list[str]:
    if outcome is None or not 2 <= outcome.fewest < ValidationSettings().folds:
        return []
    return ["[validation]", setting("folds", outcome.fewest, "too few patients of one kind for more")]


def _model_lines(outcome: Proposal | None, repeated: list[Column]) -> list[str]:
    if outcome is None:
        return []
    lines = ["[models.gam]  # one smooth curve for each predictor", setting("method", DEFAULT_METHOD), ""]
    lines += ["[models.regression]", setting("method", KINDS[outcome.type].comparator)]
    markers = [
        column for column in repeated if column.kind == "number" and not column.is_whole and column.file.time
    ]
    if outcome.follow_up and markers:
        joint = ["[models.joint]  # updates the risk at every visit", setting("method", "joint")]
        lines += ["", *(f"# {line}" for line in (*joint, setting("marker", markers[0].text)))]
    return lines
