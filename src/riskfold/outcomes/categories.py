"""One of a few levels: in order, as the modified Rankin scale is, or without one, as diagnoses are."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, ClassVar, Self

import numpy as np

from riskfold.core.errors import DataError, LimitError
from riskfold.core.exhibits import Chart, Exhibit, Table
from riskfold.core.prediction import Prediction, ever_answered
from riskfold.core.privacy import SMALLEST_GROUP, WITHHELD, too_few, withheld
from riskfold.core.recipe import MERGED, OutcomeSettings
from riskfold.core.text import counted, listed
from riskfold.core.types import Bools, Floats, Ints
from riskfold.metrics import levels as figures
from riskfold.metrics import sample_size as riley
from riskfold.metrics.accuracy import dense_ranks, share_below
from riskfold.metrics.calibration import fit_line, no_slope
from riskfold.metrics.curves import Ranked, enough_repeats
from riskfold.metrics.events import Events
from riskfold.metrics.links import linked_for_fitting
from riskfold.metrics.risks import risk_counts, risk_statistics
from riskfold.metrics.statistic import Statistic, Statistics, average_each, combine, defined_mean
from riskfold.outcomes.binary import Binary
from riskfold.outcomes.exhibits import levels as shown
from riskfold.outcomes.exhibits.assessed import Assessed, SideBySide
from riskfold.outcomes.exhibits.distributions import RatedItem
from riskfold.outcomes.outcome import Outcome, Wording
from riskfold.outcomes.source import Source
from riskfold.reading.toml_text import setting

MOST_LEVELS = 30


@dataclass(frozen=True)
class LevelOutcome(Outcome):
    """A prediction's value is (patients, levels): the chance of each.

    It is also judged as a set of events, its parts: one for each level, or for each threshold between two.
    """

    #: Each patient's index into `levels`.
    y: Floats
    levels: tuple[str, ...] = ()

    ordered: ClassVar[bool]
    value_column = "p"

    @classmethod
    def read(cls, source: Source, settings: OutcomeSettings) -> tuple[Self, Bools]:
        y, levels = source.levels(settings.value, settings.levels, cls.ordered)
        if len(levels) > MOST_LEVELS:
            raise LimitError(
                f"`{settings.value}` has {len(levels):,} levels, and an outcome may have {MOST_LEVELS}. "
                f'Merge them under `levels`, as in "{MERGED.join(levels[:2])}". For a number, set '
                'type = "score".'
            )
        return cls(y, levels), np.isnan(y)

    def check(self, name: str) -> None:
        if np.count_nonzero(self.sizes) < 2:
            super().check(name)

    def check_for_learning(self, name: str) -> None:
        if rare := np.flatnonzero(self.sizes < SMALLEST_GROUP).tolist():
            counts = listed(f"{counted(self.sizes[k], 'patient')} at `{self.levels[k]}`" for k in rare)
            raise DataError(
                f"The outcome `{name}` has {counts}. A level needs {SMALLEST_GROUP}, or its chance cannot be "
                f"learnt and would give those patients away. Merge levels in [outcomes.{name}], as in: "
                f"{setting('levels', self.without_rare_levels())}."
            )

    def without_rare_levels(self) -> list[str]:
        """The levels, with each rare one joined to the smallest that it may join."""
        levels, sizes = list(self.levels), self.sizes.tolist()
        while len(levels) > 1 and min(sizes) < SMALLEST_GROUP:
            rare = sizes.index(min(sizes))
            hosts = [k for k in range(len(sizes)) if k != rare and (abs(k - rare) == 1 or not self.ordered)]
            first, second = sorted((rare, min(hosts, key=sizes.__getitem__)))
            levels[first] += MERGED + levels.pop(second)
            sizes[first] += sizes.pop(second)
        return levels

    def take(self, rows: Ints) -> Self:
        return replace(self, y=self.y[rows])

    @property
    def observed(self) -> Floats:
        return self.y

    @cached_property
    def codes(self) -> Ints:
        return self.y.astype(np.int64)

    @cached_property
    def sizes(self) -> Ints:
        """The patients at each level."""
        return np.bincount(self.codes, minlength=len(self.levels))

    @property
    def columns(self) -> dict[str, Any]:
        return {"outcome": np.array(self.levels, dtype=object)[self.codes]}

    @property
    def varies(self) -> bool:
        return len(self.levels) > 1 and bool(self.sizes.all())

    @property
    def unlearnable(self) -> str:
        return f"No training patient is at the level `{self.levels[self.sizes.argmin()]}`."

    @property
    def prediction_shape(self) -> tuple[int, ...]:
        return len(self), len(self.levels)

    @property
    @abstractmethod
    def parts(self) -> tuple[str, ...]:
        """The name of each."""

    def named_predictions(self, prediction: Prediction) -> dict[str, Floats]:
        chances = self._of_parts(prediction.value).T
        return {f"Chance of {part}": own for part, own in zip(self.parts, chances, strict=True)}

    @abstractmethod
    def _of_parts(self, chances: Floats) -> Floats:
        """(patients, parts), from the chances of the levels."""

    @abstractmethod
    def _withheld(self, sizes: Ints) -> Bools:
        """The parts whose figures would describe a level with few patients, by themselves or by subtraction."""

    @abstractmethod
    def _errors(self, chances: Floats) -> Floats:
        """Each patient's part in the figure that `error` names."""

    @cached_property
    def _happened(self) -> Floats:
        return self._of_parts(np.eye(len(self.levels)))[self.codes]

    def ranked_by(self, value: Floats) -> Floats:
        """The chance of each part, and then the scores of pairs of levels."""
        return np.hstack([self._of_parts(value), figures.pair_scores(value, self.ordered)])

    def _ranking_of_parts(self, prediction: Prediction) -> Floats:
        if prediction.standing is None:
            return self._of_parts(prediction.value)
        return self.ranking(prediction)[:, : len(self.parts)].copy()

    def _of_pairs(self, ranking: Floats, clusters: Ints | None = None) -> Statistic:
        return figures.mean_of_pairs(self.codes, ranking[:, len(self.parts) :], clusters)

    def _overall(self, chances: Floats, ranking: Floats, clusters: Ints | None = None) -> dict[str, Statistic]:
        return {
            self.discrimination: self._of_pairs(ranking, clusters),
            self.error: figures.mean_where_answered(self._errors(chances), "log"),
            "log_loss": figures.mean_where_answered(figures.level_log_losses(self.codes, chances), "log"),
        }

    def _one_repeat(self, chances: Floats, ranking: Floats, clusters: Ints | None) -> dict[str, Statistic]:
        return self._overall(chances, ranking, clusters)

    def statistics(self, predictions: Sequence[Prediction], clusters: Ints | None = None) -> Statistics:
        ever = ever_answered(predictions)
        risks = [self._of_parts(prediction.value) for prediction in predictions]
        rankings = list(map(self._ranking_of_parts, predictions))
        parts: list[Statistics] = []
        for k, name in enumerate(self.parts):
            events = Events.known(self._happened[:, k]).within(clusters)
            column = [np.ascontiguousarray(risk[:, k]) for risk in risks]
            own = risk_statistics(events, column, [ranking[:, k] for ranking in rankings], None)
            parts.append({"level": name} | risk_counts(events, ever) | own)
        calibration = [key for key in self.in_forest_plots if key != self.discrimination]
        calibration += [f"pooled_{key}" for key in calibration if clusters is not None]
        hidden = self._withheld(np.bincount(self.codes[ever], minlength=len(self.levels)))
        return {
            "patients": int(ever.sum()),
            "unanswered": int((~ever).sum()),
            **average_each(self._one_repeat(p.value, self.ranking(p), clusters) for p in predictions),
            **{key: combine([part[key] for part in parts], self._weights) for key in calibration},
            "by_level": [_unshown(part) if hide else part for part, hide in zip(parts, hidden, strict=True)],
        }

    @property
    def _weights(self) -> Floats:
        """Of the parts in a mean: about in proportion to the precision of their calibration."""
        return self._happened.var(axis=0) + 1e-12

    def headline(self, predictions: Sequence[Prediction]) -> dict[str, float]:
        repeats = [
            {key: one.value for key, one in self._overall(p.value, self.ranking(p)).items()}
            | {"calibration_slope": self._slope(p)}
            for p in predictions
        ]
        return {key: defined_mean(np.array([own[key] for own in repeats])) for key in repeats[0]}

    def _slope(self, prediction: Prediction) -> float:
        known, slopes = prediction.answered, []
        for y, risk in zip(self._happened[known].T, self._of_parts(prediction.value[known]).T, strict=True):
            x, weight = linked_for_fitting(risk), np.ones(len(y))
            fitted = 0 < y.sum() < len(y) and not no_slope(x, y, weight)
            slopes.append(Statistic(fit_line(x, y, weight)[1] if fitted else math.nan))
        return combine(slopes, self._weights).value

    def loss(self, prediction: Prediction) -> float:
        return defined_mean(figures.level_log_losses(self.codes, prediction.value), otherwise=math.inf)

    def ranked(self, predictions: Sequence[Prediction], window: int = 0) -> Ranked:
        """`window` is the index of a part."""
        if not 0 <= window < len(self.parts):
            raise DataError(f"There is no window {window}. The outcome has {len(self.parts)}, numbered from 0.")
        predictions = enough_repeats(predictions)
        risks = [self._of_parts(prediction.value)[:, window] for prediction in predictions]
        repeats = [(risk, self._happened[:, window], 1.0 * ~np.isnan(risk)) for risk in risks]
        return Ranked(repeats, True, [self._ranking_of_parts(p)[:, window] for p in predictions])

    def tables(self, rows: Sequence[Assessed]) -> list[Table]:
        return shown.tables(rows, self.ordered)

    def charts(self, validations: Sequence[SideBySide]) -> list[Chart]:
        return shown.charts(validations, self.parts)

    def distribution(
        self, label: str, external: Mapping[str, Self], ratings: Iterable[RatedItem]
    ) -> list[Exhibit]:
        cohorts = {"Development": self, **external}
        return shown.distribution(label, self.levels, {name: own.sizes for name, own in cohorts.items()})

    @classmethod
    def prediction_columns(
        cls, prediction: Prediction, windows: Floats | None, levels: Sequence[str] = ()
    ) -> dict[str, Any]:
        return {f"{cls.value_column}_{level}": prediction.value[:, k] for k, level in enumerate(levels)}


