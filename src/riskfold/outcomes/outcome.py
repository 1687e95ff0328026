"""What every kind of outcome answers. A kind overrides the abstract members, and any unfit default."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from riskfold.core.errors import DataError
from riskfold.core.exhibits import Chart, Exhibit, Table
from riskfold.core.prediction import Prediction
from riskfold.core.recipe import Kind, OutcomeSettings
from riskfold.core.types import Bools, Floats, Ints
from riskfold.metrics.curves import Ranked
from riskfold.metrics.events import Events
from riskfold.metrics.follow_up import FollowUp
from riskfold.metrics.links import Link
from riskfold.metrics.sample_size import SampleSize
from riskfold.metrics.statistic import Statistic, Statistics
from riskfold.outcomes.exhibits.assessed import Assessed, SideBySide
from riskfold.outcomes.exhibits.distributions import RatedItem
from riskfold.outcomes.source import Source


class Wording(NamedTuple):
    #: What a model gives one patient, as in "the predicted risk".
    prediction: str
    #: Sentences on the figures, for the methods of a manuscript. `{key}` stands for a reference.
    measures: tuple[str, ...]
    #: What the minimum sample size takes the R² to be; `{}` stands for the figure of discrimination.
    assumed_r2: str
    #: The scales on which the leading figures are pooled over clusters.
    pooling: str
    #: The names of the values of `observed`, from 0 up. Without them, patients are grouped by cutting it.
    groups: tuple[str, ...] = ()
    #: What to bear in mind when those groups are compared. It ends in a space.
    on_groups: str = ""


class RiskColumn(NamedTuple):
    """The risks of one event, beside what happened."""

    events: Events
    risk: Floats
    #: The landmark and the horizon, for a time to event.
    window: tuple[float, float] | None = None


class Outcome(ABC):
    """What happened to each of some patients."""

    kind: ClassVar[Kind]
    #: The settings that a study must give.
    needs: ClassVar[tuple[str, ...]] = ("value",)
    #: The method of the simple regression that every model is compared with.
    comparator: ClassVar[str]
    #: The keys of the leading figures. The first is higher, and the second lower, for a better model.
    discrimination: ClassVar[str]
    error: ClassVar[str]
    #: The keys of the figures that are drawn for each cluster and subgroup.
    in_forest_plots: ClassVar[tuple[str, ...]]
    wording: ClassVar[Wording]
    #: The scale on which predictions can be recalibrated, if they can.
    link: ClassVar[Link | None] = None
    #: The column that `predict` writes, and the options that it takes.
    value_column: ClassVar[str]
    predict_options: ClassVar[tuple[str, ...]] = ()

    #: The times at which predictions are made, and how far ahead they look. Only a time to event has any.
    landmarks: tuple[float, ...] = ()
    horizons: tuple[float, ...] = ()
    #: The clock's unit, for axes and captions.
    unit: str = ""
    #: The names of its categories, if it has such. A prediction's value then has a column for each.
    levels: tuple[str, ...] = ()

    # How it is built.

    @classmethod
    @abstractmethod
    def read(cls, source: Source, settings: OutcomeSettings) -> tuple[Self, Bools]:
        """The outcome of everyone who was read, and those for whom it is unknown."""

    def check(self, name: str) -> None:
        """Refuse patients among whom no model could be fitted or judged."""
        if not self.varies:
            raise DataError(
                f"The outcome `{name}` is the same for all {len(self)} patients, so there is nothing to "
                "predict. Check its definition."
            )

    def check_for_learning(self, name: str) -> None:  # noqa: B027
        """Refuse patients among whom a model made elsewhere could be judged, but none should be made."""

    def notes(self, name: str) -> list[str]:
        """What a reader should know of how these patients' outcomes were arrived at."""
        return []

    def with_markers(self, followed: bool) -> Self:
        """As it is judged where some model follows a marker over time, or where none does."""
        return self

    # What it holds.

    def __len__(self) -> int:
        return len(self.observed)

    def __getstate__(self) -> dict[str, Any]:
        """Workers get the data without what is cached of them, which can be many times as large."""
        own = type(self)
        return {
            key: value
            for key, value in vars(self).items()
            if not isinstance(getattr(own, key, None), cached_property)
        }

    @abstractmethod
    def take(self, rows: Ints) -> Self: ...

    @property
    @abstractmethod
    def observed(self) -> Floats:
        """One number for each patient; NaN for one who was lost before it was known."""

    @property
    def columns(self) -> dict[str, Any]:
        """As it stands in the private table of the cohort."""
        return {"outcome": self.observed}

    @property
    def varies(self) -> bool:
        """Whether there is anything in it to learn."""
        return all(self.counts.values())

    @property
    def unlearnable(self) -> str:
        """Why no model can be fitted to training patients for whom `varies` is false."""
        return "The training patients all have the same outcome."

    @property
    def counts(self) -> dict[str, int]:
        """By name, the kinds of patient of which every fold needs one."""
        return {"patients": len(self)}

    @property
    def events(self) -> int | None:
        return None

    @property
    def prevalence(self) -> float | None:
        """Of an event that models also classify. It is their default threshold."""
        return None

    @property
    def range(self) -> tuple[float, float] | None:
        """The possible values, where both ends are known."""
        return None

    @property
    def follow_up(self) -> FollowUp | None:
        """For an event in time."""
        return None

    @property
    def windows(self) -> Floats | None:
        """The (landmark, horizon) pairs at which every model predicts, with those of the study first."""
        return None

    @property
    def reported_windows(self) -> Floats | None:
        return None

    @property
    def in_windows(self) -> dict[tuple[float, float], Events]:
        """By the landmark and horizon of each of the study's windows, a prediction's first columns."""
        return {}

    @property
    def prediction_shape(self) -> tuple[int, ...]:
        """Of `Prediction.value`."""
        return (len(self),)

    # How it is split and learned from.

    @property
    def strata(self) -> Floats:
        """What folds are balanced on."""
        return self.observed

    def for_training(self) -> tuple[Self, Ints] | None:
        """Where methods cannot learn from it as it is: what they learn from, and the rows that they may use."""
        return None

    def between(self, start: float, end: float) -> Self:
        """With only the events after `start` and up to `end`, if events have times. The others are censored."""
        return self

    def supports(self, terms: int) -> bool:
        """Whether a regression with so many terms is a fair rival without a penalty."""
        return True

    # How it is scored.

    @abstractmethod
    def statistics(self, predictions: Sequence[Prediction], clusters: Ints | None = None) -> Statistics:
        """Counts and figures, averaged over `predictions`: one for each repeat.

        With `clusters`, discrimination and the calibration slope compare patients only within their own, and
        calibration-in-the-large is a mean over them. Across left-out clusters the first two are biased down:
        the cluster with the most events is predicted from those with the fewest.
        """

    @abstractmethod
    def headline(self, predictions: Sequence[Prediction]) -> dict[str, float]:
        """The main figures without intervals, from discrimination on, for loops. NaN where undefined."""

    @abstractmethod
    def loss(self, prediction: Prediction) -> float:
        """What inner validation minimises, among the patients with an answer; infinite if there are none."""

    def ranked_by(self, value: Floats) -> Floats | None:
        """All that figures rank patients by, from a prediction's `value`. It is never negative."""
        return None

    def ranking(self, prediction: Prediction) -> Floats:
        """What this prediction's patients are ranked by; NaN for those without an answer."""
        own = self.ranked_by(prediction.value)
        assert own is not None
        return own if prediction.standing is None else np.where(np.isnan(own), np.nan, prediction.standing)

    @abstractmethod
    def ranked(self, predictions: Sequence[Prediction], window: int = 0) -> Ranked:
        """What curves are drawn from."""

    @abstractmethod
    def for_shuffling(self, prediction: Prediction, window: int = 0) -> tuple[Statistic, Floats, Floats]:
        """The figure of discrimination, and two arrays whose sum of products rises with it when the second is
        shuffled. If the first is (patients, levels), the second holds levels, which pick what is summed."""

    def resampler(self, prediction: Prediction) -> Callable[[Ints], list[float]]:
        """From the rows of a bootstrap sample to the figures of `headline`."""
        return lambda rows: list(self.take(rows).headline([prediction.take(rows)]).values())

    def risk_columns(self, prediction: Prediction) -> list[RiskColumn]:
        """Each event that the prediction gives a risk of."""
        return []

    @abstractmethod
    def needed_patients(self, parameters: int, discrimination: float | None) -> SampleSize | None:
        """Riley's minimum for a model that discriminates so well; None where it cannot be worked out."""

    # How it is shown.

    @abstractmethod
    def tables(self, rows: Sequence[Assessed]) -> list[Table]:
        """The tables of performance, with the main one first."""

    @abstractmethod
    def charts(self, validations: Sequence[SideBySide]) -> list[Chart]:
        """Charts of predictions, from the development cohort's on. Those without panels are not shown."""

    @abstractmethod
    def distribution(
        self, label: str, external: Mapping[str, Self], ratings: Iterable[RatedItem]
    ) -> list[Exhibit]:
        """What happened, whatever was predicted. `ratings` are the items that the outcome is computed from."""

    def by_prediction(self, prediction: Prediction, source: str) -> list[Exhibit]:
        """What happened to patients with different predictions. `source` says which predictions these are."""
        return []

    def warnings(self) -> list[Exhibit]:
        """Why its figures may mean little."""
        return []

    @property
    def on_figures(self) -> str:
        """A sentence, with a leading space, on what a figure of it refers to; or nothing."""
        return ""

    def window_words(self, window: int) -> str:
        """As "within 2 years", for the study's window with this index; or nothing."""
        return ""

    def named_predictions(self, prediction: Prediction) -> dict[str, Floats]:
        """Each number that a patient is told, under its title. The prediction is for the study's windows."""
        return {self.wording.prediction.capitalize(): prediction.value}

    @classmethod
    def prediction_columns(
        cls, prediction: Prediction, windows: Floats | None, levels: Sequence[str] = ()
    ) -> dict[str, Any]:
        """The columns that `predict` writes. With `windows`, each patient has a row for each."""
        count = 1 if windows is None else len(windows)
        arrays = {cls.value_column: prediction.value, "lower": prediction.lower, "upper": prediction.upper}
        arrays["competing_risk"] = prediction.competing
        columns: dict[str, Any] = {
            name: array.reshape(len(prediction), -1)[:, :count].ravel()
            for name, array in arrays.items()
            if array is not None
        }
        if prediction.group is not None:
            codes = np.nan_to_num(prediction.group, nan=-1).astype(int)
            columns["group"] = np.array([*prediction.groups, None], dtype=object)[codes]
        return columns
