"""Predictions for new patients, from a model file or a published rule."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskfold.cohort.build import build_records
from riskfold.cohort.records import Records
from riskfold.core.cohort import Cohort
from riskfold.core.errors import DataWarning, RiskfoldError
from riskfold.core.recipe import Sources
from riskfold.core.text import counted
from riskfold.core.types import Floats, Ints, as_tuple
from riskfold.modelfile.blanks import if_known
from riskfold.modelfile.file import ModelFile
from riskfold.modelfile.points import Points
from riskfold.modelfile.remarks import remarks
from riskfold.outcomes import KINDS
from riskfold.reading.table import as_texts

Table = str | PathLike[str] | pd.DataFrame
Columns = dict[str, Any]

#: Tells a file of earlier predictions from any other.
PREDICTIONS_HEADER = (
    rb'[^,\n]*(,landmark,horizon)?(,risk|,mean|(,p_[^,\n]+|,"p_(?:[^"\n]|"")+"){2,})'
    rb"(,(lower|upper|competing_risk|group|points|chance_above|if_known_\w+|"
    rb"missing|unusual|reason|model_from\w+))*\n"
)
#: The columns that only some patients need, in their order, with what the other patients have there.
_BLANKS = {
    **dict.fromkeys(("if_known_low", "if_known_high"), np.array([np.nan])),
    **dict.fromkeys(("missing", "unusual", "reason"), np.array([""], dtype=object)),
}
#: Patients are scored this many at a time, which bounds the memory of a score's probabilities.
_BATCH = 20_000


def load_model(model: str | PathLike[str]) -> "FittedModel":
    """Open a model file, or a published rule by its name."""
    path = Path(model)
    if not path.is_file():
        from riskfold.methods.rules.published import PUBLISHED, published_model

        if str(model).lower() in PUBLISHED:
            return FittedModel(published_model(str(model).lower()))
        if not path.suffix:
            raise RiskfoldError(
                f"`{model}` is neither a model file nor a published rule ({', '.join(PUBLISHED)})."
            )
    return FittedModel(ModelFile.read(path))


@dataclass(frozen=True, repr=False)
class FittedModel:
    """A model that is ready for new patients. Get one from `load_model`, or from a run's `models`."""

    file: ModelFile

    def predict(
        self,
        patients: Table | Sequence[Table] | None = None,
        visits: Table | Sequence[Table] | None = None,
        *,
        medications: Table | Sequence[Table] | None = None,
        landmark: float | None = None,
        horizon: float | None = None,
        above: float | None = None,
        **layout: Any,
    ) -> pd.DataFrame:
        """A row for each patient, in order of id, from tables laid out like the study's.

        For a time to event there is a row for each of the study's horizons, or for `horizon` alone. The
        risk is that of an event within it after `landmark`: by default the study's first or, for a model
        that follows a marker, the patient's last visit. For a score, `above` adds the chance of a higher one.
        For categories, the chance of each level is in a column `p_LEVEL`.

        `layout` replaces keys of the study's `[data]`, such as `id` or `decimal`. What was odd in the data
        is raised as a `DataWarning`.

        Further columns appear where any patient needs them. One who gets no answer has a `reason`. `unusual`
        names values a little beyond those that the model has seen, and `missing` the predictors that are
        unknown. `if_known_low` and `if_known_high` say how far the answer could move if those were known.
        """
        columns = _joined(self.answers(patients, visits, medications, landmark, horizon, above, layout))
        heading, ids = next(iter(columns.items()))
        table = pd.DataFrame(columns | {heading: as_texts(ids)})
        return table.astype({"points": "Int64"}) if isinstance(self.file.block, Points) else table

    def answers(
        self,
        patients: Table | Sequence[Table] | None,
        visits: Table | Sequence[Table] | None,
        medications: Table | Sequence[Table] | None,
        landmark: float | None,
        horizon: float | None,
        above: float | None,
        layout: dict[str, Any],
    ) -> list[Columns]:
        """The table of `predict` in parts, as plain arrays, which are quicker to write. Ids may be numbers."""
        file = self.file
        if patients is None and visits is None:
            raise RiskfoldError("There is nobody to predict for. Give `patients`, `visits` or both.")
        options = KINDS[file.target.type].predict_options
        if "horizon" not in options and (landmark, horizon) != (None, None):
            raise RiskfoldError(
                "Only a model of a time to event takes a landmark or a horizon. Leave them out."
            )
        if "above" not in options and above is not None:
            raise RiskfoldError("Only a model of a score takes `above`. Leave it out.")
        sources = Sources(patients=_tables(patients), visits=_tables(visits), medications=_tables(medications))
        optional = {variable.name for variable in file.variables.inputs} - file.needed_names()
        data = file.recipe.data.for_new_files(layout)
        optional |= set() if "id" in layout else {data.id}
        recipe = file.recipe.model_copy(update={"data": data})
        records = build_records(sources, recipe, schema=file.variables, optional=optional)
        cohort, columns = records.in_columns(file.variables)
        for problem in records.problems:
            warnings.warn(problem, DataWarning, stacklevel=3)
        batches = self._batches(cohort, landmark, horizon)
        self._warn_of_onsets(records, batches)
        parts = _alike([self._columns(_batch(cohort, columns, rows), at, above) for rows, at in batches])
        patients_of = [rows.repeat(1 if at is None else len(at)) for rows, at in batches]
        if cohort.visits is not None:
            order = np.argsort(patient := np.concatenate(patients_of), kind="stable")
            parts = [{heading: values[order] for heading, values in _joined(parts).items()}]
            patients_of = [patient[order]]
        return [self._finished(records, *pair) for pair in zip(patients_of, parts, strict=True)]

    def _finished(self, records: Records, patient: Ints, columns: Columns) -> Columns:
        name, ids = records.recipe.data.id, records.values.store.ids[records.rows[patient]]
        columns = {"id" if name in columns else name: ids, **columns}
        if isinstance(self.file.block, Points):
            columns["points"] = pd.array(columns["points"], "Int64")
        if self.file.context.simulated:
            columns["model_from_simulated_data"] = np.ones(len(patient), dtype=bool)
        return columns

    def _columns(self, cohort: Cohort, windows: Floats | None, above: float | None) -> Columns:
        file = self.file
        coverage = file.model.coverage(cohort, windows)
        prediction = file.model.evaluate(cohort, windows, coverage)
        # A rule may give a group without a risk.
        answer = prediction.value if prediction.group is None else prediction.group
        levels = file.target.levels
        unanswered = np.isnan(answer[:, 0] if levels else answer).reshape(len(cohort), -1)
        columns = KINDS[file.target.type].prediction_columns(prediction, windows, levels)
        if above is not None:
            columns["chance_above"] = file.block.chance_above(cohort, above) + 0 * answer  # type: ignore[union-attr]
        if isinstance(file.block, Points):
            columns["points"] = np.where(unanswered, np.nan, file.block.totals(cohort.x)[:, None]).ravel()
        columns |= remarks(file, cohort, windows, coverage, unanswered)
        if "missing" in columns and not levels:
            low, high = if_known(file.model, cohort, windows, prediction.value)
            columns |= {"if_known_low": low.ravel(), "if_known_high": high.ravel()}
        return columns

    def _batches(self, cohort: Cohort, landmark: float | None, horizon: float | None) -> list[tuple[Any, Any]]:
        """Rows, and the windows at which to predict for them."""
        target = self.file.target
        landmarks = np.full(len(cohort), min(target.landmarks, default=0.0) if landmark is None else landmark)
        horizons = target.horizons if horizon is None else (horizon,)
        if landmark is None and cohort.visits is not None:
            np.maximum.at(landmarks, cohort.visits.patient, cohort.visits.time)
        if target.horizons:
            self._check_window(landmark, horizon)
        groups = [np.arange(len(cohort))]
        if cohort.visits is not None:
            order = np.argsort(landmarks, kind="stable")
            groups = np.split(order, np.flatnonzero(np.diff(landmarks[order])) + 1)
        return [
            (rows, np.array([(landmarks[rows[0]], u) for u in horizons]) if horizons else None)
            for group in groups
            for rows in np.split(group, range(_BATCH, len(group), _BATCH))
        ]

    def _warn_of_onsets(self, records: Records, batches: list[tuple[Any, Any]]) -> None:
        """A risk supposes that the patient is still free of the event, which their ratings may contradict."""
        if not (condition := self.file.target.onset):
            return
        try:
            onset = np.asarray(records.column(f"first_time({condition})"))
        except RiskfoldError:  # The model itself may not need the columns that define its event.
            return
        if count := sum(int((onset[rows] <= windows[0, 0]).sum()) for rows, windows in batches):
            message = (
                f"The ratings of {counted(count, 'patient')} already meet `{condition}` by the landmark. "
                "They have had the event, so their risks do not apply."
            )
            warnings.warn(message, DataWarning, stacklevel=4)

    def _check_window(self, landmark: float | None, horizon: float | None) -> None:
        first, last = self.file.follow_up()
        if horizon is not None and not horizon > 0:
            raise RiskfoldError("The horizon must be above zero.")
        if landmark is not None and not landmark >= first:
            raise RiskfoldError(
                f"This model predicts from time {first:g} on. Give a landmark no earlier than that."
            )
        end = (first if landmark is None else landmark) + (horizon or min(self.file.target.horizons))
        if end > last:
            raise RiskfoldError(
                f"The landmark and horizon reach time {end:g}, but this model's patients were followed only to "
                f"about {last:g}. Give a shorter horizon, in the study's unit of time."
            )

    def __repr__(self) -> str:
        file = self.file
        origin = "SIMULATED patients" if file.context.simulated else "patients"
        what = f"{file.method} model of {file.target.label}"
        return f"<{file.name}: {what}, from {file.context.patients:,} {origin}>"

    def _repr_html_(self) -> str:
        file, needed = self.file, self.file.needed_names()
        rows = [("Inputs", ", ".join(v.title for v in file.variables.inputs if v.name in needed))]
        for validation in file.context.validations:
            figures = [
                f"{name} {f.estimate:.2f}" for name, f in validation.figures.items() if f.estimate is not None
            ]
            rows.append((validation.setting, "; ".join(figures)))
        cells = "".join(f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in rows)
        return f"<p><strong>{escape(repr(self)[1:-1])}</strong></p><table>{cells}</table>"


