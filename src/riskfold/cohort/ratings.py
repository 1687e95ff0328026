"""Checks on the values of rating scales and of declared variables."""

from functools import reduce

import numpy as np

from riskfold.core.recipe import Scale
from riskfold.core.schema import Variable
from riskfold.core.text import counted
from riskfold.core.types import Floats, Ints
from riskfold.reading.cells import label
from riskfold.reading.sheet import fold
from riskfold.reading.table import Log, TypedTable
from riskfold.reading.toml_text import setting
from riskfold.scales.catalogue import items_of, ranges, shorter_form


def outside(values: Floats, limits: tuple[float, float]) -> Ints:
    return np.flatnonzero((values < limits[0]) | (values > limits[1]))


def out_of_range(variable: Variable, value: float) -> str:
    """What to say of a value outside the variable's range."""
    low, high = variable.range or (-np.inf, np.inf)
    text = f"is outside the possible range, {low:g} to {high:g} {variable.unit}".rstrip()
    for unit, factor in variable.other_units.items():
        if low <= value * factor <= high:
            name = variable.name.removeprefix(f"{variable.timepoint}.")
            return f"{text}. If it is in {unit}, head the column `{name} ({unit})`, or declare its `unit`"
    return f"{text}. Correct it, or list it under `missing`"


def check_scale(table: TypedTable, scale: Scale, zero_based: bool, log: Log) -> None:
    """Check the scale's columns and bring them to its own coding, in place.

    A stored score is kept only for ratings with none of its items, since sums of some items are common.
    """
    limits = {fold(name): bounds for name, bounds in ranges(scale).items()}
    numbers = {key: v for key, v in table.columns.items() if key in limits and isinstance(v, np.ndarray)}
    scores = {fold(score): [fold(item.code) for item in items_of(scale, score)] for score in scale.scores}
    _check_form(table, scale, log)
    numbers |= _without_unassessed(numbers, scale, zero_based, log)
    for item in scale.items:
        key = fold(item.code)
        ways = [numbers[name] for name in map(fold, item.alternatives) if name in numbers]
        if ways and key not in numbers:
            numbers[key] = reduce(np.fmax, ways)
            table.put(key, item.code, numbers[key])

    wrong: dict[str, Ints] = {}
    for key in sorted(numbers, key=scores.__contains__):
        shift = limits[key][0] if zero_based else 0
        values = numbers[key] + shift if shift else numbers[key]
        if key in scores:
            items = [np.asarray(table.columns[item]) for item in scores[key] if item in numbers]
            values = _stored_score(table.names[key], values, items, len(scores[key]), log)
        if len(rows := outside(values, limits[key])):
            wrong[key] = rows
            values = values.copy()
            values[rows] = np.nan
        table.columns[key] = values
    if wrong:
        message = _wrong_codes(table, scale, numbers, wrong, zero_based)
        for key in wrong:
            log.fault(key, message)


def _check_form(table: TypedTable, scale: Scale, log: Log) -> None:
    if shorter := shorter_form(scale, [heading for file in table.files for heading in file.headings.values()]):
        log.errors.append(
            f"The files hold just the {len(shorter.items)} items of {shorter.label}, which {scale.label} "
            f'numbers differently. Set `scales = ["{shorter.name}"]`. If they are items of {scale.label}, add '
            f"an empty column `{scale.items[-1].code}`."
        )


def _without_unassessed(
    numbers: dict[str, Floats], scale: Scale, zero_based: bool, log: Log
) -> dict[str, Floats]:
    """The columns that hold the form's own code for an item that was not rated, with blanks in its place."""
    blanked, cells = {}, 0
    for item in scale.items:
        codes = [code for code in item.not_assessed if code or not zero_based]
        for key in map(fold, (item.code, *item.alternatives)):
            if codes and key in numbers and (coded := np.isin(numbers[key], codes)).any():
                blanked[key] = np.where(coded, np.nan, numbers[key])
                cells += int(coded.sum())
    if cells:
        log.notes.append(
            f'The code for "not assessed" is in {counted(cells, "cell")} of {scale.label or scale.name}, and '
            "counts as missing."
        )
    return blanked


def missing_setting(scale: Scale, codes: dict[str, list[float]]) -> dict[str, list[float]]:
    """The entries of `missing` that blank these codes, given by column, and no possible value of any other."""
    limits = ranges(scale).values()
    entries: dict[str, list[float]] = {}
    for column, own in codes.items():
        for code in own:
            possible = any(low <= code <= high for low, high in limits)
            listed = entries.setdefault(column if possible else scale.name, [])
            listed += [code] * (code not in listed)
    return entries


def _stored_score(name: str, stored: Floats, items: list[Floats], needed: int, log: Log) -> Floats:
    if len(items) < needed:
        return stored
    total = reduce(np.add, items)
    rated = ~np.isnan(reduce(np.fmax, items))
    if differing := (np.abs(stored - total) > 1e-6).sum():
        log.notes.append(
            f"The stored `{name}` differs from the sum of its items in {counted(differing, 'rating')}. The "
            "sum is used."
        )
    if partial := (rated & np.isnan(total) & ~np.isnan(stored)).sum():
        log.notes.append(
            f"`{name}` is stored for {counted(partial, 'rating')} with missing items. The stored value is not "
            "used."
        )
    return np.where(rated, np.nan, stored)


def _wrong_codes(
    table: TypedTable, scale: Scale, numbers: dict[str, Floats], wrong: dict[str, Ints], zero_based: bool
) -> str:
    key, rows = next(iter(wrong.items()))
    low, high = {fold(name): bounds for name, bounds in ranges(scale).items()}[key]
    low, high = (0, high - low) if zero_based else (low, high)
    codes = {
        table.names[name]: np.unique(numbers[name][where])[:6].tolist()
        for name, where in wrong.items()
        if any(name in file.headings for file in table.files)
    }
    line = setting("missing", {name: own[:6] for name, own in missing_setting(scale, codes).items()})
    cells = sum(map(len, wrong.values()))
    message = (
        f"{table.place(rows[0], key)}: `{label(numbers[key][rows[0]])}` is outside the range {low:g} to "
        f"{high:g} ({counted(cells, 'cell')} of this scale out of range). Correct it, or declare missing "
        f"codes: `{line}`."
    )
    bottom, top = scale.range
    if zero_based and any(top in own for own in codes.values()):
        message += f" If the items are coded {bottom:g} to {top:g}, take the scale out of `zero_based` instead."
    if any(0 in own for own in codes.values()) and bottom == 1:
        message += f' If the items are coded 0 to {top - 1:g}, set `zero_based = ["{scale.name}"]`.'
    return message
