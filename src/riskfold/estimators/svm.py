"""The `svm` method as a scikit-learn classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from riskfold.core.types import Floats
from riskfold.estimators.base import BinaryClassifier, inner_plan
from riskfold.estimators.parameters import check_count, settings_of
from riskfold.features.design import selected_predictors
from riskfold.methods.svm.method import COSTS, L1_RATIOS, PENALTIES, SvmMethod
from riskfold.methods.svm.search import Grid, search
from riskfold.modelfile.responses import expit


@dataclass(eq=False, repr=False)
class ElasticNetSVM(BinaryClassifier):
    """Imputation, standardising, elastic-net selection and a linear SVM, calibrated to risks.

    Parameters
    ----------
    l1_ratio : float or sequence of floats
        The elastic net's share of lasso: glmnet's alpha. Inner validation chooses among several.
    penalty : float or sequence of floats
        The elastic net's strength: glmnet's lambda.
    C : float or sequence of floats
        The SVM's cost of a margin error, as in `sklearn.svm.SVC`.
    inner_folds : int
        The folds of the cross-validation that chooses among the settings by AUC, and calibrates the scores.
    inner_repeats : int
        How often that cross-validation is done.
    random_state : int, RandomState or None
        Seeds those folds.
    balanced : bool
        Whether the SVM weighs both classes the same, as `class_weight="balanced"` does. Risks are calibrated
        to the cohort either way.

    Attributes
    ----------
    best_params_ : dict
        The settings that were chosen.
    best_score_ : float
        Their inner AUC. It was the best of many, so it overstates performance.
    support_ : array of shape (n_features_in_,)
        True for the predictors that the elastic net kept.
    columns_ : list of str
        The model's columns: a category has one for each level but the first, and a constant has none.
    coef_ : array of shape (1, len(columns_))
        Calibrated log odds per unit of each column.
    intercept_ : array of shape (1,)
        The log odds when every column is zero.
    imputation_converged_ : bool
        Whether the filling of blanks settled.
    """

    l1_ratio: float | Sequence[float] = L1_RATIOS
    penalty: float | Sequence[float] = PENALTIES
    C: float | Sequence[float] = COSTS
    inner_folds: int = 10
    inner_repeats: int = 1
    random_state: Any = 1
    balanced: bool = True

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the pipeline. Rows with the same value of `groups`, as one patient's, share an inner fold."""
        settings = {name: np.ravel(getattr(self, name)).tolist() for name in Grid._fields}
        method = settings_of(self, SvmMethod, **settings)
        check_count("inner_folds", self.inner_folds)
        check_count("inner_repeats", self.inner_repeats, least=1)
        cohort = self._training_cohort(X, self._binary_outcome(y), groups)
        inner = inner_plan(self.random_state, self.inner_folds, self.inner_repeats)
        svm = search(cohort, inner, method.grid, method.balanced)
        design, log_odds = svm.block.design, svm.block.sums[0]
        self.block_ = svm.block
        choice = method.choice(svm)
        self.best_params_, self.best_score_ = choice.settings, choice.score
        self.support_ = np.isin(np.arange(self.n_features_in_), selected_predictors(design, svm.screening))
        self.columns_ = design.names(self.schema_)
        self.coef_ = (log_odds.slopes / design.scale)[None]
        self.intercept_ = log_odds.intercept - self.coef_ @ design.centre
        self.imputation_converged_ = design.filling.converged
        return self

    def decision_function(self, X: Any) -> Floats:
        """The calibrated log odds of the second class."""
        x = self._new_cohort(X).x
        return self.block_.sums[0].value(self.block_.design.matrix(x))

    def predict_proba(self, X: Any) -> Floats:
        """The chance of each of the two classes, in the order of `classes_`."""
        return expit(np.outer(self.decision_function(X), [-1.0, 1.0]))
