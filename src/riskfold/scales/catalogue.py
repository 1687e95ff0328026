"""The shipped rating scales and the user's own, and the columns that hold their items."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path

from pydantic import ValidationError

from riskfold.core.errors import StudyError, suggest
from riskfold.core.recipe import DataSettings, Scale, ScaleItem
from riskfold.core.text import listed

_FOLDER = Path(__file__).with_name("data")
_OTHER_NAMES = {"bprse": "bprs", "hamd17": "hamd", "hdrs": "hamd"}
#: So many numbered headings, such as `hamd_17`, `hamd_21` and `hamd_28`, are not yet a series of items.
_FEW = 4


def shipped() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_scale(scale: str | Scale) -> Scale:
    """A shipped scale by its name, or the user's by the path of its file."""
    if isinstance(scale, Scale):
        return scale
    if scale.lower().endswith(".toml"):
        return _read(Path(scale))
    name = scale_key(scale)
    if name not in shipped():
        raise StudyError(
            f"There is no scale `{scale}`.{suggest(scale, shipped())} riskfold ships {', '.join(shipped())}; "
            "name a .toml file for your own."
        )
    return _shipped(name)


def scale_key(name: str) -> str:
    return _OTHER_NAMES.get(_loose(name), _loose(name))


def is_among(scale: str, names: Iterable[str]) -> bool:
    """Whether one of `names` is this scale's, in any spelling."""
    return scale_key(scale) in map(scale_key, names)


def with_scales_embedded(settings: DataSettings, folder: Path = Path()) -> DataSettings:
    """The settings with each scale file, relative to `folder`, written out: a model file must stand alone."""
    scales = tuple(
        _read(folder / scale) if isinstance(scale, str) and scale.lower().endswith(".toml") else scale
        for scale in settings.scales
    )
    return settings.model_copy(update={"scales": scales})


@cache
def _shipped(name: str) -> Scale:
    return _read(_FOLDER / f"{name}.toml")


def _read(path: Path) -> Scale:
    try:
        return Scale.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise StudyError(f"Cannot open the scale file {path}: {error.strerror}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise StudyError(f"{path.name}, `{'.'.join(map(str, first['loc']))}`: {first['msg']}.") from None
    except ValueError as error:
        raise StudyError(f"The scale file {path.name} is not valid TOML: {error}.") from None


def items_of(scale: Scale, score: str) -> list[ScaleItem]:
    codes = scale.scores[score].items
    return [item for item in scale.items if not codes or item.code in codes]


def ranges(scale: Scale) -> dict[str, tuple[float, float]]:
    """The possible values of every item and score, by name."""
    found = {
        name: item.range or scale.range for item in scale.items for name in (item.code, *item.alternatives)
    }
    for score in scale.scores:
        lows, highs = zip(*(found[item.code] for item in items_of(scale, score)), strict=True)
        found[score] = sum(lows), sum(highs)
    return found


def definitions(scale: Scale) -> dict[str, tuple[str, str]]:
    """The label and the definition of every score and criterion, by name."""
    found = {name: (criterion.label or name, criterion.value) for name, criterion in scale.criteria.items()}
    for name, score in scale.scores.items():
        items = listed(score.items) or f"all {len(scale.items)} items"
        found[name] = score.label or name, f"the sum of {items}"
    return found


def find_columns(scales: Sequence[Scale], headings: Iterable[str]) -> dict[str, str]:
    """From the headings that hold an item or a stored score to its name.

    A heading spelt just like a known name wins over one that differs in punctuation or leading zeros: in
    the NIMH Data Archive `panss1` is an item and `panss_1` is not. A heading that could be either is a score
    only if it stands alone: `hamd_17` is the total, unless it follows `hamd_1` to `hamd_16`.
    """
    if not scales:
        return {}
    items: list[tuple[str, str]] = []
    scores: list[tuple[str, str]] = []
    for scale in scales:
        for number, item in enumerate(scale.items, 1):
            patterns = (_filled(pattern, item.code, number) for pattern in scale.aliases)
            items += [(alias, item.code) for alias in (item.code, *item.aliases, *patterns)]
            items += [(name, name) for name in item.alternatives]
        scores += [(alias, name) for name, score in scale.scores.items() for alias in (name, *score.aliases)]

    headings = list(headings)
    series = Counter(map(_series, headings))
    like_items = {_loose(alias) for alias, _ in items}
    alone = [h for h in headings if series[_series(h)] <= _FEW or _loose(h) not in like_items]
    found: dict[str, str] = {}
    for known, candidates in ((scores, alone), (items, headings)):
        for spelling in (str.casefold, _loose):
            by_spelling = {spelling(heading): heading for heading in reversed(candidates)}
            for alias, name in known:
                heading = by_spelling.get(spelling(alias))
                if heading is not None and heading not in found and name not in found.values():
                    found[heading] = name
    return found


def shorter_form(scale: Scale, headings: Iterable[str]) -> Scale | None:
    """The shipped scale with fewer items, of which these headings of `scale` are exactly the items."""
    codes = {item.code for item in scale.items}
    own = [heading for heading, name in find_columns([scale], headings).items() if name in codes]
    if len(own) == len(codes) or scale.name not in shipped():
        return None
    others = (other for other in map(_shipped, shipped()) if len(other.items) == len(own))
    return next((other for other in others if len(find_columns([other], own)) == len(own)), None)


def applicable_codes(scale: Scale, name: str, codes: Iterable[float | str]) -> list[float | str]:
    """Of the missing codes declared for a whole scale, those that hold for its item or score `name`.

    A code that only some items can take as a rating is a rating there: HAM-D's 3, or the YMRS's 8.
    """
    limits = {_loose(key): bounds for key, bounds in ranges(scale).items()}
    highs = [limits[_loose(item.code)][1] for item in scale.items]
    highest = min(limits[_loose(name)][1], max(highs))
    return [code for code in codes if isinstance(code, str) or not min(highs) < code <= highest]


def _filled(pattern: str, code: str, number: int) -> str:
    return (
        pattern.replace("{code}", code).replace("{number}", str(number)).replace("{number:02}", f"{number:02}")
    )


def _series(heading: str) -> str:
    return re.sub(r"\d+$", "#", heading.casefold())


@lru_cache(maxsize=32_768)
def _loose(name: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\W_]", "", name.casefold()))
