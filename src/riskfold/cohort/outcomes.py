"""An outcome's values for every patient, and the reasons why some have none."""

import re
from dataclasses import dataclass, field

import numpy as np

from riskfold.cohort.endings import other_ending
from riskfold.cohort.exclusions import check_blank_events, check_blank_times
from riskfold.cohort.intervals import Spans, in_spans
from riskfold.cohort.levels import as_text, found_levels, outcome_codes
from riskfold.cohort.ratings import outside
from riskfold.cohort.rewriting import event_within
from riskfold.cohort.store import Store
from riskfold.cohort.values import Values
from riskfold.core.errors import DataError, StudyError
from riskfold.core.recipe import OutcomeSettings
from riskfold.core.text import counted
from riskfold.core.types import Bools, Floats, Ints
from riskfold.expressions.syntax import Call, Expression, Name, parse, unparse, walk
from riskfold.expressions.words import outcome_unit
from riskfold.metrics.follow_up import FollowUp
from riskfold.outcomes import KINDS, Outcome
from riskfold.reading.cells import as_categories, label
from riskfold.reading.sheet import fold

#: The numbers that a spreadsheet stores for the years 1982 to 2064.
_SERIAL_DATES = (30_000, 60_000)
_WHY_CARRIED = ("not rated again", "rated only after the window", "nobody in their cluster was rated then")


@dataclass(frozen=True)
class Measured:
    """Its arrays have a row for everyone who was read."""

    name: str
    outcome: Outcome
    #: Resolved: the value, or the time and the event.
    expressions: list[Expression]
    #: Evaluates them.
    values: Values
    exclusions: dict[str, Bools]
    #: For an event in time: when the first prediction is made.
    landmark: float | None = None
    remarks: tuple[str, ...] = ()

    def notes(self, values: Values, rows: Ints) -> list[str]:
        """What a reader should know about the outcomes of the patients in `rows`."""
        notes, store = [*self.remarks, *self.outcome.take(rows).notes(self.name)], values.store
        reasons = np.zeros(len(store), dtype=np.int64)
        for term in values.vocabulary.reached(Call("first", tuple(self.expressions))):
            if (
                term.key
                and (timepoint := term.variable.timepoint)
                and store.rating(timepoint, term.key).carried.any()
            ):
                reasons = np.maximum(reasons, _why_carried(store, timepoint, term.key))
        counts = np.bincount(reasons[rows], minlength=len(_WHY_CARRIED) + 1)[1:]
        if counts.any():
            listed = "; ".join(
                f"{why}: {count:,}" for why, count in zip(_WHY_CARRIED, counts, strict=True) if count
            )
            notes.append(
                f"`{self.name}` is carried forward for {counts.sum():,} of {len(rows):,} patients ({listed})."
            )
        return notes


def _why_carried(store: Store, timepoint: str, key: str) -> Ints:
    """For each patient: the number of the reason in `_WHY_CARRIED`, from 1, or 0 for a rating in the window."""
    rating, patient = store.rating(timepoint, key), store.visits.patient
    returned = np.bincount(patient, store.rated(key) & (store.time > rating.time[patient]), len(store)) > 0
    cluster = fold(store.recipe.data.cluster or "")
    group = (
        as_categories(store.values(cluster)).codes.astype(int) + 1
        if store.holder(cluster)
        else np.zeros(len(store), int)
    )
    scheduled = np.bincount(group, (rating.row >= 0) & ~rating.carried)[group] > 0
    return np.where(rating.carried, np.where(scheduled, 1 + returned, 3), 0)


