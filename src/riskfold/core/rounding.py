"""Round numbers: for grids and bins, and for values that must not repeat a patient's own digits."""

import math
from functools import lru_cache


def decimals(size: float, digits: int) -> int:
    """The decimal places that give a number of this size so many significant digits: -1 is the tens."""
    return digits - 1 - math.floor(math.log10(abs(size))) if abs(size) > 0 else 0


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def round_step(least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that is at least `least`."""
    power = 10.0 ** -decimals(least, 1)
    least *= 1 - 1e-7
    return power * (1 if least <= power else 2 if least <= 2 * power else 5 if least <= 5 * power else 10)


def nearest(value: float, step: float) -> float:
    """The nearest multiple of a round step, without the stray digits that multiplying leaves."""
    return _multiple(round(value / step), step)


def down_to(value: float, step: float) -> float:
    return _multiple(math.floor(value / step + 1e-9), step)


def up_to(value: float, step: float) -> float:
    return _multiple(math.ceil(value / step - 1e-9), step)


@lru_cache(maxsize=4096, typed=True)
def _multiple(count: int, step: float) -> float:
    return round(count * step, decimals(step, 2))


def evenly_picked(count: int, most: int) -> list[int]:
    """The indices of at most so many of `count` things, from the first to the last."""
    step = (count - 1) / max(min(count, most) - 1, 1)
    return [round(k * step) for k in range(min(count, most))]
