"""Columns that belong together as a time of follow-up and the status at that time."""

import re
from collections.abc import Iterator, Mapping
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskfold.core.types import Bools, Floats
from riskfold.reading.words import has, words

_SPAN = r"time|days|weeks|months|years|yrs"
#: The heading of a time and that of its status, as `_spelt` gives them. The group is what they share.
_PATTERNS = (
    (
        rf"(?:(?:{_SPAN})_?(?:to_)?|tt?_)?(.+?)(?:_?(?:{_SPAN})|_t)?",
        r"(.+?)(?:_?(?:stat|status|event|cens|censor|censored)|_(?:s|d|e|ev|ind))|(?:status|stat|event|cens)_(.+)",
    ),
    (r"t_?(.+)", r"(?:d|delta)_?(.+)"),
)
_FEWEST = 10
_MOST_CODES = 4
#: Only so many columns are compared with one another, and at first in so many rows.
_MOST_COMPARED, _SCREENED = 100, 200


class Pair(NamedTuple):
    time: str
    status: str


def pairs_in(columns: Mapping[str, Floats]) -> list[Pair]:
    """`columns` are in the file's order, with one value for each patient."""
    named = list(_by_name(columns))
    taken = {name for pair in named for name in pair}
    return named + [pair for pair in dict.fromkeys(_by_values(columns)) if not taken & set(pair)]


def event_codes(pair: Pair, time: Floats, status: Floats) -> list[float]:
    """All but the lowest. A column named for censoring is coded either way, so there the times decide."""
    lowest, *others = np.unique(status[~np.isnan(status)]).tolist()
    turned = "cens" in pair.status.casefold() and _lateness(time, status)[0] > 0.5
    return [lowest] if turned else others


def _spelt(heading: str) -> str:
    return "_".join(words(heading))


def _by_name(columns: Mapping[str, Floats]) -> Iterator[Pair]:
    """As `rel` and `relstat`, `srv` and `srv.s`, `gvhd_time` and `gvhd_status`, or `t2` and `d2`."""
    for of_time, of_status in _PATTERNS:
        statuses = {
            found[found.lastindex or 0]: name
            for name in columns
            if (found := re.fullmatch(of_status, _spelt(name)))
        }
        for name, time in columns.items() if statuses else ():
            found = re.fullmatch(of_time, _spelt(name))
            status = statuses.get(found[1]) if found else None
            if not (status and _is_time(time) and _is_status(columns[status])):
                continue
            if "cens" in status.casefold() or not _grades(columns[status], time):
                yield Pair(name, status)


def _by_values(columns: Mapping[str, Floats]) -> Iterator[Pair]:
    """Two times that are equal for the patients without an event, and otherwise in one order."""
    names = list(columns)
    starts = {name: values[:_SCREENED] for name, values in columns.items() if not has(name, r"age\w*")}
    times = [name for name in list(starts)[:_MOST_COMPARED] if _is_time(starts[name])]
    for first, last in permutations(times, 2):
        equal = starts[first][starts[first] == starts[last]]
        if len(equal) <= _FEWEST or not _is_time(equal):
            continue
        sooner = columns[first] < columns[last]
        if sooner.sum() < _FEWEST or (columns[first] > columns[last]).sum() > 0.02 * sooner.sum():
            continue
        fits = {name: _agreement(values, sooner) for name, values in columns.items() if _is_status(values)}
        if not any(fits.values()):
            continue
        status = max(fits, key=fits.__getitem__)
        # A part and its total are equal too, where both are nothing.
        if np.mean(columns[first][columns[status] == np.nanmin(columns[status])] == 0) > 0.1:
            continue
        yield Pair(first, status)
        # The later time's status stands beside it as the other's does, and goes with shorter times.
        step = names.index(status) - names.index(first)
        if abs(step) == 1 and 0 <= (place := names.index(last) + step) < len(names) and names[place] in fits:
            lateness, error = _lateness(columns[last][~sooner], columns[names[place]][~sooner])
            if names[place] != status and lateness < min(0.35, 0.5 - 3 * error):
                yield Pair(last, names[place])


def _is_time(values: Floats) -> bool:
    return not (values < 0).any() and len(pd.unique(values)) > _FEWEST


def _is_status(values: Floats) -> bool:
    if len(pd.unique(values[:_SCREENED])) > _MOST_CODES + 1:
        return False
    codes = pd.unique(values[~np.isnan(values)])
    return len(codes) >= 2 and bool(np.isin(codes, range(_MOST_CODES)).all())


def _agreement(status: Floats, sooner: Bools) -> float:
    """The share of the events that come before the other time; or 0 unless it is only events that do."""
    happened = status > np.nanmin(status)
    share = float(sooner[happened].mean())
    return share if happened[sooner].mean() >= 0.98 and share > 0.5 and sooner[~happened].mean() < 0.05 else 0.0


def _lateness(time: Floats, status: Floats) -> tuple[float, float]:
    """How often a patient with a higher code than the lowest has the longer time, and its error by chance."""
    known = ~np.isnan(time + status)
    happened = status[known] > np.min(status[known], initial=np.inf)
    events, others = int(happened.sum()), int((~happened).sum())
    if not events:
        return 0.5, np.inf
    ranks = pd.Series(time[known]).rank().to_numpy()
    return (ranks[happened].mean() - (events + 1) / 2) / others, (
        (events + others) / (12 * events * others)
    ) ** 0.5


def _grades(status: Floats, value: Floats) -> bool:
    """Whether it only says that a measurement is high or low, as `er_status` does of `er`.

    Events come before all censoring too, but then the censored mostly share the study's last day.
    """
    lateness, error = _lateness(value, status)
    without = value[status == np.nanmin(status)]
    return lateness > max(0.6, 0.5 + 2 * error) or (lateness < 0.01 and len(pd.unique(without)) > _FEWEST)
