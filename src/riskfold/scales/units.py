"""Laboratory tests: what they are called, their units, and the values that are possible."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from riskfold.core.schema import Variable
from riskfold.core.types import Floats

_SPELLINGS = {
    "10^9/L": ("10e9/L", "GI/L", "THOU/uL", "K/uL", "10^3/uL", "10e3/uL", "10^3/mm3", "K/mm3", "/nL", "Gpt/L"),
    "/mm3": ("/uL", "per mm3", "cells/mm3", "cells/uL", "/cumm"),
    "U/L": ("IU/L", "units/L"),
    "µmol/L": ("micromol/L", "mcmol/L"),
    "µg/L": ("mcg/L",),
    "mg/dL": ("mg%", "mg/100mL"),
    "g/dL": ("g%", "gm/dL", "g/100mL"),
    "L/L": ("fraction of 1",),
}
_BEFORE_NAME = re.compile(r"^((serum|plasma|blood|s|total|fasting|baseline|base|bl|admission|preop|lab)_)+")
_AFTER_NAME = re.compile(r"(_(serum|total|baseline|base|bl|0|level|count|value|[mu]?(g|mol)_?d?l|i?u_?l))+$")
#: With fewer different values, a column holds grades and not measurements.
_FEWEST_VALUES = 6


@dataclass(frozen=True)
class Analyte:
    """One entry of laboratory.toml, which says what each field is. `variable` is in the first unit."""

    variable: Variable
    names: tuple[str, ...]
    median: tuple[float, float]
    stated: tuple[str, ...]
    standard: bool

    @property
    def factors(self) -> dict[str, float]:
        return {self.variable.unit: 1.0, **self.variable.other_units}


@cache
def analytes() -> dict[str, Analyte]:
    entries = tomllib.loads(Path(__file__).with_name("laboratory.toml").read_text(encoding="utf-8"))
    found = {}
    for name, entry in entries.items():
        (unit, _), *others = entry["units"].items()
        variable = Variable(
            name=name, label=entry["label"], unit=unit, other_units=dict(others), range=entry["possible"]
        )
        found[name] = Analyte(
            variable,
            (name, *entry.get("names", ())),
            tuple(entry["median"]),
            tuple(entry.get("stated", ())),
            entry.get("standard", False),
        )
    return found


def analyte(name: str) -> Variable:
    """A test in its first unit, with the values that are possible."""
    return analytes()[name].variable


@lru_cache(maxsize=16_384)
def analytes_named(column: str) -> tuple[Analyte, ...]:
    """The tests that a column such as `creat`, `Serum creatinine` or `creatinine_baseline` may hold."""
    whole = re.sub(r"[\W_]+", "_", column.casefold())
    stems = {whole, _AFTER_NAME.sub("", whole), _AFTER_NAME.sub("", _BEFORE_NAME.sub("", whole))}
    if stems.isdisjoint(_all_names()):
        return ()
    return tuple(test for test in analytes().values() if stems.intersection(test.names))


@cache
def _all_names() -> frozenset[str]:
    return frozenset(name for test in analytes().values() for name in test.names)


def in_stated_unit(column: str, unit: str) -> Variable | None:
    """The test that the column holds, if it is one and can be in this unit."""
    for test in analytes_named(column):
        if stated := in_unit(test.variable, unit):
            return stated
    return None


def readings(column: str, values: Floats) -> list[Variable]:
    """The test in each unit in which a cohort could have these values, a few mistakes apart."""
    if not (tests := analytes_named(column)):
        return []
    known = values[np.isfinite(values)]
    if len(np.unique(known)) < min(_FEWEST_VALUES, max(len(known), 1)):
        return []
    median, found = np.median(known), []
    for test in tests:
        low, high = test.variable.range or (-np.inf, np.inf)
        # Of two names for one unit, the first.
        for factor, unit in {factor: unit for unit, factor in reversed(test.factors.items())}.items():
            possible = np.mean((known * factor >= low) & (known * factor <= high))
            if (
                unit not in test.stated
                and test.median[0] <= median * factor <= test.median[1]
                and possible > 0.5
            ):
                found.append(in_unit(test.variable, unit) or test.variable)
    return found[::-1]


def in_evident_unit(column: str, values: Floats) -> Variable | None:
    """The test in the one unit that all of a cohort's values can be in."""
    fitting = [
        variable
        for variable in readings(column, values)
        if variable.range and variable.range[0] <= np.nanmin(values) and np.nanmax(values) <= variable.range[1]
    ]
    return fitting[0] if len(fitting) == 1 else None


def conversion(variable: Variable, unit: str) -> float | None:
    """The factor from `unit` to the variable's own unit, if it is known."""
    factors = {variable.unit: 1.0, **variable.other_units}
    return next((factor for known, factor in factors.items() if _plain(known) == _plain(unit)), None)


def in_unit(variable: Variable, unit: str) -> Variable | None:
    """The same quantity in another of its units."""
    factor = conversion(variable, unit)
    if factor is None:
        return None
    factors = {variable.unit: 1.0, **variable.other_units}
    others = {known: value / factor for known, value in factors.items() if _plain(known) != _plain(unit)}
    limits = variable.range and (_rounded(variable.range[0] / factor), _rounded(variable.range[1] / factor))
    return variable.model_copy(update={"unit": unit, "other_units": others, "range": limits})


def _rounded(limit: float) -> float:
    return float(f"{limit:.3g}")


@lru_cache(maxsize=1024)
def _plain(unit: str) -> str:
    def bare(text: str) -> str:
        return re.sub(r"^[x×]|[\s^*]", "", text.strip().casefold().translate(str.maketrans("μ²³⁹", "u239")))

    usual = (name for name, spellings in _SPELLINGS.items() if bare(unit) in map(bare, spellings))
    return bare(next(usual, unit))
