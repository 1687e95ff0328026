"""What a model is told about a patient, and how that is computed from what was recorded."""

from math import prod
from typing import Literal

from riskfold.core.types import Frozen

#: The level that stands for all categories too rare to be named, and for those never seen.
OTHER = "(other)"

#: For a restricted cubic spline: how many knots to place, or where they are.
Knots = int | tuple[float, ...]


def knot_count(knots: Knots) -> int:
    return knots if isinstance(knots, int) else len(knots)


class Variable(Frozen):
    """One recorded or computed quantity. With `levels`, its numeric form is the index of the level."""

    name: str
    label: str = ""
    type: Literal["number", "ordinal", "nominal"] = "number"
    levels: tuple[str, ...] = ()
    #: The level that each code or other spelling in the files stands for.
    codes: dict[str, str] = {}  # noqa: RUF012
    unit: str = ""
    #: Other units in which it may be entered, each with the factor that converts it to `unit`.
    other_units: dict[str, float] = {}  # noqa: RUF012
    #: The values that are possible at all.
    range: tuple[float, float] | None = None
    #: The values seen in development, rounded outward.
    observed: tuple[float, float] | None = None
    #: Of a laboratory value in development, rounded. They tell whether other patients' have the same unit.
    quartiles: tuple[float, float] | None = None
    #: About the middle 90% of them, rounded: what a blank could well turn out to be.
    usual: tuple[float, float] | None = None
    #: Outside this range a model gives no answer.
    answered: tuple[float, float] | None = None
    whole: bool = False
    #: 1 for yes and 0 for no.
    flag: bool = False
    #: The latest timepoint that it draws on.
    timepoint: str = ""
    #: Recorded at every visit, as a marker's inputs are.
    repeated: bool = False

    @property
    def title(self) -> str:
        return self.label or self.name.replace("`", "")


class Predictor(Variable):
    """A variable computed by `expression` from a schema's inputs and derived values."""

    expression: str
    #: The whole-scale predictor, as written, that this is one item of.
    family: str = ""
    #: The item's code within its family.
    item: str = ""
    #: For a predictor that enters as a spline.
    knots: Knots | None = None
    #: The expressions of the sources that are filled first, where it is computed from them and not filled.
    rests_on: tuple[str, ...] = ()


class Factor(Frozen):
    """One of the predictors in an interaction, by its expression."""

    expression: str
    knots: Knots | None = None


class Schema(Frozen):
    """Inputs are what a clinician enters. Derived values, such as totals, are expressions in inputs and
    earlier derived values. Predictors have one value per patient, and markers one per visit."""

    inputs: tuple[Variable, ...] = ()
    derived: tuple[Predictor, ...] = ()
    predictors: tuple[Predictor, ...] = ()
    markers: tuple[Predictor, ...] = ()
    #: What predictors are computed from, besides other predictors.
    ingredients: tuple[Predictor, ...] = ()
    interactions: tuple[tuple[Factor, ...], ...] = ()

    @property
    def sources(self) -> tuple[Predictor, ...]:
        """All that a model's columns are made from."""
        return self.predictors + self.ingredients

    @property
    def checked(self) -> tuple[Variable, ...]:
        """All that can stand in the way of an answer, apart from the visits."""
        return self.inputs + self.derived + self.predictors

    @property
    def slopes(self) -> int:
        """How many a plain regression would estimate: a spline has several, and so has a crossing."""
        sources = {source.expression: source for source in self.sources}

        def of(expression: str, knots: Knots | None) -> int:
            if sources[expression].type == "nominal":
                return max(len(sources[expression].levels) - 1, 0)
            return 1 if knots is None else knot_count(knots) - 1

        crossed = (prod(of(one.expression, one.knots) for one in factors) for factors in self.interactions)
        return sum(of(one.expression, one.knots) for one in self.predictors) + sum(crossed)

    @property
    def has_terms(self) -> bool:
        return bool(self.interactions) or any(p.rests_on or p.knots is not None for p in self.predictors)
