"""A drawing as PDF, with its fonts embedded as TrueType.

matplotlib can write the same, but cuts the font down anew for each file: 120 ms a figure, or 6 s for the
largest example. Here one subset serves every figure that keeps to the usual characters.
"""

import io
import string
import zlib
from functools import lru_cache
from typing import NamedTuple

from fontTools.fontBuilder import FontBuilder
from fontTools.ttLib import TTFont

from riskfold.report.drawing.marks import Drawing, Label, Shape
from riskfold.report.drawing.text import DEJAVU_SCALE, font_file, start_of
from riskfold.report.wording import printable

_USUAL = frozenset(string.ascii_letters + string.digits + string.punctuation + " \xa0−–’“”×≤≥²·µ±τχ→")
#: The objects that a file starts with: its catalogue, pages, page, content and information.
_FIXED_OBJECTS = 5


class _Font(NamedTuple):
    glyphs: dict[str, int]
    #: They refer to each other as {1}, {2} and so on, by their places in this list.
    objects: list[tuple[str, bytes | None]]


def pdf_file(drawing: Drawing, title: str) -> bytes:
    labels = [mark for mark in drawing.marks if isinstance(mark, Label)]
    fonts = {
        bold: _font(bold, _USUAL.union(*(printable(one.text) for one in labels if one.bold == bold)))
        for bold in sorted({label.bold for label in labels})
    }
    opacities = sorted({mark.opacity for mark in drawing.marks if isinstance(mark, Shape)})
    content = [f"1 0 0 -1 0 {drawing.height:.2f} cm 1 J 1 j"]
    content += (
        _text(mark, fonts[mark.bold]) if isinstance(mark, Label) else _path(mark, opacities.index(mark.opacity))
        for mark in drawing.marks
    )
    embedded: list[tuple[str, bytes | None]] = []
    names = ""
    for bold, font in fonts.items():
        first = _FIXED_OBJECTS + len(embedded) + 1
        names += f"/F{bold:d} {first} 0 R "
        references = [f"{first + offset} 0 R" for offset in range(len(font.objects))]
        embedded += [(entries.format(*references), data) for entries, data in font.objects]
    states = "".join(f"/A{index} <</CA {alpha:g} /ca {alpha:g}>> " for index, alpha in enumerate(opacities))
    page = (
        f"/Type /Page /Parent 2 0 R /MediaBox [0 0 {drawing.width:.2f} {drawing.height:.2f}] /Contents 4 0 R "
        f"/Resources <</Font <<{names}>> /ExtGState <<{states}>> >>"
    )
    return _file(
        [
            ("/Type /Catalog /Pages 2 0 R", None),
            ("/Type /Pages /Kids [3 0 R] /Count 1", None),
            (page, None),
            ("", zlib.compress("\n".join(content).encode())),
            (f"/Creator (riskfold) /Title <feff{printable(title).encode('utf-16-be').hex()}>", None),
            *embedded,
        ]
    )


