"""The exhibits that describe the cohorts: who is in them, and who was left out."""

from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from riskfold.cohort.records import Records
from riskfold.core.errors import StudyError, prefixed, suggest
from riskfold.core.exhibits import Exhibit, Note, Table
from riskfold.core.flow import FlowStep
from riskfold.core.privacy import SMALLEST_GROUP, too_few
from riskfold.core.schema import OTHER, Predictor
from riskfold.core.types import Ints
from riskfold.expressions.evaluator import Column
from riskfold.results.characteristics import characteristics_of, column_of
from riskfold.results.content import CohortResults, SampleResults
from riskfold.results.course import course_values
from riskfold.results.divisions import Divisions
from riskfold.results.groups import Groups, categories_of
from riskfold.results.settings import ReportSettings
from riskfold.results.table_one import Characteristic, table_one
from riskfold.validation.findings import OutcomeFindings, Sample

MOST_CLUSTERS = 20
#: Of groups, in one Table 1.
MOST_COLUMNS = 5


def check_report(records: Records, settings: ReportSettings, models: Collection[str]) -> None:
    """Refuse, before any fitting, a `[report]` table that names something unknown."""
    for key in ("table_one", "table_one_by", "subgroups"):
        with prefixed(f"In `report.{key}`"):
            records.schema(getattr(settings, key))
    for course in settings.course:
        course_values(records, course)
        for name in course.models:
            if name not in models:
                raise StudyError(
                    f"`report.course` names `{name}`, which is not a model.{suggest(name, models)}"
                )


def describe_cohort(
    records: Records,
    externals: dict[str, Records],
    outcomes: Sequence[OutcomeFindings],
    settings: ReportSettings,
) -> CohortResults:
    """Its tables are of the patients who were analysed for the first outcome."""
    first = outcomes[0]
    analysed, divisions = first.development.records, Divisions(first, settings)
    exhibits: list[Exhibit] = []
    if characteristics := divisions.characteristics:
        variables = [one.variable for one in characteristics]
        if first.external:
            exhibits.append(_by_cohort(analysed, first, variables, settings))
        for variable, groups in divisions.columns:
            others = [one for one in characteristics if one.variable.name != variable.name] or characteristics
            table = table_one(f"Characteristics by {variable.title}", others, groups, analysed.clusters)
            exhibits += _split(table, len(groups.labels))
        exhibits += _against_excluded(analysed, variables, settings)
    exhibits += _flow_by_cluster(analysed)
    exhibits += _external_problems(externals, outcomes)
    parts = [records, *(outcome.development.records for outcome in outcomes)]
    return CohortResults(
        patients=len(records),
        clusters=0 if analysed.clusters is None else np.count_nonzero(categories_of(analysed.clusters).sizes),
        flow=shareable_flow(records),
        problems=list(dict.fromkeys(problem for part in parts for problem in part.problems)),
        exhibits=exhibits,
    )


def describe_external(records: Records) -> CohortResults:
    problems = [] if too_few(records.flow[0].remaining) else list(records.problems)
    return CohortResults(patients=len(records), flow=shareable_flow(records), problems=problems)


def describe_sample(sample: Sample) -> SampleResults:
    patients = len(sample.outcome)
    events = None if too_few(patients) else sample.outcome.events
    return SampleResults(patients=patients, events=events, flow=shareable_flow(sample.records))


def shareable_flow(records: Records) -> list[FlowStep]:
    """The reasons why any of a last few patients went would describe them. They are given as one."""
    steps = list(takewhile(lambda step: step.excluded + step.remaining >= SMALLEST_GROUP, records.flow[1:]))
    steps.insert(0, records.flow[0])
    if rest := steps[-1].remaining - len(records):
        steps.append(FlowStep(reason="Other reasons", excluded=rest, remaining=len(records)))
    return steps


def _split(table: Table, groups: int) -> Iterator[Table]:
    """A Table 1 of many groups, as tables that fit a page. The first has all patients, and the tests."""
    for start in range(0, max(groups, 1), MOST_COLUMNS):
        kept = [0, *range(2 + start, 2 + min(start + MOST_COLUMNS, groups))]
        if not start:
            kept = [j for j in range(len(table.columns)) if not 2 + MOST_COLUMNS <= j < 2 + groups]
        part = {
            "title": table.title + ", continued" * bool(start),
            "columns": tuple(table.columns[j] for j in kept),
            "rows": tuple(tuple(row[j] for j in kept) for row in table.rows),
        }
        yield table.model_copy(update=part)


