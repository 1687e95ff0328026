"""Measuring and wrapping a figure's text."""

import unicodedata
from functools import cache
from itertools import repeat
from pathlib import Path

import numpy as np
from matplotlib import get_data_path
from matplotlib.ft2font import FT2Font, LoadFlags

from riskfold.core.types import Floats
from riskfold.report.drawing.marks import TEXT_SIZE, Label, Point
from riskfold.report.wording import printable

#: A PDF embeds DejaVu Sans, and an SVG asks for Helvetica or Arial. At this size the first is as wide as those.
DEJAVU_SCALE = 0.9


def font_file(bold: bool) -> Path:
    return Path(get_data_path(), "fonts", "ttf", "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf")


@cache
def _font(bold: bool) -> FT2Font:
    return FT2Font(str(font_file(bold)))


@cache
def _advance(character: str, bold: bool) -> float:
    font = _font(bold)
    if unicodedata.east_asian_width(character) in "WF" or not font.get_char_index(ord(character)):
        return 1 / DEJAVU_SCALE
    return font.load_char(ord(character), LoadFlags.NO_SCALE).horiAdvance / font.units_per_EM


@cache
def letter(character: str, bold: bool) -> tuple[Floats, np.ndarray, float]:
    """The points of its outline, matplotlib's codes for them, and its width; at a size of 1, with y upwards."""
    font = _font(bold)
    font.load_glyph(font.get_char_index(ord(character)), LoadFlags.NO_SCALE)
    points, codes = font.get_path()  # In 64ths, as if they had been scaled.
    return points * (64 / font.units_per_EM), codes, _advance(character, bold)


def start_of(label: Label) -> Point:
    """Where its first letter stands, in a PDF or a picture."""
    width = DEJAVU_SCALE * label.size * sum(_advance(one, label.bold) for one in printable(label.text))
    back = width * {"start": 0, "middle": 0.5, "end": 1}[label.anchor]
    return (label.x, label.y + back) if label.upward else (label.x - back, label.y)


@cache
def _room(character: str, bold: bool) -> float:
    """Enough in either font: Helvetica's capitals are the wider."""
    return DEJAVU_SCALE * _advance(character, bold) + 0.07 * character.isupper()


def text_width(text: str, size: float = TEXT_SIZE, bold: bool = False) -> float:
    return size * sum(map(_room, text, repeat(bold)))


def wrap(text: str, width: float, size: float = TEXT_SIZE, bold: bool = False) -> list[str]:
    """Lines that fit `width`, broken between words where that is possible."""
    lines: list[str] = []
    rest = printable(text).strip()
    while rest:
        fits, used = 0, 0.0
        while fits < len(rest) and (used := used + size * _room(rest[fits], bold)) <= width + 1e-6:
            fits += 1
        end = fits if fits == len(rest) else _last_break(rest, max(fits, 1))
        lines.append(rest[:end].rstrip())
        rest = rest[end:].lstrip()
    return lines


def _last_break(text: str, fits: int) -> int:
    space = text.rfind(" ", 0, fits + 1)
    return space if space > 0 else max(text.rfind(mark, 0, fits) for mark in "._-/") + 1 or fits
