"""An event that did or did not happen."""

import math
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from riskfold.core.exhibits import Table
from riskfold.core.prediction import Prediction, ever_answered
from riskfold.core.recipe import OutcomeSettings
from riskfold.core.text import counted
from riskfold.core.types import Bools, Floats, Ints
from riskfold.metrics import sample_size as riley
from riskfold.metrics.classification import classification_statistics
from riskfold.metrics.events import Events
from riskfold.metrics.follow_up import FollowUp
from riskfold.metrics.risks import Reweighted, risk_counts, risk_statistics
from riskfold.metrics.statistic import Statistics
from riskfold.outcomes.exhibits.assessed import Assessed
from riskfold.outcomes.exhibits.tables import INTERVALS, performance_table
from riskfold.outcomes.following import follow_up_notes
from riskfold.outcomes.outcome import RiskColumn
from riskfold.outcomes.risks import OF_RISKS, EventOutcome
from riskfold.outcomes.source import Source


@dataclass(frozen=True)
class Binary(EventOutcome):
    """An event that did (1) or did not (0) happen.

    For an event within `horizon`, `time` is each patient's follow-up and `y` is NaN for those lost
    earlier. Their weight is zero, and the others' weights make up for them.
    """

    y: Floats
    time: Floats | None = None
    horizon: float = np.inf
    fixed_weight: Floats | None = None
    unit: str = ""
    threshold: float | None = None
    #: As in `FollowUp`. A patient with a competing event is known not to have had this one.
    competing: Bools | None = None
    entry: Floats | None = None
    sites: Ints | None = None

    kind = "binary"
    comparator = "logistic"
    link = "logit"
    wording = OF_RISKS._replace(
        measures=(
            *OF_RISKS.measures,
            "The discrimination slope is the mean risk of those with the event, less that of the others.",
            "Patients were not over- or under-sampled to balance the outcome.",
        ),
        groups=("No event", "Event"),
    )

    @classmethod
    def read(cls, source: Source, settings: OutcomeSettings) -> tuple[Self, Bools]:
        if within := source.event_within(settings):
            follow_up, unknown, horizon = within
            time, event, competing, entry, sites = astuple(follow_up)
            known = (follow_up.ended | (time >= horizon)) & (entry is None or entry < horizon)
            y = np.where(known, event & (time <= horizon), np.nan)
            unit = source.time_unit
            return cls(y, time, horizon, None, unit, settings.threshold, competing, entry, sites), unknown
        y = source.flags(settings.value)
        return cls(y, threshold=settings.threshold), np.isnan(y)

    def notes(self, name: str) -> list[str]:
        if self._followed is None:
            return []
        notes = follow_up_notes(name, self._followed, {self.horizon: self._events})
        if lost := int(np.isnan(self.y).sum()):
            notes.append(
                f"`{name}` is unknown for {counted(lost, 'patient')} lost before time {self.horizon:g}"
                f"{'' if self.entry is None else ' or entering after it'}. The others are weighted to stand "
                "for them."
            )
        return notes

    def take(self, rows: Ints) -> Self:
        arrays: dict[str, Any] = {
            field.name: value[rows]
            for field in fields(self)
            if isinstance(value := getattr(self, field.name), np.ndarray)
        }
        return replace(self, **arrays)

    @property
    def observed(self) -> Floats:
        return self.y

    @property
    def counts(self) -> dict[str, int]:
        return super().counts | {"patients without the event": int((self.y == 0).sum())}

    @property
    def varies(self) -> bool:
        known = self.y[self.weight > 0]
        return bool(0 < known.sum() < len(known))

    @property
    def follow_up(self) -> FollowUp | None:
        return self._followed and self._followed.until(self.horizon)

    @property
    def _followed(self) -> FollowUp | None:
        return (
            None
            if self.time is None
            else FollowUp(self.time, self.y == 1, self.competing, self.entry, self.sites)
        )

    @cached_property
    def _events(self) -> Events:
        if self._followed is not None and self.fixed_weight is None:
            return self._followed.within(0.0, self.horizon)
        return Events.known(self.y, self.weight)

    @cached_property
    def weight(self) -> Floats:
        if self.fixed_weight is not None:
            return self.fixed_weight
        return np.ones(len(self)) if self.time is None else self._events.weight

    @property
    def prevalence(self) -> float:
        return float(self.weight[self.y == 1].sum() / self.weight.sum())

    @property
    def strata(self) -> Floats:
        return np.nan_to_num(self.y, nan=2.0)

    def for_training(self) -> tuple[Self, Ints] | None:
        """Those lost before the outcome was known leave their weight to the others."""
        if self.time is None:
            return None
        return type(self)(self.y, fixed_weight=self.weight), np.flatnonzero(self.weight > 0)

    def risk_columns(self, prediction: Prediction) -> list[RiskColumn]:
        return [RiskColumn(self._events, prediction.value)]

    def statistics(self, predictions: Sequence[Prediction], clusters: Ints | None = None) -> Statistics:
        events = self._events.within(clusters)
        return (
            risk_counts(events, ever_answered(predictions))
            | risk_statistics(
                events, [p.value for p in predictions], list(map(self.ranking, predictions)), self.threshold
            )
            | classification_statistics(events, predictions)
        )

    def resampler(self, prediction: Prediction) -> Callable[[Ints], list[float]]:
        whole = self.headline([prediction])
        # Censoring weights must be estimated afresh in each resample, which only the general way does.
        if self.time is None and prediction.standing is None and all(map(math.isfinite, whole.values())):
            return Reweighted(*self._events.answered(prediction.value), whole)
        return super().resampler(prediction)

    def _needed(self, parameters: int, r2: float | None) -> riley.SampleSize:
        return riley.sample_size_binary(parameters, self.prevalence, r2=r2)

    def tables(self, rows: Sequence[Assessed]) -> list[Table]:
        # Whatever a constant risk seems to classify is an accident of the threshold.
        classifying = [row for row in rows if not row.constant]
        threshold = self.threshold
        cut = f"{threshold:.3g}" if threshold else "the prevalence among the patients that it was fitted to"
        on_shares = (
            f"{INTERVALS}Unless a model brings its own groups or threshold, it predicts the event when the "
            f"risk reaches {cut}. PPV and NPV hold at the prevalence of the patients assessed."
        )
        if any(row.figures.coverage and row.figures.coverage.estimate != 1 for row in classifying):
            on_shares += " Patients who are not predictable count in no other column."
        on_ratios = (
            "The risk difference is the event rate where the event is predicted, less that where it is not. "
            "Yates's discrimination slope is the mean risk of those with the event, less that of the "
            "others."
        )
        shares = ("sensitivity", "specificity", "ppv", "npv", "coverage", "balanced_accuracy", "accuracy")
        ratios = (
            *("positive_likelihood_ratio", "negative_likelihood_ratio", "diagnostic_odds_ratio"),
            *("risk_difference", "discrimination_slope"),
        )
        return [
            *super().tables(rows),
            *performance_table("Classification", on_shares, classifying, shares),
            *performance_table(
                "Likelihood ratios and separation", on_ratios, classifying, ratios, supplementary=True
            ),
        ]
