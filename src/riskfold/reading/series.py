"""One column of a DataFrame that is handed to an estimator, where there is no study to settle a doubt.

Its cells mean what they would in a file. Small fits are repeated often, so each set of categories is read once.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from riskfold.core.errors import DataError
from riskfold.core.recipe import DataSettings, VariableSettings
from riskfold.core.types import Floats, Ints
from riskfold.reading.cells import FEW_TEXTS, Typed, as_categories, read_column

_NUMBERS = ("integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty")


def holds_numbers(column: pd.Series) -> bool:
    """Also where a `None` among them has made them objects. Categories are never numbers.

    Many texts that look like numbers are measurements, as when one `<5` made pandas read them as text. Texts
    that are all digits are codes: pandas leaves those as text only when it is told to.
    """
    if column.dtype.kind not in "fiubO":
        raise DataError(f"Column `{column.name}` holds {column.dtype} values. Turn it into a number first.")
    held = pd.api.types.infer_dtype(column)
    if held in _NUMBERS or held == "categorical":
        return held != "categorical"
    texts = column.array.unique()
    if len(texts) <= FEW_TEXTS or all(str(text).isdigit() for text in texts.dropna()):
        return False
    return _read(pd.Series(texts), VariableSettings()).kind == "number"


def numbers_of(column: pd.Series) -> Floats:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return np.asarray(column.array, dtype=np.float64)
    if column.dtype.kind in "fiub" or pd.api.types.infer_dtype(column) in _NUMBERS:
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    typed = _read(column, VariableSettings(type="number"))
    if typed.kind == "date" or column.dtype.kind == "m":
        raise DataError(f"Column `{column.name}` holds dates or times. Turn it into a number first.")
    if typed.doubts:
        row = min(int(doubt.which.argmax()) for doubt in typed.doubts)
        raise DataError(
            f"Column `{column.name}`, row {row + 1}: `{column.iloc[row]}` is text, and is not a number. "
            'Correct it, or make it NaN. If the column holds codes, use `.astype("category")`.'
        )
    return np.asarray(typed.values)


def categories_of(column: pd.Series, spellings: tuple[str, ...] = ()) -> tuple[Ints, tuple[str, ...], bool]:
    """Each row's index among the categories (-1 for none), the categories, and whether they are ordered.

    Texts are sorted. A category that is among `spellings`, however it is written, is spelt as there.
    """
    values = column.array
    if isinstance(values, pd.Categorical):
        codes, levels = _levels(spellings, False, *values.categories.tolist())
        return codes.take(values.codes), levels, bool(values.ordered)
    rows, distinct = values.factorize()
    codes, levels = _levels(spellings, True, *distinct.tolist())
    return codes.take(rows), levels, False


@lru_cache(maxsize=256, typed=True)
def _levels(spellings: tuple[str, ...], sort: bool, *categories: Any) -> tuple[Ints, tuple[str, ...]]:
    """Each category's index among the levels, with -1 last for pandas's code -1; and the levels."""
    variable = VariableSettings(type="nominal", labels={text: text for text in spellings})
    merged = as_categories(_read(pd.Series(categories, dtype=object), variable).values)
    codes, levels = pd.factorize(np.asarray(merged, dtype=object), sort=sort)
    return np.append(codes, -1), tuple(levels)


def _read(column: pd.Series, variable: VariableSettings) -> Typed:
    return read_column(column, variable, (), ".", DataSettings())
