"""A number, such as a rating scale's total."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskfold.core.exhibits import Chart, Exhibit, Panel, Series, Table
from riskfold.core.prediction import Prediction, ever_answered
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.recipe import OutcomeSettings
from riskfold.core.types import Bools, Floats, Ints
from riskfold.metrics import sample_size as riley
from riskfold.metrics.curves import Ranked, enough_repeats
from riskfold.metrics.scores import log_scores, pit_histogram, score_estimates
from riskfold.metrics.statistic import Statistic, Statistics, average_each, defined_mean
from riskfold.outcomes.exhibits import curves
from riskfold.outcomes.exhibits.assessed import Assessed, SideBySide
from riskfold.outcomes.exhibits.distributions import END_BARS, SPREAD_BARS, RatedItem, histogram, rating_charts
from riskfold.outcomes.exhibits.tables import CALIBRATION, COUNTS, INTERVALS, performance_table
from riskfold.outcomes.outcome import Outcome, Wording
from riskfold.outcomes.source import Source

PIT_BARS = 10


@dataclass(frozen=True)
class Score(Outcome):
    """A number between `low` and `high`."""

    y: Floats
    low: float = -np.inf
    high: float = np.inf

    kind = "score"
    comparator = "linear"
    discrimination = "r2"
    error = "rmse"
    in_forest_plots = ("rmse", *CALIBRATION)
    value_column = "mean"
    predict_options = ("above",)
    wording = Wording(
        prediction="mean score",
        measures=(
            "Predicted scores were assessed by R² (one minus the mean squared error over the outcome’s "
            "variance), the root mean squared and mean absolute errors, and the regression of observed on "
            "predicted scores.",
            "Predicted distributions were assessed by proper scores, coverage and PIT histograms{czado}.",
        ),
        assumed_r2="R² is taken as 0.15, or what the cross-validated {} implies if that is more.",
        pooling="log(1 − R²) and log RMSE",
        on_groups="Patients are grouped by their outcome score. ",
    )

    @classmethod
    def read(cls, source: Source, settings: OutcomeSettings) -> tuple[Self, Bools]:
        low, high = settings.range or source.limits(settings.value) or (-np.inf, np.inf)
        y = source.scores(settings.value, low, high)
        return cls(y, low, high), np.isnan(y)

    def take(self, rows: Ints) -> Self:
        return replace(self, y=self.y[rows])

    @property
    def observed(self) -> Floats:
        return self.y

    @property
    def varies(self) -> bool:
        return bool(len(self) and np.ptp(self.y))

    @property
    def range(self) -> tuple[float, float] | None:
        return (self.low, self.high) if math.isfinite(self.high - self.low) else None

    @property
    def whole(self) -> bool:
        """Whether every score is whole, so that probabilities of whole scores can be held against them."""
        return bool((self.y == np.round(self.y)).all())

    def statistics(self, predictions: Sequence[Prediction], clusters: Ints | None = None) -> Statistics:
        ever = ever_answered(predictions)
        counts: Statistics = {"patients": int(ever.sum()), "unanswered": int((~ever).sum())}
        return counts | average_each(score_estimates(self, prediction, clusters) for prediction in predictions)

    def headline(self, predictions: Sequence[Prediction]) -> dict[str, float]:
        keys = ("r2", "rmse", "mae", "calibration_slope", *(("pseudo_r2", "rmse_logit") if self.range else ()))
        repeats = [score_estimates(self, Prediction(p.value, logit_mean=p.logit_mean)) for p in predictions]
        return {key: defined_mean(np.array([own[key].value for own in repeats if key in own])) for key in keys}

    def loss(self, prediction: Prediction) -> float:
        """The log score if the model gives probabilities of whole scores, and otherwise the squared error."""
        chances = prediction.probabilities if self.whole else None
        losses = (self.y - prediction.value) ** 2 if chances is None else log_scores(self, chances)
        return defined_mean(losses, otherwise=math.inf)

    def ranked(self, predictions: Sequence[Prediction], window: int = 0) -> Ranked:
        return Ranked(
            [(p.value, self.y, 1.0 * ~np.isnan(p.value)) for p in enough_repeats(predictions)], risks=False
        )

    def for_shuffling(self, prediction: Prediction, window: int = 0) -> tuple[Statistic, Floats, Floats]:
        known = ~np.isnan(prediction.value)
        return score_estimates(self, prediction)["r2"], prediction.value[known], self.y[known]

    def needed_patients(self, parameters: int, discrimination: float | None) -> riley.SampleSize:
        return riley.sample_size_score(parameters, r2=min(max(riley.MODEST, discrimination or 0.0), 0.95))

    def tables(self, rows: Sequence[Assessed]) -> list[Table]:
        on_means = (
            f"{INTERVALS}RMSE and MAE are in points. R² is the share of the variance that the predictions "
            "remove, and is negative when they do worse than the mean. Calibration-in-the-large is the mean of "
            "observed minus predicted, and the ideal slope is 1."
        )
        on_whole = (
            "Pseudo R² is the squared correlation of the predicted and the observed score on the logit scale, "
            "and so ignores miscalibration. The log and ranked probability scores judge the whole predicted "
            "distribution; lower is better. Intervals of whole scores should cover 90% or a little more."
        )
        of_means = (*COUNTS, "r2", "rmse", "mae", *CALIBRATION)
        of_whole = ("pseudo_r2", "rmse_logit", "log_score", "ranked_probability_score", "interval_coverage")
        return [
            *performance_table("Errors and calibration", on_means, rows, of_means),
            *performance_table("Accuracy of the predicted distributions", on_whole, rows, of_whole),
        ]

    def charts(self, validations: Sequence[SideBySide]) -> list[Chart]:
        views = [curves.View.of(validation) for validation in validations]
        return [curves.calibration(views, "Observed against predicted scores", "score"), _pit(validations)]

    def distribution(
        self, label: str, external: Mapping[str, Self], ratings: Iterable[RatedItem]
    ) -> list[Exhibit]:
        if len(self) < 2 * SMALLEST_GROUP:
            return []
        caption = f"Mean {self.y.mean():.3g}, SD {self.y.std(ddof=1):.3g}. {SPREAD_BARS}"
        caption += "" if self.range else f" {END_BARS}"
        panel = histogram(self.y, self.range, label)
        chart = Chart(
            title="Distribution of the outcome",
            caption=caption,
            topic="cohort",
            role="distribution",
            panels=(panel,),
        )
        return [chart, *rating_charts(ratings)]


def _pit(validations: Sequence[SideBySide]) -> Chart:
    panels = []
    centres = tuple((np.arange(PIT_BARS) + 0.5) / PIT_BARS)
    for validation in validations:
        outcome, series = validation.outcome, []
        assert isinstance(outcome, Score)
        for model in validation.models if outcome.whole else ():
            repeats = [p.probabilities for p in model.predictions if p.probabilities is not None]
            if repeats and not model.automatic and model.figures.patients >= SMALLEST_GROUP * PIT_BARS / 2:
                shares = np.mean([pit_histogram(outcome, chances, PIT_BARS) for chances in repeats], axis=0)
                series.append(Series(label=model.name, style="bars", x=centres, y=tuple(shares * PIT_BARS)))
        if series:
            panels.append(
                Panel(
                    title=f"{series[0].label}: " * (len(series) == 1) + validation.title,
                    x_label="Probability integral transform", y_label="Density",
                    series=tuple(series), x_range=(0, 1), reference=1.0,
                )
            )  # fmt: skip
    caption = (
        "Where each observed score falls in its predicted distribution. Flat bars mean that the "
        "distributions are right; a U means that they are too narrow, a hump too wide, and a slope that they "
        "are off centre."
    )
    return Chart(
        title="PIT histograms", caption=caption, topic="performance", panels=tuple(panels), supplementary=True
    )
