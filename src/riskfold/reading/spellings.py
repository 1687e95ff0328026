"""Texts that mean the same: no value, yes, no, or one category."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

_BLANKS = frozenset({"", "na", "n/a", "nan", "."})
#: Such as `#DIV/0!`, `#NAME?` and `#N/A`, in any language of Excel or LibreOffice.
_SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[^\W\d_][\w/ ]*[!?]|#n[/.]?[avdb]|#nv|err:\d{3}", re.IGNORECASE)
_YES = ("yes", "y", "true", "checked", "ja", "wahr", "oui", "vrai", "sí", "sì", "si", "verdadero")
_NO = ("no", "n", "false", "unchecked", "nein", "falsch", "nee", "non", "faux", "falso")
TRUTHS = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)
DIGITS = {"1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0, "1,0": 1.0, "0,0": 0.0}
#: Pairs of opposites, each side with its spellings.
_OPPOSITES = (
    (("male", "m", "man"), ("female", "f", "woman")),
    (("positive", "pos", "+", "+ve"), ("negative", "neg", "-ve")),
    (("left", "l"), ("right", "r")),
    (("true", "t"), ("false", "f")),
)

#: What people write for a value that they do not have.
UNKNOWN = re.compile(
    r"(system |user )?missing( data| value)?|unknown|unk|refused|(don.?t|do not) know|nd|nk|n/a|[?-]+"
    r"|not (known|done|recorded|assessed|available|stated|answered|measured)|no (answer|data|response)",
    re.IGNORECASE,
)
#: With more different texts than this, a column holds names or notes, and only letter case is ignored.
_MOST_CATEGORIES = 2_000
_DASHES = str.maketrans("\u2010\u2011–—−_", "----- ", "\u200b\ufeff\xad")
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d])[ -]+(?=[^\W\d])")
# A gap between short runs of letters stays, since `I-II` is not `III`.
_IDLE_GAP = re.compile(r"(?<=[^\W\d]{4}) | (?=[^\W\d]{4})|(?<=\D) (?=\d)|(?<=\d) (?=\D)|(?<=\W) | (?=\W)")


def is_blank(text: str) -> bool:
    return text.casefold() in _BLANKS or bool(_SPREADSHEET_ERROR.fullmatch(text))


def spelling_keys(texts: Sequence[str]) -> list[str]:
    """The same key for the texts of one column that name one category.

    Letter case, spaces and hyphens within words do not count. `Y` and `1` are `yes` where the column also has a
    word for no, and `M` is `male` where it also has a word for female.
    """
    keys = [" ".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in texts]
    if len(keys) > _MOST_CATEGORIES:
        return keys
    keys = [key.translate(_DASHES).replace("≤", "<=").replace("≥", ">=") for key in keys]
    keys = [re.sub(r"(?<=[^\W\d])\.$", "", _IDLE_GAP.sub("", _BETWEEN_LETTERS.sub(" ", key))) for key in keys]
    for sides in _OPPOSITES:
        keys = _merged(keys, sides)
    if any(key[:1].isdigit() and key not in DIGITS for key in keys) or TRUTHS.keys().isdisjoint(keys):
        return _merged(keys, (_YES, _NO))
    return _merged(keys, ((*_YES, "1", "1.0"), (*_NO, "0", "0.0")))


def _merged(keys: list[str], sides: tuple[tuple[str, ...], ...]) -> list[str]:
    """Each side's spellings become its first, if all the sides are there."""
    if any(set(side).isdisjoint(keys) for side in sides):
        return keys
    first = {spelling: side[0] for side in sides for spelling in side}
    return [first.get(key, key) for key in keys]


def respelt(texts: Sequence[str], meanings: Mapping[str, str]) -> list[str]:
    """Each text's meaning, if `meanings` has it in lower case or in another spelling."""
    if not meanings:
        return list(texts)
    keys = spelling_keys([*texts, *meanings])
    by_key = dict(zip(keys[len(texts) :], meanings.values(), strict=True))
    return [
        meanings.get(text.casefold(), by_key.get(key, text)) for text, key in zip(texts, keys, strict=False)
    ]
