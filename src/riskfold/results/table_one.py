"""Table 1: the patients' characteristics, overall and by group."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskfold.core.exhibits import INDENT, Cell, Table
from riskfold.core.privacy import SMALLEST_GROUP, too_few
from riskfold.core.rounding import decimals
from riskfold.core.schema import Predictor
from riskfold.core.text import listed, with_unit
from riskfold.core.types import Bools, Floats
from riskfold.expressions.evaluator import Column
from riskfold.results import group_tests
from riskfold.results.groups import Groups, categories_of, is_flag

MOST_CATEGORIES = 12
_FLAG = ("No", "Yes")


class Characteristic(NamedTuple):
    variable: Predictor
    #: Numbers to average, or categories to count, of which none is too small.
    values: Floats | Groups

    @classmethod
    def of(cls, variable: Predictor, column: Column, exact: bool = False) -> "Characteristic":
        """With `exact`, rare categories stay as they are."""
        if is_flag(column) and (variable.flag or variable.range in (None, (0, 1))):
            groups, ordered = Groups(_FLAG, np.nan_to_num(np.asarray(column), nan=-1).astype(np.int64)), True
        elif isinstance(column, pd.Categorical) or _is_coded(variable, column[~np.isnan(column)]):
            groups, ordered = categories_of(column), variable.type == "ordinal"
        else:
            return cls(variable, column)
        if too_few(groups.sizes).any() and not exact:
            groups = groups.merged_in_order() if ordered else groups.merged()
        return cls(variable, groups.pooled(MOST_CATEGORIES))

    @property
    def known(self) -> Bools:
        return self.values.codes >= 0 if isinstance(self.values, Groups) else ~np.isnan(self.values)


def _is_coded(variable: Predictor, values: Floats) -> bool:
    """Whether these numbers are better counted than averaged."""
    most = 5 if variable.type == "ordinal" and not variable.family else 2
    return variable.type == "nominal" or (1 < len(np.unique(values)) <= most and bool((values % 1 == 0).all()))


class Tested(NamedTuple):
    name: str
    p: float
    within_clusters: float


def compare(values: Floats | Groups, groups: Groups, clusters: pd.Categorical | None) -> Tested:
    """Test numbers or categories between groups, among the patients who have both."""
    data = values.codes if isinstance(values, Groups) else values
    known = (groups.codes >= 0) & (data >= 0 if isinstance(values, Groups) else ~np.isnan(data))
    sizes = np.bincount(groups.codes[known], minlength=len(groups.labels))
    known[known] = sizes[groups.codes[known]] >= SMALLEST_GROUP
    if (sizes >= SMALLEST_GROUP).sum() < 2:
        return Tested("", np.nan, np.nan)
    group = groups.codes[known]
    strata = None if clusters is None else categories_of(clusters).merged().codes[known] + 1
    if isinstance(values, Groups):
        category = values.codes[known]
        adjusted = np.nan if strata is None else group_tests.cochran_mantel_haenszel(category, group, strata)
        return Tested(*group_tests.association(category, group), adjusted)
    adjusted = np.nan if strata is None else group_tests.adjusted_anova(values[known], group, strata)
    return Tested("Welch", group_tests.welch(values[known], group), adjusted)


def table_one(
    title: str,
    characteristics: Sequence[Characteristic],
    groups: Groups | None = None,
    clusters: pd.Categorical | None = None,
    caption: str = "",
    with_all: bool = True,
) -> Table:
    """A column for each of the `groups`, which must be large enough to describe and leave out no few patients.
    With `clusters`, each test is also made within them."""
    everyone = np.ones(len(characteristics[0].known), dtype=np.bool_)
    if groups is None or len(groups.labels) < 2:
        groups, with_all = Groups((), np.full(len(everyone), -1)), True
    members = [("All", everyone)] * with_all
    members += [(label, groups.codes == index) for index, label in enumerate(groups.labels)]
    shown = [one for one in characteristics if _varies(one)]
    described = [_describe(one, groups, with_all) for one in shown]
    blanks = np.array([(~one.known).sum() for one in shown if isinstance(one.values, Groups)])
    caption += "Percentages are of those with a value. " * bool((blanks >= SMALLEST_GROUP).any())
    if too_few(blanks).any():
        caption += f"Where under {SMALLEST_GROUP} patients lack a category, they are counted in the largest. "
    results, explanation = _tests(shown, groups, clusters) if groups.labels else ({}, "")
    if alike := [one.variable.title for one in characteristics if not _varies(one)]:
        explanation += (
            f"Not shown, since it would set under {SMALLEST_GROUP} patients apart from the rest, or none: "
            f"{listed(alike)}."
        )
    rows = [
        (*row, *("" if position else column[index] for column in results.values()))
        for index, own in enumerate(described)
        for position, row in enumerate(own)
    ]
    explanation += "A dash stands for a figure that would rest on too few patients." * any(
        "–" in row for row in rows
    )
    return Table(
        title=title,
        caption=(caption + explanation).strip(),
        topic="cohort",
        columns=("Characteristic", *(f"{label} (n = {rows.sum():,})" for label, rows in members), *results),
        rows=tuple(rows),
        formats={name: "p" for name in results if name != "Test"},
    )


def _varies(one: Characteristic) -> bool:
    enough = one.known.sum() >= SMALLEST_GROUP
    return bool(enough and (not isinstance(one.values, Groups) or len(one.values.labels) > 1))


def _tests(
    characteristics: Sequence[Characteristic], groups: Groups, clusters: pd.Categorical | None
) -> tuple[dict[str, Sequence[Cell]], str]:
    """Their columns by name, and what those mean."""
    tests = [compare(one.values, groups, clusters) for one in characteristics]
    columns: dict[str, Sequence[Cell]] = {
        "Test": [test.name if np.isfinite(test.p) else "" for test in tests],
        "p": [test.p for test in tests],
        "FDR p": group_tests.benjamini_hochberg(np.array([test.p for test in tests])).tolist(),
    }
    explanation = "FDR p: corrected over the table's rows by Benjamini and Hochberg's method. "
    if any(np.isfinite(test.within_clusters) for test in tests):
        columns["Adjusted p"] = [test.within_clusters for test in tests]
        explanation += "Adjusted p: within clusters, by ANOVA or the Cochran-Mantel-Haenszel test. "
    return columns, explanation


def _describe(one: Characteristic, groups: Groups, with_all: bool) -> list[list[str]]:
    """Its rows. Where few patients of some group have a value, no group is described: all patients less the
    other groups would describe those few."""
    variable, values = one
    name, known = with_unit(variable.title, variable.unit), one.known
    whole = [np.ones(len(known), dtype=np.bool_)] * with_all
    parts = [groups.codes == index for index in range(len(groups.labels))]
    nobody = [np.zeros(len(known), dtype=np.bool_)] * len(parts)
    if too_few(np.bincount(groups.codes[known] + 1)).any():
        parts = nobody
    members = [*whole, *parts]
    if not isinstance(values, Groups):
        rows = _number_rows(name, values, [among & known for among in members])
    elif (values := values.without_few_left()).labels == _FLAG:
        rows = [[f"{name}, n (%)", *(count_cell(values.codes == 1, among & known) for among in members)]]
    else:
        rows = [[f"{name}, n (%)", *[""] * len(members)]]
        rows += (
            [INDENT + label, *(count_cell(values.codes == code, m & (values.codes >= 0)) for m in members)]
            for code, label in enumerate(values.labels)
        )
    # A few who lack a category were counted in the largest, and must not be counted again.
    if not (known if not isinstance(values, Groups) else values.codes >= 0).all():
        members = [*whole, *(nobody if too_few((~known).sum()) else parts)]
        rows.append([INDENT + "Missing, n", *(f"{(m & ~known).sum():,}" if m.any() else "–" for m in members)])
    return rows


def count_cell(these: Bools, among: Bools) -> str:
    """As "12 (30.0)"."""
    count, total = (these & among).sum(), among.sum()
    return f"{count:,} ({100 * count / total:.1f})" if total else "–"


def _number_rows(name: str, values: Floats, members: Sequence[Bools]) -> list[list[str]]:
    known = values[~np.isnan(values)]
    spread = known.std() if len(known) else 0.0
    digits = decimals(spread, 2) + int(spread >= 10)
    parts = [values[among] for among in members]
    rows = [[f"{name}, mean (SD)", *(_mean(part, digits) for part in parts)]]
    if len(known) >= 4 * SMALLEST_GROUP and _is_skewed(known):
        digits = decimals(np.ptp(np.quantile(known, [0.25, 0.75])) or spread, 2)
        rows.append([INDENT + "Median (quartiles)", *(_quartiles(part, digits) for part in parts)])
    return rows


def _is_skewed(values: Floats) -> bool:
    centred = values - values.mean()
    return bool(abs(np.mean(centred**2 * centred)) > 2 * values.std() ** 3 > 0)


def _mean(values: Floats, digits: int) -> str:
    if len(values) < SMALLEST_GROUP:
        return "–"
    mean, sd = (f"{round(value, digits):z.{max(digits, 0)}f}" for value in (values.mean(), values.std(ddof=1)))
    return f"{mean} ({sd})".replace("-", "−")


def _quartiles(values: Floats, digits: int) -> str:
    """Each may be one patient's value, and so is rounded: to tens, if `digits` is -1."""
    if len(values) < 4 * SMALLEST_GROUP:
        return "–"
    rounded = np.quantile(values, [0.5, 0.25, 0.75]).round(digits)
    shown = 0 if (rounded % 1 == 0).all() else digits
    median, lower, upper = (f"{value:z.{shown}f}" for value in rounded)
    return f"{median} ({lower} to {upper})".replace("-", "−")
