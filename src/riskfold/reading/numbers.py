"""Numbers from text. Where text can be read in two ways, the reader says so and does not guess."""

import re
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from riskfold.core.blocks import blocks
from riskfold.core.recipe import DataSettings
from riskfold.core.types import Bools, Floats


def _number(mark: str, separator: str) -> str:
    return rf"[+-]?(?=.?\d)(?:\d*|[1-9]\d{{0,2}}(?:{separator}\d{{3}})+)(?:{mark}\d*)?(?:[eE][+-]?\d+)?"


def _with_fraction(mark: str) -> re.Pattern[str]:
    return re.compile(rf"[+-]?(?![1-9]\d{{0,2}}{mark}\d{{3}}$)\d*{mark}\d+")


#: Numbers whose mark cannot be a separator of thousands.
SURE_POINT, SURE_COMMA = _with_fraction(r"\."), _with_fraction(",")
_POINT, _COMMA = re.compile(_number(r"\.", ",")), re.compile(_number(",", r"\."))
_LIMIT = re.compile(r"([<>≤≥])=?\s*")
#: The digits and signs of Chinese, Japanese and Korean keyboards.
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF1F)}
_GROUPING = re.compile(r"(?<=\d)[ \xa0\u202f'’](?=\d{3}(?!\d))")

WITH_UNIT = re.compile(r"[$€£]?\s*-?\d[\d.,]*\s*([$€£%]|[^\W\d]+(/\w+)?)?")
_BAND = re.compile(r"[\d.,]+\s*(([-–]|to)\s*<?\s*[\d.,]+|\+)")


@dataclass(frozen=True)
class Unread:
    """The texts that could not be read, and what to say after quoting one."""

    which: Bools
    message: str
    #: Keys of `[data]` that would settle it, with their likeliest values.
    setting: dict[str, Any] = field(default_factory=dict)


def _split_limit(text: str) -> tuple[str, str]:
    text = text.translate(_FULL_WIDTH)
    limit = _LIMIT.match(text)
    number = _GROUPING.sub("", text[limit.end() :] if limit else text).replace("−", "-")
    return limit[1] if limit else "", number


def looks_like_number(text: str) -> bool:
    number = _split_limit(text)[1]
    return bool(_POINT.fullmatch(number) or _COMMA.fullmatch(number))


def are_bands(texts: list[str]) -> bool:
    """Whether a few texts such as `<=70`, `70-80` and `>80` name stretches of a scale, and are not results."""
    limits = [_split_limit(text)[0] for text in texts]
    spans = sum(bool(_BAND.fullmatch(text)) for text in texts)
    plain = sum(not limit and looks_like_number(text) for limit, text in zip(limits, texts, strict=True))
    return spans >= max(plain, 1) or (not plain and sum(map(bool, limits)) > 1)


