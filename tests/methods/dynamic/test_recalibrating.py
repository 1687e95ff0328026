"""Known hazards, misstated in known ways."""

from dataclasses import dataclass

import numpy as np
import pytest

from riskfold.core.cohort import Cohort
from riskfold.core.errors import FitError
from riskfold.core.prediction import Prediction
from riskfold.core.schema import Predictor, Schema
from riskfold.core.splits import Resampling
from riskfold.methods.dynamic.held_out import held_out
from riskfold.methods.dynamic.recalibrating import learn_correction
from riskfold.modelfile.model import Model
from riskfold.outcomes import Survival


@dataclass(frozen=True)
class Stated:
    """The true model, unless its effect is stretched or its hazard shifted from time 1 on."""

    stretch: float = 1.0
    shift: float = 0.0

    def evaluate(self, cohort, windows):
        rate = 0.2 * np.exp(self.stretch * cohort.x + self.shift * (windows[:, 0] >= 1))
        return Prediction(-np.expm1(-rate * windows[:, 1]))


def patients(size, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(0, 0.8, size)
    time, lost = rng.exponential(5 * np.exp(-x)), rng.uniform(0.5, 6, size)
    outcome = Survival(np.minimum(time, lost), time <= lost, (1.0, 2.0), (0.0, 1.0))
    return Cohort(
        Schema(predictors=(Predictor(name="x", expression="x"),)), x[:, None], np.arange(size), outcome
    )


def correction_of(fit, train):
    return learn_correction(held_out(fit, train, Resampling()), end=6.0)


def errors(block, train):
    """The mean distance from the true risks, before and after."""
    correction = correction_of(lambda *_: block, train)
    truth = Stated().evaluate(train, train.windows).value
    risks = (
        Model(train.schema, block, correction=c).evaluate(train, train.windows) for c in (None, correction)
    )
    return [np.abs(risk.value - truth).mean() for risk in risks]


@pytest.mark.parametrize("block", [Stated(stretch=2), Stated(stretch=0.5), Stated(shift=-1)])
def test_a_wrong_model_is_mended(block):
    before, after = errors(block, patients(20_000))
    assert before > 0.05 and after < 0.015


def test_a_right_model_is_hardly_moved():
    assert errors(Stated(), patients(20_000))[1] < 0.01
    assert np.mean([errors(Stated(), patients(200, seed))[1] for seed in range(10)]) < 0.03


def test_only_unseen_patients_are_judged_and_failed_fits_leave_no_correction():
    train = patients(300)

    @dataclass(frozen=True)
    class Remembering(Stated):
        seen: frozenset = frozenset()

        def evaluate(self, cohort, windows):
            assert self.seen and self.seen.isdisjoint(cohort.keys)
            return super().evaluate(cohort, windows)

    def failing(*_):
        raise FitError("No.")

    assert correction_of(lambda part, _: Remembering(seen=frozenset(part.keys)), train)
    assert correction_of(failing, train) is None


def test_chance_lowers_a_small_cohorts_line_but_hardly_ever_steepens_it():
    slopes = np.vstack([correction_of(lambda *_: Stated(), patients(200, seed)).slopes for seed in range(20)])
    assert slopes.min() < 0.95 and slopes.max() < 1.05
