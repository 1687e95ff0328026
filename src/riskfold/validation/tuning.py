"""The choice between a method's settings, by inner validation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.errors import FitError
from riskfold.core.prediction import Prediction
from riskfold.core.splits import Resampling
from riskfold.methods.contract import Choice, Fit, Method
from riskfold.methods.inner import InnerFold, pooled_predictions
from riskfold.modelfile.coverage import MOST_UNKNOWN, Accountable, unknown_limit
from riskfold.modelfile.model import Model


class _Losses(NamedTuple):
    loss: float = np.inf
    #: The loss again, ignoring any probabilities of whole scores; and whether there were such.
    of_means: float = np.inf
    whole: bool = False


def model_of(fit: Fit, train: Cohort, threshold: float | None = None) -> Model:
    """Only a model of an event that has a prevalence classifies its patients."""
    assert train.outcome is not None
    prevalence = train.outcome.prevalence
    threshold = None if prevalence is None else threshold or fit.threshold or prevalence
    schema, limit = fit.schema or train.schema, fit.most_unknown
    if limit is None and hasattr(fit.block, "unknown_share"):
        limit = unknown_limit(cast(Accountable, fit.block), train.recoded(schema))
    return Model(schema, fit.block, threshold, fit.recalibrations, limit or MOST_UNKNOWN, fit.correction)


def fit_tuned(candidates: Sequence[Method], train: Cohort, inner: Resampling) -> Fit:
    """Fit the candidate with the least held-out loss; the first, on a tie."""
    if len(candidates) == 1:
        return candidates[0].fit(train, inner)
    scored = [_inner_losses(candidate, train, inner) for candidate in candidates]
    # A log score cannot be held against a squared error.
    alike = len({one.whole for one in scored if np.isfinite(one.loss)}) < 2
    losses = [one.loss if alike else one.of_means for one in scored]
    best = candidates[int(np.argmin(losses))]
    fit = best.fit(train, inner)  # First, so that a method that cannot be fitted says why.
    if not np.isfinite(min(losses)):
        raise FitError("None of the listed settings could be scored in every inner fold.")
    dumps = [candidate.model_dump() for candidate in candidates]
    chosen = {key: value for key, value in best.model_dump().items() if any(d[key] != value for d in dumps)}
    settings = chosen | (fit.choice.settings if fit.choice else {})
    criterion, figure = ("loss", "loss") if alike else ("mean squared error", "")
    return replace(fit, choice=Choice(settings, criterion, min(losses), figure))


def _inner_losses(candidate: Method, train: Cohort, inner: Resampling) -> _Losses:
    assert train.outcome is not None

    def predict(fold: InnerFold) -> dict[int, Prediction]:
        part = fold.train.for_training()
        fit = candidate.fit(part, replace(fold.inner, folds=min(inner.folds, 5)))
        return {0: model_of(fit, part).unchecked(fold.test, train.windows)}

    try:
        repeats = [pooled.prediction for _, pooled in pooled_predictions(train, inner, predict)]
    except FitError:
        return _Losses()
    losses, whole = [], False
    for pooled in repeats:
        whole, loss = pooled.probabilities is not None, train.outcome.loss(pooled)
        losses.append([loss, train.outcome.loss(Prediction(pooled.value)) if whole else loss])
    if not losses:
        return _Losses()
    loss, of_means = np.nan_to_num(np.mean(losses, axis=0), nan=np.inf, posinf=np.inf).tolist()
    return _Losses(loss, of_means, whole)