def read_numbers(
    texts: list[str], file_mark: str, stored: bool, settings: DataSettings
) -> tuple[Floats, list[Unread]]:
    """`stored` says that a workbook holds some of the cells as numbers, in which a point is a decimal mark."""
    values = np.array(pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce"), dtype=np.float64)
    # Where a point is surely a decimal mark, only the texts that are not plain numbers need a closer look.
    sure = stored or (file_mark == "." and settings.decimal != ",")
    rest = np.flatnonzero(np.isnan(values) | (not sure))
    parts = [_split_limit(texts[index]) for index in rest]
    numbers = [number for _, number in parts]
    commas = file_mark == "," or any(map(SURE_COMMA.fullmatch, numbers))
    points = file_mark == "." or any(map(SURE_POINT.fullmatch, numbers))
    mark_of = {
        ",": _mark(",", commas, settings.decimal),
        ".": "." if sure else _mark(".", points, settings.decimal),
    }
    unread, ambiguous, limited = np.zeros((3, len(texts)), dtype=bool)
    plain = []
    for index, (limit, number) in zip(rest, parts, strict=True):
        as_point, as_comma = _POINT.fullmatch(number), _COMMA.fullmatch(number)
        mark: str | None = "." if as_point else ","
        if as_point and as_comma:
            mark = mark_of[","] if "," in number else mark_of["."] if "." in number else "."
        unread[index] = not (as_point or as_comma or np.isinf(values[index]))
        ambiguous[index] = mark is None
        limited[index] = bool(limit) and not unread[index]
        plain.append(number.replace(".", "").replace(",", ".") if mark == "," else number.replace(",", ""))
    values[rest] = pd.to_numeric(pd.Series(plain, dtype=object), errors="coerce")
    if settings.detection_limits == "half":
        values[rest] /= [2 if limit in ("<", "≤") else 1 for limit, _ in parts]
    values[unread | ambiguous | (limited & (settings.detection_limits in (None, "missing")))] = np.nan
    advice = 'Set `decimal = ","` or `decimal = "."` in the study'
    if settings.decimal:
        advice = f'The rest of the file contradicts `decimal = "{settings.decimal}"`. Correct that setting'
    return values, [
        Unread(
            unread,
            "is not a number. Correct it, list it under `missing`, or give the column "
            '`type = "nominal"` or its `levels` under [variables]',
        ),
        Unread(
            ambiguous,
            f"could hold a decimal mark or separate thousands. {advice}, or write it as 1234 or 1.2340",
            {"decimal": "," if commas else "."},
        ),
        Unread(
            limited & (settings.detection_limits is None),
            'is a limit, not a result. Set `detection_limits` to "limit", "half" or "missing" in the '
            'study, or give a column of bands `type = "nominal"`',
            {"detection_limits": "limit"},
        ),
    ]


def _mark(sign: str, evident: bool, declared: str | None) -> str | None:
    """The decimal mark for a text such as `1,234`. None if it is unknown, or the file contradicts the study."""
    if not evident:
        return declared
    return sign if declared in (None, sign) else None


def as_typed(numbers: np.ndarray) -> Floats:
    """Numbers in single precision become the decimals that were typed: 3.3, and not 3.2999999523.

    A column of doubles counts as such if each of its numbers is a short decimal in single precision.
    """
    values = np.asarray(numbers, dtype=np.float64)
    with np.errstate(all="ignore"):
        if numbers.dtype == np.float32:
            short, longer = _rounded(values, 6), _rounded(values, 7)
            exact = np.where(longer.astype(np.float32) == numbers, longer, values)
            return np.where(short.astype(np.float32) == numbers, short, exact)
        return _rounded(values, 6) if _seems_single(values) and _is_single(values) else values


def plain_numbers(cells: pd.DataFrame) -> dict[str, Floats]:
    """By heading: the columns that need no reading, because they hold finite numbers as they were typed."""
    found: dict[str, Floats] = {}
    for dtype in (np.float64, np.int64):
        places = np.flatnonzero(cells.dtypes.to_numpy() == np.dtype(dtype))
        for block in blocks(len(places), len(cells)):
            part = cells.iloc[:, places[block]]
            values = np.ascontiguousarray(part.to_numpy().T, dtype=np.float64)
            with np.errstate(all="ignore"):
                plain = ~(_seems_single(values) | np.isinf(values).any(axis=1))
            found |= dict(compress(zip(part.columns.tolist(), values, strict=True), plain))
    return found


def _seems_single(values: Floats) -> Any:
    return _is_single(values[..., :: 1 + values.shape[-1] // 50])


def _is_single(values: Floats) -> Any:
    """Along the last axis: whether all are short decimals in single precision, and some lost digits by it."""
    short = _rounded(values, 6)
    other = np.abs(short.astype(np.float32) - values) > 1e-13 * np.abs(values)
    return ~other.any(axis=-1) & (np.abs(short - values) > 0).any(axis=-1)


def _rounded(values: Floats, digits: int) -> Floats:
    """To so many significant digits. Whole numbers are kept."""
    scale = 10.0 ** np.clip(digits - 1 - np.floor(np.log10(np.abs(values))), 0, 22)
    return np.round(values * scale) / scale
