"""Every value that cannot be meant, in all columns of a table, with the line that settles it."""

import numpy as np
import pandas as pd

from riskfold.cohort.columns import DATE, TIME
from riskfold.cohort.medication import LABELS
from riskfold.cohort.ratings import out_of_range, outside
from riskfold.cohort.suspects import (
    SLIP_RATIO,
    Suspects,
    is_usual_code,
    may_hold_suspects,
    suspect_dates,
    suspect_values,
)
from riskfold.cohort.terms import declared_variable
from riskfold.core.blocks import for_each
from riskfold.core.privacy import round_outward
from riskfold.core.recipe import UNDECLARED, Recipe, Scale
from riskfold.core.text import listed
from riskfold.core.types import Floats, Ints
from riskfold.expressions.evaluator import Column
from riskfold.reading.cells import Kind, label
from riskfold.reading.sheet import fold
from riskfold.reading.table import ID, Log, TypedTable
from riskfold.reading.toml_text import setting
from riskfold.scales.catalogue import ranges
from riskfold.scales.units import analytes_named, in_stated_unit, readings

_ROWS_SHOWN = 5


def suspects_of(name: str, values: Column, kind: Kind, unit: str = "") -> Suspects:
    """A column's codes and slips. What is possible for a laboratory test outranks what its other values say."""
    if isinstance(values, pd.Categorical) or kind == "flag":
        return Suspects()
    if kind == "date":
        return suspect_dates(values)
    found = suspect_values(values, fold(name))
    stated = in_stated_unit(name, unit)
    tests = [stated] if stated else readings(name, values[~np.isin(values, found.codes)])
    if not (limits := [test.range for test in tests if test.range]):
        return found
    impossible = min((outside(values, pair) for pair in limits), key=len)
    # One result of a few times the next is what a sick patient has, even if it happens to be 999.
    highest = np.fmax.reduce(values[~np.isin(values, found.codes)])
    alone = [code for code in found.codes if highest < code < 4 * highest and (values == code).sum() == 1]
    codes = sorted(
        {*found.codes}.difference(alone).union(filter(is_usual_code, np.unique(values[impossible]).tolist()))
    )
    return Suspects(tuple(codes), tuple(value for value in _apart(values, impossible) if value not in codes))


def _apart(values: Floats, rows: Ints) -> list[float]:
    """The values in `rows`, if too far from the others to be the end of a long tail."""
    others, doubted = np.delete(values, rows), np.unique(values[rows])
    low, high = np.fmin.reduce(others, initial=np.inf), np.fmax.reduce(others, initial=-np.inf)
    return doubted[(doubted < low / SLIP_RATIO) | (doubted > high * SLIP_RATIO)].tolist()


def missing_codes(name: str, values: Column, kind: Kind, ids: Column | None = None) -> list[float | str]:
    """What to list under `missing` for a column: numbers, or dates as 1900-01-01."""
    return [_written(code, kind) for code in _suspects_among_patients(name, values, kind, "", ids).codes]


def check_values(table: TypedTable, recipe: Recipe, scales: list[Scale], log: Log) -> None:
    """Log a fault for each column that holds such values. A scale checks its own items."""
    declared = {fold(name): settings for name, settings in recipe.variables.items()}
    missing = {fold(name): codes for name, codes in recipe.data.missing.items()}
    bounded = {fold(name) for scale in scales for name in ranges(scale)} | {TIME, DATE, *LABELS}
    numbers = {key: values for key, values in table.columns.items() if isinstance(values, np.ndarray)}
    doubtful = for_each(may_hold_suspects, list(numbers.values()))
    for (key, values), doubt in zip(numbers.items(), doubtful, strict=True):
        if not (doubt or key in declared or table.kinds[key] == "date" or analytes_named(table.names[key])):
            continue
        settings = declared.get(key, UNDECLARED)
        codes = missing.get(key, missing.get(fold(table.files[0].headings.get(key, ""))))
        variable = declared_variable(table.names[key], settings)
        if variable.range and len(rows := outside(values, variable.range)):
            log.fault(key, table.complaint(rows, key, out_of_range(variable, values[rows[0]])))
        elif not (settings.range or key in bounded or codes == ()):
            name, kind = table.names[key], table.kinds[key]
            found = _suspects_among_patients(name, values, kind, settings.unit, table.columns.get(ID))
            if found.codes:
                log.fault(key, _about_codes(table, key, values, found.codes, codes or ()))
            if found.slips:
                log.fault(key, _about_slips(table, key, values, found))


