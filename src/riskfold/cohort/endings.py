"""Other ways for follow-up to end that the data show. Taking one for censoring would overstate every risk."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskfold.cohort.pairs import event_codes, pairs_in
from riskfold.cohort.values import Values
from riskfold.core.errors import DataError
from riskfold.core.text import counted, listed
from riskfold.core.types import Bools, Floats, Ints
from riskfold.expressions.evaluator import COMPARISONS
from riskfold.expressions.syntax import Call, Expression, Name, joined, unparse, walk
from riskfold.reading.cells import label
from riskfold.reading.event_words import ALIVE, DEAD, DEAD_ABROAD, event_likelihood
from riskfold.reading.sheet import fold
from riskfold.reading.words import has, made_of, words

#: A number with more values than this is a measurement, and no status.
_MOST_CODES = 8
_SCREENED = 200
_DEAD = f"{DEAD}|{DEAD_ABROAD}"
_STATUS = r"\w?stat|fustat|status|state|outcome|events?|vital|reason|disposition|ending"
_WHEN = r"date|dt|on|time|days?|weeks?|months?|years?|age|cause"
_FILLER = (
    r"all|cause|any|overall|is|of|to|at|the|flag|ind|indicator|yn|patient|fu|follow|up|last|final|end|code"
)
#: What says no more than that the patient was not followed further.
_CENSORING = re.compile(
    r"\b(lost|ltfu?|withdr|unknown|moved|transferred|emigrat|drop|refus|declin|consent|cens|administr|ongoing|"
    r"active|complete|clos|end of|study end|still|at risk|in follow|follow|waiting|none|well|stable)"
)


class UnexplainedEndingError(DataError):
    """The study does not say what another way for follow-up to end means."""

    #: What `competing` would be.
    condition = ""


class Ending(NamedTuple):
    #: Holds for the patients whose follow-up ended so, and for none with the event.
    condition: Expression
    patients: Bools
    #: What the data show, as "`status` is `died`".
    sign: str

    def question(self, outcome: str) -> UnexplainedEndingError:
        error = UnexplainedEndingError(
            f"[outcomes.{outcome}]: Follow-up seems to end in more ways than the event and censoring: "
            f"{self.sign} for {counted(self.patients.sum(), 'patient')} without the event. If that rules the "
            "event out, as a death does, then taking it for censoring would make every risk too high. Add "
            f'competing = "{unparse(self.condition)}" to the outcome; or, if the event could still have '
            "happened unseen, add competing = false."
        )
        error.condition = unparse(self.condition)
        return error


def other_ending(
    values: Values, rows: Ints, event: Expression, censored: Bools, time: Floats, horizon: float = np.inf
) -> Ending | None:
    """Among those of the patients in `rows` who are taken to be `censored` before the horizon."""
    vocabulary, store = values.vocabulary, values.store
    among = np.zeros(len(store), dtype=bool)
    # What befell those who were followed to the very end of the study came after it.
    among[rows] = (censored & (time < min(horizon, np.fmax.reduce(time[rows], initial=0.0))))[rows]
    compared = dict(_comparisons(values, event))
    for name in compared:
        column = pd.Series(values.of_patients(Name(name)))
        if found := in_status(name, column, among, column[rows][censored[rows]]):
            return found
    own = [term.variable.name for term in vocabulary.reached(event) if term.key]
    of_all_deaths = isinstance(event, Name) or (isinstance(event, Call) and event.function in COMPARISONS)
    if of_all_deaths and any(_made_of(text, _DEAD, _STATUS) for text in (*own, *compared.values())):
        return None
    headings = store.patients.table.names | store.visits.table.names
    for key, heading in headings.items():
        if may_tell_of_death(heading) and store.holder(key) and key not in store.log.faults:
            term = vocabulary.get(heading)
            if term and term.key and values.has_one_value(term):
                found = in_deaths(
                    heading, pd.Series(values.of_patients(Name(term.variable.name))), among, event
                )
                if found:
                    return found
    return _in_pairs(values, rows, event, among, censored, time)


def _in_pairs(
    values: Values, rows: Ints, event: Expression, among: Bools, censored: Bools, time: Floats
) -> Ending | None:
    """Another event with a time of its own, which is just when these patients were censored."""
    store, some = values.store, np.flatnonzero(among)[:_SCREENED]
    columns = {
        heading: column
        for table in (store.visits.table, store.patients.table)
        for key, heading in table.names.items()
        if store.holder(key) and key not in store.scale_of and key not in store.log.faults
        if not store.is_repeated(key) and isinstance(column := store.values(key), np.ndarray)
    }
    # The outcome's own time is one of these.
    if sum((column[some] == time[some]).sum() > len(some) / 2 for column in columns.values()) < 2:
        return None
    own = {term.key for term in values.vocabulary.reached(event)}
    for pair in pairs_in({heading: column[rows] for heading, column in columns.items()}):
        ends, status = columns[pair.time], columns[pair.status]
        codes = event_codes(pair, ends[rows], status[rows])
        ended = rows[(censored & np.isin(status, codes))[rows]]
        # After an event that rules this one out, nobody is followed further.
        final = (ends < time)[rows].mean() < 0.02
        if fold(pair.status) in own or not (final and len(ended) and (ends == time)[ended].mean() > 0.9):
            continue
        if found := _one_of(pair.status, pd.Series(status), among & (ends == time), codes):
            return _without(event, found._replace(sign=f"{found.sign} at the end of follow-up"))
    return None


def _without(event: Expression, found: Ending) -> Ending:
    return found._replace(condition=Call("and", (found.condition, Call("not", (event,)))))


def _comparisons(values: Values, event: Expression) -> Iterator[tuple[str, str]]:
    """The columns that may be a status, each with a value that the event compares it with."""
    vocabulary = values.vocabulary
    definitions = [term.definition for term in vocabulary.reached(event) if term.definition is not None]
    for part in (part for whole in (event, *definitions) for part in walk(whole)):
        match part:
            case Call(operator, (Name(name), float() | str() as value)) if operator in COMPARISONS:
                term = vocabulary[name]
                coded = operator in ("==", "!=") or _made_of(name, _STATUS)
                if coded and term.key and not (term.variable.timepoint or term.key in values.store.scale_of):
                    yield name, label(value)


def in_status(name: str, column: pd.Series, among: Bools, without_event: pd.Series) -> Ending | None:
    """The values of the event's own column that mean neither it nor censoring."""
    seen = without_event.dropna().astype(object).value_counts().index.tolist()
    if column.dtype.kind == "f":
        others = sorted(seen)[1:] if len(seen) <= _MOST_CODES else []
    else:
        others = [text for text in seen if not _means_censoring(text)]
        # With no word or blank for censoring, the commonest value is taken for it.
        if len(others) == len(seen) and without_event.notna().all():
            others = [text for text in others if text != seen[0] or _means_death(text)]
    return _one_of(name, column, among, others)


