"""From predictors as written to a schema that stands alone: inputs, derived values and labels."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskfold.cohort.formulas import Written, factors_of, ingredients_of
from riskfold.cohort.laboratory import as_measured
from riskfold.cohort.terms import Term
from riskfold.cohort.values import Values
from riskfold.core.errors import DataError, LimitError, StudyError
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.ranges import with_ranges
from riskfold.core.schema import OTHER, Factor, Knots, Predictor, Schema, Variable
from riskfold.core.text import unit_text
from riskfold.core.types import Ints
from riskfold.expressions.evaluator import TRANSFORMS, Column
from riskfold.expressions.syntax import Call, Expression, Name, names, parse, rewrite, unparse
from riskfold.expressions.words import name_in_words
from riskfold.reading.sheet import fold

MAX_CATEGORIES = 1_000

_SIGNS = {"<": "<", "<=": "≤", ">": ">", ">=": "≥"}


class _Entry(NamedTuple):
    """A predictor as written. `term` numbers the text that it came from: factors that share it are crossed."""

    name: str
    family: str
    item: str
    knots: Knots | None
    term: int


class SchemaBuilder:
    """Describes variables as the patients in `rows` have them."""

    def __init__(self, values: Values, rows: Ints) -> None:
        self._values, self._vocabulary, self._rows = values, values.vocabulary, rows
        self._inputs: dict[str, Variable] = {}
        self._derived: dict[str, Predictor] = {}

    def build(self, predictors: Sequence[str], markers: Sequence[str]) -> Schema:
        written = self._entries(predictors)
        resolved = self._values.resolve_all(
            [parse(entry.name) for entry in written] + list(map(parse, markers))
        )
        columns: dict[Expression, Predictor] = {}
        crossed: dict[int, list[Written]] = {}
        for entry, expression in zip(written, resolved, strict=False):
            if expression not in columns:
                self._collect(expression, entry.name, repeated=False)
                columns[expression] = self._predictor(entry.name, expression, entry.family, entry.item)
            if entry.knots is not None:
                columns[expression] = _as_spline(columns[expression], entry.knots)
            crossed.setdefault(entry.term, []).append(Written(expression, entry.knots))
        ingredients = self._ingredients(columns)
        series = []
        for name, expression in zip(markers, resolved[len(written) :], strict=True):
            self._collect(expression, name, repeated=True)
            if not self._is_repeated(expression):
                raise StudyError(
                    f"The marker `{name}` does not change between visits. Name a column of `visits`."
                )
            variable = self._observed(self._described(name, expression), self._of_visits(expression))
            series.append(Predictor(**dict(variable) | {"expression": unparse(expression), "repeated": True}))
        return Schema(
            inputs=tuple(self._inputs.values()),
            derived=tuple(self._derived.values()),
            predictors=tuple(columns.values()),
            markers=tuple(series),
            ingredients=ingredients,
            interactions=_interactions(list(crossed.values())),
        )

    def _entries(self, predictors: Sequence[str]) -> list[_Entry]:
        def is_category(name: str) -> bool:
            term = self._vocabulary.get(name)
            return term is not None and bool(term.variable.levels)

        entries = []
        expanded = [entry for text in predictors for entry in self._expanded(text.strip())]
        for term, (text, family, item) in enumerate(expanded):
            whole = parse(text)
            for value, knots in factors_of(whole, is_category):
                own = (text, family, item) if value == whole else (unparse(value), "", "")
                entries.append(_Entry(*own, knots, term))
        return entries

    def _predictor(self, name: str, expression: Expression, family: str = "", item: str = "") -> Predictor:
        entered = self._inputs.get(expression.name) if isinstance(expression, Name) else None
        variable = self._vocabulary[entered.name].variable if entered else self._described(name, expression)
        fields = {"name": name, "expression": unparse(expression), "family": family, "item": item}
        if entered and entered.observed and not entered.repeated and entered.range == variable.range:
            ranges = {"observed": entered.observed, "usual": entered.usual, "whole": entered.whole}
        else:
            ranges = vars(
                self._observed(variable.model_copy(update={"name": name}), self._of_patients(expression))
            )
        # A function of one value is held to that value's range, so that `age ^ 2` allows what `age` does.
        limits = {} if len(names(expression)) > 1 else {"answered": None}
        return Predictor.model_validate(vars(variable) | ranges | fields | limits)

    def _ingredients(self, columns: dict[Expression, Predictor]) -> tuple[Predictor, ...]:
        """Mark the predictors that are computed from filled values, and describe the further values needed.

        A scale's score counts as measured, as a file may hold it without its items.
        """
        scores = self._values.store.scale_of
        derived = {
            name: parse(value.expression)
            for name, value in self._derived.items()
            if fold(self._vocabulary.split(name)[1]) not in scores
        }
        needed: dict[Name, None] = {}
        for expression, inputs in zip(list(columns), ingredients_of(list(columns), derived), strict=True):
            if inputs and not columns[expression].levels:
                rests_on = tuple(unparse(Name(name)) for name in inputs)
                columns[expression] = columns[expression].model_copy(update={"rests_on": rests_on})
                needed |= dict.fromkeys(map(Name, inputs))
        return tuple(self._predictor(unparse(name), name) for name in needed if name not in columns)

    def _expanded(self, text: str) -> list[tuple[str, str, str]]:
        """The name, family and item of each predictor that `text` stands for."""
        vocabulary, store = self._vocabulary, self._values.store
        if store.is_heading(text) and not text.isidentifier() and not vocabulary.split(text)[0]:
            return [(unparse(Name(text)), "", "")]
        expression = parse(text)
        wholes = {name: scale for name in names(expression) if (scale := vocabulary.whole_scale(name))}
        if not wholes:
            return [(text, "", "")]
        scale, *others = {scale.name: scale for scale in wholes.values()}.values()
        if others:
            raise StudyError(f"`{text}` names two whole scales. Give each a predictor of its own.")

        def with_item(code: str) -> str:
            def swap(part: Expression) -> Expression:
                if isinstance(part, Name) and part.name in wholes:
                    return Name(part.name.removesuffix(vocabulary.split(part.name)[1]) + code)
                return part

            return unparse(rewrite(expression, swap))

        return [
            (with_item(item.code), text, item.code) for item in scale.items if store.holder(fold(item.code))
        ]

    def _described(self, name: str, expression: Expression) -> Variable:
        vocabulary = self._vocabulary
        variable = vocabulary.describe(name, expression)
        match expression:
            case Call(function, (Name(only),)) if function in TRANSFORMS:
                if known := vocabulary[only].variable.label:
                    return variable.model_copy(update={"label": f"{function}({known})"})
            case Call("-", (Name(first), Name(second))):
                (start, stem), (end, other) = vocabulary.split(first), vocabulary.split(second)
                if start and end and stem == other:
                    source, timepoints = vocabulary[first].variable, self._values.store.recipe.timepoints
                    rises = timepoints[start].at > timepoints[end].at
                    start, end = name_in_words(start), name_in_words(end)
                    what = source.title.removesuffix(f" at {start}")
                    label = (
                        f"Rise in {what} from {end} to {start}"
                        if rises
                        else f"Drop in {what} from {start} to {end}"
                    )
                    span = source.range and source.range[1] - source.range[0]
                    limits = (-span, span) if span else None
                    return variable.model_copy(update={"label": label, "unit": source.unit, "range": limits})
            case Call(operator, (Name(only), float() as cut)) if operator in _SIGNS:
                source = vocabulary[only].variable
                if not source.levels:
                    title = source.label or name_in_words(source.name)
                    label = f"{title} {_SIGNS[operator]} {cut:.10g} {unit_text(source.unit)}".rstrip()
                    return variable.model_copy(update={"label": label})
        return variable

    def _collect(self, expression: Expression, written: str, repeated: bool) -> None:
        """Add what the expression needs, each derived value after those that it uses."""
        for name in names(expression):
            term = self._vocabulary[name]
            if name in self._inputs or name in self._derived:
                continue
            if term.date or term.sustained:
                raise StudyError(
                    f"`{written}` rests on dates or on a series of visits. Name it under [derived], as in "
                    'age = "(admitted - born) / 365.25", so that a calculator can ask for that value.'
                )
            if term.expression is not None and not term.entered:
                self._collect(term.expression, written, repeated)
                fields = dict(self._variable(term, repeated)) | {"expression": unparse(term.expression)}
                self._derived[name] = Predictor(**fields)
            else:
                self._inputs[name] = self._variable(term, repeated)

    def _variable(self, term: Term, in_marker: bool) -> Variable:
        name = Name(term.variable.name)
        variable = term.variable
        if in_marker and self._is_repeated(name):
            variable = variable.model_copy(update={"repeated": True})
            recorded = self._values.visit_lookup(name.name)
            values = recorded if isinstance(recorded, pd.Categorical) else self._of_visits(name)
        else:
            values = self._of_patients(name)
        # Without its unit, a model would score a new patient's albumin of 3.4 as if it were in g/L.
        if isinstance(values, np.ndarray):
            variable = as_measured(variable, term.key, values)
        return self._observed(variable, values)

    def _is_repeated(self, expression: Expression) -> bool:
        return any(map(self._values.is_repeated, self._vocabulary.reached(expression)))

    def _of_patients(self, expression: Expression) -> Column:
        return self._values.of_patients(expression)[self._rows]

    def _of_visits(self, expression: Expression) -> Column:
        store = self._values.store
        return self._values.of_visits(expression)[np.isin(store.visits.patient, self._rows)]

    def _observed(self, variable: Variable, values: Column) -> Variable:
        if variable.type == "nominal" and not isinstance(values, pd.Categorical):
            raise StudyError(
                f"`{variable.name}` is computed, so it cannot be nominal. Use one condition per category."
            )
        if isinstance(values, pd.Categorical):
            return variable if values.ordered else self._with_common_levels(variable, values)
        known = values[~np.isnan(values)]
        return with_ranges(variable, known) if len(known) else variable

    def _with_common_levels(self, variable: Variable, values: pd.Categorical) -> Variable:
        known = values.codes >= 0
        codes = values.codes[known].astype(np.int64)
        if variable.repeated:
            patient = self._values.store.visits.patient[known]
            pairs = np.unique(np.c_[codes, patient][np.isin(patient, self._rows)], axis=0)
            codes = pairs[:, 0]
        counts = np.bincount(codes, minlength=len(values.categories))
        distinct = int((counts > 0).sum())
        if distinct > max(0.8 * len(codes), 2 * SMALLEST_GROUP - 1):
            raise DataError(
                f"`{variable.name}` has {distinct:,} different texts for {len(codes):,} patients, like an id "
                "or a note, and cannot be a predictor. Remove it, or group its values."
            )
        if distinct > MAX_CATEGORIES:
            raise LimitError(
                f"`{variable.name}` has {distinct:,} categories, and the limit is {MAX_CATEGORIES:,}. Group "
                "them."
            )
        common = (counts >= SMALLEST_GROUP) & (values.categories != OTHER)
        levels = (*values.categories[common], *([OTHER] if counts[~common].any() else []))
        named = {code: level for code, level in variable.codes.items() if level in levels}
        return variable.model_copy(update={"type": "nominal", "levels": levels, "codes": named})


def _as_spline(predictor: Predictor, knots: Knots) -> Predictor:
    """A spline holds the straight line, and so replaces it. Of two splines of one value, the first stands."""
    if predictor.levels:
        raise StudyError(f"`{predictor.name}` has categories, and `rcs` needs a number. Name it without `rcs`.")
    return predictor if predictor.knots else predictor.model_copy(update={"knots": knots})


def _interactions(terms: list[list[Written]]) -> tuple[tuple[Factor, ...], ...]:
    """Each crossing, after those of fewer factors that it holds."""
    found: dict[frozenset[str], tuple[Factor, ...]] = {}
    for parts in (parts for parts in terms if len(parts) > 1):
        factors = [Factor(expression=unparse(value), knots=knots) for value, knots in parts]
        for size in range(2, len(factors) + 1):
            for some in combinations(factors, size):
                found.setdefault(frozenset(factor.expression for factor in some), some)
    return tuple(sorted(found.values(), key=len))