def _suspects_among_patients(name: str, values: Column, kind: Kind, unit: str, ids: Column | None) -> Suspects:
    """A value that is repeated at each of a patient's visits is evidence only once."""
    found = suspects_of(name, values, kind, unit)
    if found.codes and isinstance(ids, pd.Categorical) and len(ids.categories) < len(ids):
        repeated = pd.DataFrame({"patient": ids.codes, "value": values}).drop_duplicates()
        if repeated["patient"].is_unique:
            return suspects_of(name, repeated["value"].to_numpy(), kind, unit)
    return found


def _about_codes(
    table: TypedTable, key: str, values: Floats, codes: tuple[float, ...], declared: tuple[float | str, ...]
) -> str:
    written = [_written(code, table.kinds[key]) for code in codes]
    line = setting("missing", {table.names[key]: [*declared, *written]})
    looks = "looks like a code" if len(codes) == 1 else "look like codes"
    return (
        f"{_places(table, key, np.flatnonzero(np.isin(values, codes)))}: {_shown(written)} {looks} for a "
        f"missing value. Under [data], add `{line}`. {_if_real(table, key, values)}"
    )


def _about_slips(table: TypedTable, key: str, values: Floats, found: Suspects) -> str:
    kind = table.kinds[key]
    rows = np.flatnonzero(np.isin(values, found.slips))
    others = values[~np.isin(values, (*found.slips, *found.codes))]
    low, high = (label(_written(end, kind)) for end in (np.nanmin(others), np.nanmax(others)))
    written = [_written(value, kind) for value in pd.unique(values[rows])[: _ROWS_SHOWN + 1].tolist()]
    cause = "The year may be mistyped" if kind == "date" else "A digit may have slipped, or the unit may differ"
    return (
        f"{_places(table, key, rows)}: {_shown(written)} {'is' if len(written) == 1 else 'are'} far from the "
        f"other values, which run from {low} to {high}. {cause}: correct the file. "
        f"{_if_real(table, key, values)}"
    )


def _if_real(table: TypedTable, key: str, values: Floats) -> str:
    name = table.names[key]
    if table.kinds[key] == "date":
        return f"If every date is real, say so with `{setting('missing', {name: []})}`."
    limits = round_outward(float(np.nanmin(values)), float(np.nanmax(values)))
    return f"If every value is real, add `{setting(name, {'range': limits})}` under [variables]."


def _places(table: TypedTable, key: str, rows: Ints) -> str:
    """The first cell's file, row and column, and the next few rows of that file."""
    same_file = rows[table.file[rows] == table.file[rows[0]]]
    more = [str(row) for row in table.row[same_file[1:_ROWS_SHOWN]]]
    if rest := len(rows) - len(more) - 1:
        more.append(f"{rest:,} more")
    also = f" (also in row{'s' if len(more) > 1 else ''} {listed(more)})" if len(same_file) > 1 else ""
    return table.place(rows[0], key) + (also or (f" (and in {rest:,} of other files' rows)" if rest else ""))


def _shown(values: list[float | str]) -> str:
    return listed(
        [f"`{label(value)}`" for value in values[:_ROWS_SHOWN]] + ["others"] * (len(values) > _ROWS_SHOWN)
    )


def _written(value: float, kind: Kind) -> float | str:
    return str(np.datetime64(int(value), "D")) if kind == "date" else value
