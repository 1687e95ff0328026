import io
import struct

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from riskfold.core.exhibits import Box, Diagram
from riskfold.report.drawing.canvas import matplotlib_figure
from riskfold.report.drawing.marks import COLOURS, Drawing, Label, Shape, blend, rectangle
from riskfold.report.drawing.png import DOTS_PER_INCH, png_file
from riskfold.report.figures import whole_drawing


def test_a_picture_has_only_the_dots_that_its_printed_size_needs():
    boxes = (Box(lines=("All",)), *(Box(parent=(k - 1) // 2, lines=(f"Group {k}",)) for k in range(1, 63)))
    drawing = whole_drawing(Diagram(title="Tree", boxes=boxes), False)
    (width,) = struct.unpack(">I", png_file(drawing, 0.2)[16:20])
    assert abs(width - 0.2 * DOTS_PER_INCH * drawing.width / 72) <= 1


def both_ways(*marks):
    """The manuscript's picture, and what matplotlib's own artists make of the same marks."""
    drawing = Drawing(144.0, 72.0, list(marks))
    figure = matplotlib_figure(drawing)
    figure.set_dpi(DOTS_PER_INCH)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    picture = Image.open(io.BytesIO(png_file(drawing))).convert("RGB")
    return np.asarray(picture).astype(int), np.asarray(canvas.buffer_rgba())[..., :3].astype(int)


def test_shapes_keep_their_colours_though_there_are_more_than_a_palette_holds():
    ramp = [Shape([rectangle(k / 4, 0, 1, 30)], fill=blend(COLOURS[:3], k / 500)) for k in range(500)]
    band = Shape([rectangle(20, 20, 60, 40)], stroke=COLOURS[3], fill=COLOURS[4], opacity=0.3)
    ours, theirs = both_ways(*ramp, band, Shape([[(0, 70), (140, 35)]], stroke=COLOURS[5], dashed=True))
    assert np.abs(ours - theirs).max() < 16
    assert (ours[-1, -1] == 255).all()


@pytest.mark.parametrize("text", ["Größe 1.5", "שלום עולם"])
@pytest.mark.parametrize("upward", [False, True])
@pytest.mark.parametrize("anchor", ["start", "middle", "end"])
def test_text_stands_where_matplotlib_would_put_it(text, anchor, upward):
    pictures = both_ways(Label(72, 36, text, anchor, size=7, upward=upward))
    ours, theirs = (np.argwhere(picture.min(axis=2) < 128) for picture in pictures)
    assert np.abs([ours.min(0) - theirs.min(0), ours.max(0) - theirs.max(0)]).max() <= DOTS_PER_INCH / 72 * 1.5


def test_a_drawing_without_ink_is_white():
    assert (both_ways(Label(5, 10, ""), Label(5, 10, " "))[0] == 255).all()
