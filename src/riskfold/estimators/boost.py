"""Boosted beta regression as a scikit-learn estimator."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning

from riskfold.core.errors import DataError, StudyError
from riskfold.core.privacy import round_outward
from riskfold.core.types import Floats
from riskfold.estimators.base import CohortEstimator, inner_plan
from riskfold.estimators.parameters import check_count, settings_of
from riskfold.methods.boost.fitting import fit_boosted
from riskfold.methods.boost.notes import selected_by_parameter
from riskfold.methods.boost.settings import BoostSettings
from riskfold.modelfile.distributions import Distribution
from riskfold.outcomes import Score


@dataclass(eq=False, repr=False)
class BoostedBeta(RegressorMixin, CohortEstimator):
    """Predicts the whole distribution of a rating-scale score, by boosting its location and its scale.

    X may be a DataFrame with categories and missing values.

    Parameters
    ----------
    score_range : (low, high), optional
        The lowest and highest possible scores. Give it: without it the range is that of the training scores,
        and if most of those are fractions, they are taken as continuous in a range a little wider.
    likelihood : "interval", "midpoint", "upper_edge" or "continuous"
        How the beta family reads a score. The default is the exact probability of a whole score.
    family : "beta", "gaussian" or "negative_binomial"
        The distribution of the score.
    splines : bool
        Whether numeric predictors may have curved effects.
    max_iterations : int
        Inner validation chooses the number of iterations, from 0 to this.
    iterations : int
        A fixed number of iterations, in place of that choice.
    step : float
        The share of the best learner's fit that each iteration adds.
    inner_folds : int
        The number of folds in inner validation.
    random_state : int
        Seeds those folds.

    Attributes
    ----------
    iterations_ : int
        The number of iterations in the fitted model.
    inner_loss_ : (max_iterations + 1,) array, or None
        The mean held-out negative log-likelihood after 0, 1, 2, ... iterations.
    training_loss_ : (iterations_ + 1,) array
        The same on the training patients.
    model_
        The fitted model, as a model file stores it.
    """

    score_range: tuple[float, float] | None = None
    _: KW_ONLY
    likelihood: str = "interval"
    family: str = "beta"
    splines: bool = True
    max_iterations: int = 1000
    iterations: int | None = None
    step: float = 0.1
    inner_folds: int = 10
    random_state: Any = 0

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the model. Rows with the same value in `groups` share inner folds."""
        settings, score = self._settings_and_score(self._target(y))
        cohort = self._training_cohort(X, score, groups)
        settings.check_scores(score)
        boosted = fit_boosted(settings, cohort, inner_plan(self.random_state, self.inner_folds))
        self.model_, self.iterations_, self.inner_loss_ = boosted.block, boosted.iterations, boosted.inner_loss
        self.training_loss_ = boosted.path.loss / len(cohort)
        if boosted.capped:
            message = (
                f"The held-out loss was still falling at {self.max_iterations:,} iterations. Raise "
                "`max_iterations`."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _settings_and_score(self, y: Floats) -> tuple[BoostSettings, Score]:
        settings = settings_of(self, BoostSettings)
        check_count("inner_folds", self.inner_folds)
        if self.score_range is not None:
            if np.shape(self.score_range) != (2,) or not self.score_range[0] < self.score_range[1]:
                raise StudyError(
                    "`score_range` must be the lowest and the highest possible score, as in (0, 60)."
                )
            return settings, Score(y, *map(float, self.score_range))
        if settings.family != "beta":
            return settings, Score(y)
        low, high = float(y.min()), float(y.max())
        if low == high:
            raise DataError(
                f"y has one value in its {len(y)} sample(s), which tells no range. Give `score_range`."
            )
        if settings.likelihood != "continuous" and np.mean(y % 1 == 0) > 0.5:
            return settings, Score(y, float(np.floor(low)), float(np.ceil(high)))
        margin = (high - low) / 20
        continuous = settings.model_copy(update={"likelihood": "continuous"})
        return continuous, Score(y, *round_outward(low - margin, high + margin))

    @property
    def selected_(self) -> pd.DataFrame:
        """Whether each predictor has a part in the location, and in the scale."""
        names = [predictor.name for predictor in self.schema_.predictors]
        return pd.DataFrame(selected_by_parameter(self.model_, len(names)).T, names, ["location", "scale"])

    def _distribution(self, X: Any) -> tuple[Distribution, Floats]:
        x = self._new_cohort(X).x
        z, response = self.model_.design.matrix(x), self.model_.response
        assert isinstance(response, Distribution)
        return response, self.model_.totals(z)

    def predict(self, X: Any) -> Floats:
        """The mean score."""
        response, sums = self._distribution(X)
        return response.predict(sums).value

    def predict_distribution(self, X: Any) -> pd.DataFrame:
        """The probability of every score: a row for each patient, and a column for each score."""
        response, sums = self._distribution(X)
        if response.scores is None:
            raise StudyError(
                "Only whole scores in a `score_range` have a probability each. Use `predict_quantile`."
            )
        return pd.DataFrame(response.predict(sums).probabilities, _index(X), response.scores.astype(np.int64))

    def predict_quantile(self, X: Any, level: float = 0.5) -> Floats:
        """The lowest score that a patient stays at or under with a chance of `level` or more."""
        response, sums = self._distribution(X)
        return response.quantile(sums, _share(level))

    def predict_interval(self, X: Any, level: float = 0.9) -> pd.DataFrame:
        """The central interval, ends included, that holds the score with a chance of `level` or more."""
        response, sums = self._distribution(X)
        tail = (1 - _share(level)) / 2
        ends = {"lower": response.quantile(sums, tail), "upper": response.quantile(sums, 1 - tail)}
        return pd.DataFrame(ends, _index(X))

    def predict_exceedance(self, X: Any, threshold: float) -> Floats:
        """The chance of a score above `threshold`."""
        response, sums = self._distribution(X)
        return 1 - response.at_most(sums, threshold)

    def predict_parameters(self, X: Any) -> pd.DataFrame:
        """The location in points, and the scale: sigma for a beta, the SD, or the negative binomial's size."""
        response, sums = self._distribution(X)
        return pd.DataFrame(response.natural(sums).T, _index(X), ["location", "scale"])


def _index(X: Any) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None


def _share(level: float) -> float:
    if not 0 < level < 1:
        raise StudyError(f"`level` must lie between 0 and 1, as 0.9 does; it is {level}.")
    return level
