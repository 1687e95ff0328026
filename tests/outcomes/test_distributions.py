import numpy as np
import pytest

from riskfold.metrics.follow_up import FollowUp
from riskfold.outcomes.exhibits.distributions import histogram, risk_over_time


def test_curves_are_binned_and_stop_before_the_last_patients():
    time = np.r_[np.linspace(1.37, 99.37, 50), 731.0]
    chart, table = risk_over_time(
        "",
        "",
        {"All": FollowUp(time, time > 0), "Few": FollowUp(time[:4], time[:4] > 0)},
        "Time",
        "days",
        "cohort",
    )
    assert "in steps of 4 days" in chart.caption
    (curve,) = chart.panels[0].series
    assert curve.x == tuple(range(0, 93, 4))
    assert table.rows[1][:2] == ("20", 41)
    assert table.rows[1][2].estimate == pytest.approx(10 / 51)


def test_a_histogram_shows_no_lone_patient():
    values = np.repeat(np.arange(8.0), [1, 43, 50, 3, 0, 2, 1, 0])
    assert histogram(values, (0, 7), "").series[0].y == (0, 43, 50, 1.5, 1.5, 1.5, 1.5, 0)
    assert max(histogram(np.r_[values, 9999], None, "").series[0].x) == 3
