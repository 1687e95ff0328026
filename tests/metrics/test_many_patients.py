"""The short cuts for large samples give what the plain ways give."""

import numpy as np
import pytest

from riskfold.metrics.accuracy import rising_order
from riskfold.metrics.calibration import SAME_RISK, fit_line, no_slope

N = 30_000
NORMAL = np.random.default_rng(1).standard_normal(N)


@pytest.mark.parametrize(
    "values",
    [
        NORMAL,
        NORMAL.round(1),
        1 + np.finfo(float).eps * np.random.default_rng(2).integers(0, 500, N),
        np.where(NORMAL > 0, 0.0, -0.0),
        NORMAL * 1e-320,
        np.where(NORMAL > 2, np.inf, np.where(NORMAL < -2, np.nan, NORMAL)),
        np.where(NORMAL > 0, np.finfo(float).max, NORMAL),
        (100 * NORMAL).astype(int),
        np.repeat(NORMAL, 2)[::2],
    ],
)
def test_the_order_sorts_every_value_once(values):
    order = rising_order(values)
    np.testing.assert_array_equal(np.sort(order), np.arange(N))
    np.testing.assert_array_equal(values[order], np.sort(values))


@pytest.mark.parametrize("free_slope", [True, False])
@pytest.mark.parametrize("sampled", ["like the rest", "separated", "without events", "without weight"])
def test_the_line_solves_its_equations_whatever_the_patients_that_it_starts_from(sampled, free_slope):
    y, weight = 1.0 * (np.random.default_rng(3).random(N) < 1 / (1 + np.exp(1 - 0.5 * NORMAL))), np.ones(N)
    if sampled == "without weight":
        weight[::16] = 0
    elif sampled != "like the rest":
        y[::16] = NORMAL[::16] > (0 if sampled == "separated" else np.inf)
    intercept, slope = fit_line(NORMAL, y, weight, free_slope=free_slope)
    residuals = weight * (y - 1 / (1 + np.exp(-intercept - slope * NORMAL)))
    assert abs(residuals.sum()) < 1e-5
    assert abs(residuals @ NORMAL) < 1e-5 if free_slope else slope == 1


def test_separation_is_judged_on_all_patients():
    y, weight = 1.0 * (NORMAL > 0), np.ones(N)
    assert "separate" in no_slope(NORMAL, y, weight)
    assert no_slope(0 * NORMAL, y, weight) == SAME_RISK
    y[-1] = 1 - y[-1]
    assert not no_slope(NORMAL, y, weight)
