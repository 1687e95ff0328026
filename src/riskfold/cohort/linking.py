"""Which rows belong to which patient."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from riskfold.core.text import counted
from riskfold.core.types import Bools, Floats, Ints
from riskfold.expressions.evaluator import Column
from riskfold.reading.table import ID, Log, TypedTable, as_texts, present

MAX_ID_LENGTH = 200


def run_starts(*keys: np.ndarray) -> Ints:
    """Where each run of rows with equal keys begins."""
    changes = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return np.flatnonzero(np.r_[len(keys[0]) > 0, changes])


def comparable(values: Column) -> Floats:
    """Numbers as they are, and categories by their index."""
    if isinstance(values, pd.Categorical):
        return np.where(values.codes >= 0, values.codes, np.nan)
    return values


@dataclass(frozen=True)
class Linked:
    """A table whose rows are in order of `patient`, an index among `size` patients."""

    table: TypedTable
    patient: Ints
    size: int

    def take(self, rows: Ints) -> "Linked":
        return Linked(self.table.take(rows), self.patient[rows], self.size)

    @cached_property
    def start(self) -> Ints:
        return np.r_[0, np.cumsum(np.bincount(self.patient, minlength=self.size))]

    @property
    def has_rows(self) -> Bools:
        return np.diff(self.start) > 0

    @cached_property
    def one_row_each(self) -> bool:
        return np.array_equal(self.patient, np.arange(self.size))

    def first_rows(self, key: str) -> tuple[Ints, Ints]:
        """Each patient's first row with a value (-1 for none), and the later rows that differ from it."""
        values = comparable(self.table.columns[key])
        if self.one_row_each:
            return np.where(np.isnan(values), -1, self.patient), self.patient[:0]
        rows = np.flatnonzero(~np.isnan(values))
        leading = rows[run_starts(self.patient[rows])]
        first = np.full(self.size, -1)
        first[self.patient[leading]] = leading
        if len(leading) == len(rows):
            return first, rows[:0]
        return first, rows[values[rows] != values[first[self.patient[rows]]]]


def link(tables: list[TypedTable], log: Log) -> tuple[np.ndarray, list[Linked]]:
    """The ids in a fixed order, as whole numbers or else as texts, and each table's rows by patient.

    `007` in one table is `7` or `7.0` in another, and letter case is ignored, unless that would merge two
    ids of one table.
    """
    columns = [pd.Categorical(table.columns.get(ID, [])) for table in tables]
    written = [column.categories.to_numpy() for column in columns]
    bounds = np.cumsum(list(map(len, written)))[:-1]
    if all(ids.dtype.kind == "i" and ids.min() >= 0 for ids in written if len(ids)):
        numbers = np.concatenate([ids.astype(np.int64) for ids in written])
        first, index = _ranks(numbers[None])
        names = numbers[first]
    else:
        texts = np.concatenate([as_texts(column.categories) for column in columns])
        if max(map(len, texts)) > MAX_ID_LENGTH:
            remedy = "Set `id` to the column that names the patient."
            log.check(more=[f"An id has over {MAX_ID_LENGTH} characters. {remedy}"])
        first, index = _ranks(_sort_keys(loose_ids(texts)))
        if any(np.bincount(part, minlength=1).max() > 1 for part in np.split(index, bounds)):
            first, index = _ranks(_sort_keys(texts.astype(str)))
        names = texts[first]
    parts = zip(tables, columns, np.split(index, bounds), strict=True)
    return names, [Linked(table, part[column.codes], len(names)) for table, column, part in parts]


def loose_ids(ids: Iterable[str]) -> np.ndarray:
    """What stays the same however a program writes an id."""
    return np.strings.lstrip(np.array([text.lower().removesuffix(".0") for text in ids], dtype=str), "0")


def _sort_keys(texts: np.ndarray) -> np.ndarray:
    """Rows of whole numbers, the weightiest first, that sort as the texts do when 9 is put before 10."""
    width = 8 * -(-texts.itemsize // 32)
    characters = np.strings.rjust(texts, width).view(np.uint32)
    packed = characters.astype(np.uint8 if characters.max() < 256 else ">u4").view(">u8")
    return packed.reshape(len(texts), -1).T.astype(np.uint64)


def _ranks(keys: np.ndarray) -> tuple[Ints, Ints]:
    """Where each distinct column of `keys` first occurs, in order; and each column's place in that order."""
    order = np.lexsort(keys[::-1])
    starts = run_starts(*keys[:, order])
    index = np.empty(len(order), dtype=np.int64)
    index[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
    return order[starts], index


def latest_admissions(tables: list[Linked], key: str, log: Log) -> list[Linked]:
    """Without the rows of a patient's earlier admissions."""
    latest = np.full(tables[0].size, np.nan)
    times = [
        comparable(t.table.columns[key]) if key in t.table.columns else np.full(len(t.table), np.nan)
        for t in tables
    ]
    for linked, time in zip(tables, times, strict=True):
        np.fmax.at(latest, linked.patient, time)
    earlier = [time < latest[linked.patient] for linked, time in zip(tables, times, strict=True)]
    patients = np.unique(np.concatenate([t.patient[rows] for t, rows in zip(tables, earlier, strict=True)]))
    if len(patients):
        log.notes.append(
            f"{counted(len(patients), 'patient')} had several admissions. The most recent is used."
        )
    return [linked.take(np.flatnonzero(~rows)) for linked, rows in zip(tables, earlier, strict=True)]


def check_one_row_each(patients: Linked, log: Log) -> None:
    """An id may be in several files, which then must agree, but only once in each."""
    table, patient = patients.table, patients.patient
    again = 1 + np.flatnonzero(patient[1:] == patient[:-1])
    if not len(again):
        return
    repeated = again[table.file[again] == table.file[again - 1]]
    if len(repeated):
        row = repeated[0]
        log.errors.append(
            f"{table.place(row)} repeats the id `{table.columns[ID][row]}` of row {table.row[row - 1]} "
            f"({counted(len(repeated), 'repeat')} in all). Keep one row per patient. A file with a row per "
            "rating belongs under `visits`, with `time`; for several admissions, set `admission`."
        )
        return
    for key in table.columns:
        first, differing = patients.first_rows(key)
        if len(differing) and key != ID:
            other = table.place(first[patient[differing[0]]])
            message = f"differs from {other}, which has the same id. Correct one, or the id"
            log.fault(key, table.complaint(differing, key, message))


def check_one_cluster_each(visits: Linked, time: Floats, key: str, log: Log) -> None:
    _, differing = visits.first_rows(key)
    if not len(differing):
        return
    clusters, patient = comparable(visits.table.columns[key]), visits.patient
    known = present(clusters)
    same_visit = (patient[1:] == patient[:-1]) & (time[1:] == time[:-1]) & known[1:] & known[:-1]
    if len(clashing := 1 + np.flatnonzero(same_visit & (clusters[1:] != clusters[:-1]))):
        message = "puts one id in two clusters at the same time. Give different patients different ids"
        log.errors.append(visits.table.complaint(clashing, key, message))
    movers = len(np.unique(patient[differing]))
    log.notes.append(f"{counted(movers, 'patient')} changed cluster between visits. The first one is used.")
