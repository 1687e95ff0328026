"""The levels of an outcome in categories, and each patient's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from riskfold.core.errors import DataError, StudyError
from riskfold.core.recipe import MERGED
from riskfold.core.types import Floats, Ints
from riskfold.expressions.evaluator import Column
from riskfold.reading.cells import label
from riskfold.reading.orders import natural_order
from riskfold.reading.spellings import UNKNOWN, respelt
from riskfold.reading.toml_text import setting


def as_text(column: Column, flag: bool) -> pd.Categorical:
    """Numbers become ordered categories."""
    if isinstance(column, pd.Categorical):
        return column
    codes, numbers = pd.factorize(column, sort=True)
    texts = [("yes" if number else "no") if flag else label(round(number, 10)) for number in numbers]
    merged, distinct = pd.Index(texts, dtype=object).factorize()
    return pd.Categorical.from_codes(np.r_[merged, -1][codes], pd.Index(distinct), ordered=True)


def found_levels(column: pd.Categorical, rows: Ints, ordered: bool, name: str) -> tuple[str, ...]:
    """Those that the patients in `rows` have, where the study lists none."""
    texts: list[str] = column[rows].remove_unused_categories().categories.tolist()
    if doubtful := next(filter(UNKNOWN.fullmatch, texts), None):
        raise DataError(
            f"`{name}` holds `{doubtful}`, which looks like a code for a value that is not known. If it is, "
            f"list it for this column under `missing` in [data]. If it is a real level, add to the outcome: "
            f"{setting('levels', texts[:30])}."
        )
    order = texts if column.ordered else natural_order(texts)
    if order is None and ordered:
        raise StudyError(
            f"The order of the categories of `{name}` is not known. List them in the outcome from the lowest "
            f"up, by rearranging: {setting('levels', texts[:30])}. If they have "
            'no order, set type = "nominal".'
        )
    return tuple(order or texts)


def outcome_codes(column: pd.Categorical, levels: Sequence[str]) -> Floats:
    """Each patient's index into `levels`: NaN for a blank, and -1 for a value that is not among them."""
    meanings = {part.casefold(): level for level in levels for part in level.split(MERGED)}
    meanings |= {level.casefold(): level for level in levels}
    position = {level: index for index, level in enumerate(levels)}
    texts = respelt(column.categories.tolist(), meanings)
    return np.array([*(position.get(text, -1) for text in texts), np.nan])[column.codes]
