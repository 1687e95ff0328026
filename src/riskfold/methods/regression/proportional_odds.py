"""The check of proportional odds: whether a predictor's effect differs between the thresholds.

It is Rao's score test against a model with a slope of its own at each threshold. That model is never fitted,
so the test does not fail where a rare level would separate it.
"""

from typing import NamedTuple

import numpy as np

from riskfold.core.cohort import Cohort
from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import Chart, Exhibit, Note, Panel
from riskfold.core.text import listed
from riskfold.core.types import Floats
from riskfold.kernels.newton import independent_columns
from riskfold.methods.exhibits.coefficients import contrast_in_words
from riskfold.methods.families import family_of
from riskfold.methods.regression.inference import Test, table_of_tests, terms_by_title
from riskfold.metrics.proportions import Z95
from riskfold.modelfile.design import Design
from riskfold.modelfile.levels import ProportionalOdds
from riskfold.outcomes import Binary, Ordinal
from riskfold.outcomes.exhibits.tables import series_of

#: Below this, after Bonferroni's adjustment for the number of predictors, a difference is warned of.
ALPHA = 0.05
#: The most slopes, over all thresholds, that are tested or drawn.
_MOST_SLOPES, _MOST_PANELS = 3_000, 12


class ThresholdScores(NamedTuple):
    """At the proportional odds estimate, for a model with its own slopes and intercept at each threshold."""

    #: (thresholds, columns + 1), with the intercept last.
    score: Floats
    #: The expected information, with both of those axes twice.
    information: Floats

    @classmethod
    def of(cls, outcome: Ordinal, z: Floats) -> "ThresholdScores":
        family = family_of(outcome)
        slopes, intercepts = family.split(family.maximum(z).coefficients)
        chances = np.maximum(
            ProportionalOdds(intercepts=intercepts).predict(slopes @ z.T, z, None).value, 1e-12
        )
        below = np.cumsum(chances, axis=1)[:, :-1]
        density = below * (1 - below)
        own = (np.arange(chances.shape[1]) == outcome.codes[:, None]) / chances
        columns, count = np.column_stack([z, np.ones(len(z))]), len(intercepts)
        information = np.zeros((count, columns.shape[1]) * 2)
        for k in range(count):
            weight = density[:, k] ** 2 * (1 / chances[:, k] + 1 / chances[:, k + 1])
            information[k, :, k] = (columns.T * weight) @ columns
            if k:
                weight = -density[:, k - 1] * density[:, k] / chances[:, k]
                information[k, :, k - 1] = information[k - 1, :, k] = (columns.T * weight) @ columns
        return cls((density * np.diff(own, axis=1)).T @ columns, information)

    def test(self, columns: list[int]) -> Test:
        """That these columns' slopes are the same at all thresholds, given that the others' are."""
        count, width = self.score.shape
        free = np.array([k * width + c for c in (width - 1, *columns) for k in range(count)])
        flat = self.information.reshape(count * width, -1)
        common = self.information.sum(axis=0)[:-1].reshape(width - 1, -1)
        # The shared slopes, then the intercepts, then the slopes at each threshold.
        whole = np.block(
            [
                [self.information.sum(axis=(0, 2))[:-1, :-1], common[:, free]],
                [common[:, free].T, flat[np.ix_(free, free)]],
            ]
        )
        score = np.append(self.score.sum(axis=0)[:-1], self.score.ravel()[free])
        kept = independent_columns(whole)
        whitened = np.linalg.solve(np.linalg.cholesky(whole[np.ix_(kept, kept)]), score[kept])
        added = whitened[kept >= width - 1 + count]
        return Test.of(float(added @ added), len(added))


def check_exhibits(design: Design, train: Cohort) -> list[Exhibit]:
    outcome = train.outcome_as(Ordinal)
    if len(outcome.parts) < 2 or not 0 < len(design.source) * len(outcome.parts) <= _MOST_SLOPES:
        return []
    z = design.matrix(train.sources)
    scores = ThresholdScores.of(outcome, z)
    terms = terms_by_title(design, train.schema)
    tests = {title: scores.test(columns) for title, columns in terms.items()}
    overall = [("All predictors", scores.test(list(range(z.shape[1]))))] if len(terms) > 1 else []
    caption = (
        "Score tests that a predictor has the same odds ratio at every threshold between levels. A small "
        "p-value says that it does not. With rare levels, these tests reject too often."
    )
    table = table_of_tests("Check of proportional odds", caption, [*tests.items(), *overall])
    doubted = sorted(terms, key=lambda title: np.nan_to_num(tests[title].p, nan=1.0))
    failed = [title for title in doubted if tests[title].p * len(tests) < ALPHA]
    note = Note(
        title="The odds are not proportional",
        caption=f"The effect of {listed(failed)} differs between the thresholds (p under {ALPHA:g}, adjusted "
        "for the number of predictors), so one odds ratio is only an average. Whether that harms the "
        "predictions shows in the calibration at each threshold, and in a comparison with a `multinomial` "
        "model.",
        warning=True,
    )
    drawn = [c for title in doubted for c in terms[title]][:_MOST_PANELS]
    return [*[note] * bool(failed), table, _ratios_by_threshold(design, train, z, drawn)]


def _ratios_by_threshold(design: Design, train: Cohort, z: Floats, drawn: list[int]) -> Chart:
    outcome = train.outcome_as(Ordinal)
    fits = [family_of(Binary((outcome.y > k).astype(np.float64))).maximum(z) for k in range(len(outcome.parts))]
    common, panels = family_of(outcome).maximum(z).coefficients, []
    for c in drawn:
        logs = [f.coefficients[c] + Z95 * np.sqrt(f.covariance[c, c]) * np.array([0, -1, 1]) for f in fits]
        ratios = [Estimate.of(*np.exp(np.clip(log / design.scale[c], -20, 20))) for log in logs]
        panels.append(
            Panel(
                title=", ".join(contrast_in_words(design, c, train.schema)),
                y_label="Odds ratio",
                series=(series_of("", range(len(fits)), ratios),),
                categories=outcome.parts,
                horizontal=True,
                log_y=True,
                reference=float(np.exp(np.clip(common[c] / design.scale[c], -20, 20))),
            )
        )
    caption = (
        "Each point is from a logistic regression at one threshold, with its 95% interval. Under proportional "
        "odds they all lie near the line, which is the common odds ratio. The most doubtful come first."
    )
    return Chart(
        title="Odds ratios at each threshold", caption=caption, panels=tuple(panels), supplementary=True
    )
