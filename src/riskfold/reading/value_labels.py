"""What the labels in an SPSS, Stata or SAS file say about a column's codes."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from riskfold.reading.event_words import affirms
from riskfold.reading.spellings import UNKNOWN

ValueLabels = Mapping[Any, str]

_GRADED = re.compile(
    r"\d|\b(i{1,3}|iv|none|absent|minimal|slight|mild|moderate|marked|severe|extreme|never|rarely|sometimes"
    r"|often|always|(dis)?agree|low|medium|high|poor|fair|good|excellent|very|little|much|fully|completely"
    r"|restricted|limited|unable|at all)(ly)?\b"
)


def unknown_codes(labels: ValueLabels) -> list[Any]:
    """The codes that are labelled as a missing answer."""
    return [code for code, text in labels.items() if UNKNOWN.fullmatch(text.strip())]


def names_categories(labels: ValueLabels, codes: Collection[float]) -> bool:
    """Whether a column with these known codes would be misread as numbers.

    It would not if some have no label, if the labels are the grades of a rating, or if 0 and 1 can be taken
    for no and yes.
    """
    if not codes or not labels.keys() >= set(codes):
        return False
    unknown = unknown_codes(labels)
    texts = {code: text.strip().casefold() for code, text in labels.items() if code not in unknown}
    if texts.keys() <= {0, 1}:
        return affirms(texts.get(0, "")) is True or affirms(texts.get(1, "")) is False
    if len(texts) <= 2:
        return True
    return sum(bool(_GRADED.search(text)) for text in texts.values()) < len(texts) / 2
