"""The figures of outcomes in categories, by hand and by brute force."""

from itertools import combinations, product

import numpy as np
import pytest

from riskfold import metrics
from riskfold.core.errors import DataError
from riskfold.metrics.levels import mean_of_pairs, pair_scores, polytomous_index, recalibrating_line
from riskfold.metrics.links import softmax

KEYS = (
    "ordinal_c",
    "pairwise_auc",
    "pdi",
    "ranked_probability_score",
    "brier",
    "log_loss",
    "calibration_slope",
)


def drawn(patients, seed, levels=3, digits=9):
    """Levels, and the chances that they were drawn from. Few `digits` give ties."""
    rng = np.random.default_rng(seed)
    logs = (rng.normal(size=(patients, 1)) * np.arange(levels) * 0.7).round(digits)
    logs[:, 1] += rng.normal(0, 0.5, patients).round(digits)
    return (logs + rng.gumbel(size=logs.shape)).argmax(axis=1), softmax(logs)


def test_four_patients_by_hand():
    chances = [[0.5, 0.3, 0.2], [0.2, 0.5, 0.3], [0.4, 0.4, 0.2], [0.1, 0.3, 0.6]]
    figures = metrics.assess(metrics.ordinal([0, 1, 2, 2]), chances)
    # Expected levels are 0.7, 1.1, 0.8 and 1.5, so only the pair of levels 1 and 2 is half wrong.
    assert figures.ordinal_c.estimate == pytest.approx((1 + 1 + 0.5) / 3)
    assert figures.ranked_probability_score.estimate == pytest.approx((0.29 + 0.13 + 0.80 + 0.17) / 4)
    assert figures.log_loss.estimate == pytest.approx(-np.log(0.5 * 0.5 * 0.2 * 0.6) / 4)
    figures = metrics.assess(metrics.nominal(["a", "b", "c", "c"]), chances)
    assert figures.brier.estimate == pytest.approx((0.38 + 0.38 + 0.96 + 0.26) / 4)
    assert figures.pdi.estimate == pytest.approx((1 + 1 + 0.5) / 3)


@pytest.mark.parametrize("seed", range(4))
def test_the_polytomous_index_is_the_mean_over_all_sets(seed):
    y, chances = drawn(28, seed, levels=3 + seed % 2, digits=0)
    sets = np.array(list(product(*(np.flatnonzero(y == k) for k in range(chances.shape[1])))))
    best = chances[sets] == chances[sets].max(axis=1, keepdims=True)
    wins = (np.diagonal(best, axis1=1, axis2=2) / best.sum(axis=1)).mean(axis=1)
    index = polytomous_index(y, chances)
    assert index.value == pytest.approx(wins.mean())
    for patient, level in enumerate(y):
        own, size = wins[sets[:, level] == patient].mean() - wins.mean(), (y == level).sum()
        assert index.influence[patient] == pytest.approx(own / np.sqrt(size * max(size - 1, 1)), abs=1e-12)


@pytest.mark.parametrize("ordered", [True, False])
def test_the_mean_of_pairs_compares_every_two_patients(ordered):
    y, chances = drawn(40, 0, levels=4)
    pairs = []
    for low, high in combinations(range(4), 2):
        score = chances @ np.arange(4) if ordered else chances[:, high] / chances[:, low]
        pairs.append(np.mean(score[y == high][:, None] > score[y == low]))
    assert mean_of_pairs(y, pair_scores(chances, ordered)).value == pytest.approx(np.mean(pairs))


def test_equal_chances_are_at_chance():
    figures = metrics.assess(metrics.nominal(np.arange(40) % 4), np.full((40, 4), 0.25))
    assert (figures.pairwise_auc.estimate, figures.pdi.estimate) == pytest.approx((0.5, 0.25))


def test_a_threshold_is_judged_as_a_binary_outcome_is():
    y, chances = drawn(300, 1)
    part = metrics.assess(metrics.ordinal(y), chances).by_level[0]
    alone = metrics.assess(y >= 1, chances[:, 1:].sum(axis=1))
    assert part.level == "1 or higher"
    for key in ("auc", "brier", "calibration_slope", "calibration_in_the_large"):
        assert (part[key].estimate, part[key].lower) == pytest.approx((alone[key].estimate, alone[key].lower))


@pytest.mark.parametrize("kind", [metrics.ordinal, metrics.nominal])
def test_intervals_cover_the_truth(kind):
    y, chances = drawn(100_000, 0)
    truth = {key: value.estimate for key, value in metrics.assess(kind(y), chances).items() if key in KEYS}
    samples = [
        metrics.assess(kind(y[rows]), chances[rows]) for rows in np.arange(len(y)).reshape(400, -1)[:200]
    ]
    for key, true in truth.items():
        assert 0.9 <= np.mean([one[key].lower <= true <= one[key].upper for one in samples]) <= 0.99, key


@pytest.mark.parametrize(
    ("kind", "sizes", "shown"),
    [
        (metrics.ordinal, [30, 3, 30, 30], [True, False, True]),
        (metrics.ordinal, [30, 30, 30, 2], [True, True, False]),
        (metrics.nominal, [30, 3, 20, 40], [True, False, False, True]),
    ],
)
def test_a_small_level_cannot_be_worked_out(kind, sizes, shown):
    y = np.repeat(np.arange(4), sizes)
    parts = metrics.assess(kind(y), drawn(len(y), 0, levels=4)[1]).by_level
    assert (
        ["events" in part for part in parts] == [part.observed.estimate is not None for part in parts] == shown
    )


def test_recalibration_undoes_a_distortion():
    y, chances = drawn(40_000, 2)
    intercepts, slope = recalibrating_line(y, softmax(2 * (np.log(chances) - [0, 0.5, -1])))
    np.testing.assert_allclose([*intercepts, slope], [0, 0.5, -1, 0.5], atol=0.04)


@pytest.mark.parametrize("kind", [metrics.ordinal, metrics.nominal])
def test_permutations_tell_signal_from_noise(kind):
    y, chances = drawn(150, 3)
    assert metrics.permutation_test(kind(y), chances, 199).p == 1 / 200
    assert metrics.permutation_test(kind(y[::-1]), chances, 199).p > 0.05


def test_chances_that_do_not_add_up_are_refused():
    with pytest.raises(DataError, match="is not 1"):
        metrics.assess(metrics.nominal([0, 1, 2]), np.full((3, 3), 0.5))
    with pytest.raises(DataError, match=r"observed\[2\].*not among the levels"):
        metrics.ordinal(["a", "b", "c"], ["a", "b"])
