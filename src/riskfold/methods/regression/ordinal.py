"""The `ordinal` method."""

from typing import ClassVar

from riskfold.core.cohort import Cohort
from riskfold.core.exhibits import Exhibit
from riskfold.core.recipe import Kind
from riskfold.methods.families import Family
from riskfold.methods.regression.plain import Regression
from riskfold.methods.regression.proportional_odds import check_exhibits
from riskfold.modelfile.design import Design


class OrdinalMethod(Regression):
    long_name: ClassVar[str] = "ordinal logistic regression"
    outcomes: ClassVar[tuple[Kind, ...]] = ("ordinal",)
    references: ClassVar[tuple[str, ...]] = (
        "McCullagh P. Regression models for ordinal data. J R Stat Soc B 1980;42:109-142.",
    )

    def assumptions(self, family: Family, design: Design, train: Cohort) -> list[Exhibit]:
        return check_exhibits(design, train)

    def model_in_words(self) -> str:
        return (
            "A proportional odds model was fitted by maximum likelihood. Score tests checked that each "
            "predictor has the same odds ratio at every threshold between levels."
        )