def _unshown(part: Statistics) -> Statistics:
    hidden = Statistic.undefined(WITHHELD)
    kept = {key: part[key] for key in ("level", "patients")}
    return kept | {key: hidden for key, value in part.items() if isinstance(value, Statistic)}


def _ranks(score: Floats) -> Floats:
    return share_below(dense_ranks(score), np.ones(len(score))) - 0.5


class Ordinal(LevelOutcome):
    """Levels from the lowest to the highest. Its parts are the thresholds."""

    kind = "ordinal"
    ordered = True
    comparator = "ordinal"
    discrimination = "ordinal_c"
    error = "ranked_probability_score"
    in_forest_plots = ("ordinal_c", "calibration_in_the_large", "calibration_slope")
    wording = Wording(
        prediction="chance of each level",
        measures=(
            "The chances of the levels were assessed by the ordinal C (the mean, over all pairs of levels, of "
            "the AUC of the expected level){ordinal_c}, the ranked probability score and the log loss.",
            "At each threshold between levels they were assessed as risks, by the AUC, "
            "calibration-in-the-large, the calibration slope and calibration plots{van_calster}, and by net "
            "benefit{vickers}. Overall calibration is the mean over thresholds, weighted by the variance of "
            "the outcome at each.",
        ),
        assumed_r2="The outcome is cut at the threshold that divides the patients most evenly, which errs on "
        "the safe side. The Cox-Snell R² is taken as 15% of the greatest possible, or what the cross-validated "
        "{} implies if that is more.",
        pooling="the logit for the ordinal C",
    )

    @property
    def parts(self) -> tuple[str, ...]:
        return (*(f"{level} or higher" for level in self.levels[1:-1]), *self.levels[1:][-1:])

    def _of_parts(self, chances: Floats) -> Floats:
        return figures.at_or_above(chances)

    def _withheld(self, sizes: Ints) -> Bools:
        below, last = np.cumsum(sizes)[:-1], 0
        hidden = too_few(sizes.sum() - below)
        for k, count in enumerate(below):
            hidden[k] |= too_few(count - last)
            last = last if hidden[k] else count
        return hidden

    def _errors(self, chances: Floats) -> Floats:
        return figures.ranked_scores(self.codes, chances)

    def supports(self, terms: int) -> bool:
        """As for an event, with Whitehead's (1993) efficiency in place of the rarer outcome's share."""
        return 5 * terms <= len(self) * (1 - ((self.sizes / len(self)) ** 3).sum()) / 2

    def for_shuffling(self, prediction: Prediction, window: int = 0) -> tuple[Statistic, Floats, Floats]:
        known = prediction.answered
        contrast = (np.arange(len(self.levels)) - (len(self.levels) - 1) / 2) / np.maximum(self.sizes, 1)
        statistic = self._of_pairs(self.ranking(prediction))
        expected = figures.expected_level(prediction.value[known])
        return statistic, _ranks(expected) if known.any() else expected, contrast[self.codes[known]]

    def needed_patients(self, parameters: int, discrimination: float | None) -> riley.SampleSize | None:
        return Binary(self._happened[:, self._weights.argmax()]).needed_patients(parameters, discrimination)


