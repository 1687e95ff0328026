"""One predictor's categories in one node, merged into the groups that would be its branches.

`cells` is a table (see `significance`) with a row for each category present, in order, and "missing" last.
`label` gives each category's group. Groups are numbered in the order of their first categories.
"""

import math
from typing import NamedTuple

from riskfold.core.types import Floats, Ints
from riskfold.kernels.compiling import exact_routine
from riskfold.kernels.memory import floats, ints
from riskfold.methods.chaid.significance import likeness, log_multiplier, log_p, log_tail, pearson

#: Statistics and log p-values this close are tied, and the first candidate wins.
CLOSE = 1e-9


class Criteria(NamedTuple):
    exhaustive: bool
    log_alpha_merge: float
    #: After any adjustment across predictors.
    log_alpha_split: float
    min_child: int


@exact_routine
def best_grouping(
    cells: Floats, label: Ints, nominal: bool, floating: bool, criteria: Criteria
) -> tuple[float, float]:
    """Fill `label`. Returns Pearson's statistic, and the log of its adjusted p-value: infinite for no split."""
    table = floats(len(cells), cells.shape[1])
    for sizes_first in (False, True):
        for category in range(len(cells)):
            label[category] = category
        if sizes_first:
            _absorb(cells, label, table, nominal, floating, criteria.min_child)
        groups = _merge(cells, label, table, nominal, floating, criteria)
        if groups == 1:
            break
        multiplier = log_multiplier(len(cells), groups, nominal, floating, criteria.exhaustive)
        significant = log_p(table, groups) + multiplier <= criteria.log_alpha_split
        groups = _absorb(cells, label, table, nominal, floating, criteria.min_child)
        if groups > 1:
            multiplier = log_multiplier(len(cells), groups, nominal, floating, criteria.exhaustive)
            return pearson(table, groups)[0], log_p(table, groups) + multiplier
        # A few extreme patients drew the only cut to themselves. Another may be valid, so absorb them first.
        if not significant:
            break
    return 0.0, math.inf


@exact_routine
def _merge(cells: Floats, label: Ints, table: Floats, nominal: bool, floating: bool, criteria: Criteria) -> int:
    """Merge the groups by their p-values, leave their table in `table`, and return their number."""
    alone = _missing_is_alone(label, floating)
    groups = _tabulate(cells, label, table)
    _merge_most_alike(label, table, groups - alone, nominal, criteria)
    groups = _tabulate(cells, label, table)
    if alone and groups > 2:
        apart = log_p(table, groups)
        _join(label, table, _partner(table, groups, groups - 1, nominal, alone), groups - 1)
        if log_p(table, groups - 1) > apart:
            label[-1] = groups - 1
        groups = _tabulate(cells, label, table)
    return groups


@exact_routine
def _merge_most_alike(label: Ints, table: Floats, groups: int, nominal: bool, criteria: Criteria) -> None:
    """Join the most alike of the first `groups` groups step by step, and leave the chosen stage in `label`."""
    # Likenesses are kept between steps, under names that do not move when a group is removed.
    known, name, stage = floats(groups, groups), ints(groups), ints(len(label))
    for a in range(groups):
        name[a] = a
        for b in range(groups):
            known[a, b] = math.nan
    for category in range(len(label)):
        stage[category] = label[category]
    best = log_p(table, groups) if groups > 2 else 0.0
    while groups > 2:
        most, left, right = -math.inf, 0, 1
        for a in range(groups - 1):
            for b in range(a + 1, groups if nominal else a + 2):
                if math.isnan(known[name[a], name[b]]):
                    known[name[a], name[b]] = likeness(table, a, b)
                if known[name[a], name[b]] > most + CLOSE:
                    most, left, right = known[name[a], name[b]], a, b
        if not criteria.exhaustive:
            pair = log_tail(-most, 1) if table.shape[1] == 3 else most
            if pair <= criteria.log_alpha_merge:
                break
        _join(stage, table, left, right)
        groups -= 1
        for a in range(groups):
            name[a] = name[a + (a >= right)]
        for a in range(groups):
            known[name[a], name[left]] = known[name[left], name[a]] = math.nan
        whole = log_p(table, groups) if criteria.exhaustive else -math.inf
        if whole < best - CLOSE or not criteria.exhaustive:
            best = whole
            for category in range(len(label)):
                label[category] = stage[category]


@exact_routine
def _absorb(cells: Floats, label: Ints, table: Floats, nominal: bool, floating: bool, min_child: int) -> int:
    """Join each undersized group, smallest first, to its most alike partner. Return the number left."""
    groups = _tabulate(cells, label, table)
    while groups > 1:
        smallest = 0
        for g in range(groups):
            if table[g, -1] < table[smallest, -1]:
                smallest = g
        if table[smallest, -1] >= min_child:
            break
        partner = _partner(table, groups, smallest, nominal, _missing_is_alone(label, floating))
        _join(label, table, min(smallest, partner), max(smallest, partner))
        groups -= 1
    return groups


@exact_routine
def _partner(table: Floats, groups: int, group: int, nominal: bool, last_floats: bool) -> int:
    most, partner = -math.inf, 0
    for other in range(groups):
        allowed = nominal or abs(other - group) == 1 or (last_floats and max(other, group) == groups - 1)
        if allowed and other != group:
            alike = likeness(table, group, other)
            if alike > most + CLOSE:
                most, partner = alike, other
    return partner


@exact_routine
def _join(label: Ints, table: Floats, kept: int, removed: int) -> None:
    """Add a group to an earlier one, and move the later groups up."""
    for c in range(table.shape[1]):
        table[kept, c] += table[removed, c]
        for g in range(removed, len(table) - 1):
            table[g, c] = table[g + 1, c]
    for category in range(len(label)):
        label[category] = kept if label[category] == removed else label[category] - (label[category] > removed)


@exact_routine
def _tabulate(cells: Floats, label: Ints, table: Floats) -> int:
    groups = 0
    for category in range(len(cells)):
        for c in range(cells.shape[1]):
            table[category, c] = 0.0
    for category in range(len(cells)):
        groups = max(groups, label[category] + 1)
        for c in range(cells.shape[1]):
            table[label[category], c] += cells[category, c]
    return groups


@exact_routine
def _missing_is_alone(label: Ints, floating: bool) -> bool:
    """The observed categories' groups are in order, so the last but one has the highest of their labels."""
    return floating and label[-1] > label[-2]
