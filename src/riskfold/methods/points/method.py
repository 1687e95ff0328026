"""The settings of `points`, and its words."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from riskfold.core.cohort import Cohort
from riskfold.core.errors import DataError
from riskfold.core.recipe import Kind
from riskfold.core.schema import Schema
from riskfold.core.splits import Resampling
from riskfold.expressions.evaluator import TRANSFORMS
from riskfold.expressions.syntax import Call, parse_accepted, unparse
from riskfold.methods import method_class
from riskfold.methods.contract import Fit, Method, SchemaMaker
from riskfold.methods.points.exhibits import score_exhibits, score_in_words
from riskfold.methods.points.fitting import fit_points

_RISING = {*TRANSFORMS, "exp", "rcs"}


class PointsMethod(Method):
    long_name: ClassVar[str] = "points score"
    outcomes: ClassVar[tuple[Kind, ...]] = ("binary", "survival")
    references: ClassVar[tuple[str, ...]] = (
        "Ustun B, Rudin C. Learning optimized risk scores. J Mach Learn Res 2019;20(150):1-75.",
    )
    on_missing: ClassVar[str] = "An item whose value was missing counted as it did for most training patients."
    flexibility: ClassVar[int] = 0
    simplifies: ClassVar[str] = "gam"

    max_items: int = Field(default=5, ge=1, le=20)
    #: For any one item.
    max_points: int = Field(default=5, ge=1, le=20)

    def variables(self, predictors: Sequence[str], make: SchemaMaker) -> Schema:
        """A cut belongs on the value that is measured, and not on its logarithm."""
        try:
            return make(list(dict.fromkeys(map(_as_measured, predictors))))
        except DataError:  # A column may itself be headed `log(crp)`.
            return make(predictors)

    def companions(self, predictors: Sequence[str]) -> dict[str, Method]:
        return {self.simplifies: method_class(self.simplifies)()}

    def fit(self, train: Cohort, inner: Resampling) -> Fit:
        score, schema = fit_points(train, self.max_items, self.max_points, inner.final), train.schema
        selected = tuple(schema.predictors[j].name for j in sorted(score.used()))
        if not inner.final:
            return Fit(score, selected=selected)
        return Fit(
            score, selected=selected, rules=score_in_words(score, schema), exhibits=score_exhibits(score, train)
        )

    def description(self) -> str:
        model = "logistic" if not self._timed else "Fine-Gray" if self._competing else "Cox"
        return (
            f"A score was made of at most {self.max_items} yes-or-no items, each worth 1 to {self.max_points} "
            f"points, and a {model} regression on its total gave the risk. Items, round cut points and points "
            "were searched together for the least log loss. To limit overfitting, each outcome in that "
            "loss was moved towards what a generalised additive model of the same patients expected: further "
            "where events were few or cut points many. All of this was repeated within each training fold."
        )


def _as_measured(text: str) -> str:
    written = inner = parse_accepted(text)
    while isinstance(inner, Call) and inner.function in _RISING and inner.arguments:
        inner = inner.arguments[0]
        match inner:
            case Call("+" | "-", (shifted, float())):
                inner = shifted
    return text if inner is written else unparse(inner)
