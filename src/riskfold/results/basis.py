"""The one test on which all of an outcome's models are judged, and the table of its figures."""

from collections.abc import Sequence
from typing import NamedTuple

from riskfold.core.exhibits import Cell, Table
from riskfold.metrics.assessment import NAMES, Assessment
from riskfold.metrics.events import FEWEST_EVENTS
from riskfold.outcomes import Outcome
from riskfold.outcomes.exhibits.tables import CALIBRATION, INTERVALS
from riskfold.results.content import ModelResults
from riskfold.results.judgement import Evaluation
from riskfold.validation.findings import NO_PREDICTORS


class CountsBehind(NamedTuple):
    """The patients at risk who had a prediction, and their events: for each window of time behind a figure.

    Those lost before the horizon are among them, since they inform the weights of the others.
    """

    patients: list[int]
    events: list[int]


def windows_behind(figures: Assessment) -> list[Assessment]:
    enough = [w for w in figures.at if (w.events or 0) >= FEWEST_EVENTS and w.defined("auc")]
    return enough or figures.at or [figures]


def decisive_window(figures: Assessment) -> Assessment:
    """Where net benefit is quoted from: for a time to event, the longest horizon from the first landmark."""
    return min(windows_behind(figures), key=lambda window: (window.landmark, -window.horizon))


def counts_behind(figures: Assessment) -> CountsBehind:
    windows = windows_behind(figures)
    return CountsBehind(
        [window.patients for window in windows],
        [window.events for window in windows if window.events is not None],
    )


def span(counts: Sequence[int]) -> str:
    """As "120", or "80 to 120"."""
    return " to ".join(dict.fromkeys(f"{count:,}" for count in (min(counts), max(counts))))


def choose_basis(models: dict[str, ModelResults], discrimination: str) -> tuple[list[Evaluation], str]:
    """The hardest test that gave the study's own models a figure, and the key of that figure.

    It is the external cohorts, else left-out clusters, else cross-validation. Where no model was fitted here,
    the study's patients are one more external cohort.
    """
    named = [model for model in models.values() if not model.automatic] or list(models.values())

    def gave(evaluation: Evaluation, key: str = discrimination) -> bool:
        found = (m.performance.of(evaluation).defined(k) for m in named for k in (key, "balanced_accuracy"))
        return any(figure and figure.lower is not None for figure in found)

    cohorts = dict.fromkeys(cohort for model in named for cohort in model.performance.external)
    basis = list(filter(gave, (Evaluation(setting="external", cohort=cohort) for cohort in cohorts)))
    if not basis or not any(model.learns for model in named):
        own = [Evaluation(setting="left_out_summary")]
        if any(model.learns and model.performance.cross_validated for model in models.values()):
            own.append(Evaluation(setting="cross_validated"))
        # A model that was validated is never judged by its apparent figures, even if it gave no others.
        fallback = own[1] if len(own) > 1 else Evaluation(setting="apparent")
        basis.insert(0, next(filter(gave, own), fallback))
    dynamic = any(model.performance.of(basis[0]).defined("ddi") for model in named)
    return basis, "ddi" if dynamic else discrimination


def basis_table(
    models: dict[str, ModelResults], titles: dict[Evaluation, str], measure: str, outcome: Outcome
) -> Table:
    """`titles` are those of the basis's evaluations."""
    names = sorted(models.keys() - {NO_PREDICTORS}, key=[*models].index)
    names.sort(key=lambda name: models[name].automatic)
    assessed = [
        ((title, name), figures)
        for evaluation, title in titles.items()
        for name in names
        if (figures := models[name].performance.of(evaluation))
    ]
    keys = [key for key in (measure, outcome.error, *CALIBRATION) if any(key in one for _, one in assessed)]
    heads = count_heads(outcome)
    rows: list[tuple[Cell, ...]] = [
        (*lead, *count_cells(figures, outcome), *(figures.get(key) for key in keys))
        for lead, figures in assessed
    ]
    caption = f"{INTERVALS}Patients are those who got a prediction.{outcome.on_figures}"
    if any(isinstance(cell, str) for row in rows for cell in row[2:]):
        caption += " A span gives the fewest and the most in any window."
    if measure == "ddi":
        caption += " The text calls the dynamic discrimination index the dynamic AUC."
    if any(figures.clusters for _, figures in assessed):
        caption += (
            " Discrimination compares patients within their own cluster, and calibration is the random-effects "
            "mean over clusters."
        )
    first = int(len(titles) == 1)
    return Table(
        title="Performance of the models" + f" ({next(iter(titles.values()))})" * first,
        caption=caption,
        topic="performance",
        role="performance",
        columns=("Tested on", "Model", *heads, *(NAMES[key].words for key in keys))[first:],
        rows=tuple(row[first:] for row in rows),
    )


def count_heads(outcome: Outcome) -> tuple[str, ...]:
    return ("Patients", "Events") if outcome.events is not None else ("Patients",)


def count_cells(figures: Assessment, outcome: Outcome) -> list[Cell]:
    """The counts behind these figures, under `count_heads`. Those of several windows are given as a span."""
    shown = counts_behind(figures)[: len(count_heads(outcome))]
    return [span(counts) if len(set(counts)) > 1 else next(iter(counts), None) for counts in shown]
