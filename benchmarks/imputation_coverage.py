"""`python -m benchmarks.imputation_coverage [COHORTS [SCENARIO...]]`: bias and coverage of pooled estimates.

In every simulated cohort, 30% of `x` are missing at random: more often with a bad outcome and a high `w`.
With `tests` in the place of the scenarios, it counts how often the tests of terms reject what is true.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from riskfold.core.cohort import Cohort
from riskfold.core.schema import Factor, Schema
from riskfold.core.splits import Resampling
from riskfold.core.types import Floats
from riskfold.estimators.base import as_cohort
from riskfold.features.design import learn_design
from riskfold.methods import method_class
from riskfold.methods.regression.imputed import FEWEST_IMPUTATIONS
from riskfold.methods.regression.inference import Inference
from riskfold.methods.regression.plain import Regression
from riskfold.methods.regression.reporting import parameters
from riskfold.modelfile.design import Design
from riskfold.modelfile.terms import Part
from riskfold.outcomes import Binary, Nominal, Ordinal, Outcome, Score, Survival

KNOTS = (-1.2, 0.0, 1.2)
Rng = np.random.Generator


def binary(eta: Floats, rng: Rng) -> tuple[Outcome, Floats]:
    """The outcome, and how bad it is for each patient."""
    y = 1.0 * (rng.logistic(size=len(eta)) < eta - eta.mean() - 0.7)
    return Binary(y), y


def score(eta: Floats, rng: Rng, noise: float = 1.0) -> tuple[Outcome, Floats]:
    y = eta + noise * rng.standard_normal(len(eta))
    return Score(y), y


def survival(eta: Floats, rng: Rng) -> tuple[Outcome, Floats]:
    time, lost = rng.exponential(np.exp(eta.mean() - eta)), rng.exponential(1.5, len(eta))
    return Survival(np.minimum(time, lost), time < lost, horizons=(1.0,)), 1.0 * (time < lost)


def competing(eta: Floats, rng: Rng) -> tuple[Outcome, Floats]:
    """The other event's hazard falls as this one's rises."""
    own, other = rng.exponential(np.exp(np.outer([1, -0.5], eta.mean() - eta))) * [[1], [2]]
    time = np.minimum(np.minimum(own, other), rng.exponential(3, len(eta)))
    return Survival(time, time == own, (1.0,), competing=time == other), 1.0 * (time == own)


def subdistribution(eta: Floats, rng: Rng) -> tuple[Outcome, Floats]:
    """Fine and Gray's design: the incidence by time t is 1 - (1 - 0.4 (1 - exp(-t)))^exp(eta)."""
    share = (1 - rng.random(len(eta)) ** np.exp(eta.mean() - eta)) / 0.4
    own = share < 1
    end = np.where(own, -np.log1p(-share * own), rng.exponential(1, len(eta)))
    seen = end < (lost := rng.exponential(3, len(eta)))
    return Survival(np.minimum(end, lost), own & seen, (1.0,), competing=~own & seen), 1.0 * (own & seen)


def ordinal(eta: Floats, rng: Rng) -> tuple[Outcome, Floats]:
    y = 1.0 * np.digitize(eta - eta.mean() + rng.logistic(size=len(eta)), [-1, 0.3, 1.5])
    return Ordinal(y, tuple("abcd")), y


def nominal(eta: Floats, rng: Rng) -> tuple[Outcome, Floats]:
    y = 1.0 * (np.outer(eta - eta.mean(), [0, 1, -0.5]) + rng.gumbel(size=(len(eta), 3))).argmax(axis=1)
    return Nominal(y, tuple("abc")), 1.0 * (y == 1)


def normal(w: Floats, rng: Rng) -> Floats:
    return 0.5 * w + 0.87 * rng.standard_normal(len(w))


def flag(w: Floats, rng: Rng) -> Floats:
    return 1.0 * (rng.logistic(size=len(w)) < w - 0.5)


def skewed(w: Floats, rng: Rng) -> Floats:
    return np.exp(0.7 * normal(w, rng))