def _by_cohort(
    development: Records, findings: OutcomeFindings, variables: Sequence[Predictor], settings: ReportSettings
) -> Table:
    cohorts = [development, *(sample.records for sample in findings.external.values())]
    joined = []
    for variable in variables:
        own, *others = (column_of(records, variable) for records in cohorts)
        values = np.concatenate(
            [
                np.asarray(column)
                if type(column) is type(own) and np.sum(pd.notna(column)) >= SMALLEST_GROUP
                else np.full(len(records), np.nan)
                for column, records in zip((own, *others), cohorts, strict=True)
            ]
        )
        column: Column = values
        if isinstance(own, pd.Categorical):
            column = pd.Categorical(values, pd.Index([*own.categories, *pd.Series(values).dropna()]).unique())
        joined.append(Characteristic.of(variable, column, settings.exact_counts))
    codes = np.repeat(np.arange(len(cohorts)), [len(records) for records in cohorts])
    groups = Groups(("Development", *findings.external), codes)
    table = table_one("Characteristics by cohort", joined, groups, with_all=False)
    return table.model_copy(update={"role": "cohorts", "supplementary": True})


def _against_excluded(
    analysed: Records, variables: Sequence[Predictor], settings: ReportSettings
) -> Iterator[Table]:
    everyone = analysed.everyone
    excluded = ~np.isin(everyone.rows, analysed.rows)
    known = [
        one
        for one in characteristics_of(everyone, variables, settings)
        if one.known[excluded].sum() >= SMALLEST_GROUP
    ]
    if known:
        groups = Groups(("Included", "Excluded"), excluded.astype(np.int64))
        title = "Included against excluded patients"
        yield table_one(title, known, groups, everyone.clusters, with_all=False)


def _flow_by_cluster(analysed: Records) -> Iterator[Table]:
    """Shows whether a window or a criterion falls on some clusters far more than on others."""
    steps = [step for step in analysed.flow if step.excluded]
    if analysed.everyone.clusters is None or not steps:
        return
    clusters = categories_of(analysed.everyone.clusters)
    named = clusters.merged().pooled(MOST_CLUSTERS)
    remaining = Groups(named.labels, named.codes[analysed.rows]).sizes
    totals = np.array([len(named.codes), *(step.excluded for step in steps), len(analysed)])
    counts = {
        label: np.array([read, *(step.excluded_by_cluster.get(label, 0) for step in steps), left])
        for label, read, left in zip(named.labels, named.sizes, remaining, strict=True)
        if label != OTHER
    }
    # The flow stops naming a cluster once too few of its patients are left.
    rows = [(label, row) for label, row in counts.items() if row[0] == row[1:].sum() and not _dwindles(row)]
    while rows and _dwindles(totals - sum(row for _, row in rows)):
        rows.pop(min(range(len(rows)), key=lambda index: rows[index][1][-1]))
    if not rows:
        return
    if (rest := totals - sum(row for _, row in rows))[0]:
        rows.append((f"{np.count_nonzero(clusters.sizes) - len(rows):,} more, together", rest))
    yield Table(
        title="Flow of patients by cluster",
        caption="The middle columns count those excluded, each under the first reason that applies.",
        topic="cohort",
        columns=("Cluster", "In the data", *(step.reason for step in steps), "Remaining", "Share remaining"),
        rows=tuple((label, *row, row[-1] / row[0]) for label, row in (*rows, ("All", totals))),
        formats={"Share remaining": "percent"},
        supplementary=True,
    )


def _dwindles(row: Ints) -> bool:
    """Whether a row of the flow by cluster comes down to a few patients at some step."""
    return bool(too_few(row[0] - np.r_[0, np.cumsum(row[1:-1])]).any())


def _external_problems(externals: dict[str, Records], outcomes: Sequence[OutcomeFindings]) -> Iterator[Note]:
    problems = [
        f"{name}: {text}"
        for findings in outcomes
        for name, sample in findings.external.items()
        for text in sample.records.problems
        if text not in externals[name].problems
    ]
    if problems:
        caption = "\n".join(dict.fromkeys(problems))
        yield Note(
            title="What was found in the external outcomes", caption=caption, topic="cohort", role="data_checks"
        )
