"""A column of cells as numbers, yes and no, dates or categories. Each distinct text is read once."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal

import numpy as np
import pandas as pd

from riskfold.core.recipe import DataSettings, VariableSettings
from riskfold.core.types import Floats, Ints
from riskfold.expressions.evaluator import Column
from riskfold.reading.dates import looks_like_date, looks_like_serial, read_dates
from riskfold.reading.numbers import WITH_UNIT, Unread, are_bands, as_typed, looks_like_number, read_numbers
from riskfold.reading.spellings import DIGITS, TRUTHS, is_blank, respelt, spelling_keys
from riskfold.reading.value_labels import ValueLabels, names_categories, unknown_codes

Kind = Literal["number", "flag", "date", "text"]

_SAMPLE = 500
#: So few different texts may be categories, even if they look like measurements.
FEW_TEXTS = 15
_WHOLE = re.compile(r"-?\d+([.,]0)?")


@dataclass(frozen=True)
class Typed:
    values: Column
    kind: Kind
    #: The cells that could not be read. They are missing in `values`.
    doubts: list[Unread] = field(default_factory=list)
    #: How many cells of numbers held a declared missing code.
    coded: int = 0
    #: The category that each code or other spelling stands for, in lower case.
    codes: dict[str, str] = field(default_factory=dict)


def label(value: Any) -> str:
    """A cell as text. A spreadsheet's 7.0 is 7."""
    if isinstance(value, float | np.floating):
        return repr(float(value)).removesuffix(".0")
    return str(value)


def read_ids(cells: pd.Series) -> pd.Categorical:
    """Ids keep their leading zeros and letter case, and only a blank one is missing."""
    if cells.dtype == object and cells.iloc[:_SAMPLE].is_unique:
        # One row for each patient, most likely. Hashing a million ids once is then all that is needed.
        written = pd.Index(cells.to_numpy(), dtype=object)
        tidy = written.inferred_type == "string" and list(map(str.strip, texts := written.tolist())) == texts
        if tidy and written.is_unique and "" not in written:
            return pd.Categorical.from_codes(np.arange(len(cells)), written, validate=False)
    codes, texts = _distinct(cells)
    merged, ids = pd.factorize(np.array([text or None for text in texts], dtype=object))
    return pd.Categorical.from_codes(np.r_[merged, -1][codes], pd.Index(ids, dtype=object), validate=False)


def read_column(
    cells: pd.Series,
    variable: VariableSettings,
    missing: Sequence[float | str],
    file_mark: str,
    settings: DataSettings,
    value_labels: ValueLabels | None = None,
) -> Typed:
    """`value_labels` are the file's own, and give way to those that `variable` declares."""
    as_text = variable.type == "nominal" or bool(variable.levels)
    if cells.dtype.kind == "m":
        return Typed(cells.to_numpy() / np.timedelta64(1, "D"), "number")
    if cells.dtype.kind == "M" and not as_text:
        days = cells.dt.tz_localize(None).to_numpy().astype("datetime64[D]")
        return _without(
            Typed(np.where(np.isnat(days), np.nan, days.astype(np.int64)), "date"), missing, settings
        )
    if cells.dtype.kind == "f":
        precision = np.float32 if cells.dtype.itemsize == 4 else np.float64  # type: ignore[union-attr]
        cells = pd.Series(as_typed(cells.to_numpy(precision, na_value=np.nan)), name=cells.name, copy=False)
    if cells.dtype.kind in "iufb" and not as_text:
        values = cells.to_numpy(np.float64, na_value=np.nan)
        if value_labels:
            low, high = variable.range or (np.inf, -np.inf)
            unknown = [code for code in unknown_codes(value_labels) if isinstance(code, int | float)]
            missing = [*missing, *(code for code in unknown if not low <= code <= high)]
            known = set(np.unique(values[~np.isnan(values)]).tolist()) - set(missing)
            as_text = not _is_measured(variable) and names_categories(value_labels, known)
        if not as_text:
            return _without(Typed(values, "flag" if cells.dtype.kind == "b" else "number"), missing, settings)

    codes, texts, coded = _known(cells, missing, variable)
    levels = variable.levels
    if isinstance(cells.dtype, pd.CategoricalDtype) and variable.type != "number":
        if not cells.dtype.ordered:
            as_text |= variable.type is None and not TRUTHS.keys() >= set(map(str.casefold, texts))
        elif variable.type != "nominal" and cells.dtype.categories.dtype.kind not in "iuf":
            levels = levels or tuple(label(level).strip() for level in cells.dtype.categories)
    kind = "text" if as_text or levels else _kind(codes, texts, variable)
    if kind == "text":
        typed = _as_text(codes, texts, levels, {**(value_labels or {}), **variable.labels})
        return _in_declared_order(typed, variable) if variable.type == "nominal" else typed
    values, doubts = _as_numbers(cells, texts, kind, file_mark, settings)
    doubts = [replace(doubt, which=np.r_[doubt.which, False][codes]) for doubt in doubts if doubt.which.any()]
    typed = Typed(np.r_[values, np.nan][codes], kind, doubts, coded)
    return typed if kind == "flag" else _without(typed, missing, settings)


