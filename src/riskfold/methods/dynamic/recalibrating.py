"""Learning the correction of a model that follows markers, from its risks for patients it has not seen.

Each cell, a landmark and a period ahead, has a line from the predicted log hazard to the observed one. The
line departs from no change by a part that all cells share, and parts for its landmark, its period and itself.
Each kind of part has a normal prior about zero, whose variance is learnt: small unless the data object.

The few highest risks have too few patients to check them, and are the likeliest to be overstated. So the line
has a knee, which moves out as the cohort grows. And it is raised or steepened only on clear evidence: a cohort
that asks for that by chance has already, by the same chance, made its model too bold.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.exhibits import Exhibit, Table
from riskfold.core.text import with_unit
from riskfold.core.types import Floats, Ints
from riskfold.methods.contract import CrossValidation, Fit
from riskfold.methods.dynamic.held_out import FOLDS, HeldOut
from riskfold.metrics.assessment import NAMES
from riskfold.modelfile.correction import PAST_THE_KNEE, Correction, bent, hazard_of, log_hazard
from riskfold.outcomes import Survival

#: The name of the alternative that is the fitted block without its correction.
PLAIN = "(plain)"
RECALIBRATION = (
    f"Risks were recalibrated within each training set, from {FOLDS}-fold held-out predictions, by a line on "
    "the log hazard for each landmark and period ahead, shrunk toward no change. "
)
#: Prior guesses at the SD of a shift and of a change of slope: shared, by landmark, by period, and by cell.
_GUESS = np.array([[0.2, 0.2, 0.05, 0.05], [0.1, 0.05, 0.05, 0.05]]).ravel() ** 2
#: The degrees of freedom that draw a variance to its guess.
_TRUST = 1.0
#: So many patients lie beyond the knee, and no more than this share of them.
_BEYOND, _MOST_BEYOND = 24, 0.12
#: With so many events, a line is raised, or steepened, only by more than 1. With more, the bar soon vanishes.
_TO_RAISE, _TO_STEEPEN = 13.0, 75.0
_ROUNDS, _LEAST_SLOPE = 15, 0.05


class _Rows(NamedTuple):
    """A row for each patient in each cell."""

    cell: Ints
    log_hazard: Floats
    event: Floats
    weight: Floats
    patient: Ints


def learn_correction(held: HeldOut, end: float) -> Correction | None:
    """For a model that predicts up to the time `end`. None if no fold could be judged."""
    outcome, landmarks, horizons = held.outcome, held.landmarks, held.horizons
    shape, cells = (len(landmarks), len(horizons)), list(_cells(held))
    if not any(cell.event.any() for cell in cells):
        return None
    rows = _Rows(*map(np.concatenate, zip(*cells, strict=True)))
    # Windows overlap. An event that stands in several cells is still only one.
    events = len(np.unique(rows.patient[rows.event > 0]))
    repeats = rows.event.sum() / events
    expected = rows.weight * -np.expm1(-np.exp(rows.log_hazard))
    weights = np.bincount(rows.cell, expected, math.prod(shape))
    sums = np.bincount(rows.cell, expected * rows.log_hazard, math.prod(shape))
    centre = np.where(weights > 0, sums / np.maximum(weights, 1e-300), sums.sum() / weights.sum())
    share = min(_BEYOND / len(outcome), _MOST_BEYOND)
    knees = (centre + np.quantile(rows.log_hazard - centre[rows.cell], 1 - share)).round(1)
    rows = rows._replace(log_hazard=bent(rows.log_hazard, knees[rows.cell]), weight=rows.weight / repeats)
    shift, tilt = _shrunk_lines(rows, centre, shape)
    shift = _if_clear(shift, _TO_RAISE / events)
    tilt = np.maximum(_if_clear(tilt, (_TO_STEEPEN / events) ** 2), _LEAST_SLOPE - 1)
    return Correction(
        landmarks=landmarks,
        horizons=horizons,
        intercepts=(shift - tilt * centre).reshape(shape),
        slopes=1 + tilt.reshape(shape),
        knees=knees.reshape(shape),
        end=end,
    )


def _if_clear(change: Floats, doubt: float) -> Floats:
    """A rise within `doubt` is dropped, and one far beyond it is kept nearly whole. A fall is kept."""
    return np.where(change > 0, change * (1 - (doubt / np.maximum(change, doubt)) ** 2), change)


def _cells(held: HeldOut) -> Iterator[_Rows]:
    """Those who reach each period without the event, weighted for censoring."""
    outcome, landmarks, horizons, risks, folds = held
    rises = np.diff(hazard_of(risks), prepend=0)
    for j, landmark in enumerate(landmarks.tolist()):
        earlier = np.zeros(len(risks), dtype=bool)
        for k, horizon in enumerate(horizons.tolist()):
            events = outcome.follow_up.within(landmark, horizon).among(~np.isnan(rises[:, j, k]))
            # A baseline that is flat through a period says nothing about its patients.
            rows = np.flatnonzero((events.weight > 0) & ~earlier & (rises[:, j, k] > 0))
            earlier |= events.case > 0
            if len(rows) and not events.no_figure:
                levelled = _levelled(log_hazard(rises[rows, j, k]), folds[rows])
                cell = np.full(len(rows), j * len(horizons) + k)
                yield _Rows(cell, levelled, events.y[rows], events.weight[rows], rows)


def _levelled(log_hazards: Floats, folds: Ints) -> Floats:
    """With every fold at the same mean. The fold with the most events is predicted from the patients with the
    fewest, which would drag the slope down."""
    means = np.bincount(folds, log_hazards) / np.maximum(np.bincount(folds), 1)
    return log_hazards - means[folds] + log_hazards.mean()


def _shrunk_lines(rows: _Rows, centre: Floats, shape: tuple[int, int]) -> Floats:
    """(2, cells): the shift at each cell's `centre`, and the change of slope. Fisher scoring for the
    complementary log-log link, with Fellner-Schall updates of the variances."""
    count, (landmark, period) = len(centre), np.indices(shape).reshape(2, -1)
    parts = [np.ones((count, 1)), np.eye(shape[0])[landmark], np.eye(shape[1])[period], np.eye(count)]
    to_cells = np.kron(np.eye(2), np.hstack(parts))
    kind = np.repeat(np.arange(len(_GUESS)), 2 * [part.shape[1] for part in parts])
    # A variance that starts small is slow to grow.
    x, variance, theta = rows.log_hazard - centre[rows.cell], np.full(len(_GUESS), 0.1), np.zeros(len(kind))
    for _ in range(_ROUNDS):
        shift, tilt = (to_cells @ theta).reshape(2, -1)
        # Past this hazard, one patient without the event would outweigh all others.
        hazard = np.exp(np.minimum(rows.log_hazard + shift[rows.cell] + tilt[rows.cell] * x, 2.0))
        risk = np.maximum(-np.expm1(-hazard), 1e-300)
        score = rows.weight * hazard * (rows.event / risk - 1)
        curvature = rows.weight * hazard**2 * (1 - risk) / risk
        g0, g1, h0, h1, h2 = (
            np.bincount(rows.cell, terms, count)
            for terms in (score, score * x, curvature, curvature * x, curvature * x * x)
        )
        information = to_cells.T @ np.block([[np.diag(h0), np.diag(h1)], [np.diag(h1), np.diag(h2)]]) @ to_cells
        covariance = np.linalg.inv(information + np.diag(1 / variance[kind]))
        mode = covariance @ (to_cells.T @ np.r_[g0, g1] + information @ theta)
        used = np.bincount(kind, 1 - covariance.diagonal() / variance[kind])
        variance = (np.bincount(kind, mode**2) + _TRUST * _GUESS) / (used + _TRUST)
        change = np.abs(to_cells @ (mode - theta)).max()
        theta += (mode - theta) / max(1.0, 2 * change)
        if change < 1e-3:
            break
    return (to_cells @ theta).reshape(2, -1)


def correction_table(cohort: Cohort, final: Fit, folds: CrossValidation) -> list[Exhibit]:
    """What was changed; and, from the alternative named `PLAIN`, what that was worth on held-out patients."""
    if (correction := final.correction) is None:
        return []
    outcome, exhibits = cohort.outcome_as(Survival), list[Exhibit]()
    if PLAIN in folds.alternatives:
        judged, keys = (
            replace(outcome, dynamic=False),
            ("calibration_slope", "calibration_in_the_large", "brier"),
        )
        figures = {
            label: judged.statistics(predictions)
            for label, predictions in (
                ("Plain", folds.alternatives[PLAIN]),
                ("Recalibrated", folds.predictions),
            )
        }
        exhibits.append(
            Table(
                title="What recalibration changed",
                caption="Cross-validated, with the recalibration learnt inside each fold. Risks that can "
                "be taken at face value have a slope of 1 and a calibration-in-the-large of 0. The report, the "
                f"model file and the calculator give the recalibrated risks.{outcome.on_figures}",
                columns=("Risks", *(NAMES[key].words for key in keys)),
                rows=tuple((label, *(found[key].value for key in keys)) for label, found in figures.items()),
            )
        )
    periods = [f"{start:g} to {stop:g}" for start, stop in pairwise((0, *correction.horizons))]
    table = Table(
        title="The recalibration",
        role="updating",
        caption="In each period after the landmark, the plain model's hazard D, the rise in −log(1 − risk), "
        "becomes exp(intercept + slope × log D). An intercept of 0 with a slope of 1 is no change. The part "
        f"of log D above the knee counts {PAST_THE_KNEE:.0%}. Between landmarks the values are interpolated.",
        columns=(
            with_unit("Landmark", outcome.unit),
            with_unit("Period", outcome.unit),
            "Intercept",
            "Slope",
            "Knee",
        ),
        rows=tuple(
            (
                f"{landmark:g}",
                period,
                correction.intercepts[j, k],
                correction.slopes[j, k],
                correction.knees[j, k],
            )
            for (j, landmark), (k, period) in product(enumerate(correction.landmarks), enumerate(periods))
        ),
        supplementary=True,
    )
    return [*exhibits, table]