def gamma(w: Floats, rng: Rng) -> Floats:
    """Skewed, but with a shorter tail than a log-normal number's."""
    return rng.gamma(2, 0.5 * np.exp(0.3 * w))


def left_skewed(w: Floats, rng: Rng) -> Floats:
    """The skew is that of the residual, so no transformation makes it normal for every `w`."""
    return 0.5 * w - 0.6 * rng.gamma(2, size=len(w))


def heavy_tailed(w: Floats, rng: Rng) -> Floats:
    return 0.5 * w + 0.65 * rng.standard_t(4, len(w))


def bounded(w: Floats, rng: Rng) -> Floats:
    """From 0 to 4, and crowded near the top."""
    mean = expit(1 + 0.5 * w)
    return 4 * rng.beta(4 * mean, 4 * (1 - mean))


def count(w: Floats, rng: Rng) -> Floats:
    """A third are zero, and the tail is long."""
    return rng.poisson(rng.gamma(1, 2 * np.exp(0.4 * w))) / 3


def rating(w: Floats, rng: Rng) -> Floats:
    return np.clip(np.round(2 + 1.3 * normal(w, rng)), 1, 7)


def category(w: Floats, rng: Rng) -> Floats:
    return (np.outer(w, [0, 0.7, -0.5]) + rng.gumbel(size=(len(w), 3))).argmax(axis=1).astype(float)


@dataclass(frozen=True)
class Scenario:
    method: str
    outcome: Callable[[Floats, Rng], tuple[Outcome, Floats]]
    #: The true slope of each column, by its name in the report.
    slopes: dict[str, float]
    x: Callable[[Floats, Rng], Floats] = normal
    #: Whether `v` has gaps too.
    both: bool = False
    patients: int = 500
    #: What stands before each name.
    prefix: str = ""


MAIN, CROSSED = {"x": 0.7, "w": 0.5, "v": 0.4}, {"x": 0.7, "w": 0.5, "v": 0.4, "x * v": 0.5}
SCENARIOS = {
    "logistic": Scenario("logistic", binary, MAIN | {"x": 1.5}, patients=1000),
    "logistic_interaction": Scenario("logistic", binary, CROSSED, both=True, patients=1000),
    "logistic_spline": Scenario("logistic", binary, MAIN | {"x": -0.3, "x'": 1.5}, patients=1000),
    "logistic_flag": Scenario("logistic", binary, CROSSED, flag, patients=1000),
    "linear": Scenario("linear", score, MAIN, patients=100),
    "linear_close": Scenario("linear", lambda eta, rng: score(eta, rng, 0.2), MAIN),
    "linear_interaction": Scenario("linear", score, CROSSED, both=True),
    "linear_skewed": Scenario("linear", score, MAIN, skewed),
    "linear_rating": Scenario("linear", score, CROSSED, rating),
    "cox": Scenario("cox", survival, MAIN),
    "cox_interaction": Scenario("cox", survival, CROSSED, both=True),
    "cox_category": Scenario("cox", survival, {"x=b": 0.7, "x=c": -0.5, "w": 0.5, "v": 0.4}, category),
    "cox_competing": Scenario("cox", competing, CROSSED),
    "fine_gray": Scenario("fine_gray", subdistribution, CROSSED),
    "ordinal": Scenario("ordinal", ordinal, CROSSED),
    "multinomial": Scenario("multinomial", nominal, CROSSED, patients=1000, prefix="b against a: "),
    "linear_gamma": Scenario("linear", score, MAIN, gamma),
    "linear_heavy_tailed": Scenario("linear", score, MAIN, heavy_tailed),
    "linear_count": Scenario("linear", score, MAIN, count),
    "logistic_left_skewed": Scenario("logistic", binary, MAIN, left_skewed),
    "cox_bounded": Scenario("cox", survival, MAIN, bounded),
}
TESTED = ("logistic", "cox", "ordinal")


