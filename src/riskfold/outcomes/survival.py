"""A time to an event, predicted in windows: within each horizon after each landmark."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import Any, Self

import numpy as np

from riskfold.core.errors import DataError
from riskfold.core.exhibits import Chart, Exhibit, Note, Table
from riskfold.core.prediction import Prediction, ever_answered
from riskfold.core.privacy import SMALLEST_GROUP, round_outward
from riskfold.core.recipe import OutcomeSettings
from riskfold.core.text import span_text
from riskfold.core.types import Bools, Floats, Ints
from riskfold.metrics import sample_size as riley
from riskfold.metrics.concordance import concordances
from riskfold.metrics.dynamic import Integrals, landmark_nodes
from riskfold.metrics.events import FEWEST_EVENTS, Events, has_enough, in_the_mean
from riskfold.metrics.follow_up import EXHAUSTED, NOT_FOLLOWED, FollowUp
from riskfold.metrics.risks import risk_counts, risk_statistics
from riskfold.metrics.statistic import Statistics, combine
from riskfold.outcomes.exhibits import curves
from riskfold.outcomes.exhibits.assessed import Assessed, SideBySide
from riskfold.outcomes.exhibits.distributions import risk_over_time
from riskfold.outcomes.exhibits.windows import figures_over_time, window_tables, windows_to_draw
from riskfold.outcomes.following import follow_up_notes, follow_up_warnings
from riskfold.outcomes.outcome import RiskColumn
from riskfold.outcomes.risks import OF_RISKS, EventOutcome
from riskfold.outcomes.source import Source

#: The figures that are also given as a mean over the study's windows.
OVER_WINDOWS = (
    *("auc", "pooled_auc", "harrell_c", "uno_c", "brier", "scaled_brier"),
    *("calibration_in_the_large", "calibration_slope", "ici"),
    *("pooled_calibration_in_the_large", "pooled_calibration_slope"),
)


@dataclass(frozen=True)
class Survival(EventOutcome):
    """A time to an event or to censoring. `dynamic` asks for the figures that integrate over time."""

    time: Floats
    event: Bools
    horizons: tuple[float, ...] = ()
    landmarks: tuple[float, ...] = (0.0,)
    dynamic: bool = False
    unit: str = ""
    threshold: float | None = None
    #: As in `FollowUp`. With competing events, every risk is a cumulative incidence.
    competing: Bools | None = None
    entry: Floats | None = None
    sites: Ints | None = None

    kind = "survival"
    needs = ("time", "event", "horizons")
    comparator = "cox"
    link = "cloglog"
    predict_options = ("landmark", "horizon")
    wording = OF_RISKS._replace(
        measures=(
            *OF_RISKS.measures,
            "For a time to event, these refer to an event within each horizon, among the patients at risk at "
            f"each landmark. Means over these windows leave out any with under {FEWEST_EVENTS} events, unless "
            "all have.",
            "Harrell’s C{harrell} and Uno’s C{uno} count the events up to each horizon.",
        ),
        groups=("No event seen", "Event"),
        on_groups="Follow-up differs between patients, which these tests ignore. ",
    )

    @classmethod
    def read(cls, source: Source, settings: OutcomeSettings) -> tuple[Self, Bools]:
        follow_up, unknown = source.follow_up(settings)
        outcome = cls(
            follow_up.time,
            follow_up.event,
            settings.horizons or (),
            settings.landmarks,
            unit=source.unit_of(settings.time),
            threshold=settings.threshold,
            competing=follow_up.competing,
            entry=follow_up.entry,
            sites=follow_up.sites,
        )
        return outcome, unknown

    def check(self, name: str) -> None:
        super().check(name)
        end = self.follow_up.end
        obstacles = [
            events.no_contrast or NOT_FOLLOWED * (landmark + horizon > end)
            for (landmark, horizon), events in self.in_windows.items()
        ]
        if all(obstacles):
            if obstacles[0] == EXHAUSTED:
                raise DataError(
                    f"The outcome `{name}` cannot be judged: {EXHAUSTED}, so the risk would be 100%. Set "
                    "`landmarks` to a later time, by which more patients had entered."
                )
            raise DataError(
                f"The outcome `{name}` cannot be judged at any of its `horizons`: {obstacles[0]}. Its times "
                f"end by {round_outward(0, self.time.max())[1]:g}. Give `horizons` and `landmarks` in the same "
                "unit, and within follow-up."
            )

    def notes(self, name: str) -> list[str]:
        windows = {sum(window): events for window, events in self.in_windows.items()}
        return follow_up_notes(name, self.follow_up, windows)

    def with_markers(self, followed: bool) -> Self:
        return replace(self, dynamic=followed)

    def take(self, rows: Ints) -> Self:
        return replace(self, **vars(self.follow_up.take(rows)))

    def __len__(self) -> int:
        return len(self.time)

    @property
    def observed(self) -> Floats:
        return self.event.astype(np.float64)

    @property
    def columns(self) -> dict[str, Any]:
        columns = {
            "outcome.entry": self.entry,
            "outcome.time": self.time,
            "outcome.event": self.event.astype(int),
            "outcome.competing": None if self.competing is None else self.competing.astype(int),
        }
        return {name: column for name, column in columns.items() if column is not None}

    @property
    def strata(self) -> Floats:
        return self.observed if self.competing is None else self.observed + 2 * self.competing

    @property
    def follow_up(self) -> FollowUp:
        return FollowUp(self.time, self.event, self.competing, self.entry, self.sites)

    @property
    def causes(self) -> tuple[Self, ...]:
        """The event, and then any competing event, each as the event of an outcome with the other competing."""
        if self.competing is None:
            return (self,)
        return self, replace(self, event=self.competing, competing=self.event)

    def between(self, start: float, end: float) -> Self:
        within = (self.time > start) & (self.time <= end)
        competing = None if self.competing is None else self.competing & within
        return replace(self, event=self.event & within, competing=competing)

    @property
    def modelled_causes(self) -> tuple[Self, ...]:
        """Those that get slopes. Slopes from a few competing events would only give away who had them."""
        first, *others = self.causes
        return first, *(cause for cause in others if cause.events >= SMALLEST_GROUP)

    @property
    def windows(self) -> Floats:
        return _windows(self.landmarks, self.horizons, self.dynamic)

    @property
    def reported_windows(self) -> Floats:
        return _windows(self.landmarks, self.horizons, False)

    @property
    def prediction_shape(self) -> tuple[int, ...]:
        return len(self), len(self.windows)

    def at_risk(self, landmark: float) -> Bools:
        return self.follow_up.at_risk(landmark)

    @cached_property
    def in_windows(self) -> dict[tuple[float, float], Events]:
        return {(t, h): self.follow_up.within(t, h) for t, h in self.reported_windows.tolist()}

    def risk_columns(self, prediction: Prediction) -> list[RiskColumn]:
        windows = enumerate(self.in_windows.items())
        return [RiskColumn(events, prediction.value[:, column], window) for column, (window, events) in windows]

    def integrals(self, clusters: Ints | None = None) -> Integrals:
        """What the figures over all times rest on. They need a `dynamic` outcome."""
        return Integrals(self.follow_up, self.landmarks, self.horizons, self.windows, clusters)

    def statistics(self, predictions: Sequence[Prediction], clusters: Ints | None = None) -> Statistics:
        at, windows, ranked = [], [], list(map(self.ranking, predictions))
        for column, ((landmark, horizon), everyone) in enumerate(self.in_windows.items()):
            events, risks = everyone.within(clusters), [p.value[:, column] for p in predictions]
            known, rankings = np.logical_or.reduce(~np.isnan(risks)), [own[:, column] for own in ranked]
            windows.append(events.among(known))
            place: Statistics = {"landmark": landmark, "horizon": horizon}
            at.append(
                place | risk_counts(events, known) | risk_statistics(events, risks, rankings, self.threshold)
            )
            at[-1] |= concordances(self.follow_up, landmark + horizon, events, rankings)
        weights = in_the_mean(windows)
        # A patient who left before the first landmark is owed no answer.
        unanswered = ~ever_answered(predictions) & self.at_risk(min(self.landmarks))
        statistics: Statistics = {
            "patients": int((~unanswered).sum()),
            "events": int(self.event[~unanswered].sum()),
            "unanswered": int(unanswered.sum()),
            **{key: combine([window[key] for window in at], weights) for key in OVER_WINDOWS if key in at[0]},
            "at": at,
        }
        return (
            statistics | self.integrals(clusters).statistics(predictions, ranked)
            if self.dynamic
            else statistics
        )

    def _needed(self, parameters: int, r2: float | None) -> riley.SampleSize:
        length, horizon = self.follow_up.length, min(max(self.horizons, default=np.inf), self.time.max())
        rate, *other = (cause.events / float(length.sum()) for cause in self.causes)
        return riley.sample_size_survival(
            parameters, rate, float(length.mean()), horizon, r2=r2, competing_rate=sum(other)
        )

    def tables(self, rows: Sequence[Assessed]) -> list[Table]:
        return [*super().tables(rows), *window_tables(rows, self.unit)]

    def _views(self, validation: SideBySide, most: int) -> list[curves.View]:
        windows = windows_to_draw(validation.models[0].figures.at, max(1, min(most, 3)))
        return [curves.View.of(validation, window) for window in windows]

    def charts(self, validations: Sequence[SideBySide]) -> list[Chart]:
        return [*super().charts(validations), figures_over_time(validations[0])]

    def by_prediction(self, prediction: Prediction, source: str) -> list[Exhibit]:
        landmark = self.landmarks[0]
        risk = np.where(self.at_risk(landmark), prediction.value[:, 0], np.nan)
        if np.isfinite(risk).sum() < 6 * SMALLEST_GROUP:
            return []
        third = np.searchsorted(np.nanquantile(risk, [1 / 3, 2 / 3]), risk) + 0 * risk
        groups = {
            label: self.take(np.flatnonzero(third == index)).follow_up.since(landmark)
            for index, label in enumerate(("Lowest third", "Middle third", "Highest third"))
        }
        caption = f"Thirds of the predicted risk of an event {self.window_words(0)}. {source}"
        clock = "Time since the landmark" if landmark else "Time"
        return risk_over_time("Events by predicted risk", caption, groups, clock, self.unit, "groups")

    def warnings(self) -> list[Exhibit]:
        """The usual cause of too few events is a horizon in years for times in days."""
        warnings = follow_up_warnings(self.follow_up, min(self.landmarks), min(self.horizons))
        if any(map(has_enough, self.in_windows.values())):
            return warnings
        caption = (
            f"No window of time has {FEWEST_EVENTS} events and patients followed past its end, so its figures "
            "mean little. Check that `horizons` and `landmarks` are in the unit of the outcome's `time`."
        )
        title = "The horizons do not suit the follow-up"
        return [*warnings, Note(title=title, caption=caption, topic="performance", warning=True)]

    @property
    def on_figures(self) -> str:
        if len(self.reported_windows) > 1:
            return " Figures are means over the windows of time, leaving out any with too few events."
        return f" Figures are for an event {self.window_words(0)}."

    def window_words(self, window: int) -> str:
        landmark, horizon = self.reported_windows[window]
        return (
            f"within {span_text(horizon, self.unit)}"
            + f" of the landmark at {span_text(landmark, self.unit)}" * bool(landmark)
        )

    def named_predictions(self, prediction: Prediction) -> dict[str, Floats]:
        return {f"Risk {self.window_words(window)}": risk for window, risk in enumerate(prediction.value.T)}

    @classmethod
    def prediction_columns(
        cls, prediction: Prediction, windows: Floats | None, levels: Sequence[str] = ()
    ) -> dict[str, Any]:
        assert windows is not None
        landmarks, horizons = np.tile(windows, (len(prediction), 1)).T
        return {"landmark": landmarks, "horizon": horizons} | super().prediction_columns(prediction, windows)


@cache
def _windows(landmarks: tuple[float, ...], horizons: tuple[float, ...], dynamic: bool) -> Floats:
    pairs = list(product(landmarks, horizons))
    if dynamic:
        pairs += product(landmark_nodes(landmarks)[0].tolist(), horizons)
        pairs += product(landmarks, (max(horizons) * step / 8 for step in range(1, 9)))
    return np.array(list(dict.fromkeys(pairs)), dtype=np.float64).reshape(-1, 2)
