"""A drawing as SVG. Its text stays text, and it has no ids, so any number of them can share a page."""

from markupsafe import Markup, escape

from riskfold.report.drawing.marks import INK, TEXT_SIZE, Drawing, Label, Shape
from riskfold.report.wording import printable

#: On a screen a point is this many pixels, and never under the second figure: a wide drawing scrolls.
PIXELS_PER_POINT, LEAST_PIXELS_PER_POINT = 1.6, 1.05
#: In pixels: a drawing that cannot be made as narrow says on a phone that it scrolls.
_PHONE = 400


def svg_file(drawing: Drawing, title: str) -> bytes:
    size = f'xmlns="http://www.w3.org/2000/svg" width="{drawing.width:.1f}pt" height="{drawing.height:.1f}pt"'
    content = f"<title>{_text(title)}</title>\n"
    return f'<?xml version="1.0" encoding="utf-8"?>\n{_svg(drawing, size, content)}\n'.encode()


def inline_svg(drawing: Drawing, title: str) -> Markup:
    sizes = f"--least:{LEAST_PIXELS_PER_POINT * drawing.width:.0f}px;--print:{drawing.width:.0f}pt"
    attributes = f'width="{PIXELS_PER_POINT * drawing.width:.0f}" style="{sizes}"'
    attributes += ' class="broad"' * (LEAST_PIXELS_PER_POINT * drawing.width > _PHONE)
    return Markup(_svg(drawing, f'{attributes} role="img" aria-label="{_text(title)}"', ""))


def _svg(drawing: Drawing, attributes: str, content: str) -> str:
    marks = "\n".join(_label(mark) if isinstance(mark, Label) else _shape(mark) for mark in drawing.marks)
    return (
        f'<svg {attributes} viewBox="0 0 {drawing.width:.1f} {drawing.height:.1f}" fill="{INK}" '
        f'font-family="Helvetica, Arial, \'Liberation Sans\', sans-serif" font-size="{TEXT_SIZE:g}" '
        f'stroke-linecap="round" stroke-linejoin="round">\n{content}'
        f'<rect width="100%" height="100%" fill="#fff"/>\n{marks}\n</svg>'
    )


def _text(text: str) -> str:
    return escape(printable(text))


def _shape(shape: Shape) -> str:
    close = "z" if shape.fill else ""
    path = "".join("M" + " ".join(f"{x:.2f},{y:.2f}" for x, y in run) + close for run in shape.runs)
    style = f'fill="{shape.fill or "none"}"'
    if shape.stroke:
        style += f' stroke="{shape.stroke}" stroke-width="{shape.width:g}"'
    if shape.dashed:
        style += ' stroke-dasharray="3 3"'
    if shape.opacity < 1:
        style += f' opacity="{shape.opacity:g}"'
    return f'<path d="{path}" {style}/>'


def _label(label: Label) -> str:
    style = "" if label.anchor == "start" else f' text-anchor="{label.anchor}"'
    if label.size != TEXT_SIZE:
        style += f' font-size="{label.size:g}"'
    if label.colour != INK:
        style += f' fill="{label.colour}"'
    if label.bold:
        style += ' font-weight="bold"'
    if label.upward:
        style += f' transform="rotate(-90 {label.x:.1f} {label.y:.1f})"'
    return f'<text x="{label.x:.1f}" y="{label.y:.1f}"{style}>{_text(label.text)}</text>'
