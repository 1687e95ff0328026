"""A nomogram: scales under each other, with their titles on the left."""

from riskfold.core.exhibits import Nomogram, NomogramLine
from riskfold.report.drawing.marks import FAINT, INK, LINE_HEIGHT, PAGE_WIDTH, Drawing, Label, Shape
from riskfold.report.drawing.text import text_width, wrap

_TITLES, _LEFT, _RIGHT = 112.0, 132.0, PAGE_WIDTH - 16
_SIZE, _TICK, _TIER = 7.0, 3.0, 8.5
#: The longest that a label may be.
_WIDEST = 150.0


def nomogram_drawing(nomogram: Nomogram) -> Drawing:
    drawing, guides = Drawing(PAGE_WIDTH, 2.0), []
    for number, scale in enumerate(nomogram.scales):
        if number and scale.summary and not nomogram.scales[number - 1].summary:
            guides.append(drawing.height)
            drawing.height += 8
        _add_scale(drawing, scale)
    # Faint lines lead the eye from each predictor up to the points.
    places = [_x(place) for place, _ in nomogram.scales[0].ticks] if guides else []
    drawing.marks.insert(0, Shape([[(x, 18.0), (x, guides[0])] for x in places], FAINT, width=0.4))
    return drawing


def _x(place: float) -> float:
    return _LEFT + place * (_RIGHT - _LEFT)


def _placed(scale: NomogramLine) -> list[tuple[float, int, Label]]:
    """Each tick's x, its label's tier and the label. Even tiers are above the line and odd ones below it.

    A number that finds no room in the first two is left out, and so is its tick. A name always gets a tier.
    """
    taken: list[tuple[int, float, float]] = []
    placed = []
    for place, whole in scale.ticks:
        first, *rest = wrap(whole, _WIDEST, _SIZE) or [""]
        text, x = first + "…" * bool(rest), _x(place)
        half = text_width(text, _SIZE) / 2 + 1.5
        middle = min(max(x, _TITLES + 4 + half), PAGE_WIDTH - half)
        blocked = {tier for tier, left, right in taken if left < middle + half and middle - half < right}
        tier = min(set(range(len(blocked) + 1)) - blocked)
        if tier < 2 or scale.named:
            taken.append((tier, middle - half, middle + half))
            placed.append((x, tier, Label(middle, 0, text, "middle", _SIZE)))
    return placed


def _add_scale(drawing: Drawing, scale: NomogramLine) -> None:
    placed, title = _placed(scale), wrap(scale.title, _TITLES, bold=scale.summary)
    above, below = (max((t // 2 + 1 for _, t, _ in placed if t % 2 == side), default=0) for side in (0, 1))
    half_title = len(title) * LINE_HEIGHT / 2
    y = drawing.height + max(_TICK + 2 + above * _TIER, half_title) + 2
    drawing.write(title, Label(2, y - half_title + 7.5, "", bold=scale.summary))
    ends = [_x(pick(place for place, _ in scale.ticks)) for pick in (min, max)]
    ticks = [[(x, y), (x, y + (_TICK if tier % 2 else -_TICK))] for x, tier, _ in placed]
    drawing.add(Shape([[(x, y) for x in ends], *ticks], INK))
    for _, tier, label in placed:
        away = _TICK + 2 + tier // 2 * _TIER
        drawing.add(label._replace(y=y + away + 5 if tier % 2 else y - away))
    drawing.height = y + max(_TICK + below * _TIER, half_title) + 5
