"""The words for an event and for its absence, in headings, categories and the labels of codes."""

import re
from collections.abc import Sequence

from riskfold.reading.spellings import TRUTHS

DEAD = r"deaths?|dead|died|deceased|mortality|expired|exitus|dth\w*"
#: In other languages. They are kept apart because `tot` in a heading is mostly a total.
DEAD_ABROAD = r"verstorben|tot|d[eé]c[eéè]\w+|fallecid\w"
ALIVE = r"alive|living|survived"
OTHER_EVENT = (
    r"relaps\w*|recur\w*|progress\w*|respon(se|der|ded|d)s?|remi(ss|t)\w*|readmi\w*|transition|conver(sion|ted)"
)

_PRESENT = re.compile(rf"\b({DEAD}|present|positive|event|case|relapsed?|failure)\b")
_ABSENT = re.compile(rf"^(no|not|non|none|never)\b|\b({ALIVE}|surviv\w+|censored|absent|negative|free)\b")
#: Weaker signs, which are enough for a suggestion but not for how a column is read.
_LIKELY = re.compile(
    rf"\b({DEAD}|{DEAD_ABROAD}|{OTHER_EVENT})\b|\b(fatal|event|yes|true|case|fail|malignan|mort|muert|d$)"
)
_UNLIKELY = re.compile(r"^un\b|^non|\b(without|censor|false|control|benign)")


def affirms(label: str) -> bool | None:
    """Whether a code's label, in lower case, says yes or no. None if it plainly says neither."""
    if label in TRUTHS:
        return bool(TRUTHS[label])
    return False if _ABSENT.search(label) else True if _PRESENT.search(label) else None


def event_likelihood(category: str) -> int:
    """2 if it reads like an event, 0 if it reads like its absence, and otherwise 1."""
    words = re.sub(r"^\d+\W+", "", category.casefold().replace("_", " "))
    if _ABSENT.search(words) or _UNLIKELY.search(words):
        return 0
    return 2 if _PRESENT.search(words) or _LIKELY.search(words) else 1


def likely_event(categories: Sequence[str]) -> str:
    return max(categories, key=event_likelihood, default="dead")
