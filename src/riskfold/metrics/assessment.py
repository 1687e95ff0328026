"""Every figure that a model can be given, each declared once with its name, direction and format."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from riskfold.core.estimate import Estimate
from riskfold.core.keyed import Keyed
from riskfold.metrics.statistic import Scale, Statistics, each_statistic


@dataclass(frozen=True)
class Metric:
    words: str
    #: None where the best value is neither the highest nor the lowest.
    higher_is_better: bool | None = None
    #: The value that a perfectly calibrated model has.
    ideal: float | None = None
    #: The value that a model has if it tells no patient from another.
    chance: float | None = None
    #: A share between 0 and 1, usually shown as a percentage.
    percent: bool = False
    ratio: bool = False
    #: One of the few that stand for an assessment where there is no room for all.
    leading: bool = False
    #: It rests on the order of the predictions, so a model without predictors is at `chance`, or has none.
    of_order: bool = False
    #: It counts the patients on one side of a threshold.
    of_calls: bool = False
    #: It belongs to one fit, and other fits cannot tell it. So it has an interval only for a fixed model.
    of_one_fit: bool = False
    #: It grows with how widely one fit spreads its risks. A difference has an interval only for fixed models.
    of_spread: bool = False
    #: The scale on which it is pooled over clusters, if it is.
    pooled_on: Scale | None = None
    #: For a figure that a verdict may rest on: what it means, for the report's first screen.
    meaning: str = ""

    @property
    def comparable(self) -> bool:
        """Whether a difference between two models says which is better."""
        return self.higher_is_better is not None and not self.ratio

    @property
    def in_a_sentence(self) -> str:
        keeps_capital = self.words.startswith(("Brier", "Harrell", "Uno")) or not self.words[1].islower()
        return self.words if keeps_capital else self.words[0].lower() + self.words[1:]


_AUC = (
    "AUC: how often a patient who had the event was given a higher risk than one who did not; 0.5 is a coin "
    "toss and 1 is perfect."
)
_DDI = "Dynamic AUC (the dynamic discrimination index): the AUC over all landmarks; 0.5 is a coin toss."
_ORDINAL_C = (
    "Ordinal C: how often, of two patients at different levels, the one at the higher level had the higher "
    "prediction; 0.5 is a coin toss and 1 is perfect."
)
_PAIRWISE = (
    "Mean pairwise AUC: how often, of two patients at different levels, the predictions told which was at "
    "which; 0.5 is a coin toss and 1 is perfect."
)
_R2 = (
    "R²: the share of the variation between patients that the predictions explain; 0 is no better than "
    "guessing the average, and 1 is perfect."
)


class GroupFigures(Keyed):
    """The patients in one group of a rule or tree. Counts are means over the repeats of cross-validation."""

    patients: int | float
    events: int | float | None
    rate: Annotated[Estimate, Metric("Event rate", percent=True)]


class RandomEffects(Keyed):
    """One figure, summarised over clusters."""

    #: The mean over clusters. Its `sd` is that between clusters, on the scale of pooling.
    mean: Estimate
    #: The mean again, with the interval in which the figure of a new cluster should fall.
    prediction: Estimate
    clusters: int


#: None where the figure does not apply. One that applies but cannot be computed has a `reason` instead.
_Figure = Estimate | None


class Assessment(Keyed):
    """The figures of one model on some patients, or their differences from another model's."""

    # Where an entry of a list by time belongs.
    landmark: Annotated[float, Metric("Landmark")] = 0.0
    horizon: Annotated[float, Metric("Horizon")] = 0.0

    patients: Annotated[int, Metric("Patients")] = 0
    events: Annotated[int | None, Metric("Events")] = None
    lost: Annotated[int | None, Metric("Lost early")] = None
    unanswered: Annotated[int, Metric("Without a prediction")] = 0

    # Over time.
    at: list["Assessment"] = Field(default_factory=list)
    ddi: Annotated[
        _Figure,
        Metric("Dynamic discrimination index", True, chance=0.5, meaning=_DDI, leading=True, of_order=True),
    ] = None
    integrated_error: Annotated[_Figure, Metric("Integrated prediction error", False)] = None
    ddi_by_horizon: list["Assessment"] = Field(default_factory=list)
    integrated_error_by_landmark: list["Assessment"] = Field(default_factory=list)

    # Of risks.
    auc: Annotated[
        _Figure, Metric("AUC", True, chance=0.5, leading=True, of_order=True, pooled_on="bounded", meaning=_AUC)
    ] = None
    pooled_auc: Annotated[_Figure, Metric("AUC across clusters", True, chance=0.5, of_order=True)] = None
    harrell_c: Annotated[_Figure, Metric("Harrell’s C", True, chance=0.5, of_order=True)] = None
    uno_c: Annotated[_Figure, Metric("Uno’s C", True, chance=0.5, of_order=True)] = None
    brier: Annotated[_Figure, Metric("Brier score", False, leading=True)] = None
    scaled_brier: Annotated[_Figure, Metric("Scaled Brier score", True, percent=True)] = None
    log_loss: Annotated[_Figure, Metric("Log loss", False)] = None
    observed: Annotated[_Figure, Metric("Observed risk", percent=True)] = None
    expected: Annotated[_Figure, Metric("Mean predicted risk", percent=True)] = None
    observed_over_expected: Annotated[
        _Figure, Metric("Observed over expected", ideal=1.0, ratio=True, pooled_on="log")
    ] = None
    discrimination_slope: Annotated[
        _Figure, Metric("Discrimination slope (Yates)", True, chance=0.0, of_order=True, of_spread=True)
    ] = None
    #: The risk from which net benefit takes patients to be acted on.
    threshold: Annotated[float | None, Metric("Threshold risk", percent=True)] = None
    net_benefit: Annotated[_Figure, Metric("Net benefit", True, of_calls=True)] = None
    net_benefit_of_all: Annotated[_Figure, Metric("Net benefit of acting on everyone")] = None
    #: Of acting on everyone in the clusters whose rate of events reaches the threshold, and on nobody else.
    net_benefit_by_cluster: Annotated[_Figure, Metric("Net benefit of acting by cluster")] = None

    # Of a score.
    r2: Annotated[_Figure, Metric("R²", True, chance=0.0, leading=True, pooled_on="explained", meaning=_R2)] = (
        None
    )
    pooled_r2: Annotated[_Figure, Metric("R² across clusters", True, chance=0.0)] = None
    rmse: Annotated[_Figure, Metric("RMSE", False, leading=True, pooled_on="log")] = None
    mae: Annotated[_Figure, Metric("MAE", False, leading=True)] = None
    pseudo_r2: Annotated[_Figure, Metric("Pseudo R²", True, of_order=True)] = None
    rmse_logit: Annotated[_Figure, Metric("RMSE on the logit scale", False)] = None
    log_score: Annotated[_Figure, Metric("Log score", False)] = None
    ranked_probability_score: Annotated[_Figure, Metric("Ranked probability score", False)] = None
    interval_coverage: Annotated[
        _Figure, Metric("Coverage of 90% prediction intervals", ideal=0.9, percent=True)
    ] = None
    interval_width: Annotated[_Figure, Metric("Width of 90% prediction intervals", of_one_fit=True)] = None

    # Of categories. An entry of `by_level` judges one level, or the threshold below it, as an event.
    ordinal_c: Annotated[
        _Figure,
        Metric(
            "Ordinal C", True, chance=0.5, meaning=_ORDINAL_C, leading=True, of_order=True, pooled_on="bounded"
        ),
    ] = None
    pairwise_auc: Annotated[
        _Figure,
        Metric(
            "Mean pairwise AUC",
            True,
            chance=0.5,
            meaning=_PAIRWISE,
            leading=True,
            of_order=True,
            pooled_on="bounded",
        ),
    ] = None
    pdi: Annotated[_Figure, Metric("Polytomous discrimination index", True, leading=True, of_order=True)] = None
    by_level: list["Assessment"] = Field(default_factory=list)
    level: Annotated[str, Metric("Level")] = ""

    # Of calibration.
    calibration_in_the_large: Annotated[
        _Figure, Metric("Calibration-in-the-large", ideal=0.0, pooled_on="plain")
    ] = None
    calibration_intercept: Annotated[_Figure, Metric("Calibration intercept", ideal=0.0, of_order=True)] = None
    calibration_slope: Annotated[
        _Figure, Metric("Calibration slope", ideal=1.0, leading=True, of_order=True, pooled_on="plain")
    ] = None
    pooled_calibration_in_the_large: Annotated[
        _Figure, Metric("Calibration-in-the-large across clusters", ideal=0.0)
    ] = None
    ici: Annotated[_Figure, Metric("Integrated calibration index", False, of_order=True)] = None
    pooled_calibration_slope: Annotated[
        _Figure, Metric("Calibration slope across clusters", ideal=1.0, of_order=True)
    ] = None

    # Of a classification.
    sensitivity: Annotated[_Figure, Metric("Sensitivity", True, percent=True, of_calls=True)] = None
    specificity: Annotated[_Figure, Metric("Specificity", True, percent=True, of_calls=True)] = None
    ppv: Annotated[_Figure, Metric("PPV", True, percent=True, of_calls=True)] = None
    npv: Annotated[_Figure, Metric("NPV", True, percent=True, of_calls=True)] = None
    accuracy: Annotated[_Figure, Metric("Accuracy", True, percent=True, of_calls=True)] = None
    balanced_accuracy: Annotated[
        _Figure, Metric("Balanced accuracy", True, chance=0.5, percent=True, of_calls=True)
    ] = None
    positive_likelihood_ratio: Annotated[
        _Figure, Metric("Positive likelihood ratio", True, ratio=True, of_calls=True)
    ] = None
    negative_likelihood_ratio: Annotated[
        _Figure, Metric("Negative likelihood ratio", False, ratio=True, of_calls=True)
    ] = None
    diagnostic_odds_ratio: Annotated[
        _Figure, Metric("Diagnostic odds ratio", True, ratio=True, of_calls=True)
    ] = None
    risk_difference: Annotated[_Figure, Metric("Risk difference", True, percent=True, of_calls=True)] = None
    coverage: Annotated[_Figure, Metric("Predictable", True, percent=True, of_one_fit=True)] = None
    not_predictable: Annotated[_Figure, Metric("Not predictable", False, percent=True, of_one_fit=True)] = None
    misidentified: Annotated[_Figure, Metric("Misidentified", False, percent=True, of_calls=True)] = None
    groups: dict[str, GroupFigures] = Field(default_factory=dict)

    # Over left-out clusters.
    clusters: int = 0
    random_effects: dict[str, RandomEffects] = Field(default_factory=dict)

    @classmethod
    def of(cls, statistics: Statistics, folds: int | None = None, *, null: float | None = None) -> "Assessment":
        """Each statistic with its interval; `folds` and `null` are as in `Statistic.figure`."""
        if folds is not None:
            compared = null is not None
            statistics = without_intervals(statistics, lambda m: m.of_one_fit or (compared and m.of_spread))
        return cls.model_validate(each_statistic(statistics, lambda _, one: one.figure(folds, null=null)))

    def defined(self, key: str) -> Estimate | None:
        """The figure with this key, if it has a value. A key that names no figure is an AttributeError."""
        figure: Estimate | None = getattr(self, key)
        return None if figure is None or figure.estimate is None else figure


#: By key.
NAMES: dict[str, Metric] = {
    key: metric
    for model in (Assessment, GroupFigures)
    for key, field in model.model_fields.items()
    for metric in field.metadata
    if isinstance(metric, Metric)
}


def without_intervals(statistics: Statistics, chosen: Callable[[Metric], bool]) -> Statistics:
    return each_statistic(
        statistics, lambda key, one: replace(one, influence=None) if chosen(NAMES[key]) else one
    )


def in_words(key: str) -> str:
    return NAMES[key].words
