"""Text and tables in Word. A table has a journal's three rules, and no others."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple

from docx.document import Document as Word
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Pt
from docx.text.paragraph import Paragraph

from riskfold.report.drawing.text import text_width
from riskfold.report.tables import Row, Shown, TableView
from riskfold.report.wording import code_parts, printable

#: In points.
TEXT_WIDTH, SIDEWAYS_WIDTH = 482.0, 728.0
#: The size at which the figures' font is as wide as the tables' Times, and a cell's two margins.
_MEASURED_AT, _MARGINS = 7.6, 8.0
#: A narrow table is widened by no more than this, so that its figures stay near their names.
_MOST_STRETCH = 1.6
#: Widths are measured generously, so a table may be narrowed by this much without harm.
_MOST_SQUEEZE = 1.05
#: The width to which a column of words is narrowed, at most, to keep intervals beside their estimates.
_NAMES = 85.0
#: A table of no more rows is kept on one page.
_SHORT = 25
_W = nsdecls("w")
_RULE = '<w:{} w:val="single" w:sz="6" w:color="000000"/>'


def styled(word: Word, style: str) -> Paragraph:
    """A new paragraph. Its style is set by id, since finding one by name costs more than all else."""
    paragraph = word.add_paragraph()
    paragraph._p.style = style.replace(" ", "")
    return paragraph


def write(paragraph: Paragraph, text: str, bold: bool = False, code: bool = True) -> None:
    paragraph._p.extend(parse_xml(f"<w:p {_W}>{_runs(text, bold, code)}</w:p>"))


def _runs(text: str, bold: bool, code: bool = True) -> str:
    """As XML. Through python-docx's objects, a table's cells take ten times as long."""
    runs = ""
    for part, is_code in code_parts(text) if code else [(printable(text), False)]:
        look = "<w:b/>" * bold + "<w:i/>" * is_code
        runs += "<w:r>" + f"<w:rPr>{look}</w:rPr>" * bool(look)
        runs += f'<w:t xml:space="preserve">{escape(part)}</w:t></w:r>'
    return runs


def is_wide(view: TableView) -> bool:
    """Whether an upright page would break its words or numbers."""
    return sum(column.words for column in _needs(_rows(view))) > _MOST_SQUEEZE * TEXT_WIDTH


def _rows(view: TableView) -> list[Row]:
    heads = [Shown(name.replace("(n = ", "(n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")) for name in view.columns]
    body = (row._replace(cells=[row.cells[0], *map(_in_parts, row.cells[1:])]) for row in view.rows)
    return [Row(heads, ""), *body]


def _in_parts(cell: Shown) -> Shown:
    """A figure that comes as text, as in Table 1, breaks only before its brackets; a span never."""
    if found := re.fullmatch(r"([−\d.,]+) (\(.+\))", cell.text):
        return Shown(*found.groups())
    return (
        Shown(cell.text.replace(" ", "\N{NO-BREAK SPACE}"))
        if re.fullmatch(r"[\d,]+ to [\d,]+", cell.text)
        else cell
    )


def add_table(word: Word, view: TableView, room: float = TEXT_WIDTH) -> None:
    rows = _rows(view)
    table = word.add_table(0, len(view.columns))
    table.autofit = False
    widths = _widths(rows, room)
    rows = _with_whole_intervals(rows, widths)
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Pt(width)
    layout = table._tbl.tblPr.xpath("w:tblLayout")[0]
    layout.addprevious(
        parse_xml(f"<w:tblBorders {_W}>{_RULE.format('top')}{_RULE.format('bottom')}</w:tblBorders>")
    )
    margins = "".join(f'<w:{side} w:w="70" w:type="dxa"/>' for side in ("left", "right"))
    layout.addnext(parse_xml(f"<w:tblCellMar {_W}>{margins}</w:tblCellMar>"))
    for index, row in enumerate(rows):
        together = len(rows) <= _SHORT or index < 2 or index >= len(rows) - 2 or row.style == "heading"
        table._tbl.append(parse_xml(_row(row, widths, view.wordy, head=not index, together=together)))


def _row(row: Row, widths: Sequence[float], wordy: Sequence[bool], head: bool, together: bool) -> str:
    heading, cells = row.style == "heading", ""
    span = f'<w:gridSpan w:val="{len(widths)}"/>' * heading
    rule = f"<w:tcBorders>{_RULE.format('bottom')}</w:tcBorders>" * head
    for column, (width, shown) in enumerate(zip([sum(widths)] if heading else widths, row.cells, strict=False)):
        layout = '<w:pStyle w:val="TableText"/>' + "<w:keepNext/>" * together
        if not column and row.style in ("indented", "grouped"):
            layout += f'<w:ind w:left="{Pt(8).twips}"/>'
        if not wordy[column]:
            layout += '<w:jc w:val="right"/>'
        cells += (
            f'<w:tc><w:tcPr><w:tcW w:type="dxa" w:w="{Pt(width).twips}"/>{span}{rule}</w:tcPr>'
            f"<w:p><w:pPr>{layout}</w:pPr>{_runs(_text(shown), head or heading)}</w:p></w:tc>"
        )
    return f"<w:tr {_W}><w:trPr><w:cantSplit/>{'<w:tblHeader/>' * head}</w:trPr>{cells}</w:tr>"


def _text(shown: Shown) -> str:
    return f"{shown.text} {shown.interval}".strip()


def _with_whole_intervals(rows: Sequence[Row], widths: Sequence[float]) -> list[Row]:
    """An interval that has no room beside its estimate goes under it in one piece."""

    def kept_whole(cell: Shown, width: float) -> Shown:
        fits = text_width(_text(cell), _MEASURED_AT) + _MARGINS <= width + 1e-6
        return cell if fits else cell._replace(interval=cell.interval.replace(" ", "\N{NO-BREAK SPACE}"))

    return [row._replace(cells=list(map(kept_whole, row.cells, widths))) for row in rows]


class _Need(NamedTuple):
    """A column's width if only its heading may break within a word, if no word may, and if no cell wraps."""

    cells: float
    words: float
    lines: float


