"""Charts of held-out predictions, with all models on shared axes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from riskfold.core.exhibits import Chart, Panel, Series
from riskfold.core.privacy import SMALLEST_GROUP, round_outward
from riskfold.metrics.cluster_curves import WithinClusters
from riskfold.metrics.clusters import benefit_by_cluster
from riskfold.metrics.curves import FEW_VALUES, Curve, Ranked
from riskfold.outcomes.exhibits.assessed import Assessed, SideBySide
from riskfold.outcomes.exhibits.distributions import END_BARS, SPREAD_BARS, histogram

MOST_PANELS = 6
_SUMMARISED = (
    f" A cluster whose own curve would describe under {SMALLEST_GROUP} patients counts by its figures alone."
)


class Drawn(NamedTuple):
    model: Assessed
    ranked: Ranked
    #: What its ROC and calibration curves come from.
    curves: Ranked | WithinClusters


class View(NamedTuple):
    """What one panel shows: a validation, in one window."""

    title: str
    models: list[Drawn]
    clustered: bool

    @classmethod
    def of(cls, validation: SideBySide, window: int = 0) -> "View":
        outcome, clusters, models = validation.outcome, validation.clusters, []
        for model in validation.models:
            if not model.uninformed:
                ranked = outcome.ranked(model.predictions, window)
                models.append(
                    Drawn(model, ranked, ranked if clusters is None else WithinClusters(ranked, clusters))
                )
        title = ", ".join(filter(None, (validation.title, outcome.window_words(window))))
        return cls(title, models, clusters is not None)


def _on_clusters(views: Sequence[View], text: str, summaries: bool = True) -> str:
    """`text` follows its opening words, and is left out where no panel has clusters."""
    clustered = [view for view in views if view.clustered]
    curves = (one.curves for view in clustered for one in view.models)
    summarised = summaries and any(isinstance(one, WithinClusters) and one.summarised for one in curves)
    return f" With clusters, {text}{_SUMMARISED * summarised}" * bool(clustered)


def _series(label: str, curve: Curve, style: Literal["line", "dashed", "points"]) -> list[Series]:
    x, y, lower, upper = (tuple(np.round(part, 4).tolist()) for part in curve)
    return [Series(label=label, style=style, x=x, y=y, lower=lower, upper=upper)] if x else []


def _line(model: Assessed, curve: Curve) -> list[Series]:
    return _series(model.name, curve, "dashed" if model.automatic else "line")


def roc(views: Sequence[View]) -> Chart:
    panels = [
        Panel(
            title=view.title, x_label="1 − specificity", y_label="Sensitivity", series=tuple(series),
            x_range=(0, 1), y_range=(0, 1), reference="diagonal",
        )
        for view in views
        if (series := [s for model, _, curves in view.models for s in _line(model, curves.roc())])
    ]  # fmt: skip
    caption = f"The diagonal is chance. Each step holds {SMALLEST_GROUP} patients or more."
    caption += _on_clusters(
        views, "a curve is the mean of the clusters’ own, and its area the AUC within clusters."
    )
    return Chart(
        title="ROC curves", caption=caption, topic="performance", role="discrimination", panels=tuple(panels)
    )


def calibration(views: Sequence[View], title: str, what: str) -> Chart:
    """`what` is predicted: a "risk", say."""
    panels, distances = [], []
    for view in views:
        models = [one for one in view.models if not one.model.automatic]
        series = []
        for model, ranked, curves in models:
            # A tree's few risks shift from fold to fold, and a smooth through such clumps swings wildly.
            smooth = curves.smooth() if curves.distinct > FEW_VALUES and not model.grouped else Curve()
            series += _series(model.name, smooth, "line")
            if not len(smooth.x):
                series += _series(model.name, curves.binned(FEW_VALUES), "points")
            elif len(models) == 1:
                series += _series(model.name, Curve(*curves.binned()[:2]), "points")
            if view is views[0] and len(smooth.x):
                distance = curves.calibration_statistic().value
                distances.append(f"{model.name} {distance:.{3 if ranked.risks else 2}f}")
        if series:
            risks = models[0].ranked.risks
            values = [value for part in series for value in (*part.x, *part.y) if value is not None]
            low, high = round_outward(0 if risks else min(values), max(values))
            limits = (0.0, min(high + 0.1 * (high > 0.3), 1.0)) if risks else (low, high)
            labels = {"x_label": f"Predicted {what}", "y_label": f"Observed {what}"}
            shape = {"x_range": limits, "y_range": limits, "reference": "diagonal"}
            panels.append(
                Panel.model_validate(
                    {
                        "title": view.title + f" ({series[0].label})" * (len(series) == 1),
                        "series": series,
                        **labels,
                        **shape,
                    }
                )
            )
    styles = {series.style for panel in panels for series in panel.series}
    caption = "On the diagonal, predictions can be taken at face value."
    caption += " Lines are lowess smooths." * ("line" in styles)
    caption += " Points are the means of groups of patients with similar predictions." * ("points" in styles)
    caption += " Bands and bars are 95% intervals." * any(not view.clustered for view in views)
    caption += _on_clusters(
        views,
        "patients are ranked within their own, and the curve is the random-effects mean over clusters at each "
        "rank. Its band or bars show the spread: where about 95% of clusters lie.",
    )
    if distances:
        caption += (
            f" Mean distance of the smooth from the diagonal{' in the first panel' * (len(panels) > 1)}: "
        )
        caption += "; ".join(distances) + "."
    return Chart(title=title, caption=caption, topic="performance", role="calibration", panels=tuple(panels))


def spread_of_risks(views: Sequence[View]) -> Chart:
    panels = tuple(
        histogram(ranked.x, None, "Predicted risk", f"{model.name}: {view.title}", ranked.repeats)
        for view in views
        for model, ranked, _ in view.models
        if not (model.automatic or model.grouped) and ranked.distinct > FEW_VALUES * ranked.repeats
    )
    caption = "Among the patients whose outcome is known. Where few lie, the calibration curve says little. "
    caption += f"{SPREAD_BARS} {END_BARS}"
    title = "Distribution of the predicted risks"
    return Chart(title=title, caption=caption, topic="performance", panels=panels, supplementary=True)


def decisions(views: Sequence[View]) -> Chart:
    panels = []
    for view in views:
        models = [one for one in view.models if len(one.ranked.roc().x)]
        if not models:
            continue
        _, fullest, within = max(models, key=lambda one: len(one.ranked.x) / one.ranked.repeats)
        prevalence = float(np.average(fullest.y, weights=fullest.weight))
        highest = max(1.5 * prevalence, *(one.ranked.binned(20).x[-1] for one in models))
        thresholds = np.linspace(0, min(round_outward(0, highest)[1], 0.9), 46)
        everyone = prevalence - (1 - prevalence) * thresholds / (1 - thresholds)
        series = [s for model, ranked, _ in models for s in _line(model, ranked.net_benefit(thresholds))]
        rivals = _series("Act on everyone", Curve(thresholds, everyone), "line")
        if isinstance(within, WithinClusters):
            by_cluster = benefit_by_cluster(fullest.y, fullest.weight, within.codes, thresholds)
            rivals += _series("Act by cluster", Curve(thresholds, by_cluster), "dashed")
        panels.append(
            Panel(
                title=view.title, x_label="Threshold risk", y_label="Net benefit",
                series=(*series, *(rival.model_copy(update={"neutral": True}) for rival in rivals)),
                x_range=(0, thresholds[-1]), y_range=round_outward(-prevalence / 10, prevalence), reference=0.0,
            )
        )  # fmt: skip
    caption = (
        "Patients at or over the threshold are acted on. Net benefit is the true positives per patient, less "
        "the false positives weighted by the odds of the threshold. A model helps where it lies above "
        "both acting on everyone and acting on nobody (zero). Each curve is for the patients whom that "
        "model answers."
    )
    caption += _on_clusters(
        views,
        "each curve is the mean of the clusters’ own, by their size. A model helps within clusters only where "
        "it lies above acting by cluster: on everyone or on nobody, as suits each cluster’s rate of events.",
        summaries=False,
    )
    return Chart(
        title="Decision curves", caption=caption, topic="evidence", role="decision", panels=tuple(panels)
    )