def _refuse_idle_settings(name: str, settings: OutcomeSettings, outcome: Outcome) -> None:
    """Passing over them would answer another question than the one that was asked."""
    timed = [key for key in ("competing", "entry", "horizons") if getattr(settings, key)]
    if timed and outcome.follow_up is None:
        raise StudyError(
            f"`{timed[0]}` needs times of follow-up. Remove it from "
            f'[outcomes.{name}], or use type = "survival", or a `value` such as event_within(days, died, 90).'
        )
    if settings.competing_label and not settings.competing:
        raise StudyError(f"`competing_label` names a competing event. Add `competing` to [outcomes.{name}].")
    if settings.threshold and outcome.levels:
        raise StudyError(
            f"`threshold` is a risk of one event, and `{name}` has several levels. Remove it from "
            f'[outcomes.{name}], or add an outcome of type = "binary" for the levels that you would act on.'
        )


def measure(values: Values, rows: Ints, name: str, settings: OutcomeSettings, sites: Ints | None) -> Measured:
    """Values are checked for the patients in `rows`. `sites` numbers everyone's cluster."""
    kind = KINDS[settings.type]
    if absent := [key for key in kind.needs if getattr(settings, key) is None]:
        raise StudyError(
            f"The {settings.type} outcome `{name}` needs `{absent[0]}`. Add it to [outcomes.{name}]."
        )
    source = _Source(values, rows, name, sites)
    outcome, unknown = kind.read(source, settings)
    _refuse_idle_settings(name, settings, outcome)
    landmark = None if outcome.follow_up is None else min(outcome.landmarks, default=0.0)
    exclusions = {"Outcome is unknown": unknown} | source.exclusions
    return Measured(
        name, outcome, source.expressions, source.values, exclusions, landmark, tuple(source.remarks)
    )