def _needs(rows: Sequence[Row]) -> Iterator[_Need]:
    def longest(words: Sequence[str]) -> float:
        return min(max(text_width(word, _MEASURED_AT, True) for word in ("", *words)), 110.0)

    for column, (head, *cells) in enumerate(zip(*(r.cells for r in rows if r.style != "heading"), strict=True)):
        least = longest([word for cell in cells for word in cell.text.split(" ")])
        least = max([least, *(min(text_width(cell.interval, _MEASURED_AT), 110.0) for cell in cells)])
        words = max(least, longest(head.text.replace("-", "- ").split(" ")))
        lines = max([words, *(min(text_width(_text(cell), _MEASURED_AT), 220.0) for cell in cells)])
        yield _Need(*(width + _MARGINS + 8 * (not column) for width in (least, words, lines)))


def _widths(rows: Sequence[Row], room: float) -> list[float]:
    """Every column's first need is met before any column's second, and so on.

    Intervals stand beside their estimates in all columns or under them in all, since a mixture is hard to read.
    """
    needs = list(_needs(rows))
    body = [row.cells for row in rows if row.style != "heading"]
    figures = [any(cell.interval for cell in column) for column in zip(*body, strict=True)]
    pairs = list(zip(needs, figures, strict=True))
    beside = [need.lines if own else max(need.words, min(need.lines, _NAMES)) for need, own in pairs]
    if stacked := any(figures) and sum(beside) > _MOST_SQUEEZE * room:
        steps = list(
            zip(*(need._replace(lines=need.words) if own else need for need, own in pairs), strict=True)
        )
    else:
        cells, words, lines = zip(*needs, strict=True)
        steps = [cells, words, tuple(beside), lines]
    widths = list(steps[0])
    for lesser, greater in pairwise(steps):
        share = min(max((room - sum(lesser)) / max(sum(greater) - sum(lesser), 1e-9), 0.0), 1.0)
        widths = [now + share * (high - low) for now, low, high in zip(widths, lesser, greater, strict=True)]
    return [width * min(room / sum(widths), 1.0 if stacked else _MOST_STRETCH) for width in widths]
