"""Performance in each left-out cluster, and what to expect in a new one."""

from collections.abc import Sequence

from riskfold.core.exhibits import Cell, Chart, Exhibit, Table
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.metrics.assessment import NAMES, Assessment
from riskfold.metrics.pooling import pooled_as
from riskfold.metrics.statistic import Statistics
from riskfold.outcomes.exhibits.tables import CALIBRATION
from riskfold.results.content import ModelResults
from riskfold.results.groups import categories_of
from riskfold.results.outcome.breakdowns import MOST_MARKS, Part, breakdown_tables, forest_panels
from riskfold.results.outcome.validations import LEFT_OUT, Validation, asked_for
from riskfold.validation.findings import OutcomeFindings


def enter_clusters(
    findings: OutcomeFindings, validations: Sequence[Validation], results: dict[str, ModelResults]
) -> None:
    """Enter each cluster's figures, and their summary, in `results`.

    Calibration becomes the meta-analysis of those figures, so that it is the one in their chart and summary.
    """
    validation = next((one for one in validations if one.kind == LEFT_OUT), None)
    if validation is None or findings.clusters is None:
        return
    clusters = categories_of(findings.clusters)
    for name, summary in validation.figures.items():
        figures, statistics = validation.by_part(name, clusters, None)
        results[name].performance.left_out = dict(zip(clusters.labels, figures, strict=True))
        described = [found for found in statistics if found["patients"] >= SMALLEST_GROUP]
        summary.clusters = len(clusters.labels)
        summary.random_effects = {
            key: pooled_as(summary[key], [found[key] for found in described], scale)
            for key in summary
            if key in NAMES and (scale := NAMES[key].pooled_on)
        }
        _calibrate_by_cluster(summary, described)
        for index, window in enumerate(summary.at):
            _calibrate_by_cluster(window, [found["at"][index] for found in described])


def _calibrate_by_cluster(whole: Assessment, clusters: Sequence[Statistics]) -> None:
    described = [found for found in clusters if found["patients"] >= SMALLEST_GROUP]
    for key in filter(whole.defined, (*CALIBRATION, "observed_over_expected")):
        mean = pooled_as(whole[key], [found[key] for found in described], NAMES[key].pooled_on or "plain").mean
        if mean.estimate is not None:
            setattr(whole, key, mean)


def cluster_exhibits(
    findings: OutcomeFindings,
    validations: Sequence[Validation],
    results: dict[str, ModelResults],
    leading: Sequence[str],
) -> list[Exhibit]:
    """Also enters each model's tables in `results`. The chart is of the `leading` models."""
    validation = next((one for one in validations if one.kind == LEFT_OUT), None)
    if validation is None or findings.clusters is None:
        return []
    clusters = categories_of(findings.clusters)
    members = dict(zip(clusters.labels, clusters.sizes, strict=True))
    models = asked_for(findings, validation)
    for name in models:
        rows_of: list[Part] = [((label,), found) for label, found in results[name].performance.left_out.items()]
        results[name].exhibits += breakdown_tables("cluster", ("Cluster",), rows_of, validation.outcome, "")
    if not models:
        return []
    drawn = [name for name in models if name in leading] or models
    largest = sorted(members, key=lambda label: -members[label])[: max(10, MOST_MARKS // len(drawn))]
    shown = [label for label in members if label in largest]
    recorded = findings.development.records.clusters
    bundled = recorded is not None and len(members) < len(recorded.categories)
    return [_forest(validation, drawn, shown, len(members), results, bundled), _summary(validation, models)]


def _forest(
    validation: Validation,
    models: Sequence[str],
    shown: Sequence[str],
    clusters: int,
    results: dict[str, ModelResults],
    bundled: bool,
) -> Exhibit:
    figures = {}
    for name in models:
        pooled = validation.figures[name].random_effects
        summaries = [
            Assessment(**{key: pooled[key][which] for key in pooled}) for which in ("mean", "prediction")
        ]
        figures[name] = [*(results[name].performance.left_out[label] for label in shown), *summaries]
    caption = (
        "Each cluster is predicted by a model that never saw it; lines are 95% intervals. The last two rows "
        "are the random-effects mean, and the range in which a new cluster's figure should fall. A figure "
        f"has no mark if it is undefined, or is withheld to protect a group of under {SMALLEST_GROUP} "
        f"patients; a withheld one still counts in the mean.{validation.outcome.on_figures}"
    )
    if bundled:
        caption += " Small clusters were left out in bundles, and each bundle counts as one cluster here."
    if len(shown) < clusters:
        caption += f" The {len(shown)} largest of the {clusters} clusters are drawn; the summary uses them all."
    labels = (*shown, "Mean of clusters", "A new cluster")
    panels = forest_panels(validation.outcome, labels, figures, summaries=2)
    return Chart(
        title="Performance in left-out clusters",
        caption=caption,
        topic="transport",
        role="clusters",
        panels=panels,
    )


def _summary(validation: Validation, models: Sequence[str]) -> Table:
    rows: list[tuple[Cell, ...]] = [
        (
            name,
            NAMES[key].words,
            pooled.clusters,
            pooled.mean.model_copy(update={"sd": None}),
            pooled.mean.sd,
            pooled.prediction,
        )
        for name in models
        for key, pooled in validation.figures[name].random_effects.items()
    ]
    scales = validation.outcome.wording.pooling
    caption = (
        "Restricted maximum likelihood, with Hartung and Knapp's interval for the mean. τ is the SD between "
        f"clusters, on the scale of pooling: {scales}. Clusters counts those in which the figure is defined. A "
        "wide prediction interval means that the model may do much better or worse at a new site."
    )
    columns = (
        "Model",
        "Measure",
        "Clusters",
        "Mean (95% interval)",
        "τ",
        "A new cluster (95% prediction interval)",
    )
    return Table(
        title="Summary over clusters", caption=caption, topic="transport", columns=columns, rows=tuple(rows)
    )
