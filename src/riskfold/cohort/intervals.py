"""Follow-up given as start-and-stop rows: each visit starts a span, and says what happened at its end."""

from collections.abc import Sequence

import numpy as np

from riskfold.cohort.linking import run_starts
from riskfold.cohort.terms import Term
from riskfold.cohort.values import Values
from riskfold.core.errors import DataError
from riskfold.core.text import counted
from riskfold.core.types import Bools, Floats, Ints
from riskfold.expressions.evaluator import Column
from riskfold.expressions.syntax import Expression, unparse
from riskfold.reading.table import TypedTable, picked


class Spans(Values):
    """The values of the row on which each patient's follow-up ends: at the first event, or at the first gap."""

    def __init__(self, values: Values, rows: Ints, stop: Expression, endings: Sequence[Expression]) -> None:
        """The rows of the patients in `rows` are checked. Any of `endings` ends follow-up."""
        super().__init__(values.store)
        self.vocabulary, store = values.vocabulary, values.store
        own = np.flatnonzero(np.isin(store.visits.patient, rows))
        stops = values.of_visits(self.vocabulary.on_the_clock(stop))[own]
        # An event on the day of a visit is a span of no length, which comes before the next from that day.
        order = np.lexsort((stops, store.time[own], store.visits.patient[own]))
        own, stops = own[order], stops[order]
        patient, starts = store.visits.patient[own], store.time[own]
        goes_on = np.append(patient[1:] == patient[:-1], False)
        pause = np.where(goes_on, np.append(starts[1:], 0.0) - stops, 0.0)
        slack = 1e-9 * np.abs(stops)
        self._refuse(own[np.isnan(starts + stops)], f"has no start, or no `{unparse(stop)}`. Fill it in")
        self._refuse(own[stops < starts], f"has `{unparse(stop)}` before its start. Correct it")
        self._refuse(own[pause < -slack], "ends after the patient's next row starts. Rows must not overlap")
        # In whole days, one row may stop on day 9 and the next start on day 10.
        gap = pause > slack + ((starts % 1 == 0) & (stops % 1 == 0)).all()
        ended = np.zeros(len(own), dtype=bool)
        for ending in endings:
            if in_spans(values, ending):
                ended |= np.abs(values.of_visits(ending)[own]) > 0
            else:
                # It is said of the patient, and so of the end of their last row.
                gap &= ~(np.abs(values.numbers(ending))[patient] > 0)
        last = np.flatnonzero(ended | gap | ~goes_on)
        last = last[run_starts(patient[last])]
        self._row = np.full(len(store), -1)
        self._row[patient[last]] = own[last]
        #: The start of each patient's first row.
        self.entry: Floats = np.full(len(store), np.nan)
        np.fmin.at(self.entry, patient, starts)
        self.remarks = [
            *_counted(ended[last] & goes_on[last], "Rows after the first event are not used for {}."),
            *_counted(gap[last] & ~ended[last], "Follow-up is censored at the first gap between rows for {}."),
        ]

    def _refuse(self, wrong: Ints, message: str) -> None:
        if len(wrong):
            raise DataError(
                f"{self.store.visits.table.place(wrong[0])}, a span of follow-up, {message} "
                f"({counted(len(wrong), 'such row')})."
            )

    def has_one_value(self, term: Term) -> bool:
        return True

    def cells(self, term: Term) -> tuple[TypedTable, Ints]:
        return (self.store.visits.table, self._row) if _by_row(self, term) else super().cells(term)

    def lookup(self, name: str) -> Column | Expression:
        term = self.vocabulary[name]
        if _by_row(self, term):
            return picked(self.store.visits.table.columns[term.key], self._row)
        return super().lookup(name)


def in_spans(values: Values, expression: Expression) -> bool:
    """Whether it differs between a patient's rows, and is no summary of them."""
    terms = values.vocabulary.reached(expression)
    return any(_by_row(values, term) for term in terms) and not any(t.timing or t.sustained for t in terms)


def _by_row(values: Values, term: Term) -> bool:
    return values.is_repeated(term) and values.store.holder(term.key) is values.store.visits


def _counted(patients: Bools, sentence: str) -> list[str]:
    return [sentence.format(counted(patients.sum(), "patient"))] if patients.any() else []
