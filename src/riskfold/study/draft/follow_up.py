"""The times of follow-up, as numbers or between dates, and the events that they belong to."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskfold.reading.words import has, words
from riskfold.study.draft import headings
from riskfold.study.draft.columns import Column
from riskfold.study.draft.events import MOST_STATES, Event, event_in
from riskfold.study.draft.files import span_of

_START = (
    r"\w*diag\w*|dx|\w*admi\w*|enrol\w*|entry|rand\w*|\w*start\w*|surg\w*|op|operation|accept\w*|baseline|index|"
    r"inclu\w*|regist\w*|rfstdtc|trtsdt"
)
_LAST_SEEN = r"last\w*|follow\w*|fu\w*|fdate|contact|seen|censor\w*|end\w*|exit|stop|rfpendtc|lstalvdt"
#: The horizons that clinicians speak of.
_HORIZONS = {
    "days": (7, 14, 30, 90, 180, 365, 730, 1095, 1825, 3650),
    "weeks": (2, 4, 8, 12, 26, 52, 104, 260),
    "months": (1, 3, 6, 12, 24, 36, 60, 120),
    "years": (0.5, 1, 2, 3, 5, 10, 20),
    "": tuple(digit * 10.0**power for power in range(-2, 6) for digit in (1, 2, 3, 5)),
}
#: Longer times than this are in days, since few patients are followed for so many months.
_MOST_MONTHS = 600


@dataclass(frozen=True)
class FollowUpColumns:
    time: str
    times: pd.Series
    unit: str
    happened: pd.Series
    #: None where only a date tells of the event. `condition` then says so.
    event: Event | None
    condition: str
    columns: tuple[Column, ...]
    entry: Column | None = None

    @property
    def horizons(self) -> list[float]:
        """The longest usual one with enough patients still followed, and one of at most half its length."""
        times = self.times[self.happened.notna()].dropna()
        events = self.times[self.happened == 1].dropna()
        usual = _HORIZONS[self.unit or ("days" if times.max() > _MOST_MONTHS else "")]
        usable = [
            horizon
            for horizon in usual
            if (events <= horizon).sum() >= max(5, 0.2 * len(events))
            and (times > horizon).sum() >= max(5, 0.2 * len(times))
        ]
        if not usable:
            return [float(f"{events.median():.2g}")]
        return [*[horizon for horizon in usable if horizon <= usable[-1] / 2][-1:], usable[-1]]


def is_time(column: Column, columns: list[Column]) -> bool:
    """Whether it is a span of time that was only known afterwards."""
    if column.kind != "number" or column.distinct < 3 or column.known.min() < 0 or column.is_flag:
        return False
    if column.heading == column.file.stop or any(c.name == f"{column.name}_CNSR" for c in columns):
        return True
    if column.distinct <= MOST_STATES and not _says_time(column):
        return False
    if column.partners or headings.names_follow_up(column.name):
        return True
    return any(_named_after(column, flag) for flag in columns if flag.is_flag)


def _says_time(column: Column) -> bool:
    return has(column.name, r"\w*time") or bool(headings.unit_of(column.name))


def _named_after(time: Column, flag: Column) -> bool:
    """As `t1` is after `d1`, `revascdays` after `revasc`, or `edrel` after the outcome `rel`."""
    own, other = ("".join(words(column.name)) for column in (time, flag))
    if re.fullmatch(r"t\w", own):
        return other == f"d{own[1:]}"
    if headings.event_likelihood(flag.name) and time.is_beside(flag) and other in own:
        return True
    return _says_time(time) and not headings.names_past(time.name) and headings.stem(time.name) == other


def affinity(event: Column, time: Column) -> int:
    """How surely the time is this event's: 0 for not at all."""
    own, other = headings.stem(event.name), headings.stem(time.name)
    general = _is_general(time)
    if time in event.partners or (own and own == other) or _named_after(time, event):
        score = 4
    elif general and headings.event_likelihood(event.name) and (not own or headings.names_death(event.name)):
        score = 3
    elif (
        own and other and (own.startswith(other) or other.startswith(own) or (len(other) > 2 and other in own))
    ):
        score = 3 if headings.event_likelihood(event.name) else 0
    else:
        score = int(general and headings.event_likelihood(event.name) > 0)
    beside = event.is_beside(time) and (general or headings.event_likelihood(event.name) > 0)
    return score + beside