@dataclass
class _Source:
    """An `outcomes.source.Source` that checks the patients in `rows`, and keeps what it was asked for."""

    values: Values
    rows: Ints
    name: str
    sites: Ints | None
    expressions: list[Expression] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    exclusions: dict[str, Bools] = field(default_factory=dict)

    @property
    def time_unit(self) -> str:
        return self.values.store.recipe.data.time_unit

    def unit_of(self, time: str | None) -> str:
        return outcome_unit(self.values.store.recipe.data, time)

    def flags(self, text: str | None) -> Floats:
        expression, y = self._value(text)
        _check_binary(self.values, self.rows, expression, y)
        return y

    def limits(self, text: str | None) -> tuple[float, float] | None:
        return self.values.vocabulary.limits(*self.values.resolve_all([_parsed(self.values, text)]))

    def scores(self, text: str | None, low: float, high: float) -> Floats:
        expression, y = self._value(text)
        message = f"is outside the outcome's range, {low:g} to {high:g}. Correct it, or `range`"
        _refuse(self.values, self.rows[outside(y[self.rows], (low, high))], expression, y, message)
        return y

    def levels(
        self, text: str | None, listed: tuple[str, ...], ordered: bool
    ) -> tuple[Floats, tuple[str, ...]]:
        values, rows = self.values, self.rows
        (expression,) = values.resolve_all([_parsed(values, text)])
        self.expressions.append(expression)
        column = as_text(values.of_patients(expression), values.vocabulary.describe("", expression).flag)
        levels = listed or found_levels(column, rows, ordered, unparse(expression))
        y = outcome_codes(column, levels)
        message = "is not among the outcome's `levels`. Correct it, or list it there or as `missing`"
        _refuse(values, rows[y[rows] < 0], expression, np.asarray(column), message)
        return np.where(y < 0, np.nan, y), levels

    def follow_up(self, settings: OutcomeSettings) -> tuple[FollowUp, Bools]:
        written = [_parsed(self.values, settings.time), _parsed(self.values, settings.event)]
        return self._follow_up(written, settings)

    def event_within(self, settings: OutcomeSettings) -> tuple[FollowUp, Bools, float] | None:
        if not (call := _event_within_call(self.values, _parsed(self.values, settings.value))):
            return None
        *parts, days = event_within(call)
        if not isinstance(days, float) or days <= 0:
            raise StudyError(f"In `{unparse(call)}`, the last argument must be a number above zero.")
        return *self._follow_up(parts, settings, days), days

    def _follow_up(
        self, written: list[Expression], settings: OutcomeSettings, horizon: float = np.inf
    ) -> tuple[FollowUp, Bools]:
        when, what = self.values.resolve_all(written)
        # A cohort may have none of the competing events.
        other = [_parsed(self.values, settings.competing)] if settings.competing else []
        other = self.values.resolve_all(other, strict=False)
        self.expressions += when, what, *other
        clock, entry = fold(self.values.store.recipe.data.time or ""), None
        from_rows = settings.entry and clock and fold(settings.entry) == clock and len(self.values.store.time)
        if from_rows or in_spans(self.values, when):
            spans = self.values = Spans(self.values, self.rows, when, [what, *other])
            self.remarks += spans.remarks
            entry = spans.entry
        time, event = _follow_up(self.values, self.rows, when, what)
        if settings.entry and not from_rows:
            own = self._entry(settings.entry, time, when)
            entry = own if entry is None else np.maximum(own, entry)
        competing = self._competing(other[0], event, what) if other else None
        if settings.competing is not False:
            self._ask_about_endings(
                what, (event == 0) & (True if competing is None else ~competing), time, horizon
            )
        unknown = np.isnan(time) | (np.isnan(event) & ~(time > horizon))
        if entry is not None:
            self.exclusions["No follow-up after entry"] = (entry == time) & (entry > 0)
            unknown, entry = unknown | np.isnan(entry), np.maximum(entry, 0.0)
            entry = entry if (entry[self.rows] > 0).any() else None
        return FollowUp(time, event == 1, competing, entry, self.sites), unknown

    def _competing(self, other: Expression, event: Floats, what: Expression) -> Bools:
        values, rows = self.values, self.rows
        competing = values.numbers(other)
        _check_codes(values, rows, other, competing)
        alone = Call("and", (other, Call("not", (what,))))
        message = (
            "marks a competing event in a patient who also has the event, but only one can end follow-up. If "
            f'`time` is that of the event, write competing = "{unparse(alone)}"'
        )
        _refuse(values, rows[(competing[rows] == 1) & (event[rows] == 1)], other, competing, message)
        if blank := (np.isnan(competing) & (event == 0))[rows].sum():
            self.remarks.append(
                f"For {counted(blank, 'patient')} without `{self.name}`, it is unknown whether a competing "
                "event ended follow-up. They count as censored."
            )
        return competing == 1

    def _ask_about_endings(self, what: Expression, censored: Bools, time: Floats, horizon: float) -> None:
        if not (found := other_ending(self.values, self.rows, what, censored, time, horizon)):
            return
        _, _, *declared = self.expressions
        if not any((self.values.numbers(other)[self.rows] == 1).any() for other in declared):
            raise found.question(self.name)
        self.remarks.append(
            f"Some patients count as censored for `{self.name}` although {found.sign}. If that too rules the "
            "event out, add it to `competing`."
        )

    def _entry(self, text: str, time: Floats, when: Expression) -> Floats:
        values, rows = self.values, self.rows
        (since,) = values.resolve_all([_parsed(values, text)])
        entry = _times(values, rows, since)
        message = (
            "is an entry after the end of follow-up. Count `entry` and `time` from the same moment. To leave "
            f'such patients out, add "{unparse(since)} <= {unparse(when)}" to `include` under [cohort]'
        )
        _refuse(values, rows[entry[rows] > time[rows]], since, entry, message)
        return entry

    def _value(self, text: str | None) -> tuple[Expression, Floats]:
        written, vocabulary = _parsed(self.values, text), self.values.vocabulary
        (expression,) = self.values.resolve_all([written])
        self.expressions.append(expression)
        self.remarks += (
            f"No minimum is known for `{unparse(part.arguments[0])}`, so its reduction is counted from 0. "
            "`floor=` sets one."
            for part in walk(written)
            if isinstance(part, Call) and part.function == "reduction"
            if len(part.arguments + part.keywords) == 2
            if vocabulary.floor(vocabulary.resolve(part.arguments[0])) is None
        )
        return expression, self.values.numbers(expression)


