"""The tables and charts of an outcome in categories."""

from collections.abc import Mapping, Sequence

import numpy as np

from riskfold.core.exhibits import Cell, Chart, Exhibit, Table
from riskfold.core.privacy import SMALLEST_GROUP, withheld
from riskfold.core.rounding import evenly_picked
from riskfold.core.types import Ints
from riskfold.outcomes.exhibits import curves
from riskfold.outcomes.exhibits.assessed import Assessed, SideBySide
from riskfold.outcomes.exhibits.tables import (
    CALIBRATION,
    COUNTS,
    HEADS,
    INTERVALS,
    figure_table,
    performance_table,
)

#: For each validation. With more parts than this, those drawn are evenly spread.
MOST_PARTS = 8

_ON_ORDINAL = (
    "The ordinal C is how often, of two patients at different levels, the one at the higher level had the "
    "higher prediction, with every pair of levels counting equally; 0.5 is chance. Lower is better for the "
    "ranked probability score, which counts how far the chances lie from the true level, and for the log loss. "
    "Calibration is the mean over the thresholds between levels. "
)
_ON_NOMINAL = (
    "The mean pairwise AUC is how well two levels are told apart, on average; 0.5 is chance. The polytomous "
    "discrimination index is how often, among one patient from each level, the right one has the highest "
    "chance of a level; chance is 1 over the number of levels. Lower is better for the Brier score, which runs "
    "from 0 to 2, and for the log loss. The slope is the mean over the levels. "
)
_ON_CALIBRATION = (
    "Chances that can be taken at face value have a calibration-in-the-large of 0 (above it, they are too low) "
    "and a slope of 1 (below it, they are too extreme)."
)


def tables(rows: Sequence[Assessed], ordered: bool) -> list[Table]:
    overall = ("ordinal_c", "pairwise_auc", "pdi", "ranked_probability_score", "brier", "log_loss")
    caption = INTERVALS + (_ON_ORDINAL if ordered else _ON_NOMINAL) + _ON_CALIBRATION
    by_level = [
        ((row.name, row.validation, part.level), part)
        for row in rows
        if not (row.automatic or (row.apparent and any(not other.apparent for other in rows)))
        for part in row.figures.by_level
    ]
    part, event = ("threshold", "reaching it") if ordered else ("level", "being at it")
    on_parts = f"{INTERVALS}For each {part}, {event} is judged as an event. {_ON_CALIBRATION}"
    of_parts = ("events", "observed", "expected", "auc", *CALIBRATION)
    return [
        *performance_table("Discrimination and calibration", caption, rows, (*COUNTS, *overall, *CALIBRATION)),
        *figure_table(f"Each {part} by itself", on_parts, "performance", (*HEADS, "Level"), by_level, of_parts),
    ]


def charts(validations: Sequence[SideBySide], parts: Sequence[str]) -> list[Chart]:
    drawn = evenly_picked(len(parts), MOST_PARTS)
    views = [
        curves.View.of(validation, k)._replace(title=f"{validation.title}: {parts[k]}")
        for validation in validations
        for k in drawn
        if all("events" in model.figures.by_level[k] for model in validation.models if model.figures.by_level)
    ]
    return [
        curves.calibration(views, "Calibration", "chance"),
        curves.roc(views).model_copy(update={"supplementary": True}),
        curves.decisions(views),
    ]


def distribution(label: str, levels: Sequence[str], sizes: Mapping[str, Ints]) -> list[Exhibit]:
    """`sizes` are each cohort's patients at each level."""
    hidden = {name: withheld(counts[:, None]) for name, counts in sizes.items()}

    def cell(name: str, k: int) -> Cell:
        return None if hidden[name][k] else f"{sizes[name][k]:,} ({sizes[name][k] / sizes[name].sum():.1%})"

    caption = f"Counts under {SMALLEST_GROUP}, and others from which they could be worked out, are left blank."
    table = Table(
        title="Distribution of the outcome",
        caption=caption if any(map(np.any, hidden.values())) else "The patients at each level.",
        topic="cohort",
        role="distribution",
        columns=(label, *sizes),
        rows=tuple((level, *(cell(name, k) for name in sizes)) for k, level in enumerate(levels)),
    )
    return [table]
