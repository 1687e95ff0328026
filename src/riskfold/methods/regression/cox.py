"""The `cox` method."""

from typing import ClassVar

from riskfold.core.cohort import Cohort
from riskfold.core.exhibits import Exhibit
from riskfold.core.recipe import Kind
from riskfold.methods.families import Family
from riskfold.methods.families.cox import CoxFamily
from riskfold.methods.regression.plain import Regression
from riskfold.methods.regression.proportionality import proportionality_exhibits
from riskfold.modelfile.design import Design


class HazardRegression(Regression):
    """Its report checks that the hazards are proportional."""

    outcomes: ClassVar[tuple[Kind, ...]] = ("survival",)

    def assumptions(self, family: Family, design: Design, train: Cohort) -> list[Exhibit]:
        assert isinstance(family, CoxFamily)
        return proportionality_exhibits(family, design, train)


class CoxMethod(HazardRegression):
    long_name: ClassVar[str] = "Cox regression"
    references: ClassVar[tuple[str, ...]] = (
        "Cox DR. Regression models and life-tables. J R Stat Soc B 1972;34:187-220.",
    )

    def model_in_words(self) -> str:
        return (
            "A Cox proportional hazards model was fitted by maximum partial likelihood, with Efron's rule for "
            "tied times in both the coefficients and the baseline hazard."
        ) + CoxFamily.on_competing * self._competing