class Nominal(LevelOutcome):
    """Levels without an order. Each is a part, against all the others."""

    kind = "nominal"
    ordered = False
    comparator = "multinomial"
    discrimination = "pairwise_auc"
    error = "brier"
    in_forest_plots = ("pairwise_auc", "calibration_slope")
    wording = Wording(
        prediction="chance of each level",
        measures=(
            "The chances of the levels were assessed by the polytomous discrimination index{pdi}, the mean AUC "
            "over all pairs of levels (from the chance of one, given that it is one of the two){hand}, the "
            "Brier score summed over levels, and the log loss.",
            "Those of each level were assessed as risks, by the AUC, calibration-in-the-large, the calibration "
            "slope and calibration plots{van_calster}, and by net benefit{vickers}. The overall slope is the "
            "mean over levels, weighted by the variance of each.",
        ),
        assumed_r2="Every pair of levels must meet the criteria for an event by itself. The Cox-Snell R² is "
        "taken as 15% of the greatest possible, or what the cross-validated {} implies if that is more.",
        pooling="the logit for the mean pairwise AUC",
    )

    @property
    def parts(self) -> tuple[str, ...]:
        return self.levels

    def _of_parts(self, chances: Floats) -> Floats:
        return chances

    def _withheld(self, sizes: Ints) -> Bools:
        return withheld(sizes[:, None])

    def _errors(self, chances: Floats) -> Floats:
        return figures.squared_errors(self.codes, chances)

    def _one_repeat(self, chances: Floats, ranking: Floats, clusters: Ints | None) -> dict[str, Statistic]:
        return self._overall(chances, ranking, clusters) | {
            "pdi": figures.polytomous_index(self.codes, ranking[:, : len(self.parts)], clusters)
        }

    def supports(self, terms: int) -> bool:
        """Each level has slopes of its own, so each needs five patients a term."""
        return bool(5 * terms <= self.sizes.min())

    def for_shuffling(self, prediction: Prediction, window: int = 0) -> tuple[Statistic, Floats, Floats]:
        known = prediction.answered
        statistic = self._of_pairs(self.ranking(prediction))
        if not statistic.defined:
            return statistic, prediction.value, self.y
        ranks = np.column_stack([_ranks(column) for column in prediction.value[known].T])
        return statistic, ranks / np.maximum(self.sizes, 1), self.y[known]

    def needed_patients(self, parameters: int, discrimination: float | None) -> riley.SampleSize | None:
        """The most that any pair of levels needs, in the manner of Pate et al. (2023)."""
        found = []
        for pair in combinations(np.flatnonzero(self.sizes), 2):
            y = self.y[np.isin(self.codes, pair)]
            if size := Binary(1.0 * (y == pair[1])).needed_patients(parameters, discrimination):
                scaled = {name: math.ceil(need * len(self) / len(y)) for name, need in size.criteria.items()}
                precise = math.ceil((1.96 / riley.MARGIN) ** 2 * self._weights.max())
                found.append(size._replace(criteria=scaled | {riley.PRECISE_RISK: precise}))
        return max(found, key=lambda size: size.required, default=None)