def _parsed(values: Values, text: str | None) -> Expression:
    """A column's name needs no backticks when it stands alone."""
    return Name(text) if text and values.store.is_heading(text) else parse(text or "")


def _event_within_call(values: Values, expression: Expression) -> Call | None:
    """The call that the value amounts to, also by way of a derived name."""
    derived = {fold(name): text for name, text in values.store.recipe.derived.items()}
    while isinstance(expression, Name) and fold(expression.name) in derived:
        expression = parse(derived.pop(fold(expression.name)))
    if isinstance(expression, Call) and expression.function == "event_within":
        return expression
    return None


def _times(values: Values, rows: Ints, when: Expression) -> Floats:
    time = values.numbers(values.vocabulary.on_the_clock(when))
    if isinstance(when, Name) and values.vocabulary[when.name].date and not values.store.dated:
        raise StudyError(
            f"`{when.name}` is a date. Set `origin` to the column of dates that it is counted from."
        )
    _check_serial_dates(values, rows, when)
    return time


def _follow_up(values: Values, rows: Ints, when: Expression, what: Expression) -> tuple[Floats, Floats]:
    time, event = _times(values, rows, when), values.numbers(what)
    if isinstance(what, Name) and re.fullmatch(r"(.*[._])?(cnsr|censored)", what.name, re.IGNORECASE):
        raise StudyError(
            f"By its name, `{what.name}` marks the patients who were censored, and not those with the event. "
            f'Say which value is the event, as in event = "{unparse(what)} == 0".'
        )
    _check_binary(values, rows, what, event)
    _refuse(values, rows[time[rows] < 0], when, time, "is a negative time of follow-up. Correct it")
    check_blank_times(time[rows], event[rows], unparse(when))
    return time, event


def _check_serial_dates(values: Values, rows: Ints, when: Expression) -> None:
    """Two of them give the right time when subtracted. One alone adds decades to every follow-up."""
    terms = [t for t in values.vocabulary.reached(when) if t.key and not (t.date or t.variable.levels)]
    terms = [term for term in terms if not values.is_repeated(term)]
    columns = {Name(t.variable.name): values.numbers(Name(t.variable.name)) for t in terms}
    serial = [name for name, column in columns.items() if not len(outside(column[rows], _SERIAL_DATES))]
    if len(serial) == 1:
        column = columns[serial[0]]
        message = "looks like a spreadsheet's number for a date. Format the column as dates"
        _refuse(values, rows[~np.isnan(column[rows])], serial[0], column, message)


def _check_binary(values: Values, rows: Ints, expression: Expression, y: Floats) -> None:
    _check_codes(values, rows, expression, y)
    check_blank_events(y[rows], unparse(expression))


def _check_codes(values: Values, rows: Ints, expression: Expression, y: Floats) -> None:
    wrong = rows[~np.isin(y[rows], (0, 1)) & ~np.isnan(y[rows])]
    example = f'"{unparse(expression)} == {label(y[wrong[0]]) if len(wrong) else 1}"'
    _refuse(values, wrong, expression, y, f"is not 0 or 1. Say what counts as the event, as in {example}")


def place_of_value(values: Values, settings: OutcomeSettings, row: int) -> str | None:
    """The file, row and column of a patient's outcome; None if it is computed."""
    (expression,) = values.resolve_all([_parsed(values, settings.value)])
    if isinstance(expression, Name) and (term := values.vocabulary[expression.name]).key:
        table, cells = values.cells(term)
        return table.place(cells[row], term.key)
    return None


def _refuse(values: Values, wrong: Ints, expression: Expression, y: Floats, message: str) -> None:
    if not len(wrong):
        return
    if isinstance(expression, Name) and (term := values.vocabulary[expression.name]).key:
        table, cells = values.cells(term)
        raise DataError(table.complaint(cells[wrong], term.key, message, y[wrong[0]]))
    raise DataError(
        f"`{unparse(expression)}`, for {counted(len(wrong), 'patient')}: `{label(y[wrong[0]])}` {message}."
    )
