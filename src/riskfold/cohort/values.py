"""The values of expressions: one for each patient, or one for each visit."""

from collections.abc import Callable, Collection
from functools import reduce

import numpy as np
import pandas as pd

from riskfold.cohort.linking import comparable
from riskfold.cohort.store import Store
from riskfold.cohort.terms import Term
from riskfold.cohort.timepoints import sustained
from riskfold.cohort.vocabulary import Vocabulary
from riskfold.core.errors import DataError, StudyError
from riskfold.core.schema import Schema
from riskfold.core.types import Bools, Floats, Ints
from riskfold.expressions.evaluator import Column, evaluate
from riskfold.expressions.syntax import Call, Expression, Name, parse, rewrite, unparse
from riskfold.reading.event_words import likely_event
from riskfold.reading.sheet import fold
from riskfold.reading.table import TypedTable, picked


class Values:
    """Evaluates resolved expressions for every patient of a store."""

    def __init__(
        self,
        store: Store,
        new_patients: bool = False,
        optional: Collection[str] = (),
        redefined: Collection[str] = (),
    ) -> None:
        self.store, self.new_patients = store, new_patients
        self.vocabulary = Vocabulary(store, new_patients)
        #: The keys of a model's inputs that the files may lack.
        self.optional = set(map(fold, optional))
        #: The keys of the derived values that these patients have their own definitions of.
        self.redefined = set(map(fold, redefined))
        self._columns: dict[str, Column] = {}
        #: By predictors and markers: the schema last built, and the rows that it describes.
        self.schemas: dict[tuple[tuple[str, ...], ...], tuple[Ints, Schema]] = {}

    def resolve(self, text: str) -> Expression:
        return self.resolve_all([parse(text)], strict=False)[0]

    def resolve_all(self, expressions: list[Expression], strict: bool = True) -> list[Expression]:
        """Resolved expressions, or one error for every column among them that is absent or faulty.

        Unless `strict`, a category that no patient has is only noted: a cohort may have none to exclude.
        """
        resolved = []
        errors: list[str] = []
        for expression in expressions:
            try:
                resolved.append(self.vocabulary.resolve(expression))
                for remark, hint in self.vocabulary.absent_categories(resolved[-1]):
                    if strict:
                        errors.append(remark + hint)
                    else:
                        self.store.log.notes.append(remark)
            except DataError as error:
                errors.append(str(error))
        self.check([term for part in resolved for term in self.vocabulary.reached(part)], errors)
        return resolved

    def check(self, terms: list[Term], errors: list[str]) -> None:
        keys = []
        for term in terms:
            if term.key and (timepoint := term.variable.timepoint):
                self.store.rating(timepoint, term.key)
                keys.append(f"{fold(timepoint)}.{term.key}")
            keys.append(term.key)
        self.store.log.check(keys, errors)

    def of_patients(self, expression: Expression) -> Column:
        return evaluate(expression, self.lookup, len(self.store))

    def column(self, name: str) -> Column:
        """The same for one name. It may be the store's own column, which must not be changed."""
        found = self.lookup(name)
        return found if isinstance(found, np.ndarray | pd.Categorical) else self.of_patients(found)

    def numbers(self, expression: Expression) -> Floats:
        return as_numbers(self.of_patients(expression), expression)

    def codes(self, expression: Expression) -> Floats:
        """Numbers as they are, and categories by their indices."""
        return comparable(self.of_patients(expression))

    def lookup(self, name: str) -> Column | Expression:
        term, store = self.vocabulary[name], self.store
        if term.definition is not None:
            return term.definition
        if name not in self._columns:
            timepoint = term.variable.timepoint
            if term.sustained:
                self._columns[name] = self._sustained(term, *term.sustained)
                return self._columns[name]
            if term.timing:
                self._columns[name] = self._timing(term)
                return self._columns[name]
            if not timepoint and store.holder(term.key) is store.visits and store.varies(term.key):
                example = next(iter(store.recipe.timepoints), "baseline")
                row = store.visits.first_rows(term.key)[1][0]
                raise StudyError(
                    f"`{name}` changes from visit to visit ({store.visits.table.place(row)}). Say when, as in "
                    f"`{example}.{name}`, with `{example}` under [timepoints]."
                )
            self._columns[name] = _completed(store.values(term.key, timepoint), term, self.of_patients)
        return self._columns[name]

    def is_repeated(self, term: Term) -> bool:
        """Whether a marker takes this recorded value from each visit, and not once for the patient."""
        return not term.variable.timepoint and self.store.is_repeated(term.key)

    def has_one_value(self, term: Term) -> bool:
        """Whether a recorded value can be had for each patient without saying when."""
        return not self.is_repeated(term) or self.store.holder(term.key) is self.store.patients

    def cells(self, term: Term) -> tuple[TypedTable, Ints]:
        """The table and row that hold each patient's recorded value."""
        return self.store.cells(term.key, term.variable.timepoint)

    def of_visits(self, expression: Expression) -> Floats:
        return as_numbers(evaluate(expression, self.visit_lookup, len(self.store.time)), expression)

    def visit_lookup(self, name: str, repeated: bool = False) -> Column | Expression:
        term, visits = self.vocabulary[name], self.store.visits
        if term.definition is not None:
            return term.definition
        if self.is_repeated(term) or (repeated and term.key in visits.table.columns):
            return _completed(visits.table.columns[term.key], term, self.of_visits)
        return picked(self.of_patients(Name(name)), visits.patient)

    def rated_at(self, expression: Expression, timepoint: str | None = None) -> Floats:
        """The time of the latest rating that each patient's value rests on, or of that at one timepoint."""
        terms = self.vocabulary.reached(expression)
        times = [
            self.store.recorded_at(term.key, term.variable.timepoint)
            for term in terms
            if term.key and timepoint in (None, term.variable.timepoint)
        ]
        times += [np.fmin(self._timing(term), self.last_rated(term)) for term in terms if term.timing]
        return reduce(np.fmax, times, np.full(len(self.store), np.nan))

    def last_rated(self, term: Term) -> Floats:
        """The time of each patient's last visit at which the term's expression is known."""
        unknown = 0.0 if term.expression is None else Call("missing", (term.expression,))
        return self._time_of(np.fmax, (self.of_visits(unknown) == 0) & self._comparable(term))

    def _comparable(self, term: Term) -> Bools:
        """The visits from the latest timepoint on that the term's expression compares them with."""
        store, rated = self.store, self.vocabulary.reached(term.expression or 0.0)
        times = [
            store.recorded_at(t.key, t.variable.timepoint) for t in rated if t.key and t.variable.timepoint
        ]
        return ~(store.time < reduce(np.fmax, times, np.full(len(store), np.nan))[store.visits.patient])

    def _timing(self, term: Term) -> Floats:
        if term.timing == "last":
            return self.last_rated(term)
        return self._time_of(
            np.fmin, (np.abs(self.of_visits(term.expression or 0.0)) > 0) & self._comparable(term)
        )

    def _time_of(self, choose: np.ufunc, visits: Bools) -> Floats:
        times = np.full(len(self.store), np.nan)
        choose.at(times, self.store.visits.patient[visits], self.store.time[visits])
        return times

    def _sustained(self, term: Term, duration: float, max_gap: float) -> Floats:
        condition, timepoint = term.expression or 0.0, term.variable.timepoint

        def at_each_visit(part: Expression) -> Expression:
            at, stem = self.vocabulary.split(part.name) if isinstance(part, Name) else ("", "")
            return Name(stem) if at == timepoint else part

        holds = self.of_visits(rewrite(condition, at_each_visit))
        end = self.rated_at(condition, timepoint)
        return sustained(self.store.visits.patient, self.store.time, holds, end, duration, max_gap)


def as_numbers(values: Column, expression: Expression) -> Floats:
    if isinstance(values, pd.Categorical):
        name = unparse(expression)
        example = likely_event(list(values.categories))
        raise DataError(
            f"`{name}` holds text, where numbers or yes and no are needed. Compare it with a category, as in "
            f"\"{name} == '{example}'\"."
        )
    return values


def _completed(stored: Column, term: Term, compute: Callable[[Expression], Column]) -> Column:
    """A stored score stands in only where the items give none."""
    if term.expression is None:
        return stored
    computed = np.asarray(compute(term.expression))
    return np.where(np.isnan(computed), stored, computed)
