"""What a regression's report is made from: coefficients, their covariance, and tests of some of them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import Exhibit, Table
from riskfold.core.schema import Schema
from riskfold.core.types import Floats, Ints
from riskfold.kernels.newton import Maximum, Objective, independent_columns, maximum
from riskfold.methods.families import Family
from riskfold.metrics.rubin import Pooled
from riskfold.modelfile.design import Design


class Test(NamedTuple):
    """`statistic` is on the scale of a chi-squared with `degrees` of freedom, also where p is from an F."""

    statistic: float
    degrees: int
    p: float

    @classmethod
    def of(cls, statistic: float, degrees: int, denominator: float = math.inf) -> "Test":
        from scipy.special import chdtrc, fdtrc

        statistic = max(statistic, 0.0)
        if not degrees:
            return cls(math.nan, 0, math.nan)
        # Beyond this, F is chi-squared, and some releases of SciPy lose its digits.
        if denominator > 1e9:
            return cls(statistic, degrees, float(chdtrc(degrees, statistic)))
        return cls(statistic, degrees, float(fdtrc(degrees, denominator, statistic / degrees)))


@dataclass(frozen=True)
class Inference:
    """On the standardised columns of a design, laid out as the family's coefficients are."""

    family: Family
    coefficients: Floats
    covariance: Floats
    #: From (contrasts, coefficients) weights to each contrast's degrees of freedom, which may be infinite.
    degrees: Callable[[Floats], Floats]
    #: Tests that the coefficients at these places are all zero.
    test: Callable[[Ints], Test]
    #: As in "Likelihood-ratio tests".
    test_name: str
    #: Sentences on how far the intervals can be trusted, for captions.
    caveat: str = ""
    #: Where values were multiply imputed: the pooled fits, what the report shows of them, and sentences for
    #: its methods.
    pooled: Pooled | None = None
    exhibits: tuple[Exhibit, ...] = ()
    on_missing: str = ""
    #: From a contrast's weights and Wald's figures for it, to better ones.
    profile: Callable[[Floats, Estimate], Estimate] | None = None

    def margins(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """For each row of `weights`: its sum of products with the coefficients, the standard error of that,
        and half the width of Wald's interval."""
        from scipy.special import stdtrit

        sds = np.sqrt(np.maximum(np.einsum("ij,ij->i", weights @ self.covariance, weights), 0))
        return weights @ self.coefficients, sds, stdtrit(self._degrees(weights), 0.975) * sds

    def contrasts(self, weights: Floats) -> list[Estimate]:
        from scipy.special import stdtr

        values, sds, margins = self.margins(weights)
        with np.errstate(divide="ignore", invalid="ignore"):
            ps = 2 * stdtr(self._degrees(weights), -np.abs(values) / sds)
        figures = []
        for own, value, margin, sd, p in zip(weights, values, margins, sds, ps, strict=True):
            figure = Estimate.of(value, value - margin, value + margin, sd=sd, p=p)
            if not sd:
                figure = Estimate.undefined("it adds nothing to the predictors listed before it")
            elif self.profile and not self.family.split(own)[1].any():
                figure = self.profile(own, figure)
            figures.append(figure)
        return figures

    def places(self, columns: list[int], sums: list[int]) -> Ints:
        """Where these columns' slopes in these sums stand among the coefficients."""
        width = self.family.split(self.coefficients)[0].shape[1]
        return np.add.outer(width * np.array(sums), columns).ravel()

    def _degrees(self, weights: Floats) -> Floats:
        return np.minimum(self.degrees(weights), 1e18)


def ratio_test(objective: Objective, z: Floats, fit: Maximum, tested: Ints) -> Test:
    """The likelihood-ratio test that the coefficients of `fit` at the places `tested` are all zero."""
    beta, covariance = fit.coefficients, fit.covariance
    held = np.isin(np.arange(len(beta)), tested)
    guess = beta - covariance[:, held] @ np.linalg.lstsq(covariance[np.ix_(held, held)], beta[held])[0]
    smaller = maximum(objective, z, start=guess * ~held, held=held)
    return Test.of(2 * (fit.log_likelihood - smaller.log_likelihood), round(fit.degrees - smaller.degrees))


def wald_test(coefficients: Floats, covariance: Floats, tested: Ints, denominator: float = math.inf) -> Test:
    """That the coefficients at the places `tested` are all zero."""
    tested = tested[independent_columns(covariance[np.ix_(tested, tested)])]
    values = coefficients[tested]
    statistic = values @ np.linalg.solve(covariance[np.ix_(tested, tested)], values)
    return Test.of(float(statistic), len(tested), denominator)


def terms_by_title(design: Design, schema: Schema) -> dict[str, list[int]]:
    """The columns of each term, to be tested together."""
    return {
        " × ".join(schema.predictors[j].title for j in term.predictors): term.columns
        for term in design.grouped()
    }


def table_of_tests(title: str, caption: str, tests: Iterable[tuple[str, Test]]) -> Table:
    columns, rows = ("Term", "χ²", "Degrees of freedom", "p"), tuple((term, *test) for term, test in tests)
    return Table(title=title, caption=caption, columns=columns, rows=rows, formats={"p": "p"})
