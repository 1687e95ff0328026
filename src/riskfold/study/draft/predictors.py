"""Which columns may be predictors, and why each of the others may not."""

import math
from itertools import combinations

import numpy as np
import pandas as pd

from riskfold.core.types import Bools
from riskfold.study.draft import headings
from riskfold.study.draft.columns import Column
from riskfold.study.draft.events import MOST_STATES
from riskfold.study.draft.follow_up import affinity, is_time
from riskfold.study.draft.outcomes import Proposal

_MOST_CATEGORIES = 20
#: A pattern that is less likely than this by chance was caused by the outcome, not the other way round.
_CHANCE = 1e-8
_MOST_COMPARED = 100
#: So many patients give a correlation near 0.95 to within 0.002.
_MOST_RANKED = 20_000

NO_TWO_VALUES = "the same for everyone, or blank"
_LATER_TIME = "a time of follow-up"
_OTHER_OUTCOME = "seems to be another outcome"


def _unusable(column: Column) -> str:
    """Why a column can be no predictor of any outcome; or nothing."""
    if column.is_id:
        return "an id or a row number"
    if column.bookkeeping:
        return "describes the record, or what happened later"
    if column.kind == "date":
        return "a date"
    if headings.cluster_rank(column.name) is not None and not column.is_flag:
        return "a cluster"
    if column.distinct < 2 and not column.typed.doubts:
        return NO_TWO_VALUES
    if column.kind == "text" and column.distinct > min(_MOST_CATEGORIES, len(column.values) / 4):
        return "too many categories"
    return ""


def reasons_against(columns: list[Column], outcome: Proposal | None) -> dict[Column, str]:
    """For each column that is no part of the outcome: why it is left out, or nothing if it is a predictor."""
    reasons = {column: _unusable(column) for column in columns if not (outcome and column in outcome.columns)}
    times = [
        column
        for column in columns
        if not column.repeated and not column.bookkeeping and is_time(column, columns)
    ]
    if outcome and outcome.follow_up:
        times += _bound_to(outcome.follow_up.times, [c for c, reason in reasons.items() if not reason])
    # What is recorded only for some patients, and only afterwards, gives away all that is recorded with it.
    partial = [column for column in times if column.values.isna().mean() > 0.1]
    kept: list[Column] = []
    for column, reason in reasons.items():
        reasons[column] = reason or _reason(column, outcome, times, partial, kept)
        kept += [column] * (not reasons[column])
    return reasons


def _reason(
    column: Column, outcome: Proposal | None, times: list[Column], partial: list[Column], kept: list[Column]
) -> str:
    if column.typed.doubts:
        return "has cells that cannot be read"
    if column.repeated:
        return ""
    if column in times:
        return _LATER_TIME
    if (
        column.partners
        or headings.event_likelihood(column.name)
        or any(_has_own_time(column, t) for t in times)
    ):
        return _OTHER_OUTCOME
    if headings.names_later(column.name) or any(_recorded_with(column, time) for time in partial):
        return "seems to be known only later"
    if outcome and outcome.happened is not None and _gives_away(column, outcome.happened):
        return "follows the outcome too closely to be known before it"
    if column.values.isna().mean() > 0.5:
        return "mostly blank"
    twin = next((other for other in kept if _is_recoding(column, other)), None)
    return f"says the same as {twin.text}" if twin else ""


def _has_own_time(column: Column, time: Column) -> bool:
    return column.distinct <= MOST_STATES and bool(headings.stem(time.name)) and affinity(column, time) >= 4


def _bound_to(follow_up: pd.Series, columns: list[Column]) -> list[Column]:
    """The times of other events, which end with follow-up; and the later of two that differ by its length."""
    numbers = [c for c in columns if c.kind == "number" and c.distinct > 10 and not c.repeated][:_MOST_COMPARED]
    found = []
    for column in numbers:
        both = column.values.notna() & follow_up.notna()
        own, other = column.values[both], follow_up[both]
        if len(own) > 10 and (np.isclose(own, other).mean() > 0.3 or abs(_rank_correlation(own, other)) > 0.95):
            found.append(column)
    sample = {column: column.values.to_numpy()[:200] for column in numbers}
    length = follow_up.to_numpy()[:200]
    for pair in combinations(numbers, 2):
        for earlier, later in (pair, pair[::-1]):
            found += [later] * bool((np.abs(sample[later] - sample[earlier] - length) < 1e-6).mean() > 0.9)
    return found


def _rank_correlation(one: pd.Series, other: pd.Series) -> float:
    """Among at most `_MOST_RANKED` patients, spread over the file."""
    step = -(-len(one) // _MOST_RANKED)
    one, other = one.iloc[::step], other.iloc[::step]
    return float(one.rank().corr(other.rank())) if one.nunique() > 1 and other.nunique() > 1 else 0.0


def _recorded_with(column: Column, time: Column) -> bool:
    """Whether it is there, or says yes, only for the patients who have this time."""
    has_time = time.values.notna()
    marked = (
        column.values == 1 if column.is_flag and column.values.notna().mean() > 0.95 else column.values.notna()
    )
    return _always(has_time[marked], has_time.mean())


def _always(happened: pd.Series | Bools, share: float) -> bool:
    return share > 0 and bool(happened.all()) and len(happened) * math.log(share) < math.log(_CHANCE)


def _gives_away(column: Column, happened: pd.Series) -> bool:
    """Whether a value, or having any, comes only with the event, or always with it; or a threshold tells it."""
    known = happened.notna().to_numpy()
    event = happened.to_numpy()[known] == 1
    if event.all() or not event.any():
        return False
    codes, distinct = pd.factorize(column.values)
    codes = codes[known]
    present = codes >= 0
    groups = [present, ~present]
    if column.distinct == 2 or column.kind == "text":
        groups.append(present & ~np.isin(codes, codes[~event]))
    # A rare finding can be fatal without giving anything away.
    if any(group.sum() >= event.sum() / 3 and _always(event[group], event.mean()) for group in groups):
        return True
    if column.kind == "text" or not (present & event).any():
        return False
    having, without = (distinct.to_numpy()[codes[present & side]] for side in (event, ~event))
    if column.is_flag and _always(having == 1, (having.sum() + without.sum()) / present.sum()):
        return True
    if column.kind != "number" or min(event.sum(), (~event).sum()) < 10 or not len(without):
        return False
    return bool(having.max() < without.min() or having.min() > without.max())


def _is_recoding(column: Column, other: Column) -> bool:
    if column.distinct != other.distinct or other.repeated or len(column.known) < 30:
        return False
    if column.distinct > _MOST_CATEGORIES:
        return column.values.equals(other.values)
    return np.array_equal(pd.factorize(column.values)[0], pd.factorize(other.values)[0])
