"""The figures of a time to event, window by window."""

import math
from collections.abc import Sequence

from riskfold.core.exhibits import Chart, Panel, Series, Table
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.rounding import evenly_picked
from riskfold.core.text import span_text, with_unit
from riskfold.metrics.assessment import NAMES, Assessment, in_words
from riskfold.outcomes.exhibits.assessed import Assessed, SideBySide
from riskfold.outcomes.exhibits.curves import MOST_PANELS
from riskfold.outcomes.exhibits.tables import CALIBRATION, HEADS, INTERVALS, Row, figure_table, series_of


def window_tables(rows: Sequence[Assessed], unit: str) -> list[Table]:
    """Figures by window, and those that integrate over time. Apparent ones only for want of others."""
    unseen = [row for row in rows if not row.apparent] or rows
    informed = [row for row in unseen if not row.uninformed]
    windows = rows[0].figures.at
    places = [place for place in ("landmark", "horizon") if any(window[place] for window in windows)]
    heads = (*HEADS, *(with_unit(in_words(place), unit) for place in places))
    keys = ("patients", "events", "unanswered", "auc", "brier", *CALIBRATION)
    each = (
        f"{INTERVALS}The event is one within the horizon{' after the landmark' * ('landmark' in places)}, "
        "among the patients at risk at its start. Those lost before its end leave their weight to the "
        "others."
    )
    tables = []
    for added, title in ((False, "Figures in each window"), (True, "Figures in each window, for comparison")):
        placed: list[Row] = [
            ((row.name, row.validation, *(f"{window[place]:g}" for place in places)), window)
            for row in informed
            for window in row.figures.at
            if len(windows) > 1 and row.automatic == added
        ]
        tables += figure_table(title, each, "performance", heads, placed, keys, supplementary=added)
    ddi = "The AUC averaged over landmarks, with most weight where the most pairs of patients can be compared."
    error = "The Brier score averaged over the time from each landmark to the longest horizon; lower is better."
    return [
        *tables,
        *_across(informed, "ddi", "horizon", unit, ddi),
        *_across(unseen, "integrated_error", "landmark", unit, error),
    ]


def _across(rows: Sequence[Assessed], key: str, place: str, unit: str, caption: str) -> list[Table]:
    """One figure, with a column for each horizon or landmark."""
    found = [(row, parts) for row in rows if (parts := getattr(row.figures, f"{key}_by_{place}"))]
    if not found:
        return []
    heads = (f"{in_words(place)}: {span_text(part[place], unit)}" for part in found[0][1])
    cells = tuple((row.name, row.validation, *(part[key] for part in parts)) for row, parts in found)
    return [
        Table(
            title=in_words(key),
            caption=INTERVALS + caption,
            topic="performance",
            columns=(*HEADS, *heads),
            rows=cells,
        )
    ]


def windows_to_draw(windows: Sequence[Assessment], most: int) -> list[int]:
    """A spread of those with enough events. Of several landmarks, each is drawn at its fullest horizon."""
    usable = [k for k, window in enumerate(windows) if window.defined("auc")]
    usable = [k for k in usable if (windows[k].events or 0) >= SMALLEST_GROUP] or usable
    fullest = {windows[k].landmark: k for k in sorted(usable, key=lambda k: windows[k].horizon)}
    usable = sorted(fullest.values()) if len(fullest) > 1 else usable
    return [usable[k] for k in evenly_picked(len(usable), most)]


def figures_over_time(validation: SideBySide) -> Chart:
    outcome, panels = validation.outcome, []
    if len(outcome.landmarks) > 1 or len(outcome.horizons) > 2:
        along, across = ("landmark", "horizon") if len(outcome.landmarks) > 1 else ("horizon", "landmark")
        held = sorted(set(outcome.horizons if along == "landmark" else outcome.landmarks))
        panels = [
            Panel(
                title=f"{in_words(across)}: {span_text(value, outcome.unit)}",
                x_label=with_unit(in_words(along), outcome.unit),
                y_label=in_words(key),
                series=_lines(validation.models, key, along, across, value),
                reference=NAMES[key].chance,
            )
            for value in sorted(held[:: -math.ceil(len(held) / (MOST_PANELS // 2))])
            for key in (outcome.discrimination, outcome.error)
        ]
    caption = (
        f"{validation.title}, weighted for censoring. The band is the first model's 95% interval. Late windows "
        "may rest on very few events: the table of windows counts them."
    )
    return Chart(
        title="AUC and prediction error over time", caption=caption, topic="comparison", panels=tuple(panels)
    )


def _lines(models: Sequence[Assessed], key: str, along: str, across: str, value: float) -> tuple[Series, ...]:
    lines: list[Series] = []
    for model in models:
        if model.uninformed and NAMES[key].chance is not None:
            continue
        windows = sorted((w for w in model.figures.at if w[across] == value), key=lambda w: w[along])
        times, figures = [w[along] for w in windows], [w[key] for w in windows]
        line = series_of(model.name, times, figures, "dashed" if model.automatic else "line")
        # Several overlapping bands cannot be read; the table has every interval.
        band = {"lower": (), "upper": ()} if lines else {}
        lines.append(line.model_copy(update={"neutral": model.uninformed, **band}))
    return tuple(lines)
