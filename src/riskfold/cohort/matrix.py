"""Any schema's predictors and markers, computed from these records' own columns."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from riskfold.cohort.laboratory import unit_mismatch
from riskfold.cohort.ratings import out_of_range, outside
from riskfold.cohort.terms import Term, UnknownNameError
from riskfold.cohort.values import Values, as_numbers
from riskfold.core.blocks import extremes, for_each
from riskfold.core.cohort import Doubt, level_codes
from riskfold.core.errors import DataError
from riskfold.core.schema import OTHER, Predictor, Schema, Variable
from riskfold.core.text import counted
from riskfold.core.types import Floats, Ints
from riskfold.expressions.evaluator import Column, evaluate, undefined
from riskfold.expressions.syntax import Expression, Name, names, parse
from riskfold.reading.cells import as_categories
from riskfold.reading.sheet import fold
from riskfold.reading.table import TypedTable, picked, present
from riskfold.scales.units import conversion

#: One of a cohort's laboratory results, or up to this share, may be impossible, and the unit still be right.
_MOST_STRAYS = 0.02


class Matrix:
    """The schema's inputs are taken from the patients in `rows`, in its units and within its ranges."""

    def __init__(self, values: Values, rows: Ints, schema: Schema) -> None:
        self._values, self._rows, self._schema = values, rows, schema
        self._is_everyone = np.array_equal(rows, np.arange(len(values.store)))
        self._variables = {variable.name: variable for variable in (*schema.derived, *schema.inputs)}
        self._derived = {variable.name: parse(variable.expression) for variable in schema.derived}
        self._terms: dict[str, Term | None] = {}
        self._errors: list[str] = []
        self._computed: set[str] = set()
        for variable in (*schema.predictors, *schema.markers):
            self._find(parse(variable.expression))
        if values.redefined:
            # What only the model's own definitions need is not asked of these patients.
            self._terms |= {one.name: None for one in schema.inputs if one.name not in self._terms}
        used = [Name(term.variable.name) for term in self._terms.values() if term]
        values.check([term for name in used for term in values.vocabulary.reached(name)], self._errors)
        self._columns = {name: self._read(name, term) for name, term in self._terms.items()}
        values.check([], self._errors)
        self._note_unusual(repeated=False)
        self._note_unusual(repeated=True)

    def columns_of(self, predictors: tuple[Predictor, ...]) -> list[Floats]:
        columns = []
        for predictor in predictors:
            expression = parse(predictor.expression)
            values = self._of_patients(expression)
            if predictor.levels:
                labels = as_categories(values)
                values = np.r_[level_codes(tuple(labels.categories), predictor.levels), np.nan][labels.codes]
            columns.append(as_numbers(values, expression))
        return columns

    def doubts(self, x: list[Floats]) -> NDArray[np.int8] | None:
        """What is amiss with each of the schema's `checked` values, given those of its predictors."""
        checked, notes = self._schema.checked, self._values.store.log.notes
        first = len(checked) - len(x)
        doubts = np.zeros((len(self._rows), len(checked)), dtype=np.int8, order="F")
        held = [(k, v) for k, v in enumerate(checked) if v.answered and v.observed and not v.repeated]
        columns = [x[k - first] if k >= first else self._measured(variable.name) for k, variable in held]
        for (k, variable), values, (low, high) in zip(held, columns, for_each(extremes, columns), strict=True):
            far = (variable.answered, variable.quartiles and variable.range)
            for limits, doubt in zip(
                (variable.observed, *far), (Doubt.UNUSUAL, Doubt.FAR, Doubt.FAR), strict=True
            ):
                if limits and (low < limits[0] or high > limits[1]):
                    doubts[outside(values, limits), k] = doubt
        for j, predictor in enumerate(self._schema.predictors):
            if not predictor.levels and len(rows := self._undefined(parse(predictor.expression), x[j])):
                doubts[rows, first + j] = Doubt.UNDEFINED
                notes.append(
                    f"`{predictor.name}` cannot be computed for {counted(len(rows), 'patient')}. A model "
                    "that uses it gives them no answer."
                )
        return doubts if doubts.any() else None

    def _of_patients(self, expression: Expression) -> Column:
        if isinstance(expression, Name) and expression.name in self._columns:
            return self._columns[expression.name]
        return evaluate(expression, self._lookup, len(self._rows))

    def _measured(self, name: str) -> Floats:
        """Unknown for an item that was not read, because its score was."""
        if name not in self._columns and name not in self._computed:
            return np.full(len(self._rows), np.nan)
        return as_numbers(self._of_patients(Name(name)), Name(name))

    def _undefined(self, expression: Expression, values: Floats) -> Ints:
        """The patients whose value is unknown through no blank, as with log(0)."""
        recorded = isinstance(expression, Name) and expression.name in self._columns
        if recorded or not np.isnan(values).any():
            return np.zeros(0, np.int64)
        parts = undefined(expression, self._lookup, len(values)).values()
        return np.flatnonzero(np.logical_or.reduce([np.zeros(len(values), bool), *parts]))

    def markers(self) -> Floats:
        """One row for each of the store's visits."""
        store = self._values.store
        position = np.full(len(store), -1)
        position[self._rows] = np.arange(len(self._rows))

        def lookup(name: str) -> Column | Expression:
            if name not in self._columns or self._is_repeated(name):
                return self._lookup(name)
            return picked(self._columns[name], position[store.visits.patient])

        expressions = [parse(marker.expression) for marker in self._schema.markers]
        return np.column_stack([as_numbers(evaluate(e, lookup, len(store.time)), e) for e in expressions])

    def _lookup(self, name: str) -> Column | Expression:
        return self._columns[name] if name in self._columns else self._derived[name]

    def _is_repeated(self, name: str) -> bool:
        return name in self._variables and self._variables[name].repeated

    def _find(self, expression: Expression) -> None:
        """Look for what the expression needs. A stored score can stand in for its items, and a cohort's own
        definition for the model's."""
        vocabulary = self._values.vocabulary
        for name in names(expression):
            if name in self._terms or name in self._computed:
                continue
            if name in self._derived:
                key = fold(vocabulary.split(name)[1])
                is_score = key in self._values.store.scale_of
                if key in self._values.redefined or (is_score and (term := vocabulary.get(name)) and term.key):
                    self._terms[name] = vocabulary[name]
                else:
                    self._computed.add(name)
                    self._find(self._derived[name])
                continue
            if self._is_repeated(name) and not self._values.store.visits.table.files:
                raise DataError(
                    f"The model follows `{name}` from visit to visit. Give `visits` too (for `riskfold "
                    "predict`, `--visits`), with a row for each."
                )
            try:
                self._terms[name] = vocabulary[name]
            except UnknownNameError as error:
                self._terms[name] = None
                if fold(name) not in self._values.optional:
                    self._errors.append(str(error))

    def _read(self, name: str, term: Term | None) -> Column:
        values, store = self._values, self._values.store
        variable, repeated = self._variables.get(name), self._is_repeated(name)
        if term is None:
            column: Column = np.full(len(store.time) if repeated else len(self._rows), np.nan)
        elif repeated:
            column = evaluate(Name(term.variable.name), lambda n: values.visit_lookup(n, True), len(store.time))
        else:
            column = values.column(term.variable.name)
            column = column if self._is_everyone else column[self._rows]
        timepoint = term.variable.timepoint if term and term.key and not values.new_patients else ""
        if term and timepoint and (store.rating(timepoint, term.key).row < 0).all():
            self._errors.append(f"`{name}` has no value for any patient. {store.describe_window(timepoint)}")
        if variable is None:
            return column
        if variable.levels:
            flag = term is not None and term.variable.flag and "1" not in variable.levels
            return self._listed(as_categories(column, flag), variable)
        return column if term is None else self._in_range(column, variable, term)

    def _listed(self, column: pd.Categorical, variable: Variable) -> pd.Categorical:
        """A category that the model does not list is unknown, unless the model pools rare ones."""
        known = {level.casefold() for level in variable.levels}
        unlisted = [text for text in column.categories if text.casefold() not in known]
        if count := column.isin(unlisted).sum():
            cases = counted(count, "visit" if variable.repeated else "patient")
            self._values.store.log.notes.append(
                f"`{variable.name}` has a rare or unknown category for {cases}. "
                f"It counts as {f'`{OTHER}`' if OTHER in known else 'missing'}. Those known are "
                f"{', '.join(variable.levels[:8])}{', ...' if len(variable.levels) > 8 else ''}."
            )
        return column if OTHER in known else column.remove_categories(unlisted)

    def _in_range(self, column: Column, variable: Variable, term: Term) -> Floats:
        if isinstance(column, pd.Categorical) or not self._holds_numbers(variable, term):
            if not len(filled := np.flatnonzero(present(column))):
                return np.full(len(column), np.nan)
            if not isinstance(column, pd.Categorical):
                dates = pd.Categorical(pd.to_datetime(column, unit="D").strftime("%Y-%m-%d"))
                column = dates if term.date else as_categories(column, flag=True)
            raise DataError(self._complaint(filled, column, variable, term, "is not a number. Correct it"))
        unit, store = term.variable.unit, self._values.store
        factor = conversion(variable, unit) if unit and variable.unit else 1.0
        if factor is None:
            raise DataError(f"`{variable.name}` is in {unit}, and the model needs {variable.unit}. Convert it.")
        converted = column if factor == 1 else np.round(column * factor, 10)
        if mismatch := unit_mismatch(variable, term.key, converted, store.stated_units.get(term.key, "")):
            message = mismatch.message(variable, self._values.vocabulary.split(variable.name)[1])
            (self._errors if mismatch.certain else store.log.notes).append(message)
        wrong = self._outside(converted, variable, variable.range) if variable.range else self._rows[:0]
        if len(wrong) and not _are_strays(wrong, converted, variable):
            message = out_of_range(variable, converted[wrong[0]])
            self._errors.append(self._complaint(wrong, column, variable, term, message))
        return converted

    def _outside(self, column: Floats, variable: Variable, limits: tuple[float, float]) -> Ints:
        """A repeated column holds the visits of other patients too, which do not count."""
        rows = outside(column, limits)
        return rows[np.isin(self._values.store.visits.patient[rows], self._rows)] if variable.repeated else rows

    def _note_unusual(self, repeated: bool) -> None:
        store, split = self._values.store, self._values.vocabulary.split
        held = [
            (variable, variable.observed, column)
            for name, column in self._columns.items()
            if (variable := self._variables.get(name)) and variable.observed and variable.repeated == repeated
            if isinstance(column, np.ndarray) and fold(split(name)[1]) not in store.scale_of
        ]
        ends = for_each(extremes, [column for _, _, column in held])
        for (variable, (low, high), column), (least, most) in zip(held, ends, strict=True):
            if (least < low or most > high) and (count := len(self._outside(column, variable, (low, high)))):
                cases = counted(count, "visit" if repeated else "patient")
                store.log.notes.append(
                    f"`{variable.name}` is outside the range of the model's own patients, {low:g} to {high:g}, "
                    f"for {cases}. Check its unit and missing codes."
                )

    def _holds_numbers(self, variable: Variable, term: Term) -> bool:
        """Dates and yes or no are stored as numbers, but cannot stand for a measurement."""
        holder = self._values.store.holder(term.key, term.variable.timepoint) if term.key else None
        kind = holder.table.kinds[term.key] if holder else "number"
        highest = (variable.range or variable.observed or (0, 1))[1]
        return kind != "date" and (kind != "flag" or highest <= 1)

    def _complaint(self, wrong: Ints, column: Column, variable: Variable, term: Term, message: str) -> str:
        store = self._values.store
        if not term.key:
            return f"The derived value `{variable.name}`: `{column[wrong[0]]}` {message}."
        table: TypedTable = store.visits.table
        rows = wrong
        if not variable.repeated:
            table, cells = store.cells(term.key, term.variable.timepoint)
            rows = cells[self._rows[wrong]]
        return table.complaint(rows, term.key, message, column[wrong[0]])


def _are_strays(wrong: Ints, values: Floats, variable: Variable) -> bool:
    """Whether a few impossible laboratory results cost only their own patients an answer, and stop nobody."""
    held = variable.quartiles and variable.answered and not variable.repeated
    count = present(values).sum()
    return bool(held) and len(wrong) <= max(_MOST_STRAYS * count, count > 1)
