"""A study's patients with all that was recorded about them. It holds ids, and is never shared."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from riskfold.cohort.exclusions import check_blank_criterion, check_blank_event_times, never_at_risk
from riskfold.cohort.leaks import check_predictors
from riskfold.cohort.matrix import Matrix
from riskfold.cohort.outcomes import Measured, measure, place_of_value
from riskfold.cohort.schemas import SchemaBuilder
from riskfold.cohort.undefined import check_defined, check_schema_defined
from riskfold.cohort.values import Values
from riskfold.core.blocks import as_matrix, blocks
from riskfold.core.cohort import Cohort, Visits
from riskfold.core.errors import DataError
from riskfold.core.flow import FlowStep
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.recipe import OutcomeSettings, Recipe
from riskfold.core.schema import Schema
from riskfold.core.text import counted
from riskfold.core.types import Bools, Floats, Ints
from riskfold.expressions.evaluator import Column
from riskfold.expressions.syntax import Expression, Name, names, parse_accepted, unparse
from riskfold.outcomes import Outcome, Survival
from riskfold.reading.cells import as_categories
from riskfold.reading.sheet import fold
from riskfold.reading.table import ID, as_texts
from riskfold.scales.catalogue import definitions

UNKNOWN_CLUSTER = "(unknown)"
SMALL_CLUSTERS = "(small clusters)"
_MULTIPLIER = np.uint64(1_000_003)


@dataclass(frozen=True)
class Records:
    values: Values
    #: These patients' positions among everyone who was read.
    rows: Ints
    flow: tuple[FlowStep, ...]
    notes: tuple[str, ...] = ()
    #: For everyone who was read: the end of follow-up, after which visits are left out.
    until: Floats | None = None
    #: Each criterion, with the positions of those who were left out because it was unknown for them.
    undecided: tuple[tuple[str, Ints], ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def ids(self) -> np.ndarray:
        return as_texts(self.values.store.ids[self.rows])

    @property
    def recipe(self) -> Recipe:
        return self.values.store.recipe

    @property
    def problems(self) -> tuple[str, ...]:
        """What was found in the data and how it was treated, in counts alone."""
        store = self.values.store
        columns = store.visits.table.names | store.patients.table.names
        faulty = ", ".join(f"`{columns[key]}`" for key in store.log.faults if key in columns)
        unusable = (
            [f"These columns have cells that cannot be read, and are not used: {faulty}."] if faulty else []
        )
        return tuple(dict.fromkeys([*store.log.notes, *unusable, *self.notes]))

    @property
    def everyone(self) -> "Records":
        """The patients before any exclusion. `rows` holds these patients' positions among them."""
        return Records(self.values, np.arange(len(self.values.store)), self.flow[:1])

    @property
    def clusters(self) -> pd.Categorical | None:
        clusters = self._all_clusters
        return None if clusters is None else clusters[self.rows].remove_unused_categories()

    @cached_property
    def _all_clusters(self) -> pd.Categorical | None:
        store, key = self.values.store, fold(self.recipe.data.cluster or "")
        if store.holder(key) is None:
            return None
        clusters = as_categories(store.values(key))
        if clusters.isna().any():
            return clusters.set_categories(clusters.categories.union([UNKNOWN_CLUSTER], sort=False)).fillna(
                UNKNOWN_CLUSTER
            )
        return clusters

    def take(self, rows: Ints) -> "Records":
        return replace(self, rows=self.rows[rows])

    def excluding(self, reason: str, excluded: Bools, always: bool = False, criterion: str = "") -> "Records":
        """Without those marked among everyone who was read. The flow gains a step if any go, or `always`."""
        gone = excluded[self.rows]
        if not (always or gone.any()):
            return self
        by_cluster: dict[str, int] = {}
        if (clusters := self._all_clusters) is not None:
            # A cluster is named only if enough of its patients are still in the cohort.
            codes = clusters.codes[self.rows]
            sizes, losses = (np.bincount(c, minlength=len(clusters.categories)) for c in (codes, codes[gone]))
            for index in np.flatnonzero(losses).tolist():
                name = str(clusters.categories[index]) if sizes[index] >= SMALLEST_GROUP else SMALL_CLUSTERS
                by_cluster[name] = by_cluster.get(name, 0) + int(losses[index])
        step = FlowStep(
            reason=reason,
            criterion=criterion,
            excluded=gone.sum(),
            remaining=(~gone).sum(),
            excluded_by_cluster=by_cluster,
        )
        if not step.remaining:
            earlier = "".join(f" {s.reason}: {s.excluded:,} excluded." for s in self.flow[1:] if s.excluded)
            raise DataError(
                f"No patient is left of {len(self.values.store):,}.{earlier} {reason}: the last "
                f"{step.excluded:,} excluded. Check the criteria, and the windows of the timepoints."
            )
        return replace(self, rows=self.rows[~gone], flow=(*self.flow, step))

    def meeting(self, text: str, criterion: Expression) -> "Records":
        """Those for whom a resolved criterion is known to hold."""
        check_defined(self.values, self.rows, [criterion])
        met = self.values.numbers(criterion)
        records = self.excluding(f"Unknown whether {text}", np.isnan(met))
        records = records.excluding(f"Does not meet {text}", met == 0, always=True, criterion=text)
        return replace(records, undecided=(*self.undecided, (text, self.rows[np.isnan(met[self.rows])])))

    def scale_definitions(self, expressions: Iterable[str]) -> dict[str, tuple[str, str]]:
        """By name: the label and definition of each score and criterion of a scale that these rest on."""
        vocabulary = self.values.vocabulary
        if not self.values.store.scales:
            return {}
        written = [name for text in expressions for name in names(parse_accepted(text))]
        terms = [term for name in filter(vocabulary.get, written) for term in vocabulary.reached(Name(name))]
        known = {name: both for scale in self.values.store.scales for name, both in definitions(scale).items()}
        stems = (vocabulary.split(term.variable.name)[1] for term in terms)
        return {stem: known[stem] for stem in stems if stem in known}

    def column(self, expression: str) -> Column:
        """One value for each patient. A column's name needs no backticks here."""
        store = self.values.store
        if fold(expression) == fold(self.recipe.data.cluster or "") and (clusters := self.clusters) is not None:
            return clusters
        text = unparse(Name(expression)) if store.is_heading(expression) else expression
        column = self.values.of_patients(self.values.resolve(text))[self.rows]
        return column.remove_unused_categories() if isinstance(column, pd.Categorical) else column

    def schema(self, predictors: Sequence[str], markers: Sequence[str] = ()) -> Schema:
        key = tuple(dict.fromkeys(predictors)), tuple(markers)
        rows, schema = self.values.schemas.get(key, (None, None))
        if rows is None or schema is None or not np.array_equal(rows, self.rows):
            schema = SchemaBuilder(self.values, self.rows).build(*key)
            check_schema_defined(self.values, self.rows, schema)
            self.values.schemas[key] = self.rows, schema
        return schema

    def cohort(self, schema: Schema, outcome: Outcome | None = None) -> Cohort:
        """These patients as numbers, for this cohort's schema, another's or a saved model's."""
        cohort, columns = self.in_columns(schema)
        return replace(cohort, x=as_matrix(columns, len(self)), outcome=outcome)

    def in_columns(self, schema: Schema) -> tuple[Cohort, list[Floats]]:
        """The same with an empty `x`, and its columns apart, for those who need a few rows at a time."""
        matrix = Matrix(self.values, self.rows, schema)
        visits = self._visits(matrix.markers()) if schema.markers else None
        columns, others = matrix.columns_of(schema.predictors), matrix.columns_of(schema.ingredients)
        ingredients, empty = as_matrix(others, len(self)) if others else None, np.empty((len(self), 0))
        clusters = None if (named := self.clusters) is None else named.codes.astype(np.int64)
        return Cohort(
            schema, empty, self.rows, None, visits, ingredients, matrix.doubts(columns), clusters
        ), columns

    def with_outcome(
        self, name: str, settings: OutcomeSettings, schemas: Sequence[Schema] = ()
    ) -> tuple["Records", Outcome]:
        """Those who have the outcome, and its values. Predictors that are not known in time are refused."""
        records = self
        for reason, excluded in never_at_risk(self.values, settings).items():
            records = records.excluding(reason, excluded)
        sites = None if self._all_clusters is None else self._all_clusters.codes.astype(np.int64)
        measured = measure(self.values, records.rows, name, settings, sites)
        check_defined(measured.values, records.rows, measured.expressions)
        check_blank_event_times(measured.values, records.rows, measured.expressions)
        for criterion, unknown in self.undecided:
            check_blank_criterion(measured.values, records.rows, measured.expressions, criterion, unknown)
        for reason, excluded in measured.exclusions.items():
            records = records.excluding(reason, excluded)
        notes, not_at_risk = check_predictors(self.values, records.rows, measured, schemas)
        records = records.excluding("No longer at risk at the landmark", not_at_risk)
        if isinstance(measured.outcome, Survival) and (marked := [s for s in schemas if s.markers]):
            records = records._with_markers(measured, measured.outcome, marked)
        notes = [*records.notes, *measured.notes(self.values, records.rows), *notes]
        return replace(records, notes=tuple(notes)), measured.outcome.take(records.rows)

    def place_of_outcome(self, settings: OutcomeSettings, position: int) -> str:
        """Where a user finds the outcome of the patient at `position`. For error messages only."""
        place = place_of_value(self.values, settings, self.rows[position])
        return place or f"patient `{self.ids[position]}`"

    def _with_markers(self, measured: Measured, outcome: Survival, schemas: list[Schema]) -> "Records":
        values, store = self.values, self.values.store
        patient = store.visits.patient
        own = np.isin(patient, self.rows)
        in_time = own & (store.time <= outcome.time[patient])
        notes = []
        has_value = np.zeros(len(patient), dtype=bool)
        for schema in schemas:
            has_value |= ~np.isnan(Matrix(values, self.rows, schema).markers()).all(axis=1)
        if late := (own & has_value & (store.time > outcome.time[patient])).sum():
            notes.append(
                f"`{measured.name}` leaves out {counted(late, 'visit')} after the event or the end of "
                "follow-up."
            )
        if early := (own & has_value & (store.time < 0)).sum():
            notes.append(
                f"`{measured.name}` uses {counted(early, 'visit')} before time 0, to which the marker's course "
                "runs back in a straight line."
            )
        unmeasured = np.bincount(patient[in_time & has_value], minlength=len(store)) == 0
        records = self.excluding("No value of the marker by the end of follow-up", unmeasured)
        return replace(records, until=outcome.time, notes=(*self.notes, *notes))

    def _visits(self, values: Floats) -> Visits:
        store = self.values.store
        patient, time = store.visits.patient, store.time
        kept = ~np.isnan(values).all(axis=1) & (time <= (np.inf if self.until is None else self.until[patient]))
        patient, time, values = patient[kept], time[kept], values[kept]
        if ((patient[1:] == patient[:-1]) & (time[1:] == time[:-1])).any():
            # Repeated measurements are all used, in an order that does not depend on the file's.
            values = values[np.lexsort((*values.T, time, patient))]
        start = np.r_[0, np.cumsum(np.bincount(patient, minlength=len(store)))]
        return Visits(start, time, values).take(self.rows)

    def fingerprint(self) -> str:
        """A hash of these patients' data, without their ids, that does not depend on the order of rows."""
        store = self.values.store
        digest = hashlib.sha256()
        for linked, time in ((store.patients, store.patients.patient * 0.0), (store.visits, store.time)):
            hashes = pd.util.hash_array(time)
            keys = sorted(linked.table.columns.keys() - {ID})
            digest.update("".join(keys).encode())
            for block in blocks(len(keys), len(time)):
                for own in _hashes([linked.table.columns[key] for key in keys[block]]):
                    hashes = hashes * _MULTIPLIER + own
            own = np.flatnonzero(np.isin(linked.patient, self.rows))
            ordered = self.recipe.data.duplicates in ("first", "last")
            own = own if ordered else own[np.lexsort((hashes[own], linked.patient[own]))]
            digest.update(linked.patient[own].tobytes() + hashes[own].tobytes())
        digest.update(self.rows.tobytes())
        return digest.hexdigest()


def _hashes(columns: list[Column]) -> Iterable[np.ndarray]:
    if all(isinstance(column, np.ndarray) and column.dtype == np.float64 for column in columns):
        return pd.util.hash_array(np.concatenate(columns)).reshape(len(columns), -1)
    return map(pd.util.hash_array, columns)
