"""CART as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from riskfold.core.types import Floats, Ints
from riskfold.estimators.base import BinaryClassifier, inner_plan
from riskfold.estimators.parameters import check_count, settings_of
from riskfold.methods.cart.export import branching, importances, label_leaves
from riskfold.methods.cart.grow import Grower
from riskfold.methods.cart.prune import grow_and_prune
from riskfold.methods.cart.settings import CartSettings
from riskfold.methods.trees import counted_node, rules_in_words


@dataclass(eq=False, repr=False)
class CartClassifier(BinaryClassifier):
    """A classification tree for two classes, with surrogate splits and composite rules.

    Columns may hold numbers, text or categories, and missing values. The second of `classes_` is the event.

    Parameters
    ----------
    cp : float, list of floats or None
        The share of the root's loss that a split must remove. Inner validation chooses among a list, or
        with None among all subtrees.
    prune : "brier" or "misclassification"
        The loss that pruning counts. The second is rpart's.
    standard_errors : float
        Inner validation takes the smallest tree within this many standard errors of the best.
    max_depth : int or None
        None means 30, or 4 with composites.
    min_parent : int
        The fewest patients in a node that is split.
    min_child : int
        The fewest patients in a branch.
    surrogates : int
        The most surrogate splits kept at a node.
    costs : dict or None
        "false_positive" and "false_negative", each 1 unless given.
    composites : dict, bool or None
        Also search rules of the form "at least k of these columns reach a threshold". Its keys are
        "groups" (lists of column names or positions; by default one, of all columns of ratings),
        "max_items", "thresholds" and "near_tie".
    band : (float, float) or None
        `predict_group` calls the leaves with a risk in this range "not predictable".
    labels : (str, str)
        What it calls those below and above.
    inner_folds : int
        The number of folds in inner validation.
    random_state : int, RandomState or None
        Seeds the inner folds.

    Attributes
    ----------
    tree_ : Tree
        The nodes, as a model file stores them.
    rules_ : tuple of str
        The leaves in words.
    cp_ : float
        The value of `cp` at which the tree was pruned.
    complexity_table_ : DataFrame
        A row for each subtree. Losses are shares of the root's.
    feature_importances_ : array of shape (features,)
        Shares of the Gini improvement, with credit for acting as a surrogate.
    """

    _order = "F"

    cp: float | Sequence[float] | None = None
    _: KW_ONLY
    prune: str = "brier"
    standard_errors: float = 1.0
    max_depth: int | None = None
    min_parent: int = 20
    min_child: int = 7
    surrogates: int = 5
    costs: Mapping[str, float] | None = None
    composites: Mapping[str, Any] | bool | None = None
    band: tuple[float, float] | None = None
    labels: tuple[str, str] = ("low risk", "high risk")
    inner_folds: int = 10
    random_state: Any = 0

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Grow and prune the tree. Rows with the same value of `groups` share an inner fold."""
        check_count("inner_folds", self.inner_folds)
        settings = settings_of(self, CartSettings, cp=np.asarray(self.cp).tolist())
        grower = Grower(self._training_cohort(X, self._binary_outcome(y), groups), settings)
        pruned = grow_and_prune(grower, inner_plan(self.random_state, self.inner_folds))
        nodes = [
            counted_node(len(node.rows), len(node.rows) - node.others, branching(node, grower))
            for node in pruned.nodes
        ]
        self._threshold = grower.costs.threshold
        self.tree_ = label_leaves(nodes, settings.band or (self._threshold, self._threshold), settings.labels)
        self._path = pruned.path
        self.cp_ = float(pruned.path.cp[pruned.path.chosen])
        importance = importances(pruned.nodes, grower)
        self.feature_importances_ = importance / (importance.sum() or 1.0)
        return self

    @property
    def rules_(self) -> tuple[str, ...]:
        """Each leaf's conditions and risk, in words."""
        check_is_fitted(self)
        return rules_in_words(self.tree_, self.schema_)

    @property
    def complexity_table_(self) -> pd.DataFrame:
        """A row for each size to which the tree can be pruned, with its losses."""
        check_is_fitted(self)
        return pd.DataFrame({name: v for name, v in vars(self._path).items() if isinstance(v, np.ndarray)})

    def apply(self, X: Any) -> Ints:
        """Each row's leaf, as an index into `tree_.nodes`."""
        x = self._new_cohort(X).x
        return self.tree_.leaves(x)

    def predict_proba(self, X: Any) -> Floats:
        """(rows, 2): each class's share of the training patients in the row's leaf."""
        leaf = self.apply(X)
        risk = np.array([node.risk.estimate for node in self.tree_.nodes])[leaf]
        return np.column_stack([1 - risk, risk])

    def predict(self, X: Any) -> Any:
        """The class with the lower expected cost."""
        event = self.predict_proba(X)[:, 1] > self._threshold
        return self.classes_[event.astype(np.int64)]

    def predict_group(self, X: Any) -> Any:
        """For each row: one of `labels` or, inside `band`, "not predictable"."""
        leaf = self.apply(X)
        return np.array([self.tree_.groups[node.group or 0].label for node in self.tree_.nodes])[leaf]
