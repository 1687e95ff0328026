"""A drawing as PNG.

The marks go straight to matplotlib's renderer. Through a figure and its artists, the five pictures of a small
study took four times as long.
"""

import io
import unicodedata
import warnings
from itertools import chain

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from PIL import Image

from riskfold.report.drawing.marks import WHITE, Drawing, Label, Shape, rectangle
from riskfold.report.drawing.text import DEJAVU_SCALE, font_file, letter, start_of
from riskfold.report.wording import printable

#: What journals ask of a picture.
DOTS_PER_INCH = 300


def png_file(drawing: Drawing, scale: float = 1.0) -> bytes:
    """With the dots that it needs when printed at that `scale`, and never too few to form a letter."""
    dots = max(DOTS_PER_INCH * scale, 20) / 72
    renderer = RendererAgg(int(dots * drawing.width), int(dots * drawing.height), 72 * dots)
    to_dots = Affine2D().scale(dots, -dots).translate(0, renderer.height)
    paper = Shape([rectangle(-1, -1, drawing.width + 2, drawing.height + 2)], fill=WHITE)
    usual = matplotlib.rcParamsDefault.find_all(r"^(agg|path|text)\.")
    with matplotlib.rc_context(usual), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        for mark in (paper, *drawing.marks):
            if isinstance(mark, Label):
                _write(renderer, mark, to_dots)
            elif any(mark.runs):
                _paint(renderer, mark, to_dots)
    content = io.BytesIO()
    picture = _with_palette(np.asarray(renderer.buffer_rgba()))
    picture.save(content, "png", dpi=(72 * dots, 72 * dots), compress_level=1)
    return content.getvalue()


def outline(shape: Shape) -> Path:
    runs = [[*run, run[0]] for run in shape.runs] if shape.fill else shape.runs
    codes = [code for run in runs for code in (Path.MOVETO, *[Path.LINETO] * (len(run) - 1))]
    return Path(list(chain.from_iterable(runs)), codes)


def _paint(renderer: RendererAgg, shape: Shape, to_dots: Affine2D) -> None:
    pen = renderer.new_gc()
    pen.set_foreground(to_rgba(shape.stroke or WHITE, shape.opacity), isRGBA=True)
    pen.set_linewidth(shape.width if shape.stroke else 0)
    pen.set_dashes(0, (3, 3) if shape.dashed else None)
    pen.set_capstyle("round")
    pen.set_snap(False)
    renderer.draw_path(pen, outline(shape), to_dots, to_rgba(shape.fill, shape.opacity) if shape.fill else None)


def _write(renderer: RendererAgg, label: Label, to_dots: Affine2D) -> None:
    text, size, (x, y) = printable(label.text), DEJAVU_SCALE * label.size, start_of(label)
    pen = renderer.new_gc()
    pen.set_foreground(label.colour)
    pen.set_linewidth(0)
    pen.set_snap(False)
    if any(unicodedata.bidirectional(character) in ("R", "AL") for character in text):
        # Arabic and Hebrew need matplotlib's own layout, which is much slower.
        font, dots = FontProperties(fname=font_file(label.bold), size=size), renderer.points_to_pixels(1)
        renderer.draw_text(pen, dots * x, dots * y, text, font, 90 * label.upward)
    elif text:
        points, codes, widths = zip(*(letter(character, label.bold) for character in text), strict=True)
        line = np.concatenate(points)
        line[:, 0] += np.repeat(np.cumsum(widths) - widths, list(map(len, points)))
        turned = -size * line[:, ::-1] if label.upward else size * line * (1, -1)
        renderer.draw_path(pen, Path(turned + np.array([x, y]), np.concatenate(codes)), to_dots, pen.get_rgb())


def _with_palette(rgba: np.ndarray) -> Image.Image:
    """In white and 255 colours, which is quicker to compress and a third of the size."""
    colours = rgba.view(np.uint32).ravel()
    inked = np.flatnonzero(colours != 0xFFFFFFFF)
    places = np.zeros(len(colours), np.uint8)
    palette = [255, 255, 255]
    if len(inked):
        which, distinct = pd.factorize(colours[inked], size_hint=4096)
        strip = Image.fromarray(distinct.view(np.uint8).reshape(1, -1, 4)).convert("RGB")
        fewer = strip.quantize(255, Image.Quantize.MAXCOVERAGE)  # It keeps the worst error small.
        places[inked] = 1 + np.asarray(fewer)[0, which]
        palette += (fewer.getpalette() or [])[: 3 * 255]  # Some releases of Pillow pad it to 256.
    picture = Image.fromarray(places.reshape(rgba.shape[:2]))
    picture.putpalette(palette)
    return picture
