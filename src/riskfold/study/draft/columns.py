"""The files' columns, each with one value for every patient, to be compared with one another."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from riskfold.cohort.linking import loose_ids
from riskfold.cohort.pairs import pairs_in
from riskfold.core.recipe import Scale
from riskfold.expressions.syntax import Name, unparse
from riskfold.reading.cells import Typed
from riskfold.reading.sheet import fold
from riskfold.study.draft import headings
from riskfold.study.draft.files import Guess
from riskfold.study.draft.scales import scale_columns

#: With fewer patients, a measurement can differ for each of them by chance.
_ENOUGH = 100


@dataclass(frozen=True, eq=False)
class Column:
    file: Guess
    heading: str
    #: The heading, without the visit's label if it has one.
    name: str
    #: Whether it is recorded at several visits.
    repeated: bool
    #: By patient, in the same order in every column: the first value.
    values: pd.Series
    #: For a time of follow-up, the column of its status; and for that, the time.
    partners: list["Column"] = field(default_factory=list, repr=False)

    @property
    def typed(self) -> Typed:
        return self.file.columns[self.heading]

    @property
    def kind(self) -> str:
        return self.typed.kind

    @property
    def text(self) -> str:
        """Its name in an expression."""
        return unparse(Name(self.name))

    @property
    def bookkeeping(self) -> bool:
        return self.heading in self.file.bookkeeping

    @cached_property
    def known(self) -> pd.Series:
        return self.values.dropna()

    @cached_property
    def distinct(self) -> int:
        return int(self.known.nunique())

    @cached_property
    def is_flag(self) -> bool:
        return self.kind in ("number", "flag") and self.distinct == 2 and set(self.known.unique()) == {0, 1}

    @cached_property
    def is_whole(self) -> bool:
        return self.kind == "number" and bool((self.known % 1 == 0).all())

    @cached_property
    def is_id(self) -> bool:
        """Whether it names or numbers patients, rows or anything else."""
        if headings.names_id(self.name):
            return True
        if self.distinct < len(self.known) or self.distinct < 10 or not self.is_whole:
            return False
        if headings.names_follow_up(self.name):
            return False
        in_order, span = self.known.is_monotonic_increasing, np.ptp(self.known.to_numpy()) + 1
        if headings.names_numbering(self.name) or (span == self.distinct and self.known.min() in (0, 1)):
            return True
        return self.distinct >= _ENOUGH and (in_order or span < 1.5 * self.distinct)

    @cached_property
    def position(self) -> int:
        return list(self.file.columns).index(self.heading)

    def is_beside(self, other: "Column") -> bool:
        return self.file is other.file and abs(self.position - other.position) == 1


def own_columns(files: list[Guess], scales: list[Scale]) -> list[Column]:
    """The columns that neither give the layout nor belong to a scale, each once."""
    ids = [file.ids.categories for file in files]
    numbered = all(own.dtype.kind == "i" for own in ids)
    loose = [own.to_numpy() if numbered else loose_ids(map(str, own.tolist())) for own in ids]
    keys = [own[file.patient] for own, file in zip(loose, files, strict=True)]
    numbers, everyone = pd.factorize(np.concatenate(keys or [np.zeros(0)]))
    found: dict[str, Column] = {}
    for file, patients in zip(files, np.split(numbers, np.cumsum(list(map(len, keys)))), strict=False):
        first = ~pd.Index(patients).duplicated()
        taken = {
            file.time,
            file.order,
            *(heading for scale in scales for heading in scale_columns(file, scale)),
        }
        for heading, typed in file.columns.items():
            name = file.side_by_side[heading][0] if heading in file.side_by_side else heading
            if heading in taken or fold(name) in found or "`" in heading:
                continue
            # In spans of follow-up, the last or the highest value says how and when it ended.
            ends = bool(file.stop and (heading == file.stop or headings.event_likelihood(heading)))
            values = _as_series(typed).set_axis(patients)
            if file.repeats:
                values = values.groupby(level=0).agg(
                    "first" if not ends else "last" if typed.kind == "text" else "max"
                )
            else:
                values = values[first]
            repeated = name != heading or bool(file.time and not ends and file.varies(heading))
            found[fold(name)] = Column(file, heading, name, repeated, values.reindex(range(len(everyone))))
    _pair_up(list(found.values()))
    return list(found.values())


def _pair_up(columns: list[Column]) -> None:
    numbers = {c.name: c for c in columns if c.kind in ("number", "flag") and not (c.repeated or c.bookkeeping)}
    for pair in pairs_in({name: column.values.to_numpy() for name, column in numbers.items()}):
        if not any(map(headings.names_past, pair)):
            numbers[pair.time].partners.append(numbers[pair.status])
            numbers[pair.status].partners.append(numbers[pair.time])


def _as_series(typed: Typed) -> pd.Series:
    if typed.kind != "text":
        return pd.Series(np.asarray(typed.values, dtype=float))
    texts = pd.Categorical(typed.values)
    return pd.Series(texts.categories.astype(str).array.take(texts.codes, allow_fill=True))


def cluster_of(columns: list[Column]) -> Column | None:
    """The trial if there are several; or else the site, or the investigator."""
    ranked = [
        (rank, column)
        for column in columns
        if (rank := headings.cluster_rank(column.name)) is not None
        and 1 < column.distinct <= len(column.known) / 2
        and not (column.repeated or column.is_flag)
    ]
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None