def simulate(scenario: Scenario, rng: Rng) -> Cohort:
    w, v = rng.standard_normal((2, scenario.patients))
    x = scenario.x(w, rng)
    columns = {"x": x, "w": w, "v": v, "x * v": x * v, "x=b": x == 1, "x=c": x == 2}
    columns["x'"] = Part(source=0, knots=KNOTS, piece=1).of(x)
    outcome, bad = scenario.outcome(sum(slope * columns[name] for name, slope in scenario.slopes.items()), rng)

    def with_gaps(values: Floats) -> Floats:
        pull = (bad - bad.mean()) / bad.std() + 0.5 * w
        shifts = np.linspace(-3, 0, 61)
        shift = np.interp(0.3, expit(pull + shifts[:, None]).mean(axis=1), shifts)
        return np.where(rng.random(len(w)) < expit(pull + shift), np.nan, values)

    table = pd.DataFrame({"x": with_gaps(x), "w": w, "v": with_gaps(v) if scenario.both else v})
    if scenario.x is category:
        table["x"] = table.x.map({0: "a", 1: "b", 2: "c"})
    cohort = as_cohort(table)
    first, second, third = cohort.schema.predictors
    crossed = (Factor(expression=first.expression), Factor(expression=third.expression))
    changes = {
        "predictors": (
            first.model_copy(update={"knots": KNOTS if "x'" in scenario.slopes else None}),
            second,
            third,
        ),
        "interactions": (crossed,) if "x * v" in scenario.slopes else (),
    }
    return replace(cohort, schema=cohort.schema.model_copy(update=changes), outcome=outcome)


def pooled(scenario: Scenario, seed: int, imputations: int | None = None) -> tuple[Inference, Design, Schema]:
    """What the report of one cohort would be made from."""
    cohort = simulate(scenario, np.random.default_rng(seed))
    method = method_class(scenario.method)(imputations=imputations)
    assert isinstance(method, Regression)
    design, z = learn_design(cohort)
    single = method.solution(method.family(cohort), z, cohort)
    return method.inference(single, design, cohort, Resampling(seed=(seed,), final=True)), design, cohort.schema


def estimates(scenario: Scenario, cohorts: int, imputations: int | None = None, first: int = 0) -> Floats:
    """(cohorts, slopes, 3): each estimate and its limits. The cohorts' seeds count up from `first`."""
    found = []
    for seed in range(first, first + cohorts):
        fitted = parameters(*pooled(scenario, seed, imputations))
        own = [fitted[scenario.prefix + name] for name in scenario.slopes]
        found.append([(one.estimate, one.lower, one.upper) for one in own])
    return np.array(found)


def sizes(scenario: Scenario, cohorts: int) -> Floats:
    """(cohorts, 2): where `x` has a spline and an interaction but no effect, the p-values of its whole term
    and of its non-linear part."""
    null, found = replace(scenario, slopes=scenario.slopes | {"x": 0.0, "x'": 0.0, "x * v": 0.0}), []
    for seed in range(cohorts):
        inference, design, _ = pooled(null, seed, FEWEST_IMPUTATIONS)
        terms = [term for term in design.grouped() if 0 in term.predictors]
        hypotheses = [c for term in terms for c in term.columns], [c for term in terms for c in term.nonlinear]
        sums = list(range(len(inference.family.sums)))
        found.append([inference.test(inference.places(columns, sums)).p for columns in hypotheses])
    return np.array(found)


def main() -> None:
    cohorts, names = int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2:] or SCENARIOS
    if "tests" in names:
        for name in TESTED:
            whole, curve = 100 * (sizes(SCENARIOS[name], cohorts) < 0.05).mean(axis=0)
            print(f"{name}: the whole term is rejected in {whole:.1f}%, its curve in {curve:.1f}%", flush=True)
        return
    print("| Scenario | Slope | True | Mean estimate (its error) | Coverage, % |\n|---|---|---|---|---|")
    for name in names:
        scenario = SCENARIOS[name]
        for (slope, true), (value, lower, upper) in zip(
            scenario.slopes.items(), estimates(scenario, cohorts).transpose(1, 2, 0), strict=True
        ):
            mean = f"{value.mean():.3f} ({value.std() / cohorts**0.5:.3f})"
            covered = 100 * np.mean((lower <= true) & (true <= upper))
            print(f"| {name} | `{slope}` | {true} | {mean} | {covered:.1f} |", flush=True)


if __name__ == "__main__":
    main()
