import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from riskfold.core.schema import OTHER, Schema
from riskfold.methods import trees
from riskfold.methods.trees import Branching
from riskfold.modelfile.tree import UNKNOWN, AtLeast, Categories, Intervals
from tests.methods.chaid.trees import cohort_of, predictor


def intervals(*cuts, on_cut="lower", missing=UNKNOWN):
    return Intervals(predictor=0, cuts=cuts, on_cut=on_cut, branches=range(len(cuts) + 1), missing=missing)


def branches(test, *values):
    return test.branch(np.array(values, dtype=float).reshape(len(values), -1), np.arange(len(values))).tolist()


def test_a_value_off_a_cut_by_rounding_error_is_on_it():
    near = (0.1 + 0.2, 0.7 - 0.4, 0.3)
    assert branches(intervals(0.3), *near, 0.3001) == [0, 0, 0, 1]
    assert branches(intervals(0.3, on_cut="upper"), *near, 0.2999) == [1, 1, 1, 0]
    assert branches(AtLeast(predictors=(0,), count=1, threshold=0.3), *near, 0.2999) == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("below", "above", "on_cut", "cut"),
    [(32, 33, "lower", 32), (32, 33, "upper", 33), (397.2, 402.9, "lower", 400), (-0.31, 4.2, "upper", 0)],
)
def test_cuts_are_round(below, above, on_cut, cut):
    assert trees.round_cut(below, above, on_cut) == cut


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e9, 1e9), st.floats(1e-10, 10), st.sampled_from(["lower", "upper"]))
def test_a_rounded_cut_separates_its_neighbours(below, gap, on_cut):
    above = below + gap * max(abs(below), 1e-3)
    assert branches(intervals(trees.round_cut(below, above, on_cut), on_cut=on_cut), below, above) == [0, 1]


def test_nodes_get_wilson_intervals_and_small_ones_keep_no_counts():
    x, y = np.repeat([0, 1], [40, 4]), np.r_[np.arange(40) < 10, np.ones(4)]
    root, large, small = trees.count_nodes(
        [Branching((1, 2), (intervals(0),)), *[Branching()] * 2], cohort_of(x, y)
    )
    # The four join their neighbour, or they could be had as the root less the large leaf.
    assert (large.patients, large.events) == (44, 14)
    assert (large.risk.lower, large.risk.upper) == pytest.approx(proportion_confint(14, 44, method="wilson"))
    assert (small.patients, small.events, small.risk) == (0, 0, root.risk)


def test_rules_tell_each_predictor_once_with_its_unit():
    x = np.repeat([30, 35, 40, np.nan], 10)
    cohort = cohort_of(x, np.arange(40) < 8, [predictor("alb", label="Albumin", unit="g/L")])
    first, second = (
        Branching((1, 2), (intervals(32.5, missing=1),)),
        Branching((3, 4), (intervals(38, missing=1),)),
    )
    nodes = trees.count_nodes([first, Branching(), second, Branching(), Branching()], cohort)
    groups = (trees.LOW_RISK, trees.HIGH_RISK)
    tree = trees.group_leaves(nodes, lambda risk: groups[risk > 0.5])
    assert tree.groups == groups
    assert trees.rules_in_words(tree, cohort.schema) == (
        "If Albumin ≤ 32.5 g/L → high risk: 80.0% (49.0–94.3%), 8 of 10 patients.",
        "If Albumin > 32.5 and ≤ 38 g/L → low risk: 0.0% (0.0–27.8%), 0 of 10 patients.",
        "If Albumin > 38 g/L or missing → low risk: 0.0% (0.0–16.1%), 0 of 20 patients.",
    )
    boxes = trees.tree_diagram(tree, cohort.schema).boxes
    assert [(box.parent, box.edge) for box in boxes[1:3]] == [(0, "≤ 32.5 g/L"), (0, "> 32.5 g/L or missing")]


@pytest.mark.parametrize(
    ("variable", "test", "branch", "words"),
    [
        ({"whole": True}, intervals(1, 4), 1, "x is 2 to 4"),
        ({"whole": True}, intervals(2.5, on_cut="upper"), 0, "x ≤ 2"),
        ({"whole": True, "unit": "10^9/L"}, intervals(400), 1, "x > 400 × 10⁹/L"),
        ({"flag": True}, intervals(0), 1, "x: yes"),
        ({"levels": ("mild", "moderate", "severe")}, intervals(0), 1, "x is moderate or severe"),
        (
            {"levels": ("a", "b", OTHER)},
            Categories(predictor=0, branches=(0, 1, 0)),
            0,
            "x is a or another category",
        ),
    ],
)
def test_branches_in_words(variable, test, branch, words):
    assert trees.branch_in_words(test, branch, Schema(predictors=(predictor("x", **variable),))) == words


def test_a_composite_in_words():
    items = tuple(
        predictor(code, item=code, family="baseline.panss - week2.panss") for code in ("P1", "P2", "G9")
    )
    words = trees.branch_in_words(
        AtLeast(predictors=(0, 1, 2), count=2, threshold=2), 1, Schema(predictors=items)
    )
    assert words == "at least 2 of P1, P2, G9 lower by 2 or more at week 2 than at baseline"
