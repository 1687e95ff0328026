"""The words of a heading or a category."""

import re
from functools import lru_cache


@lru_cache(maxsize=32_768)
def words(text: str) -> tuple[str, ...]:
    """`TimeToEvent2` is time, to, event and 2. The prefixes `num_` and `fac_` only give a type."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", re.sub("^(num|fac)_", "", text))
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def has(text: str, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words(text))


def made_of(text: str, needed: str, *allowed: str) -> bool:
    """Whether it has a `needed` word, and beside those only `allowed` ones."""
    every = "|".join((needed, *allowed))
    return has(text, needed) and all(re.fullmatch(every, word) for word in words(text))