def may_tell_of_death(heading: str) -> bool:
    return _made_of(heading, f"{_DEAD}|{ALIVE}|{_STATUS}|os|dod", _WHEN, r"cv|cvd|cardiac|cancer|other|non")


def in_deaths(name: str, column: pd.Series, among: Bools, event: Expression) -> Ending | None:
    """The deaths that another column records, by a category, a flag, or a date that only the dead have."""
    known, found = column.dropna(), None
    is_text = column.dtype.kind not in "fM"
    names_death, timed = has(name, f"{_DEAD}|dod"), has(name, f"{_WHEN}|dod")
    if is_text and (dead := [text for text in known.unique() if _means_death(text)]):
        found = _one_of(name, column, among, dead)
    elif not is_text and known.isin((0, 1)).all():
        if has(name, f"{_DEAD}|{ALIVE}|os"):
            found = _one_of(name, column, among, [float(names_death or not has(name, ALIVE))])
    elif names_death and timed and len(known) < 0.95 * len(column):
        patients = among & column.notna().to_numpy()
        condition = Call("not", (Call("missing", (Name(name),)),))
        found = Ending(condition, patients, f"`{name}` is filled in") if patients.any() else None
    return found and _without(event, found)


def _one_of(name: str, column: pd.Series, among: Bools, codes: Iterable[float | str]) -> Ending | None:
    if not (codes := [code for code in codes if (among & (column == code).to_numpy()).any()]):
        return None
    condition = joined("or", [Call("==", (Name(name), code)) for code in codes])
    sign = f"`{name}` is {listed([f'`{label(code)}`' for code in codes], 'or')}"
    return Ending(condition, among & column.isin(codes).to_numpy(), sign)


def _made_of(text: str, needed: str, *allowed: str) -> bool:
    """`father_died` and `thoughts_of_death` are not made of words for a death."""
    return made_of(text, needed, *allowed, _FILLER)


def _means_death(category: str) -> bool:
    return has(category, _DEAD) and not has(category, f"not|no|{ALIVE}")


def _means_censoring(category: str) -> bool:
    said = event_likelihood(category) == 0 or _CENSORING.search(" ".join(words(category)))
    return bool(said) and not _means_death(category)
