"""Risks or scores that another program computed."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.errors import DataError, StudyError
from riskfold.core.prediction import Prediction
from riskfold.core.recipe import Kind
from riskfold.core.schema import Schema
from riskfold.core.splits import Resampling
from riskfold.core.text import code
from riskfold.core.types import Floats
from riskfold.methods.contract import Fit, Method, SchemaMaker


class _Column:
    """The one predictor is the prediction. There is nothing here to ship as a model file."""

    def evaluate(self, cohort: Cohort, windows: Floats | None) -> Prediction:
        if windows is None:
            return Prediction(cohort.x[:, 0])
        risks = np.full((len(cohort), len(windows)), np.nan)
        risks[:, 0] = cohort.x[:, 0]
        return Prediction(risks)


class GivenMethod(Method):
    long_name: ClassVar[str] = "predictions made elsewhere"
    outcomes: ClassVar[tuple[Kind, ...]] = ("binary", "score", "survival")

    risk: str

    @property
    def learns(self) -> bool:
        return False

    def variables(self, predictors: Sequence[str], make: SchemaMaker) -> Schema:
        return make([self.risk])

    def check(self, cohort: Cohort) -> None:
        outcome = cohort.outcome
        assert outcome is not None
        if cohort.x.shape[1] != 1 or cohort.schema.predictors[0].levels:
            raise DataError(f"{code(self.risk)} must be one column of numbers.")
        if len(outcome.landmarks) * len(outcome.horizons) > 1:
            raise StudyError(
                "A column of risks holds for one landmark and one horizon. Give its outcome just those."
            )
        if outcome.link and (outside := int(((cohort.x < 0) | (cohort.x > 1)).sum())):
            raise DataError(
                f"{code(self.risk)} is outside 0 to 1 for {outside} patients. If it is a percentage, "
                f'set risk = "{self.risk} / 100".'
            )

    def fit(self, train: Cohort, inner: Resampling) -> Fit:
        return Fit(_Column())

    def description(self) -> str:
        column = code(self.risk)
        return f"The predictions in {column} were made elsewhere and assessed as given, without refitting."
