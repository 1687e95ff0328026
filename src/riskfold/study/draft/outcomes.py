"""The outcome that the data are most likely about, with its lines for the study file."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from riskfold.core.recipe import Kind
from riskfold.expressions.syntax import Name, unparse
from riskfold.reading.toml_text import setting
from riskfold.study.draft import headings
from riskfold.study.draft.columns import Column
from riskfold.study.draft.events import Event, event_in
from riskfold.study.draft.follow_up import FollowUpColumns, follow_ups
from riskfold.study.draft.levels import has_levels, level_lines, names_levels
from riskfold.study.draft.schedule import Schedule

_FEWEST_EVENTS = 5
_GUESSED = "check that this is the event"


@dataclass(frozen=True)
class Proposal:
    type: Kind
    lines: list[str]
    #: The columns that it is computed from.
    columns: tuple[Column, ...] = ()
    #: By patient, where they are known before the files are read in full.
    happened: pd.Series | None = None
    follow_up: FollowUpColumns | None = None

    @property
    def fewest(self) -> float:
        """The events or, if they are fewer and there is no follow-up, the patients without one."""
        if self.happened is None:
            return math.inf
        return min(int((self.happened == value).sum()) for value in ((1,) if self.follow_up else (0, 1)))

    @property
    def name(self) -> str:
        return "death" if self.columns and headings.names_death(self.columns[0].name) else "outcome"


def likely_outcome(columns: list[Column], totals: list[str], schedule: Schedule) -> Proposal | None:
    """`totals` are those of the scales that are rated at several visits."""
    usable = [column for column in columns if not (column.bookkeeping or column.is_id)]
    timed = [_survival(follow_up, schedule) for follow_up in follow_ups(columns)]
    found = [*timed, *_named(usable), *_at_the_last_visit(usable, totals, schedule), *_unnamed(usable)]
    frequent = (proposal for proposal in found if proposal.fewest >= _FEWEST_EVENTS)
    return next(frequent, found[0] if found else None)


def other_event(columns: list[Column], schedule: Schedule, first: Proposal | None) -> Proposal | None:
    """The likeliest event with a time of its own, where the first choice is death."""
    if first is None or first.follow_up is None or first.name != "death":
        return None
    others = (_survival(found, schedule) for found in follow_ups(columns) if found.event)
    apart = (one for one in others if not set(one.columns) & set(first.columns) and one.name != "death")
    return next((one for one in apart if one.fewest >= _FEWEST_EVENTS), None)


def _survival(follow_up: FollowUpColumns, schedule: Schedule) -> Proposal:
    event = follow_up.event
    unit = f"in {follow_up.unit}" if follow_up.unit else "in the same unit as `time`"
    lines = [
        setting("time", follow_up.time),
        setting("event", follow_up.condition, "" if event is None or event.sure else _GUESSED),
        setting("horizons", follow_up.horizons, unit),
    ]
    if event and event.others:
        lines += competing_lines(event.competing)
    if follow_up.entry:
        lines.append(setting("entry", follow_up.entry.text, "when each patient came under observation"))
    start = schedule.timepoints.get(schedule.start)
    if start and start.limits[1] > 0:
        lines.append(setting("landmarks", [start.limits[1]], f"when `{schedule.start}` is known"))
    return Proposal("survival", lines, follow_up.columns, follow_up.happened, follow_up)


def competing_lines(condition: str) -> list[str]:
    return [
        setting("competing", condition, "what rules the event out; false if it is only censoring"),
        "# " + setting("competing_label", "Death", "what the report and the calculator should call that"),
    ]


def _binary(event: Event, name: str = "", comment: str = "") -> Proposal:
    line = setting("value", event.condition(name), comment or ("" if event.sure else _GUESSED))
    return Proposal("binary", [line]) if name else Proposal("binary", [line], (event.column,), event.happened)


def _named(columns: list[Column]) -> Iterator[Proposal]:
    named = [event_in(c) for c in columns if headings.event_likelihood(c.name) and not c.repeated]

    def likelihood(event: Event) -> tuple[bool, int, int]:
        return event.column.distinct == 2, headings.event_likelihood(event.column.name), event.column.position

    events = sorted(filter(None, named), key=likelihood, reverse=True)
    graded = [c for c in reversed(columns) if has_levels(c) and names_levels(c, last=c is columns[-1])]
    yield from (_binary(event) for event in events if event.column.distinct == 2)
    yield from map(_levels, graded)
    yield from (_binary(event) for event in events if event.column.distinct != 2)


def _levels(column: Column, comment: str = "") -> Proposal:
    return Proposal(*level_lines(column, comment), (column,))


def _at_the_last_visit(columns: list[Column], totals: list[str], schedule: Schedule) -> Iterator[Proposal]:
    if len(schedule.timepoints) < 2:
        return
    last = list(schedule.timepoints)[-1]
    for total in totals:
        value = f"reduction({schedule.start}.{total}, {last}.{total}) >= 30"
        yield Proposal("binary", [setting("value", value, "a fall of at least 30%")])
    repeated = [column for column in columns if column.repeated and not column.typed.doubts]
    for column in sorted(repeated, key=lambda column: -headings.event_likelihood(column.name)):
        name = unparse(Name(f"{last}.{column.name}"))
        if column.distinct == 2 and headings.event_likelihood(column.name) and (event := event_in(column)):
            yield _binary(event, name)
        elif column.kind == "number" and column.distinct > 2 and not headings.names_trait(column.name):
            yield Proposal("score", [setting("value", name)])


def _unnamed(columns: list[Column]) -> Iterator[Proposal]:
    """Outcomes tend to come last, or else first."""
    fixed = [c for c in columns if not (c.repeated or headings.names_trait(c.name) or c.typed.doubts)]
    comment = "no heading names an outcome, so this is only a guess"
    for column in dict.fromkeys([*fixed[-1:], *fixed[:1], *reversed(fixed)]):
        if column.distinct == 2 and (event := event_in(column)):
            yield _binary(event, comment=comment)
    yield from (_levels(column, comment) for column in fixed[-1:] if has_levels(column))
    for column in reversed(fixed):
        if column.kind == "number" and column.distinct > 2:
            yield Proposal("score", [setting("value", column.text, comment)], (column,))