def _batch(cohort: Cohort, columns: list[Floats], rows: Ints) -> Cohort:
    """These patients, with `x` held column by column, unless kernels will follow their visits."""
    x = np.empty((len(columns), len(rows)))
    for own, column in zip(x, columns, strict=True):
        own[:] = column.take(rows)
    return replace(cohort.take(rows), x=x.T if cohort.visits is None else np.ascontiguousarray(x.T))


def _alike(batches: list[Columns]) -> list[Columns]:
    """A batch has only the columns that its own patients need. In the others they are blank."""
    found = dict.fromkeys(heading for batch in batches for heading in batch)
    headings = [heading for heading in found if heading not in _BLANKS]
    headings += [heading for heading in _BLANKS if heading in found]

    def part(batch: Columns, heading: str) -> Any:
        return batch[heading] if heading in batch else _BLANKS[heading].repeat(len(batch[headings[0]]))

    return [{heading: part(batch, heading) for heading in headings} for batch in batches]


def _joined(parts: list[Columns]) -> Columns:
    return {heading: np.concatenate([part[heading] for part in parts]) for heading in parts[0]}


def _tables(given: Any) -> tuple[Any, ...]:
    listed = () if given is None else as_tuple(given)
    return tuple(item if isinstance(item, pd.DataFrame) else Path(item) for item in listed)
