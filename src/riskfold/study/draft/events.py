"""Which of a column's values is the event, which is its absence, and which end follow-up in another way."""

import re
from dataclasses import dataclass

import pandas as pd

from riskfold.expressions.syntax import unparse
from riskfold.reading.event_words import event_likelihood
from riskfold.reading.words import has
from riskfold.study.draft import headings
from riskfold.study.draft.columns import Column

MOST_STATES = 6
#: As in `outcome_1alive_0dead` or `Status (1 = dead)`.
_LEGEND = re.compile(
    r"(\d) ?[=:]? ?(?:dead|died|death|deceased|event)|(?:dead|died|death|deceased) ?[=:] ?(\d)"
)


@dataclass(frozen=True)
class Event:
    column: Column
    value: float | str
    #: Among codes, those for other ways for follow-up to end, apart from censoring.
    others: tuple[float, ...] = ()
    #: Whether the column's own coding leaves no doubt.
    sure: bool = False

    @property
    def happened(self) -> pd.Series:
        return (self.column.values == self.value).astype(float).where(self.column.values.notna())

    def condition(self, name: str = "") -> str:
        """`name` stands for the column's own, if it is taken at a timepoint."""
        name = name or self.column.text
        plain = self.column.is_flag and self.value == 1 and not headings.names_censoring(self.column.name)
        return name if plain else f"{name} == {unparse(self.value)}"

    @property
    def competing(self) -> str:
        return " or ".join(f"{self.column.text} == {unparse(value)}" for value in self.others)


def event_in(column: Column, time: Column | None = None) -> Event | None:
    """None if the column has too many values to say how patients fared, or too few."""
    if has(column.name, "cnsr") and column.kind == "number":
        return Event(column, 0.0, sure=True)
    if time is not None and column.kind == "number" and set(column.known.unique()) == {1}:
        return Event(column, 1.0, sure=True)
    coded = column.kind == "text" or column.is_flag or column.is_whole
    if not (coded and 2 <= column.distinct <= MOST_STATES):
        return None
    commonest = column.known.value_counts().index.tolist()
    if column.kind == "text":
        return _among_categories(column, commonest)
    if (legend := _LEGEND.search(column.name.casefold())) and (
        code := float(legend[1] or legend[2])
    ) in commonest:
        return Event(column, code, sure=True)
    none = _code_for_none(column, time)
    value, *others = (code for code in commonest if code != none)
    sure = column.is_flag and not (
        headings.names_censoring(column.name) or headings.names_survival(column.name)
    )
    return Event(column, value, tuple(others), sure)


def _among_categories(column: Column, commonest: list[str]) -> Event | None:
    likelihood = {category: event_likelihood(category) for category in commonest}
    if headings.names_survival(column.name) and not any(headings.names_death(text) for text in commonest):
        likelihood = {category: 2 - value for category, value in likelihood.items()}
    best = max(likelihood.values())
    if best == min(likelihood.values()):
        return Event(column, commonest[-1]) if len(commonest) == 2 else None
    value = next(category for category in commonest if likelihood[category] == best)
    return Event(column, value, sure=len(commonest) == 2)


def _code_for_none(column: Column, time: Column | None) -> float:
    """By convention the lowest. Where conventions differ, that of the patients who were followed longest."""
    lowest, highest = column.known.min(), column.known.max()
    ambiguous = headings.names_censoring(column.name) or headings.names_survival(column.name)
    if time is None:
        return float(highest if ambiguous else lowest)
    rank = time.values.rank(pct=True).groupby(column.values).mean()
    if ambiguous or (lowest != 0 and rank.max() - rank[lowest] > 0.1):
        return float(rank.index[int(rank.argmax())])
    return float(lowest)
