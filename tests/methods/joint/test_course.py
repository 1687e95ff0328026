"""The default course is a line, unless a curve clearly predicts better."""

import numpy as np
import pandas as pd
import pytest

import riskfold
from benchmarks.dynamic_simulation import simulated_study
from benchmarks.joint import pbcseq
from benchmarks.joint_simulation import simulate
from riskfold import JointModel
from riskfold.core.errors import StudyError
from riskfold.core.splits import Resampling
from riskfold.methods.dynamic.held_out import HeldOut
from riskfold.methods.joint.course import clearly_better
from riskfold.outcomes import Survival
from riskfold.study.plan import make_plan
from riskfold.study.settings import load_study


def ratings_study(**settings):
    content = simulated_study(1, 400)
    return content | {"models": {"joint": content["models"]["joint"] | settings}}


@pytest.mark.parametrize(
    ("settings", "terms"),
    [({}, 3), ({"knots": [10, 20, 50]}, 4), ({"trajectory": "linear"}, 2), ({"recalibrate": False}, 2)],
)
def test_ratings_that_level_off_get_a_curve_unless_the_study_says_otherwise(settings, terms):
    job = make_plan(load_study(ratings_study(**settings))).outcomes[0].models["joint"].job
    assert job.candidates[0].fit(job.cohort, Resampling()).block.trajectory.shape[1] == terms


def test_the_report_says_so_among_candidates_too(tmp_path):
    riskfold.run(ratings_study(association=["value", "average"]), tmp_path, jobs=1, progress=False)
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "course is a smooth curve" in report and "5 of 5 took the curve" in report


def test_straight_courses_and_a_bend_that_predicts_nothing_keep_the_line():
    assert JointModel("y", inference="laplace").fit(*simulate(1, 1000)).trajectory_ == "linear"
    model = JointModel("y", ["age", "female"], visit_time="years", inference="laplace").fit(*pbcseq())
    assert model.trajectory_ == "linear" and "marker.time" in model.parameters_.index


def test_auto_is_no_candidate():
    with pytest.raises(StudyError, match="makes its own choice"):
        JointModel("y", trajectory=["auto", "spline"]).fit(pd.DataFrame(), pd.DataFrame())


def test_gains_are_falls_in_squared_error_and_a_failed_fold_forfeits_them():
    outcome = Survival(np.array([0.5, 0.6, 2.0, 3.0]), np.array([True, True, False, False]), (1.0,))
    line, curve, failed = (
        HeldOut(outcome, np.zeros(1), np.ones(1), np.reshape(risks, (4, 1, 1)), np.zeros(4, dtype=np.int64))
        for risks in ([0.5] * 4, [0.9, 0.8, 0.3, 0.5], [0.9, 0.8, 0.3, np.nan])
    )
    np.testing.assert_allclose(curve.gains_over(line), [0.24, 0.21, 0.16, 0])
    assert clearly_better(curve, line) and not clearly_better(line, curve) and not clearly_better(failed, line)
