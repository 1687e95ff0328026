"""CHAID as a scikit-learn classifier."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from riskfold.core.types import Floats, Ints
from riskfold.estimators.base import CohortEstimator
from riskfold.estimators.parameters import settings_of
from riskfold.methods.chaid.growing import grow
from riskfold.methods.chaid.settings import Growth
from riskfold.methods.trees import nodes_in_words
from riskfold.modelfile.tree import predictors_of, route
from riskfold.outcomes import Score


@dataclass(eq=False, repr=False, kw_only=True)
class ChaidClassifier(ClassifierMixin, CohortEstimator):
    """A tree that splits many ways by chi-square tests, for any number of classes.

    In a DataFrame, text and categories are nominal, and ordered categories ordinal. Missing values are a
    category of their own. A patient for whom a node has no branch follows its largest.

    Parameters
    ----------
    exhaustive
        Exhaustive CHAID, which tries every stage of merging and ignores `alpha_merge`.
    adjust_across
        Also divide `alpha_split` by the number of predictors. SPSS does not.
    alpha_split
        The largest Bonferroni-adjusted p-value of a split.
    alpha_merge
        Categories merge while the p-value of a pair is above this.
    max_depth
        The most splits between the root and a leaf.
    min_parent
        The fewest patients in a node that splits. By default twice `min_child`.
    min_child
        The fewest patients in a branch. By default a fortieth of all, from 5 to 50.
    min_events
        A node with fewer patients of the last of `classes_` is not split.
    bins
        A number with more distinct values is divided by rank into at most this many intervals.

    Attributes
    ----------
    classes_
        Array of shape (classes,)
    nodes_
        DataFrame with a row for each node, numbered by depth and from left to right.
    """

    _order: ClassVar[Literal["C", "F"]] = "F"

    exhaustive: bool = True
    adjust_across: bool = True
    alpha_split: float = 0.05
    alpha_merge: float = 0.05
    max_depth: int = 3
    min_parent: int | None = None
    min_child: int | None = None
    min_events: int = 0
    bins: int = 10

    def fit(self, X: Any, y: Any) -> Self:
        """Grow the tree. `X` has a row for each patient, and `y` holds their classes."""
        growth = settings_of(self, Growth)
        y = self._target(y, dtype=None)
        if y.dtype.kind not in "iub":
            check_classification_targets(y)
        codes, self.classes_ = pd.factorize(y, sort=True)
        self.classes_ = self.classes_.astype(y.dtype)
        cohort = self._training_cohort(X, Score(codes.astype(np.float64)))
        self.tree_ = grow(cohort.x, cohort.schema.predictors, codes, len(self.classes_), growth)
        return self

    def apply(self, X: Any) -> Ints:
        """Each patient's leaf, as a row of `nodes_`."""
        x = self._new_cohort(X).x
        return route(self.tree_.branchings, x)

    def predict_proba(self, X: Any) -> Floats:
        """The shares of the classes in each patient's leaf, of shape (patients, classes)."""
        leaves, counts = self.apply(X), self.tree_.counts
        return (counts / counts.sum(axis=1, keepdims=True))[leaves]

    def predict(self, X: Any) -> Any:
        """The most common class in each patient's leaf."""
        leaves = self.apply(X)
        return self.classes_[self.tree_.counts.argmax(axis=1)][leaves]

    @property
    def nodes_(self) -> pd.DataFrame:
        """A row for each node, with its conditions, its patients and the test behind its split."""
        check_is_fitted(self, "tree_")
        branchings, counts, tests, _ = self.tree_
        rows: list[dict[str, Any]] = [{"parent": -1} for _ in branchings]
        for index, conditions in nodes_in_words(branchings, self.schema_):
            rows[index] |= {"conditions": conditions, "patients": counts[index].sum()}
            rows[index] |= {f"n[{label}]": n for label, n in zip(self.classes_, counts[index], strict=True)}
            for child in branchings[index].children:
                rows[child]["parent"] = index
        for index, (statistic, df, log_p) in tests.items():
            name = self.schema_.predictors[predictors_of(branchings[index].tests[0])[0]].name
            rows[index] |= {"split_on": name, "chi2": statistic, "df": df, "adjusted_p": math.exp(log_p)}
        columns = dict.fromkeys([*rows[0], "split_on", "chi2", "df", "adjusted_p"])
        return pd.DataFrame(rows, columns=list(columns))
