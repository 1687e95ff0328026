"""What the scikit-learn estimators share: tables and arrays as cohorts, and the conventions of `fit`."""

from functools import lru_cache
from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from riskfold.core.cohort import Cohort, level_codes
from riskfold.core.errors import DataError
from riskfold.core.schema import Predictor, Schema
from riskfold.core.splits import Resampling
from riskfold.core.types import Floats
from riskfold.outcomes import Binary, Outcome
from riskfold.reading.series import categories_of, holds_numbers, numbers_of

_Kind = tuple[Literal["number", "ordinal", "nominal"], tuple[str, ...]]
_NUMBER: _Kind = ("number", ())
#: NumPy's kinds of numbers.
_NUMERIC = "fiub"


def as_cohort(table: Any, schema: Schema | None = None, order: Literal["C", "F"] = "C") -> Cohort:
    """A DataFrame or an array as a cohort without an outcome, read for `schema` if one is given.

    Text and categories are nominal, and ordered categories ordinal. A category that the schema does not
    list counts as its pooled rare ones, or else as missing. `order` is the layout of the cohort's `x`.
    """
    if isinstance(table, pd.DataFrame):
        names = tuple(map(str, table.columns.tolist()))
        x, kinds = _from_frame(table, schema)
        x = np.asarray(x, order=order)
    else:
        x = check_array(table, dtype=np.float64, order=order, ensure_all_finite="allow-nan", input_name="X")
        names, kinds = tuple(f"x{j}" for j in range(x.shape[1])), (_NUMBER,) * x.shape[1]
    return Cohort(schema or _schema(names, kinds), x, np.arange(len(x)))


def _from_frame(frame: pd.DataFrame, schema: Schema | None) -> tuple[Floats, tuple[_Kind, ...]]:
    if 0 in frame.shape:
        raise DataError(f"X has {frame.shape[0]} rows and {frame.shape[1]} columns. It needs some of each.")
    held = {dtype.kind for dtype in frame.dtypes.tolist()}
    kinds = [_NUMBER] * frame.shape[1]
    if held <= set(_NUMERIC) and not (schema and any(p.type != "number" for p in schema.predictors)):
        x = frame.to_numpy(dtype=np.float64)
    else:
        x = np.empty(frame.shape, order="F")
        for j, (_, column) in enumerate(frame.items()):
            x[:, j], kinds[j] = _from_column(column, schema.predictors[j] if schema else None)
    if held & set("fO") and np.isinf(x).any():
        row, j = np.argwhere(np.isinf(x))[0]
        raise DataError(f"Column `{frame.columns[j]}`, row {row + 1}: infinity. Use NaN for a missing value.")
    return x, tuple(kinds)


def _from_column(column: pd.Series, known: Predictor | None) -> tuple[Floats, _Kind]:
    if holds_numbers(column) if known is None else known.type == "number":
        return numbers_of(column), _NUMBER
    codes, levels, ordered = categories_of(column, known.levels if known else ())
    indices = level_codes(levels, known.levels) if known else np.arange(len(levels))
    return np.append(indices, np.nan).take(codes), ("ordinal" if ordered else "nominal", levels)


def _refuse_gaps(name: str, values: Any) -> None:
    if (gaps := np.flatnonzero(pd.isna(values))).size:
        raise DataError(f"`{name}`, row {gaps[0] + 1}: the value is missing (NaN). Fill it, or drop the row.")


@lru_cache(maxsize=16)
def _schema(names: tuple[str, ...], kinds: tuple[_Kind, ...]) -> Schema:
    predictors = tuple(
        Predictor(name=name, expression=name, type=kind, levels=levels)
        for name, (kind, levels) in zip(names, kinds, strict=True)
    )
    return Schema(predictors=predictors)


class CohortEstimator(BaseEstimator):
    """`fit` starts with `_training_cohort`, and anything that predicts with `_new_cohort`."""

    schema_: Schema
    #: The layout of the training cohort: "F" suits a method that works column by column.
    _order: ClassVar[Literal["C", "F"]] = "C"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _training_cohort(self, X: Any, outcome: Outcome, groups: Any = None) -> Cohort:
        """Sets `schema_`, `n_features_in_` and `feature_names_in_`. Rows of one group share inner folds."""
        cohort = as_cohort(X, order=self._order)
        names = X.columns.tolist() if isinstance(X, pd.DataFrame) else None
        if names and set(map(type, names)) == {str} and len(set(names)) == len(names):
            # All that scikit-learn's check would do here, which costs a fifth of a small fit.
            self.feature_names_in_, self.n_features_in_ = np.array(names, dtype=object), len(names)
        else:
            validate_data(self, X if names else cohort.x, skip_check_array=True)
        keys = cohort.keys
        if groups is not None:
            _refuse_gaps("groups", groups := column_or_1d(groups))
            keys = np.unique(groups, return_inverse=True)[1]
        if not len(cohort) == len(outcome) == len(keys):
            raise DataError(f"X has {len(cohort)} rows, so y and any groups must have {len(cohort)} values.")
        cohort = Cohort(cohort.schema, cohort.x, keys, outcome).for_training()
        self.schema_ = cohort.schema
        return cohort

    def _new_cohort(self, X: Any) -> Cohort:
        check_is_fitted(self, "schema_")
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=False, skip_check_array=True)
            return as_cohort(X, self.schema_)
        cohort = as_cohort(X, self.schema_)
        validate_data(self, cohort.x, reset=False, skip_check_array=True)
        if any(predictor.levels for predictor in self.schema_.predictors):
            raise DataError("The model was fitted to a DataFrame with categories. Pass a DataFrame here too.")
        return cohort

    def _target(self, y: Any, dtype: Any = np.float64) -> Any:
        """`y` as one finite value per row."""
        if y is None:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if isinstance(y, pd.Series):
            y = y.to_numpy()
        # scikit-learn's checks cost as much as a small fit, so plain numbers skip them.
        if (
            type(y) is np.ndarray
            and y.ndim == 1
            and y.size
            and y.dtype.kind in _NUMERIC
            and np.isfinite(y).all()
        ):
            return y.astype(dtype or y.dtype)
        _refuse_gaps("y", y)
        return column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)


class BinaryClassifier(ClassifierMixin, CohortEstimator):
    """The second of `classes_` is the event. A subclass gives `fit` and `predict_proba`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _binary_outcome(self, y: Any) -> Binary:
        """Sets `classes_`."""
        y = self._target(y, dtype=None)
        classes = np.sort(pd.unique(y))
        if len(classes) > 2 or y.dtype.kind not in "iub":
            check_classification_targets(y)
        if len(classes) > 2:
            raise DataError(f"Only binary classification is supported. y has {len(classes)} classes.")
        if len(classes) < 2:
            raise DataError("y has only one class. A model needs patients with and without the event.")
        self.classes_ = classes
        return Binary((y == classes[1]).astype(np.float64))

    def predict(self, X: Any) -> Any:
        """The more likely class."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]


def inner_plan(random_state: Any, folds: int = 10, repeats: int = 1) -> Resampling:
    """The inner validation of an estimator's fit, seeded as scikit-learn's `random_state` is."""
    if not isinstance(random_state, Integral):
        random_state = check_random_state(random_state).randint(2**31)
    return Resampling(repeats, folds, (int(random_state),), final=True)