def _in_declared_order(typed: Typed, variable: VariableSettings) -> Typed:
    """The first category is the reference. Each file gets all that are declared, so that files stack alike."""
    found = pd.Categorical(typed.values).as_unordered()
    spelt = {text.casefold(): text for text in found.categories}
    declared = (spelt.get(text.casefold(), text) for text in variable.levels or variable.labels.values())
    order = pd.Index(list(dict.fromkeys((*declared, *found.categories))), dtype=object)
    return replace(typed, values=found.set_categories(order))


def categories(codes: Ints, texts: Sequence[str]) -> pd.Categorical:
    """The spellings of one category are merged, under the commonest."""
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    texts = [" ".join(unicodedata.normalize("NFC", text).split()) for text in texts]
    keys = spelling_keys(texts)
    spelling = {
        key: text for _, text, key in sorted(zip((-counts).tolist(), texts, keys, strict=True), reverse=True)
    }
    signed = any(key.startswith(("<", ">")) for key in spelling)
    order = sorted(spelling, key=_band_order if signed else lambda key: _plain_order(spelling[key].casefold()))
    position = {key: index for index, key in enumerate(order)}
    recoded = np.array([*(position[key] for key in keys), -1])[codes]
    return pd.Categorical.from_codes(recoded, pd.Index([spelling[key] for key in order], dtype=object))


def as_categories(values: Column, flag: bool = False) -> pd.Categorical:
    if isinstance(values, pd.Categorical):
        return values
    codes, distinct = pd.factorize(values)
    return categories(codes, [("yes" if value else "no") if flag else label(value) for value in distinct])


def _distinct(cells: pd.Series) -> tuple[Ints, list[str]]:
    if cells.dtype == object:
        # A file's reader gives one object for all copies of a text, and addresses are quicker to tell apart.
        objects = cells.to_numpy()
        same, addresses = pd.factorize(np.frombuffer(objects.tobytes(), np.intp))
        rows = np.empty(len(addresses), dtype=np.int64)
        rows[same] = np.arange(len(same))
        codes, distinct = pd.factorize(pd.Series(objects[rows], dtype=object))
        codes = codes[same]
    else:
        codes, distinct = pd.factorize(cells)
    plain = distinct.inferred_type in ("string", "integer")
    return codes, list(map(str.strip, map(str if plain else label, distinct.tolist())))


def _plain_order(text: str) -> tuple[float, int, str]:
    return (0, len(text), text) if text.isdigit() else (1, 0, text)


def _band_order(key: str) -> tuple[float, int, str]:
    number = re.search(r"\d+([.,]\d+)?", key)
    return float(number[0].replace(",", ".")) if number else np.inf, key.count(">") - key.startswith("<"), key


def _is_measured(variable: VariableSettings) -> bool:
    return bool(variable.type or variable.unit or variable.range)


def _known(
    cells: pd.Series, missing: Sequence[float | str], variable: VariableSettings
) -> tuple[Ints, list[str], int]:
    """The distinct texts that hold a value, each cell's index among them, and the number of missing codes."""
    codes, texts = _distinct(cells)
    declared = {label(code).strip().casefold() for code in missing}
    meant = {text.casefold() for text in (*variable.levels, *variable.labels)}
    blank = np.array([is_blank(text) and text.casefold() not in meant for text in texts], dtype=bool)
    coded = np.array([text.casefold() in declared for text in texts], dtype=bool) & ~blank
    kept = ~(blank | coded)
    count = int(np.r_[coded, False][codes].sum())
    codes = np.r_[np.where(kept, np.cumsum(kept) - 1, -1), -1][codes]
    return codes, [text for text, keep in zip(texts, kept, strict=True) if keep], count