def _file(objects: list[tuple[str, bytes | None]]) -> bytes:
    """Each object is a dictionary's entries, with a deflated stream or None."""
    content, offsets = bytearray(b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n"), []
    for number, (entries, data) in enumerate(objects, 1):
        offsets.append(f"{len(content):010d} 00000 n \n")
        if data is None:
            content += f"{number} 0 obj\n<<{entries}>>\nendobj\n".encode()
        else:
            content += f"{number} 0 obj\n<<{entries} /Filter /FlateDecode /Length {len(data)}>>\n".encode()
            content += b"stream\n" + data + b"\nendstream\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<</Size {size} /Root 1 0 R /Info 5 0 R>>\nstartxref\n{len(content)}\n%%EOF\n"
    return bytes(content) + f"xref\n0 {size}\n0000000000 65535 f \n{''.join(offsets)}{trailer}".encode()


def _colour(colour: str) -> str:
    return " ".join(f"{part / 255:.3f}" for part in bytes.fromhex(colour[1:]))


def _path(shape: Shape, opacity: int) -> str:
    runs = [" ".join(f"{x:.2f} {y:.2f} {'l' if k else 'm'}" for k, (x, y) in enumerate(r)) for r in shape.runs]
    if not any(runs):
        return ""
    pen = f"/A{opacity} gs {shape.width:g} w [{'3 3' * shape.dashed}] 0 d"
    pen += f" {_colour(shape.stroke)} RG" if shape.stroke else ""
    if not shape.fill:
        return f"q {pen} {' '.join(runs)} S Q"
    return f"q {pen} {_colour(shape.fill)} rg {' h '.join(runs)} h {'B' if shape.stroke else 'f'} Q"


def _text(label: Label, font: _Font) -> str:
    text, (x, y) = printable(label.text), start_of(label)
    place = f"{'0 -1 -1 0' if label.upward else '1 0 0 -1'} {x:.2f} {y:.2f}"
    glyphs = "".join(f"{font.glyphs.get(character, 0):04x}" for character in text)
    size = DEJAVU_SCALE * label.size
    return f"BT /F{label.bold:d} {size:.2f} Tf {_colour(label.colour)} rg {place} Tm <{glyphs}> Tj ET"


def _subset(bold: bool, characters: frozenset[str]) -> TTFont:
    """The outlines of these characters, without hints. `fontTools.subset` takes five times as long."""
    with TTFont(font_file(bold)) as whole:
        known, outlines, spacing = whole.getBestCmap(), whole["glyf"], whole["hmtx"]
        names = {point: known[point] for point in sorted(map(ord, characters)) if point in known}
        order = list(dict.fromkeys([".notdef", *names.values()]))
        for name in order:  # It grows by the parts that letters are built from, such as accents.
            order += [
                part for part in dict.fromkeys(outlines[name].getComponentNames(outlines)) if part not in order
            ]
            outlines[name].removeHinting()
        builder = FontBuilder(whole["head"].unitsPerEm)
        builder.font.recalcTimestamp = False
        builder.updateHead(created=whole["head"].created, modified=whole["head"].modified)
        builder.setupGlyphOrder(order)
        builder.setupCharacterMap(names)
        builder.setupGlyf({name: outlines[name] for name in order})
        builder.setupHorizontalMetrics({name: spacing[name] for name in order})
        builder.setupHorizontalHeader(ascent=whole["hhea"].ascent, descent=whole["hhea"].descent)
        builder.setupPost(keepGlyphNames=False)
        builder.setupNameTable(
            {number: whole["name"].getDebugName(number) for number in (0, 1, 2, 6)}, mac=False
        )
    return builder.font


@lru_cache(maxsize=16)
def _font(bold: bool, characters: frozenset[str]) -> _Font:
    font, program = _subset(bold, characters), io.BytesIO()
    font.save(program)
    glyphs = {chr(point): font.getGlyphID(name) for point, name in sorted(font.getBestCmap().items())}
    head, scale = font["head"], 1000 / font["head"].unitsPerEm
    widths = " ".join(f"{scale * font['hmtx'][name][0]:.0f}" for name in font.getGlyphOrder())
    box = " ".join(f"{scale * end:.0f}" for end in (head.xMin, head.yMin, head.xMax, head.yMax))
    # A subset's name starts with six capitals that tell it from other subsets.
    checksum = zlib.crc32(program.getvalue())
    name = "/" + "".join(string.ascii_uppercase[checksum // 26**k % 26] for k in range(6))
    name += f"+{font_file(bold).stem}"
    objects: list[tuple[str, bytes | None]] = [
        (
            f"/Type /Font /Subtype /Type0 /BaseFont {name} /Encoding /Identity-H /DescendantFonts [{{1}}] "
            "/ToUnicode {4}",
            None,
        ),
        (
            f"/Type /Font /Subtype /CIDFontType2 /BaseFont {name} /FontDescriptor {{2}} /W [0 [{widths}]] "
            "/CIDToGIDMap /Identity /CIDSystemInfo <</Registry (Adobe) /Ordering (Identity) /Supplement 0>>",
            None,
        ),
        (
            f"/Type /FontDescriptor /FontName {name} /Flags 4 /FontBBox [{box}] /ItalicAngle 0 /Ascent 928 "
            "/Descent -236 /CapHeight 729 /StemV 80 /FontFile2 {3}",
            None,
        ),
        (f"/Length1 {program.tell()}", zlib.compress(program.getvalue())),
        ("", zlib.compress(_to_unicode(glyphs).encode())),
    ]
    return _Font(glyphs, objects)


def _to_unicode(glyphs: dict[str, int]) -> str:
    """The map by which the text can be searched and copied."""
    pairs = (
        f"1 beginbfchar <{glyph:04x}> <{character.encode('utf-16-be').hex()}> endbfchar\n"
        for character, glyph in glyphs.items()
    )
    return (
        "/CIDInit /ProcSet findresource begin 12 dict begin begincmap\n"
        "/CIDSystemInfo <</Registry (Adobe) /Ordering (UCS) /Supplement 0>> def\n"
        "/CMapName /Adobe-Identity-UCS def /CMapType 2 def\n"
        f"1 begincodespacerange <0000> <ffff> endcodespacerange\n{''.join(pairs)}"
        "endcmap CMapName currentdict /CMap defineresource pop end end"
    )
