"""Pearson's test and the Bonferroni multipliers, as logarithms, since the p-values underflow.

A table has a row for each group and a column for each class, then a last column of patients, which the
tests ignore.
"""

import math

from riskfold.core.types import Floats
from riskfold.kernels.compiling import exact_kernel, exact_routine
from riskfold.kernels.linking import linked
from riskfold.kernels.memory import floats


@linked
@exact_kernel
def log_tail(statistic: float, df: int) -> float:
    """The log of the chi-square upper tail, by its finite series (Abramowitz and Stegun 26.4.4 and 26.4.5)."""
    half = statistic / 2
    if df == 0 or half <= 0:
        return 0.0
    total, term, order, shift = 0.0, 1.0, 0.0, -half
    if df % 2:
        term, order = 2 * math.sqrt(half / math.pi), 0.5
        if half < 700:
            total = math.erfc(math.sqrt(half)) * math.exp(half)
        else:
            total = (1 - (0.5 - (0.75 - 1.875 / half) / half) / half) / math.sqrt(math.pi * half)
    for _ in range(df // 2):
        total += term
        order += 1
        term *= half / order
        if term > 1e200:
            total, term, shift = total * 1e-200, term * 1e-200, shift + 200 * math.log(10)
    return min(math.log(total) + shift, 0.0)


@exact_routine
def pearson(table: Floats, groups: int) -> tuple[float, int]:
    """The statistic of the first `groups` rows, none of them empty, and the number of classes in them."""
    classes = table.shape[1] - 1
    totals, everyone = floats(classes), 0.0
    for g in range(groups):
        for c in range(classes):
            totals[c] += table[g, c]
            everyone += table[g, c]
    statistic, present = 0.0, 0
    for c in range(classes):
        present += totals[c] > 0
    for g in range(groups):
        size = 0.0
        for c in range(classes):
            size += table[g, c]
        for c in range(classes):
            if totals[c] > 0:
                expected = size * totals[c] / everyone
                statistic += (table[g, c] - expected) ** 2 / expected
    return statistic, present


@exact_routine
def log_p(table: Floats, groups: int) -> float:
    statistic, classes = pearson(table, groups)
    return log_tail(statistic, (groups - 1) * (classes - 1))


@exact_routine
def likeness(table: Floats, a: int, b: int) -> float:
    """Rises with the p-value of rows `a` and `b` alone: log p, or for two classes minus the statistic."""
    classes = table.shape[1] - 1
    size_a, size_b = 0.0, 0.0
    for c in range(classes):
        size_a += table[a, c]
        size_b += table[b, c]
    total, present = 0.0, 0
    for c in range(classes):
        if table[a, c] + table[b, c] > 0:
            total += (table[a, c] * size_b - table[b, c] * size_a) ** 2 / (table[a, c] + table[b, c])
            present += 1
    statistic = total / (size_a * size_b)
    return -statistic if classes == 2 else log_tail(statistic, present - 1)


@linked
@exact_kernel
def log_multiplier(categories: int, groups: int, nominal: bool, floating: bool, exhaustive: bool) -> float:
    """The log of the Bonferroni multiplier (Kass 1980; Biggs et al. 1991, as SPSS has it).

    With `floating`, the last of the ordinal categories is the missing one.
    """
    if exhaustive:
        return math.log(categories * (categories**2 - 1 if nominal else categories - 1) / 2)
    if nominal:
        return _log_stirling(categories, groups)
    ways = math.lgamma(categories) - math.lgamma(groups) - math.lgamma(categories - groups + 1)
    if floating:
        # C(I-2, r-2) + r C(I-2, r-1), as a multiple of C(I-1, r-1).
        ways += math.log((groups - 1 + groups * (categories - groups)) / (categories - 1))
    return ways


@exact_routine
def _log_stirling(items: int, groups: int) -> float:
    ways = floats(groups + 1)
    for n in range(2, items + 1):
        for k in range(min(n - 1, groups), 1, -1):
            joins, alone = math.log(k) + ways[k], ways[k - 1]
            ways[k] = max(joins, alone) + math.log1p(math.exp(-abs(joins - alone)))
    return ways[groups]
