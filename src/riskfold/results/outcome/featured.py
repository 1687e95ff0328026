"""The featured model's figures in the basis, beyond those by which all models are judged."""

from riskfold.core.exhibits import Cell, Table
from riskfold.metrics.assessment import NAMES, Assessment
from riskfold.outcomes import Outcome
from riskfold.outcomes.exhibits.tables import CALIBRATION, INTERVALS, figure_table
from riskfold.results.basis import count_cells, count_heads, decisive_window
from riskfold.results.content import ModelResults
from riskfold.results.judgement import Evaluation

#: A table of more windows goes to the supplement.
FEW_WINDOWS = 12
_FURTHER = (
    *("harrell_c", "uno_c", "pdi", "pairwise_auc", "scaled_brier", "observed_over_expected", "ici"),
    *("sensitivity", "specificity", "ppv", "npv", "mae", "interval_coverage"),
)


def window_table(model: ModelResults, titles: dict[Evaluation, str], outcome: Outcome) -> list[Table]:
    """For a time to event: the figures that the basis's means are taken over."""
    rows = [
        ((title, outcome.window_words(index), *count_cells(window, outcome)), window)
        for evaluation, title in titles.items()
        if len(windows := model.performance.of(evaluation).at) > 1
        for index, window in enumerate(windows)
    ]
    first = int(len(titles) == 1)
    tables = figure_table(
        "Performance in each window of time",
        f"{INTERVALS}Patients are those who were at risk at the start of the window, and got a prediction.",
        "performance",
        ("Tested on", "Window", *count_heads(outcome))[first:],
        [(lead[first:], window) for lead, window in rows],
        (outcome.discrimination, outcome.error, *CALIBRATION),
        supplementary=len(rows) > FEW_WINDOWS,
    )
    return [table.model_copy(update={"role": "performance"}) for table in tables]


def further_table(model: ModelResults, titles: dict[Evaluation, str], outcome: Outcome) -> list[Table]:
    """The other figures that a paper is asked for. A time to event's are those of its decisive window."""
    tests = {title: model.performance.of(evaluation) for evaluation, title in titles.items()}
    windows = {_heading(title, figures, outcome): decisive_window(figures) for title, figures in tests.items()}
    keys = [
        key
        for key in _FURTHER
        if key != outcome.discrimination and any(w.defined(key) for w in windows.values())
    ]
    rows: list[tuple[Cell, ...]] = [
        (NAMES[key].words, *(one.get(key) for one in windows.values())) for key in keys
    ]
    caption = INTERVALS
    if "sensitivity" in keys and model.threshold is not None and not model.rules:
        caption += f"The final model predicts the event from a risk of {model.threshold:.1%}."
    if "sensitivity" in keys and any(figures.clusters for figures in tests.values()):
        caption = caption.strip() + " Sensitivity, specificity, PPV and NPV count the patients of all clusters."
    table = Table(
        title="Further measures of performance",
        caption=caption.strip(),
        topic="performance",
        role="performance",
        columns=("Measure", *windows),
        rows=tuple(rows),
    )
    return [table] if rows else []


def _heading(title: str, figures: Assessment, outcome: Outcome) -> str:
    return (
        f"{title}, {outcome.window_words(figures.at.index(decisive_window(figures)))}" if figures.at else title
    )