def _without(typed: Typed, missing: Sequence[float | str], settings: DataSettings) -> Typed:
    codes = [code for code in missing if not isinstance(code, str)]
    if typed.kind == "date":
        written = [code for code in missing if isinstance(code, str) and looks_like_date(code)]
        codes = read_dates(written, "", False, settings)[0].tolist() if written else []
    if not codes:
        return typed
    coded = np.isin(typed.values, codes)
    return replace(typed, values=np.where(coded, np.nan, typed.values), coded=typed.coded + int(coded.sum()))


def _kind(codes: Ints, texts: list[str], variable: VariableSettings) -> Kind:
    """What most of the cells look like."""
    if all(text in DIGITS for text in texts):
        return "number"
    if all(text.casefold() in TRUTHS or text in DIGITS for text in texts):
        return "flag"
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    sample = np.arange(0, len(texts), 1 + len(texts) // _SAMPLE)

    def share(holds: Callable[[str], object]) -> float:
        return float(sum(counts[index] for index in sample if holds(texts[index])) / counts[sample].sum())

    dates = share(looks_like_date)
    if dates and dates + share(looks_like_serial) >= 0.5:
        return "date"
    if _is_measured(variable):
        return "flag" if share(lambda text: text.casefold() in TRUTHS) > 0.5 else "number"
    # A few texts such as `10 mg` or `2b` are categories. Many are measurements with their unit.
    if len(texts) > FEW_TEXTS:
        return (
            "number"
            if share(lambda text: looks_like_number(text) or WITH_UNIT.fullmatch(text)) >= 0.5
            else "text"
        )
    return "number" if share(looks_like_number) >= 0.5 and not are_bands(texts) else "text"


def _as_numbers(
    cells: pd.Series, texts: list[str], kind: Kind, file_mark: str, settings: DataSettings
) -> tuple[Floats, list[Unread]]:
    if kind == "flag":
        values = np.array([(TRUTHS | DIGITS).get(text.casefold(), np.nan) for text in texts])
        message = "is not yes or no. Correct it, or leave it blank if it is unknown"
        return values, [Unread(np.isnan(values), message)]
    held = [] if pd.api.types.infer_dtype(cells) == "string" else cells.dropna().unique().tolist()
    if kind == "date":
        return read_dates(texts, str(cells.name), any(isinstance(cell, date) for cell in held), settings)
    stored = any(isinstance(cell, float) and cell % 1 for cell in held)
    values, doubts = read_numbers(texts, file_mark, stored, settings)
    return as_typed(values), doubts


def _as_text(codes: Ints, written: list[str], levels: tuple[str, ...], labels: ValueLabels) -> Typed:
    """Categories, with the codes that have `labels` spelt out."""
    meanings = {label(code).casefold(): meaning for code, meaning in labels.items()}
    texts = written
    if not any("." in level for level in levels) and all(map(_WHOLE.fullmatch, texts)):
        # Some programs write the code 2 as 2.0 once a column has a gap.
        texts = [re.sub(r"[.,]0$", "", text) for text in texts]
    texts = respelt(texts, {f"{code}.0": text for code, text in meanings.items() if code.isdigit()} | meanings)
    if levels:
        position = {level: index for index, level in enumerate(levels)}
        texts = respelt(texts, {level.casefold(): level for level in levels})
        recoded = np.array([*(position.get(text, -1) for text in texts), -1])[codes]
        values = pd.Categorical.from_codes(recoded, pd.Index(levels, dtype=object), ordered=True)
    else:
        values = categories(codes, texts)
    message = "is not among the column's `levels`. Correct it, list it, or name the codes with `labels`"
    unlisted = Unread((codes >= 0) & (values.codes < 0), message)
    category = np.full(len(written) + 1, -1)
    category[codes] = values.codes
    names = values.categories.tolist()
    pairs = (
        (text.casefold(), names[index]) for text, index in zip(written, category, strict=False) if index >= 0
    )
    aliases = {text: name for text, name in pairs if text != name.casefold()}
    return Typed(values, "text", [unlisted] if unlisted.which.any() else [], codes=aliases)
