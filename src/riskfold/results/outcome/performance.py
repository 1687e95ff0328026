"""The tables and charts of every model's figures."""

from collections.abc import Sequence

import numpy as np

from riskfold.core.exhibits import Cell, Chart, Exhibit, Table
from riskfold.metrics.assessment import NAMES
from riskfold.outcomes.exhibits.tables import (
    COUNTS,
    INTERVALS,
    Row,
    figure_table,
)
from riskfold.results.groups import by_prediction
from riskfold.results.outcome.validations import (
    APPARENT,
    CROSS_VALIDATED,
    Validation,
    asked_for,
    most_telling_first,
    on_fixed_models,
    whole_cohort,
)
from riskfold.validation.findings import ModelFindings, OutcomeFindings


def performance_tables(findings: OutcomeFindings, validations: Sequence[Validation]) -> list[Exhibit]:
    outcome = findings.development.outcome
    rows = [
        validation.assessed(name, findings.models[name])
        for name in validations[0].predictions
        for validation in _worth_showing(name, findings.models[name], validations)
    ]
    main, *others = outcome.tables(rows)
    if any(validation.clusters is not None for validation in validations):
        within = (
            " In left-out clusters, discrimination compares patients within their own "
            "cluster, and calibration is the mean over clusters."
        )
        main = main.model_copy(update={"caption": main.caption + within})
        counted = (
            " In left-out clusters, balanced accuracy is within them; the others count all their patients."
        )
        others = [
            one.model_copy(
                update={"caption": one.caption + counted * (NAMES["balanced_accuracy"].words in one.columns)}
            )
            for one in others
        ]
    return [main, *others, *_optimism(findings, validations)]


def performance_charts(
    findings: OutcomeFindings, basis: Sequence[Validation], others: Sequence[Validation], leading: Sequence[str]
) -> list[Exhibit]:
    """Only the charts of the `leading` models in the basis keep their roles, and so reach the main part."""
    main = _charts(findings, basis, leading)
    if len(leading) == len(findings.models):
        further, which = _charts(findings, others, leading), "in other tests"
    else:
        main = [chart for chart in main if chart.role]
        further, which = (
            _charts(findings, [*basis, *others], list(findings.models)),
            "of all models",
        )
    return [
        *main,
        *(one.model_copy(update={"title": f"{one.title}, {which}", "role": None}) for one in further),
    ]


def _charts(findings: OutcomeFindings, validations: Sequence[Validation], names: Sequence[str]) -> list[Chart]:
    sides = [validation.side_by_side(findings, names) for validation in validations]
    remarks = on_fixed_models(findings, validations)
    charts = findings.development.outcome.charts(sides) if sides else []
    return [chart.model_copy(update={"caption": chart.caption + remarks}) for chart in charts if chart.panels]


def _worth_showing(name: str, model: ModelFindings, validations: Sequence[Validation]) -> list[Validation]:
    """Those that tell most come first. A fixed model has the same figures in cross-validation as without."""
    own = [validation for validation in validations if name in validation.figures]
    if not model.method.learns:
        own = [validation for validation in own if validation.kind != CROSS_VALIDATED]
    elif model.automatic and whole_cohort(validations).kind != APPARENT:
        own = [validation for validation in own if validation.kind != APPARENT]
    return most_telling_first(own)


def _optimism(findings: OutcomeFindings, validations: Sequence[Validation]) -> list[Table]:
    apparent, validated = validations[0], whole_cohort(validations)
    rows: list[tuple[Cell, ...]] = []
    for name in asked_for(findings, validated) if validated.kind == CROSS_VALIDATED else ():
        if not findings.models[name].method.learns:
            continue
        own = apparent.outcome.headline(apparent.predictions[name])
        repeats = [validated.outcome.headline([prediction]) for prediction in validated.predictions[name]]
        for key in (apparent.outcome.discrimination, apparent.outcome.error, "pseudo_r2", "rmse_logit"):
            values = np.array([repeat[key] for repeat in repeats if np.isfinite(repeat.get(key, np.nan))])
            if len(values) and np.isfinite(own[key]):
                optimism = (own[key] - values) * (1 if NAMES[key].higher_is_better else -1)
                spread = optimism.std(ddof=1) if len(values) > 1 else None
                row = (own[key], values.mean(), optimism.mean(), spread, optimism.min(), optimism.max())
                rows.append((name, NAMES[key].words, *row))
    caption = "How much better each figure looks on the patients that the model was fitted to."
    columns: tuple[str, ...] = ("Model", "Measure", "Apparent", "Cross-validated", "Optimism")
    if any(len(repeats) > 1 for repeats in validated.predictions.values()):
        columns += ("SD", "Least", "Most")
        caption += " SD, least and most are over the repeats: the luck of the folds, not that of the sample."
    rows = [row[: len(columns)] for row in rows]
    title = "Apparent against cross-validated figures"
    return (
        [Table(title=title, caption=caption, topic="evidence", columns=columns, rows=tuple(rows))]
        if rows
        else []
    )


def group_tables(name: str, model: ModelFindings, validations: Sequence[Validation]) -> list[Table]:
    """For a rule or a tree: its groups, and how often it is right, wrong or silent."""
    own = [((s.title_for(model),), s.figures[name]) for s in _worth_showing(name, model, validations)]
    own = [row for row in own if "groups" in row[1]]
    if not own:
        return []
    order = [*by_prediction(model.apparent).labels, *model.apparent.groups]
    # A fold's tree may have groups that the final tree lacks, which cannot be set beside the final ones.
    groups: list[Row] = [
        ((*lead, label), group)
        for lead, figures in own
        if set(figures.groups) <= set(model.apparent.groups)
        for label, group in sorted(figures.groups.items(), key=lambda pair: order.index(pair[0]))
    ]
    rates = INTERVALS.strip() + " Cross-validated counts are means over the repeats." * (
        len(model.folds.predictions) > 1
    )
    if any(figures.lost for _, figures in own):
        rates += " Rates are weighted for the patients who were lost early, while counts are not."
    on_shares = (
        "PPV and NPV are the shares that were right among those predicted to have the event, and not to. "
        "Misidentified is the share that was wrong among all who were predictable."
    )
    silent = any(figures.not_predictable and figures.not_predictable.estimate for _, figures in own)
    keys = ("patients", "events", "unanswered", "ppv", "npv", "coverage", "not_predictable", "misidentified")
    return [
        *figure_table(
            "Events in each group", rates, "groups", ("Validation", "Group"), groups, (*COUNTS, "rate")
        ),
        # Where every patient is predictable, the table of classification says it all.
        *figure_table(
            "Right, wrong and not predictable", on_shares, "groups", ("Validation",), own * silent, keys
        ),
    ]
