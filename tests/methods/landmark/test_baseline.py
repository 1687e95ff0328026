"""Breslow's baseline, drawn toward a smooth one."""

import numpy as np
import pytest

from riskfold.methods.families.hazards import Hazards
from riskfold.methods.landmark.baseline import steadied
from riskfold.outcomes import Survival


def rises(time, entry=None, window=(1, 2)):
    """Of the baseline in a window, before and after. Follow-up lasts five years."""
    last = window[0] + 4
    outcome, eta = Survival(np.minimum(time, last), time <= last, (1.0,), entry=entry), np.zeros(len(time))
    breslow = Hazards(outcome).response(eta[None], any_time=False)
    both = breslow, steadied(breslow, outcome, outcome, eta)
    return [np.diff(np.interp(window, one.times, one.cumulative))[0] for one in both]


@pytest.mark.parametrize("start", [0, 10])
def test_a_small_cohorts_baseline_errs_less_and_is_right_on_average(start):
    rng, entry = np.random.default_rng(0), np.full(200, float(start)) if start else None
    found = np.array(
        [rises(start + rng.exponential(20, 200), entry, (start + 1, start + 2)) for _ in range(200)]
    )
    before, after = np.sqrt(((found - 0.05) ** 2).mean(axis=0))
    assert after < 0.7 * before and found[:, 1].mean() == pytest.approx(0.05, rel=0.05)


def test_a_real_peak_stays():
    rng = np.random.default_rng(0)
    time = np.where(rng.random(2000) < 0.3, rng.uniform(1, 2, 2000), rng.exponential(20, 2000))
    before, after = rises(time)
    assert after == pytest.approx(before, rel=0.02)
