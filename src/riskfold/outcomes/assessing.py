"""The figures of predictions that were made anywhere. Each function takes plain arrays."""

from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from riskfold.core.errors import DataError
from riskfold.core.estimate import Estimate
from riskfold.core.prediction import Prediction
from riskfold.core.types import Floats
from riskfold.metrics.accuracy import auc_estimate, brier_estimate
from riskfold.metrics.assessment import Assessment
from riskfold.metrics.calibration import pooled_line
from riskfold.metrics.curves import Curve
from riskfold.metrics.differences import differences, on_same_patients
from riskfold.metrics.events import Events
from riskfold.metrics.links import Link
from riskfold.metrics.statistic import Statistic, average, combine
from riskfold.outcomes import Outcome
from riskfold.outcomes.arrays import Observed, Predicted, as_events, paired


def assess(
    observed: Observed, predicted: Predicted, *, threshold: float | None = None, folds: int | None = None
) -> Assessment:
    """Every figure that fits the outcome, with 95% intervals, under the keys of `results.json`.

    A risk from `threshold` up predicts the event. For cross-validated predictions, give a row for each
    repeat and the number of `folds`: the intervals then allow for the models having been fitted to these
    patients. A NaN prediction is counted under `unanswered`.
    """
    outcome, predictions = paired(observed, predicted, threshold=threshold)
    return Assessment.of(outcome.statistics(predictions), _checked(folds))


def compare(
    observed: Observed,
    first: Predicted,
    second: Predicted,
    *,
    threshold: float | None = None,
    folds: int | None = None,
) -> Assessment:
    """The first model's figures minus the second's, with intervals and p-values, on the patients whom both
    answer. For the AUCs of fixed models, this is DeLong's paired test."""
    (outcome, ours), (_, theirs) = (paired(observed, model, threshold=threshold) for model in (first, second))
    ours, theirs = on_same_patients(ours, theirs)
    return Assessment.of(
        differences(outcome.statistics(ours), outcome.statistics(theirs)), _checked(folds), null=0.0
    )


def auc(observed: Observed, predicted: Predicted, *, folds: int | None = None) -> Estimate:
    """The area under the ROC curve, of risks or of any score that rises with risk.

    For a time to event it is weighted for censoring, and averaged over the windows.
    """
    return _one_figure(auc_estimate, *paired(observed, predicted, ranks_only=True), folds)


def brier(observed: Observed, predicted: Predicted, *, folds: int | None = None) -> Estimate:
    """The mean squared error of risks, weighted and averaged as in `auc`."""
    return _one_figure(brier_estimate, *paired(observed, predicted), folds)


def _one_figure(
    measure: Callable[[Events, Floats], Statistic],
    outcome: Outcome,
    predictions: Sequence[Prediction],
    folds: int | None,
) -> Estimate:
    repeats = (
        combine([measure(*column) for column in as_events(outcome).averaged_columns(p)]) for p in predictions
    )
    return average(repeats).figure(_checked(folds))


def _checked(folds: int | None) -> int | None:
    if folds is not None and folds < 2:
        raise DataError("`folds` must be at least 2. Leave it out for a model that was not cross-validated.")
    return folds


def roc_curve(observed: Observed, predicted: Predicted, *, window: int = 0) -> Curve:
    """Sensitivity (`y`) against 1 - specificity (`x`), in steps of five patients or more."""
    outcome, predictions = paired(observed, predicted, ranks_only=True)
    return as_events(outcome).ranked(predictions, window).roc()


def calibration_curve(
    observed: Observed, predicted: Predicted, *, bins: int | None = None, window: int = 0
) -> Curve:
    """What was observed (`y`) against what was predicted (`x`): smoothed, or else in so many `bins`."""
    outcome, predictions = paired(observed, predicted)
    ranked = outcome.ranked(predictions, window)
    return ranked.binned(bins) if bins else ranked.smooth()


def decision_curve(
    observed: Observed, predicted: Predicted, thresholds: ArrayLike | None = None, *, window: int = 0
) -> Curve:
    """The net benefit (`y`) of acting on the patients whose risk reaches each threshold (`x`)."""
    outcome, predictions = paired(observed, predicted)
    at = np.arange(1, 100) / 100 if thresholds is None else np.atleast_1d(np.asarray(thresholds, np.float64))
    if not ((at >= 0) & (at < 1)).all():
        raise DataError("`thresholds` are risks, from 0 to under 1.")
    return as_events(outcome).ranked(predictions, window).net_benefit(at)


def headline(observed: Observed, predicted: Predicted) -> dict[str, float]:
    """The main figures without intervals, averaged over repeats and windows; NaN where undefined.

    The first is the figure of discrimination, and higher is better: `auc`, or `r2` for a score.
    """
    outcome, predictions = paired(observed, predicted)
    return outcome.headline(predictions)


def loss(observed: Observed, predicted: Predicted) -> float:
    """What inner validation minimises, among the patients with an answer; infinite if there are none.

    That is the log loss, weighted for censoring and averaged over the windows of a time to event. For a
    score it is the log score if the model gives probabilities of whole scores, and otherwise the squared error.
    """
    outcome, predictions = paired(observed, predicted)
    return fmean(map(outcome.loss, predictions))


def calibration_line(observed: Observed, predicted: Predicted, link: Link | None = None) -> tuple[float, float]:
    """The jointly fitted intercept and slope that would recalibrate the risks to these patients.

    The link is the logit for a binary outcome, and the complementary log-log for a time to event, whose
    windows are pooled. Raises FitError where there is no such line.
    """
    outcome, predictions = paired(observed, predicted)
    events = as_events(outcome)
    columns = [column for prediction in predictions for column in events.answered_columns(prediction)]
    return pooled_line(columns, link or events.link)