def follow_ups(columns: list[Column]) -> list[FollowUpColumns]:
    """The likeliest first."""
    fixed = [column for column in columns if not column.repeated and not column.is_id]
    times = [column for column in fixed if is_time(column, fixed) and not column.bookkeeping]
    ranked: list[tuple[tuple[float, float], FollowUpColumns]] = []
    for column in fixed:
        standard = column.name.endswith("_CNSR")
        likelihood = headings.event_likelihood(column.name)
        may_be_one = column.partners or (column.is_flag and not headings.names_trait(column.name))
        if column in times or (column.bookkeeping and not standard) or not (likelihood or may_be_one):
            continue
        for time in times:
            if (score := affinity(column, time)) and (found := _by_numbers(column, time, fixed)):
                events = float(found.happened.sum()) if likelihood else -column.position
                ranked.append(((2 * likelihood + min(score, 4), events), found))
    found_by_numbers = [found for _, found in sorted(ranked, key=lambda pair: pair[0], reverse=True)]
    without_flags = (_until_last_seen(time, None, fixed) for time in times if time.values.isna().mean() > 0.1)
    return [*found_by_numbers, *_by_dates(fixed), *filter(None, without_flags)]


def _by_numbers(column: Column, time: Column, columns: list[Column]) -> FollowUpColumns | None:
    entry = None
    if not time.file.stop and (span := span_of(time.file.columns)) and time.heading in span:
        entry, time = (next((c for c in columns if c.heading == heading), time) for heading in span)
    event = event_in(column, time)
    if event is None:
        return None
    if not _known_for_both(time.values, event.happened):
        return _until_last_seen(time, event, columns)
    used = (column, time, *([entry] if entry else []))
    late = entry if entry and entry.known.max() > 0 else None
    unit = headings.unit_of(time.name)
    return FollowUpColumns(time.text, time.values, unit, event.happened, event, event.condition(), used, late)


def _until_last_seen(time: Column, event: Event | None, columns: list[Column]) -> FollowUpColumns | None:
    """For a time that only those with the event have, beside another that says how long all were followed."""
    happened = event.happened if event else time.values.notna().astype(float)
    for other in columns:
        if other is not time and is_time(other, columns) and _is_general(other):
            times = time.values.fillna(other.values) if other.known.max() >= time.known.max() else time.values
            if _known_for_both(times, happened):
                condition = event.condition() if event else f"not missing({time.text})"
                used = (*([event.column] if event else []), time, other)
                text, unit = f"first({time.text}, {other.text})", headings.unit_of(other.name)
                return FollowUpColumns(text, times, unit, happened, event, condition, used)
    return None


def _is_general(time: Column) -> bool:
    """Whether its heading names no particular event."""
    return time.heading == time.file.stop or bool(re.fullmatch(r"(surv\w*|os)?", headings.stem(time.name)))


def _known_for_both(times: pd.Series, happened: pd.Series) -> bool:
    shares = times.notna().groupby(happened).mean()
    return len(shares) > 0 and bool(shares.min() > 0.8)


def _by_dates(columns: list[Column]) -> list[FollowUpColumns]:
    dates = [c for c in columns if c.kind == "date" and not has(c.name, r"\w*birth\w*|dob|brthdtc|born")]
    ends = [c for c in dates if headings.event_likelihood(c.name) or has(c.name, _LAST_SEEN)]
    starts = [column for column in dates if column not in ends]
    if not (starts and ends):
        return []
    start = min(starts, key=lambda c: (not has(c.name, _START), -round(c.values.notna().mean(), 1)))
    dated_events = sorted((c for c in ends if headings.event_likelihood(c.name)), key=_unlikelihood)
    last_seen = sorted(
        (c for c in ends if c not in dated_events), key=lambda c: -np.nan_to_num(c.known.mean())
    )[:1]
    flags = [c for c in columns if c.kind != "date" and headings.event_likelihood(c.name) and not c.bookkeeping]

    def between(used: list[Column], column: Column | None) -> FollowUpColumns | None:
        names = ", ".join(date.text for date in used)
        days = pd.concat([date.values for date in used], axis=1).bfill(axis=1).iloc[:, 0] - start.values
        time = f"{f'first({names})' if len(used) > 1 else names} - {start.text}"
        event = event_in(column, Column(start.file, start.heading, time, False, days)) if column else None
        if column and event is None:
            return None
        happened = event.happened if event else used[0].values.notna().astype(float)
        condition = event.condition() if event else f"not missing({used[0].text})"
        parts = (*([column] if column else []), *used, start)
        # Dates that need a setting are unknown so far, and `check` will ask for it.
        readable = _known_for_both(days, happened) or any(part.typed.doubts for part in parts)
        return FollowUpColumns(time, days, "days", happened, event, condition, parts) if readable else None

    found = []
    for column in sorted(flags, key=_unlikelihood):
        own = [date for date in dated_events if _same_event(column, date)][:1]
        found += [between([*own, *last_seen], column)] if own or last_seen else []
    found += [between([date, *last_seen], None) for date in dated_events]
    return [follow_up for follow_up in found if follow_up]


def _unlikelihood(column: Column) -> int:
    return -headings.event_likelihood(column.name)


def _same_event(column: Column, date: Column) -> bool:
    own, other = headings.stem(column.name), headings.stem(date.name)
    if headings.names_death(date.name):
        return not own or headings.names_death(column.name)
    return own[:3] == other[:3]
