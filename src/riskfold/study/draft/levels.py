"""Columns that could be an outcome in categories."""

import numpy as np

from riskfold.cohort.levels import as_text, found_levels, outcome_codes
from riskfold.core.errors import RiskfoldError
from riskfold.core.recipe import Kind
from riskfold.outcomes import Nominal, Ordinal
from riskfold.reading.cells import categories
from riskfold.reading.orders import natural_order
from riskfold.reading.toml_text import setting
from riskfold.reading.words import has
from riskfold.study.draft import headings
from riskfold.study.draft.columns import Column

_MOST_LEVELS = 10
#: Scales of outcome: the Rankin scale, the Glasgow outcome scales, cerebral performance, and Clavien-Dindo.
_SCALES = r"mrs|rankin|gose?|cpc|clavien\w*"
_AT_THE_START = r"admission|adm|admit|premorbid|prestroke|entry|before"
#: These may as well be predictors, so they count only in the last column.
_GRADINGS = r"grade|stage|severity|disability|disposition|destination|diagnosis|subtype"
#: A status tells how follow-up ended, and its values are no levels.
_STATUS = r"(fu)?stat(us)?|events?|cens\w*|cnsr"
_FOLLOW_UP = r"alive|living|lost|censored|withdr\w*"


def has_levels(column: Column) -> bool:
    if column.repeated or column.typed.doubts or has(column.name, _STATUS):
        return False
    if not 3 <= column.distinct <= min(_MOST_LEVELS, len(column.known) / 5):
        return False
    if column.kind == "text":
        return not any(has(text, _FOLLOW_UP) for text in column.known.unique())
    return column.is_whole


def names_levels(column: Column, last: bool) -> bool:
    """Whether its heading says that it is an outcome."""
    if headings.names_past(column.name) or has(column.name, _AT_THE_START):
        return False
    graded = has(column.name, _SCALES) or (last and has(column.name, _GRADINGS))
    return graded or (headings.event_likelihood(column.name) > 0 and not headings.names_death(column.name))


def level_lines(column: Column, comment: str) -> tuple[Kind, list[str]]:
    """The kind of outcome, and its lines in the study file."""
    if column.kind == "text":
        codes, texts = column.known.factorize()
        values = categories(codes, list(map(str, texts)))
        ordered = natural_order(values.categories.tolist()) is not None
    else:
        values = as_text(column.known.to_numpy(float), flag=False)
        ordered = not headings.names_categories(column.name)
    kind = Ordinal if ordered else Nominal
    lines = [setting("value", column.text, comment)]
    try:
        levels = found_levels(values, np.arange(len(values)), ordered, column.name)
    except RiskfoldError:
        return kind.kind, lines  # The run asks about the doubtful value.
    merged = kind(outcome_codes(values, levels), levels).without_rare_levels()
    remark = (
        'from the lowest to the highest; if they have no order, set type = "nominal"'
        if ordered
        else 'if they have an order, list them in it and set type = "ordinal"'
    )
    remark += "; a level of under five patients is merged" * (len(merged) < len(levels))
    return kind.kind, [*lines, setting("levels", merged, remark)] if len(merged) > 1 else lines
