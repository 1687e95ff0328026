import numpy as np
import pytest
from statsmodels.duration.survfunc import SurvfuncRight

from riskfold.metrics.censoring import RiskSets
from riskfold.metrics.follow_up import FollowUp


def test_kaplan_meier_and_its_interval_agree_with_statsmodels():
    rng = np.random.default_rng(1)
    time, event = rng.integers(1, 12, 80).astype(float), rng.random(80) < 0.6
    peer = SurvfuncRight(time, event)
    free, error = peer.surv_prob[:-1], peer.surv_prob_se[:-1]
    figures = FollowUp(time, event).cumulative_risk(peer.surv_times[:-1])
    np.testing.assert_allclose([f.estimate for f in figures], 1 - free)
    upper = 1 - free ** np.exp(-1.959964 * error / (free * np.log(free)))
    np.testing.assert_allclose([f.upper for f in figures], upper)


def test_median_follow_up_ignores_when_events_end_it():
    time = np.array([1, 2, 3, 4, 123.4, 200, 300])
    assert FollowUp(time, time < 5).median == 200
    assert FollowUp(time, (time < 5) | (time > 250)).median == 200
    assert FollowUp(time[:6], time[:6] < 5).median == 120
    assert FollowUp(time, time > 0).median is None


@pytest.mark.parametrize("delayed", [False, True])
def test_groups_side_by_side_are_weighted_as_each_is_alone(delayed):
    rng = np.random.default_rng(5)
    groups, own = rng.integers(4, size=300), rng.standard_normal(300)
    # The first group stops before the horizon.
    time, ended = np.ceil(rng.uniform(0, np.where(groups, 12, 5))), rng.random(300) < 0.5
    entry = np.floor(time * rng.uniform(-1, 1, 300)).clip(0) if delayed else None
    together = RiskSets(time, ended, entry, groups)
    for rows in (groups == group for group in range(4)):
        alone = RiskSets(time[rows], ended[rows], entry[rows] if delayed else None)
        np.testing.assert_allclose(together.weights(8)[rows], alone.weights(8))
        np.testing.assert_allclose(together.influence(own, 8)[rows], alone.influence(own[rows], 8), atol=1e-12)
