"""When the visits took place: the clock's unit, the time of each label, and likely timepoints."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from riskfold.core.privacy import round_outward
from riskfold.core.recipe import Timepoint
from riskfold.core.types import Floats, Ints
from riskfold.reading.cells import Typed
from riskfold.reading.layouts import visit_key
from riskfold.reading.sheet import fold
from riskfold.reading.table import present
from riskfold.reading.words import has, made_of
from riskfold.standards import cdisc
from riskfold.study.draft.files import Guess

_DAYS = {"w": 7, "m": 30, "y": 365}
_MOST_TIMEPOINTS = 12


class Schedule:
    def __init__(self, tables: list[Guess]) -> None:
        self._tables = tables
        self._visits = [file for file in tables if file.time]
        self.no_day_zero = any(cdisc.is_study_day(file.time) for file in self._visits)
        self.labels = label_times(self._visit_labels())
        self.unit = self._time_unit()
        self.timepoints = self._likely_timepoints()
        #: The timepoint of the predictors that are rated at visits.
        self.start = next((name for name in ("baseline", *self.timepoints) if name in self.timepoints), "")

    def _visit_labels(self) -> list[str]:
        labels = [visit for file in self._tables for _, visit in file.side_by_side.values()]
        for file in self._visits:
            if isinstance(values := file.columns[file.time or ""].values, pd.Categorical):
                labels += map(str, pd.Series(values).dropna().unique())
        return list(dict.fromkeys(labels))

    def _time_unit(self) -> str:
        if self.labels:
            in_days = any(
                re.match(r"(d|days?|w|wk|weeks?|m|months?|y|years?)_?-?\d|\d+_?[dwmy]", fold(text))
                for text in self.labels
            )
            return "day" if in_days else "visit"
        heading = fold(self._visits[0].time or "") if self._visits else ""
        named = re.search("week|month|year", heading)
        return named[0] if named else "day" if re.search("day|dy|date|dt", heading) else "time"

    def _likely_timepoints(self) -> dict[str, Timepoint]:
        if spans := [file for file in self._visits if file.stop]:
            starts = pd.Series(spans[0].columns[spans[0].time or ""].values).groupby(spans[0].patient).min()
            return {"baseline": Timepoint(at=float(starts.mode()[0]))}
        patients, times = [np.zeros(0, dtype=np.int64)], [np.zeros(0)]
        for file in self._tables:
            labelled = {self.labels[visit] for _, visit in file.side_by_side.values()}
            columns = [np.full(len(file.patient), float(time)) for time in labelled]
            if file.time:
                columns.append(self._clock(file, file.columns[file.time]))
            patients += [file.patient] * len(columns)
            times += columns
        found = likely_timepoints(
            np.concatenate(patients), np.concatenate(times), self.unit, self._latest_start()
        )
        # A flagged result is moved to the timepoint of this name, whatever its own day.
        return {"baseline": Timepoint(at=0)} | _after_start(found) if self._flagged() else found

    def _latest_start(self) -> int:
        """Day 1 and visit 1 are the start, unless that has a column of its own. Week 1 and month 1 are not."""
        apart = not self.labels and any(
            (has if self.unit == "time" else made_of)(heading, "baseline|base|bl") and not file.varies(heading)
            for file in self._visits
            for heading in file.columns
        )
        return 0 if apart or self.unit in ("week", "month", "year") else 1

    def is_recorded_later(self, file: Guess, heading: str) -> bool:
        """Whether most patients have no value of a column of the visits by the first timepoint."""
        if not (file.time and self.start) or file.flags_baseline:
            return False
        known = present(file.columns[heading].values)
        first = pd.Series(self._clock(file, file.columns[file.time])[known]).groupby(file.patient[known]).min()
        return bool((first > self.timepoints[self.start].limits[1]).mean() > 0.5)

    def _flagged(self) -> bool:
        return any(file.flags_baseline for file in self._visits)

    def _clock(self, file: Guess, time: Typed) -> Floats:
        if isinstance(time.values, pd.Categorical):
            return np.array([*map(self.labels.get, time.values.categories), np.nan], float)[time.values.codes]
        if time.kind == "date":
            return time.values - pd.Series(time.values).groupby(file.patient).transform("min").to_numpy()
        return time.values - (time.values > 0) * self.no_day_zero


def _after_start(timepoints: dict[str, Timepoint]) -> dict[str, Timepoint]:
    return {name: point for name, point in timepoints.items() if point.limits[0] > 0 and name != "baseline"}


def label_times(labels: Iterable[str]) -> dict[str, float]:
    """A time for each visit label, in days where it names a unit. Labels without a number follow in order."""
    times: dict[str, float] = {}
    for label in labels:
        key = visit_key(label)
        if number := re.search(r"\d+", key):
            unit = re.search(r"week|month|year|^[wmy](?=[ko]?(minus)?\d)|(?<=\d)[wmy]$", key)
            times[label] = (-1 if "minus" in key else 1) * int(number[0]) * (_DAYS[unit[0][0]] if unit else 1)
        elif key.startswith("screen"):
            times[label] = -1
        elif re.match("base|bl$|pre$|admission|enrol", key):
            times[label] = 0
        else:
            times[label] = np.nan
    if len({visit_key(label) for label, time in times.items() if time > 0}) > len(
        {t for t in times.values() if t > 0}
    ):
        # `Dose 1` and `Visit 1` are numbered apart, so only their order tells.
        keys = list(dict.fromkeys(map(visit_key, times)))
        return {label: keys.index(visit_key(label)) for label in times}
    last = max((time for time in times.values() if time >= 0), default=-1)
    unnumbered = [label for label, time in times.items() if np.isnan(time)]
    return times | {label: last + step for step, label in enumerate(unnumbered, 1)}


def likely_timepoints(patient: Ints, time: Floats, unit: str, latest_start: int) -> dict[str, Timepoint]:
    """The times at which visits gather, with windows where they scatter around them.

    Where they follow no schedule, the last one by time 0 is the baseline.
    """
    patient, time = patient[~np.isnan(time)], time[~np.isnan(time)]
    times, counts = np.unique(time, return_counts=True)
    everyone = len(np.unique(patient))
    found: list[Timepoint] = []
    for at in times[np.argsort(-counts, kind="stable")[:200]].tolist():
        reach = 0 if len(times) <= _MOST_TIMEPOINTS else round(max(3 if unit == "day" else 0, abs(at) / 8))
        first, last = at - reach, at + (reach if at else 0)
        if any(first <= point.limits[1] and last >= point.limits[0] for point in found):
            continue
        inside = (time >= first) & (time <= last)
        beside = (np.abs(time - at) <= 2 * reach) & ~inside
        gathered = inside.sum() >= 2 * beside.sum() or len(np.unique(patient[time == at])) >= everyone / 10
        if gathered and len(np.unique(patient[inside])) >= everyone / 4 and len(found) < _MOST_TIMEPOINTS:
            found.append(Timepoint(at=at, window=(first, last) if (time[inside] != at).any() else None))
    if not found and (time < 0).any():
        found.append(Timepoint(at=0, window=(round_outward(float(time.min()), 0.0)[0], 0)))
    found.sort(key=lambda point: point.at)
    early = [point for point in found if point.at <= latest_start]
    baseline = min(early, key=lambda point: abs(point.at), default=None)

    def name(point: Timepoint) -> str:
        if point is baseline:
            return "baseline"
        in_weeks = unit == "day" and point.at % 7 == 0
        text = f"week{point.at / 7:g}" if in_weeks else f"{unit}{point.at:g}"
        return text.replace("-", "_minus").replace(".", "_").replace("+", "")

    return {name(point): point for point in found}
