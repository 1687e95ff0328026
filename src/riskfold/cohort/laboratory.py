"""The units of laboratory values: those that files state, and those that the values themselves betray."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskfold.core.recipe import VariableSettings
from riskfold.core.schema import Variable
from riskfold.core.types import Floats
from riskfold.reading.cells import categories
from riskfold.reading.sheet import fold
from riskfold.reading.table import Log, TypedTable, present
from riskfold.scales.units import analytes_named, conversion, in_evident_unit, in_stated_unit

_UNIT_IN_HEADING = re.compile(r"(.+?)\s*[(\[](.+)[)\]]")
#: Quartiles of fewer values are not kept.
_ENOUGH = 20


def units_in_headings(headings: Collection[str]) -> dict[str, tuple[str, str]]:
    """By heading such as `Albumin (g/dL)`: the name and the unit, unless two columns share the name."""
    matches = filter(None, map(_UNIT_IN_HEADING.fullmatch, headings))
    found = {match[0]: (match[1], match[2]) for match in matches if in_stated_unit(match[1], match[2])}
    uses = Counter(fold(found[heading][0] if heading in found else heading) for heading in headings)
    return {heading: (name, unit) for heading, (name, unit) in found.items() if uses[fold(name)] == 1}


class StatedUnits:
    """Brings each laboratory test to one unit in all of a cohort's files, where they state their own."""

    def __init__(self, variables: dict[str, VariableSettings], log: Log) -> None:
        self._variables, self._log = variables, log
        #: By key: the unit after conversion.
        self.units: dict[str, str] = {}

    def convert(self, table: TypedTable, headed: dict[str, str]) -> None:
        """`headed` holds the units in headings, by key. Others are in a column such as `albumin_unit`."""
        for key, values in list(table.columns.items()):
            measured = key.removesuffix("_uln")
            stated = table.columns.get(f"{measured}_unit")
            if unit := headed.get(key) or headed.get(measured):
                stated = categories(np.zeros(len(table), dtype=np.int64), [unit])
            if isinstance(stated, pd.Categorical) and isinstance(values, np.ndarray) and analytes_named(key):
                self._convert(table, key, values, stated)

    def _convert(self, table: TypedTable, key: str, values: Floats, stated: pd.Categorical) -> None:
        used = stated[present(values)].value_counts().sort_values(ascending=False, kind="stable")
        units = list(used.index[used > 0])
        if (target := self._target(key, units)) is None:
            if len(units) == 1 and not self._variables.get(key, VariableSettings()).unit:
                self.units[key] = units[0]
            return
        factors = np.array([*(conversion(target, unit) or np.nan for unit in stated.categories), 1.0])
        factors = factors[stated.codes]
        if len(unknown := np.flatnonzero(np.isnan(factors) & present(values))):
            message = f"is not a known unit. Use {', '.join([target.unit, *target.other_units])}"
            self._log.fault(key, table.complaint(unknown, key, message, stated[unknown[0]]))
        table.columns[key] = np.round(values * factors, 10)
        self.units[key] = target.unit

    def _target(self, key: str, units: list[str]) -> Variable | None:
        """The test in the study's unit; or else its standard one, an earlier file's, or the commonest here."""
        declared = self._variables.get(key.removesuffix("_uln"), VariableSettings()).unit
        standard = [test.variable.unit for test in analytes_named(key) if test.standard]
        wanted = [declared, *standard, self.units.get(key, ""), *units]
        return next(filter(None, (in_stated_unit(key, unit) for unit in wanted)), None)


def as_measured(variable: Variable, key: str, values: Floats) -> Variable:
    """A laboratory value with what a model must keep to tell the unit of later patients' values."""
    if not analytes_named(key):
        return variable
    if not variable.unit and (test := in_evident_unit(key, values)):
        found = {"unit": test.unit, "other_units": test.other_units, "range": variable.range or test.range}
        variable = variable.model_copy(update=found)
    if len(positive := values[values > 0]) < _ENOUGH:
        return variable
    low, high = (float(f"{quartile:.2g}") for quartile in np.quantile(positive, [0.25, 0.75]))
    return variable.model_copy(update={"quartiles": (low, high)})


@dataclass(frozen=True)
class Mismatch:
    """Values that seem to be in `unit`, for a model in `expected`."""

    unit: str
    expected: str
    #: Whether chance, or sicker patients, can hardly explain it.
    certain: bool

    def message(self, variable: Variable, name: str) -> str:
        if not self.certain:
            return (
                f"`{name}` is taken to be in {variable.unit or 'the unit of the model'}, though its values are "
                f"more usual in {self.unit}. To say which, head the column as in `{name} ({self.expected})`."
            )
        remedy = f"head the column `{name} ({self.unit})`" if variable.unit else "convert them"
        return (
            f"The values of `{name}` look like {self.unit}, and those of the model's patients "
            f"{'are in' if variable.unit else 'like'} {self.expected}. If so, {remedy}. If they are in "
            f"{self.expected}, head it `{name} ({self.expected})`."
        )


def unit_mismatch(variable: Variable, key: str, values: Floats, stated: str) -> Mismatch | None:
    """Whether other patients' values fit the model's better in another unit, which their file leaves open.

    Their median is compared with that of the model's patients, as logarithms. Besides chance, a cohort may
    differ from another by half a standard deviation.
    """
    if not (variable.quartiles and (tests := analytes_named(key))) or (stated and variable.unit):
        return None
    if variable.unit:
        factors = {(unit, variable.unit): factor for unit, factor in variable.other_units.items()}
    else:
        known = tests[0].factors
        possible = [unit for unit in known if not stated or conversion(Variable(name=key, unit=unit), stated)]
        factors = {(unit, own): known[unit] / known[own] for unit in possible for own in known}
    if not (len(positive := values[values > 0]) and factors):
        return None
    low, high = np.log(variable.quartiles)
    error = max((high - low) / 1.35, 0.05) * np.sqrt(np.pi / 2 / len(positive) + 0.25)
    shift = np.log(np.median(positive)) - (low + high) / 2
    units = min(factors, key=lambda units: abs(shift + np.log(factors[units])))
    as_given, converted = abs(shift) / error, abs(shift + np.log(factors[units])) / error
    if converted >= as_given or as_given < 1.5:
        return None
    return Mismatch(*units, certain=bool(as_given > 2.5 and as_given**2 - converted**2 > 6))
