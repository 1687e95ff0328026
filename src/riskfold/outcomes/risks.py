"""What the outcomes that are events have in common: models give risks, which are judged column by column."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import ClassVar, Self

import numpy as np

from riskfold.core.errors import DataError
from riskfold.core.exhibits import Chart, Exhibit, Table
from riskfold.core.prediction import Prediction
from riskfold.core.types import Floats
from riskfold.metrics import sample_size as riley
from riskfold.metrics.accuracy import auc_estimate, dense_ranks, log_losses, share_below
from riskfold.metrics.curves import Ranked, enough_repeats
from riskfold.metrics.events import Events, in_the_mean
from riskfold.metrics.links import Link
from riskfold.metrics.risks import HEADLINE, risk_headline
from riskfold.metrics.statistic import Statistic, defined_mean
from riskfold.outcomes.exhibits import curves
from riskfold.outcomes.exhibits.assessed import Assessed, SideBySide
from riskfold.outcomes.exhibits.distributions import RatedItem, risk_over_time
from riskfold.outcomes.exhibits.tables import CALIBRATION, COUNTS, INTERVALS, performance_table
from riskfold.outcomes.outcome import Outcome, RiskColumn, Wording

OF_RISKS = Wording(
    prediction="risk",
    measures=(
        "Risks were assessed by the area under the ROC curve (AUC) and the Brier score{steyerberg}; by "
        "calibration-in-the-large, the calibration slope and calibration plots{van_calster}; and by net "
        "benefit{vickers}. The Brier score was also scaled by that of the observed risk, and the calibration "
        "plot was summed up by the integrated calibration index{austin}.",
    ),
    assumed_r2="The Cox-Snell R² is taken as 15% of the greatest possible, or what the cross-validated {} "
    "implies if that is more.",
    pooling="the logit for the AUC, and the logarithm for observed over expected",
)


class EventOutcome(Outcome):
    discrimination = "auc"
    error = "brier"
    in_forest_plots = ("auc", *CALIBRATION)
    value_column = "risk"
    link: ClassVar[Link]
    #: The risk from which the study acts on a patient, if it says.
    threshold: float | None

    @property
    def events(self) -> int:
        return int((self.observed == 1).sum())

    @property
    def counts(self) -> dict[str, int]:
        return super().counts | {"events": self.events}

    @property
    def weight(self) -> Floats:
        """How many patients each stands for in a fit."""
        return np.ones(len(self))

    def supports(self, terms: int) -> bool:
        """With under five events a term, a plain fit would be a straw man."""
        return 5 * terms <= (min(self.events, len(self) - self.events) or self.events)

    @abstractmethod
    def risk_columns(self, prediction: Prediction) -> list[RiskColumn]: ...

    def answered_columns(self, prediction: Prediction) -> list[tuple[Events, Floats]]:
        """The events and the risks of each column, among the patients with an answer."""
        return [column.events.answered(column.risk) for column in self.risk_columns(prediction)]

    def averaged_columns(self, prediction: Prediction) -> list[tuple[Events, Floats]]:
        """Those of `answered_columns` that count in a mean."""
        columns = self.answered_columns(prediction)
        return list(compress(columns, in_the_mean([events for events, _ in columns])))

    def _column(self, prediction: Prediction, window: int) -> tuple[Events, Floats]:
        columns = self.risk_columns(prediction)
        if not 0 <= window < len(columns):
            raise DataError(f"There is no window {window}. The outcome has {len(columns)}, numbered from 0.")
        return columns[window].events.answered(columns[window].risk)

    def ranked_by(self, value: Floats) -> Floats:
        return value

    def _by_rank(self, prediction: Prediction) -> Prediction:
        return Prediction(self.ranking(prediction))

    def headline(self, predictions: Sequence[Prediction]) -> dict[str, float]:
        rows = []
        for prediction in predictions:
            risks = self.averaged_columns(prediction)
            ranks = risks if prediction.standing is None else self.averaged_columns(self._by_rank(prediction))
            rows += [risk_headline(*own, ranking) for own, (_, ranking) in zip(risks, ranks, strict=True)]
        columns = np.array(rows, dtype=np.float64).reshape(-1, len(HEADLINE)).T
        return dict(zip(HEADLINE, map(defined_mean, columns), strict=True))

    def loss(self, prediction: Prediction) -> float:
        """The log loss, weighted for censoring and averaged over windows."""
        losses = [
            np.average(log_losses(events, risk), weights=events.weight)
            for events, risk in self.answered_columns(prediction)
            if not events.no_figure
        ]
        return defined_mean(np.array(losses), otherwise=math.inf)

    def ranked(self, predictions: Sequence[Prediction], window: int = 0) -> Ranked:
        predictions = enough_repeats(predictions)
        columns = [self._column(prediction, window) for prediction in predictions]
        repeats = [(risk, events.y, events.weight * (not events.obstacle)) for events, risk in columns]
        if all(prediction.standing is None for prediction in predictions):
            return Ranked(repeats, risks=True)
        return Ranked(repeats, True, [self._column(self._by_rank(p), window)[1] for p in predictions])

    def for_shuffling(self, prediction: Prediction, window: int = 0) -> tuple[Statistic, Floats, Floats]:
        events, risk = self._column(prediction, window)
        auc, known = auc_estimate(events, risk), events.at_risk
        if not auc.defined:
            return auc, risk, events.y
        # Without censoring, the sum of these products rises in step with the AUC.
        ranks = share_below(dense_ranks(risk), known.astype(np.float64))
        contrast = events.case / events.case.sum() - events.control / events.control.sum()
        return auc, ranks[known], contrast[known]

    @abstractmethod
    def _needed(self, parameters: int, r2: float | None) -> riley.SampleSize:
        """For an anticipated Cox-Snell `r2`; without it, for a modest one."""

    def needed_patients(self, parameters: int, discrimination: float | None) -> riley.SampleSize | None:
        if not self.events:
            return None
        share = self.prevalence or self.events / len(self)
        implied = riley.r2_from_auc(float(np.clip(discrimination or 0.5, 0.5, 0.97)), min(share, 0.99))
        modest = self._needed(parameters, None)
        return self._needed(parameters, implied) if implied > modest.r2 else modest

    def tables(self, rows: Sequence[Assessed]) -> list[Table]:
        weighted = " Patients who were lost early leave their weight to the others." * any(
            part.lost for row in rows for part in row.figures.at or [row.figures]
        )
        caption = (
            f"{INTERVALS}An AUC of 0.5 is chance, and a lower Brier score is better. Risks that can be taken "
            "at face value have a calibration-in-the-large of 0 (above it, they are too low) and a slope of "
            f"1 (below it, they are too extreme).{weighted}{self.on_figures}"
        )
        caption += " The counts are those of the whole follow-up." * any(row.figures.at for row in rows)
        keys = (*COUNTS, "auc", "brier", *CALIBRATION)
        on_order = (
            "A C index is how often, of two patients, the one who had the event first had the higher risk. "
            "Uno’s is weighted so that it does not depend on censoring. "
        ) * any("harrell_c" in row.figures for row in rows)
        on_more = (
            f"{INTERVALS}{on_order}The scaled Brier score is 0% for giving everyone the observed risk, and "
            "100% for perfect predictions. The integrated calibration index is the mean distance between "
            f"predicted risks and the smooth of observed risks; noise keeps it above 0.{self.on_figures}"
        )
        informed = [row for row in rows if not row.uninformed]
        more = ("harrell_c", "uno_c", "scaled_brier", "ici", "observed_over_expected")
        return [
            *performance_table("Discrimination and calibration", caption, rows, keys),
            *performance_table("Further measures of performance", on_more, informed, more),
        ]

    def _views(self, validation: SideBySide, most: int) -> list[curves.View]:
        """What to draw of one validation, in at most so many panels."""
        return [curves.View.of(validation)]

    def charts(self, validations: Sequence[SideBySide]) -> list[Chart]:
        most = curves.MOST_PANELS // len(validations)
        views = [view for validation in validations for view in self._views(validation, most)]
        return [
            curves.roc(views),
            curves.calibration(views, "Calibration", "risk"),
            curves.spread_of_risks(views),
            curves.decisions(views),
        ]

    def distribution(
        self, label: str, external: Mapping[str, Self], ratings: Iterable[RatedItem]
    ) -> list[Exhibit]:
        cohorts = {"Development": self, **external}
        followed = {name: own for name, outcome in cohorts.items() if (own := outcome.follow_up) is not None}
        return risk_over_time("Risk of the event over time", "", followed, "Time", self.unit, "cohort")
