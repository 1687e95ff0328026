"""How a measure runs over the timepoints in each predicted group (Ruberg et al. 2011, figures 4 and 5)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from riskfold.cohort.records import Records
from riskfold.core.errors import StudyError, prefixed, suggest
from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import INDENT, Cell, Chart, Exhibit, Panel, Series, Table
from riskfold.core.privacy import SMALLEST_GROUP, too_few
from riskfold.core.text import with_unit
from riskfold.core.types import Floats
from riskfold.expressions.syntax import Name, parse, rewrite, unparse
from riskfold.expressions.words import name_in_words
from riskfold.results.groups import Groups, numbered
from riskfold.results.settings import Course
from riskfold.results.table_one import Tested, compare, count_cell


def course_values(records: Records, course: Course) -> dict[str, Floats]:
    """The measure at each of its timepoints at which anyone has it, in order of time."""
    timepoints = records.recipe.timepoints
    for name in course.timepoints:
        if name not in timepoints:
            raise StudyError(
                f"`report.course` names the unknown timepoint `{name}`.{suggest(name, timepoints)}"
            )
    if not timepoints:
        raise StudyError("`report.course` needs ratings over time. Define [timepoints], or remove it.")
    found = {}
    for name in sorted(course.timepoints or timepoints, key=lambda name: timepoints[name].at):
        with prefixed("In `report.course`, which takes names without a timepoint"):
            values = records.column(_at(name, course.value))
        if isinstance(values, pd.Categorical):
            raise StudyError(f"`report.course` needs a number, and `{course.value}` is text. Give its score.")
        if not np.isnan(values).all():
            found[name] = values
    return found


def _at(timepoint: str, text: str) -> str:
    return unparse(rewrite(parse(text), lambda p: Name(f"{timepoint}.{p.name}") if isinstance(p, Name) else p))


def course_exhibits(records: Records, course: Course, groups: Groups, caption: str) -> list[Exhibit]:
    """`caption` says where the groups come from."""
    values = _describable(course_values(records, course), groups)
    if not values:
        return []
    first, *later = values
    label = course.label or records.schema([_at(first, course.value)]).predictors[0].label or course.value
    start = name_in_words(first)
    label = label.removesuffix(f" at {start}").removesuffix(f", {start}").removesuffix(f" ({start})")
    if carried := [name for name in values if records.recipe.timepoints[name].carry_forward_after]:
        caption += f"At {', '.join(map(name_in_words, carried))}, some ratings may be carried forward. "
    measures = {"Mean": values}
    if changes := _describable({name: values[name] - values[first] for name in later}, groups):
        measures[f"Change from {first}"] = changes
    exhibits = _means(records, measures, groups, label, caption)
    if course.categories:
        exhibits += _severities(
            records, values, course.categories, groups, f"{label}: categories by predicted group", caption
        )
    return exhibits


def _describable(values: dict[str, Floats], groups: Groups) -> dict[str, Floats]:
    """Without the timepoints at which too few patients of some group were rated."""
    rated = {name: np.bincount(groups.codes[~np.isnan(column)] + 1) for name, column in values.items()}
    return {name: values[name] for name, counts in rated.items() if not too_few(counts[1:]).any()}


def _mean(values: Floats) -> Estimate:
    values = values[~np.isnan(values)]
    if not len(values):
        return Estimate.undefined("nobody was rated")
    margin = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return Estimate.of(values.mean(), values.mean() - margin, values.mean() + margin)


def _p_values(test: Tested, records: Records) -> list[Cell]:
    return [test.p] if records.clusters is None else [test.p, test.within_clusters]


def _table(title: str, caption: str, groups: Groups, rows: Sequence[Sequence[Cell]], records: Records) -> Table:
    tests = ("p",) if records.clusters is None else ("p", "Adjusted p")
    columns = (
        "Timepoint",
        *(f"{label} (n = {n:,})" for label, n in zip(groups.labels, groups.sizes, strict=True)),
        *tests,
    )
    padded = tuple((*row, *[""] * (len(columns) - len(row))) for row in rows)
    return Table(
        title=title,
        caption=caption,
        topic="groups",
        columns=columns,
        rows=padded,
        formats=dict.fromkeys(tests, "p"),
        supplementary=True,
    )


def _means(
    records: Records,
    measures: dict[str, dict[str, Floats]],
    groups: Groups,
    label: str,
    caption: str,
) -> list[Exhibit]:
    members = [groups.codes == code for code in range(len(groups.labels))]
    rows: list[list[Cell]] = [["Patients rated"]]
    for name, column in measures["Mean"].items():
        rows.append([INDENT + name, *(int(np.isfinite(column[among]).sum()) for among in members)])
    panels = []
    for measure, values in measures.items():
        means = [[_mean(column[among]) for among in members] for column in values.values()]
        rows.append([measure])
        for (name, column), figures in zip(values.items(), means, strict=True):
            rows.append(
                [INDENT + name, *figures, *_p_values(compare(column, groups, records.clusters), records)]
            )
        times = tuple(records.recipe.timepoints[name].at for name in values)
        if measure != "Mean":  # A change starts from nothing.
            start = records.recipe.timepoints[next(iter(measures["Mean"]))].at
            times, means = (start, *times), [[Estimate.of(0.0)] * len(members), *means]
        series = []
        for group, own in zip(groups.labels, zip(*means, strict=True), strict=True):
            y, lower, upper = zip(*((f.estimate, f.lower, f.upper) for f in own), strict=True)
            series += [
                Series(label=group, x=times, y=y),
                Series(label=group, style="points", x=times, y=y, lower=lower, upper=upper),
            ]
        time = with_unit("Time", records.recipe.data.time_unit or records.recipe.data.time or "")
        reference = None if measure == "Mean" else 0.0
        panels.append(
            Panel(title=measure, x_label=time, y_label=label, series=tuple(series), reference=reference)
        )
    title, caption = (
        f"{label}: course by predicted group",
        caption + "Means with 95% intervals, of those rated. A timepoint is left out if under "
        f"{SMALLEST_GROUP} patients of some group were rated at it.",
    )
    tests = " p: Welch's test." + " Adjusted p: ANOVA with a level for each cluster." * (
        records.clusters is not None
    )
    chart = Chart(title=title, caption=caption, topic="groups", panels=tuple(panels))
    return [chart, _table(title, caption + tests, groups, rows, records)]


def _severities(
    records: Records,
    values: dict[str, Floats],
    categories: dict[str, float],
    groups: Groups,
    title: str,
    caption: str,
) -> list[Exhibit]:
    names = sorted(categories, key=categories.__getitem__)
    cuts = [categories[name] for name in names[1:]]
    shares = np.full((len(groups.labels), len(names), len(values)), np.nan)
    rows: list[list[Cell]] = []
    for visit, (timepoint, column) in enumerate(values.items()):
        severity = numbered(names, np.searchsorted(cuts, column, side="right") + 0 * column)
        members = [(groups.codes == code) & (severity.codes >= 0) for code in range(len(groups.labels))]
        within = [severity.codes == code for code in range(len(names))]
        counts = np.array([[(these & among).sum() for these in within] for among in members], dtype=np.float64)
        enough = counts.sum(axis=1) > 0
        shares[enough, :, visit] = 100 * counts[enough] / counts[enough].sum(axis=1, keepdims=True)
        test = compare(severity, groups, records.clusters)
        rows.append([name_in_words(timepoint), *[""] * len(members), *_p_values(test, records)])
        rows += [
            [INDENT + name, *(count_cell(these, among) for among in members)]
            for name, these in zip(names, within, strict=True)
        ]
    x = tuple(range(len(values)))
    panels = tuple(
        Panel(
            title=group,
            y_label="Patients (%)",
            categories=tuple(values),
            stacked=True,
            y_range=(0, 100),
            series=tuple(
                Series(label=name, style="bars", x=x, y=tuple(y)) for name, y in zip(names, own, strict=True)
            ),
        )
        for group, own in zip(groups.labels, shares, strict=True)
    )
    caption += (
        "Lowest value of each category: " + "; ".join(f"{name}, {categories[name]:g}" for name in names) + "."
    )
    tests = " Cells are n (%) of those rated. p: chi-square test, or Fisher's for sparse tables."
    tests += " Adjusted p: Cochran-Mantel-Haenszel test within clusters." * (records.clusters is not None)
    chart = Chart(title=title, caption=caption, topic="groups", panels=panels)
    return [chart, _table(title, caption + tests, groups, rows, records)]
