"""The document as a manuscript for Word."""

import io
import zipfile
from collections.abc import Sequence

import docx
from docx.document import Document as Word
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_COLOR_INDEX
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Emu, Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph as WordParagraph

from riskfold.core.exhibits import Note, Table
from riskfold.report.checklist import PREFACE, checklist_table
from riskfold.report.document import Document, Entry, Gap, Hyperlink, Paragraph, Run, Section
from riskfold.report.drawing.png import png_file
from riskfold.report.figures import Drawable, whole_drawing
from riskfold.report.tables import Row, Shown, TableView, table_view
from riskfold.report.word_tables import SIDEWAYS_WIDTH, TEXT_WIDTH, add_table, is_wide, styled, write
from riskfold.report.wording import SIMULATED, printable, spelled_out, with_signs_kept

_FONT = "Times New Roman"
#: In points: the tallest figure that leaves room for its caption.
_TALLEST = 600.0
#: The size of each style, and the space before and after it, in points.
_STYLES = {
    "Normal": (11, 0, 7),
    "Title": (18, 0, 10),
    "Heading 1": (13, 16, 5),
    "Heading 2": (11.5, 11, 3),
    "Caption": (10, 10, 4),
    "Note": (10, 0, 5),
    "Legend": (9, 3, 12),
    "Table Text": (8.5, 1.5, 1.5),
    "List Number": (10, 0, 3),
}


def manuscript(document: Document) -> bytes:
    word = _blank(document)
    write(styled(word, "Title"), document.title, code=False)
    _paragraph(
        word, Paragraph(Gap("Names and affiliations. Fill in or delete every passage marked like this one."))
    )
    for section in (document.abstract, *document.body):
        _section(word, section, 1, document.simulated)
    word.add_heading("References", 1)
    for reference in document.references:
        write(styled(word, "List Number"), reference)
    if document.appendix.blocks:
        _section(word, document.appendix, 1, document.simulated)
    _checklist(word, document)
    saved = io.BytesIO()
    word.save(saved)
    return _without_dates(saved)


def _blank(document: Document) -> Word:
    word = docx.Document()
    properties = word.core_properties
    properties.title, properties.author, properties.comments = printable(document.title)[:255], "", ""
    page = word.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = Emu((Mm(210) - Pt(TEXT_WIDTH)) // 2)
    page.top_margin = page.bottom_margin = Mm(22)
    for name, (size, before, after) in _STYLES.items():
        if name not in word.styles:
            word.styles.add_style(name, word.styles["Normal"].type).base_style = word.styles["Normal"]
        style = word.styles[name]
        # The template's theme fonts and rules would override these.
        for inherited in style.element.xpath("w:rPr/w:rFonts | w:pPr/w:pBdr"):
            inherited.getparent().remove(inherited)
        style.font.name, style.font.size, style.font.color.rgb = _FONT, Pt(size), RGBColor(0, 0, 0)
        style.paragraph_format.space_before, style.paragraph_format.space_after = Pt(before), Pt(after)
        style.paragraph_format.line_spacing = 1.25 if name == "Normal" else 1.0
    if document.simulated:
        page.header.paragraphs[0].add_run(
            f"{SIMULATED}. These results must not guide anyone’s care."
        ).bold = True
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    footer._p.append(
        parse_xml(f'<w:fldSimple {nsdecls("w")} w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple>')
    )
    return word


def _section(word: Word, section: Section, level: int, simulated: bool) -> None:
    write(styled(word, f"Heading {level}"), section.title, code=False)
    for block in section.blocks:
        if isinstance(block, Section):
            _section(word, block, level + 1, simulated)
        elif isinstance(block, Paragraph):
            _paragraph(word, block)
        else:
            _exhibit(word, block, simulated)


def _paragraph(word: Word, paragraph: Paragraph, style: str = "Normal") -> None:
    written = styled(word, style)
    write(written, f"{paragraph.lead} " * bool(paragraph.lead), bold=True)
    _runs(written, paragraph.runs)


def _runs(written: WordParagraph, runs: Sequence[Run]) -> None:
    for run in runs:
        if isinstance(run, Gap):
            written.add_run(f"[Authors: {run.text}]").font.highlight_color = WD_COLOR_INDEX.YELLOW
        elif isinstance(run, Entry):
            write(written, run.number.replace(" ", "\N{NO-BREAK SPACE}"))
        else:
            write(written, run.text if isinstance(run, Hyperlink) else run)


def _exhibit(word: Word, entry: Entry, simulated: bool) -> None:
    exhibit = entry.exhibit
    if isinstance(exhibit, Note):
        for index, line in enumerate(exhibit.caption.splitlines()):
            text = Gap(line) if exhibit.for_authors else with_signs_kept(line)
            _paragraph(word, Paragraph(text, lead=f"{exhibit.title}." * (not index)), "Note")
        return
    legend = exhibit.caption
    view = table_view(exhibit, most=len(exhibit.rows)) if isinstance(exhibit, Table) else None
    if sideways := bool(view and is_wide(view)):
        _turn_page(word, WD_ORIENT.LANDSCAPE)
    if isinstance(exhibit, Drawable):
        _picture(word, exhibit, simulated)
    caption = styled(word, "Caption")
    write(caption, f"{entry.number}. {exhibit.title}" + f" ({spelled_out(entry.about)})" * bool(entry.about))
    caption.paragraph_format.keep_with_next = True
    if view:
        add_table(word, view, SIDEWAYS_WIDTH if sideways else TEXT_WIDTH)
        legend = " ".join([legend, *view.notes])
    write(styled(word, "Legend"), legend)
    if sideways:
        _turn_page(word, WD_ORIENT.PORTRAIT)


def _turn_page(word: Word, orientation: WD_ORIENT) -> None:
    page = word.add_section()
    page.orientation, page.page_width, page.page_height = orientation, page.page_height, page.page_width


def _picture(word: Word, exhibit: Drawable, simulated: bool) -> None:
    drawing = whole_drawing(exhibit, simulated)
    scale = min(1.0, TEXT_WIDTH / drawing.width, _TALLEST / drawing.height)
    holder = word.add_paragraph()
    holder.paragraph_format.keep_with_next, holder.paragraph_format.line_spacing = True, 1.0
    holder.paragraph_format.space_after, holder.alignment = Pt(0), WD_ALIGN_PARAGRAPH.CENTER
    image = io.BytesIO(png_file(drawing, scale))
    picture = holder.add_run().add_picture(image, width=Pt(scale * drawing.width))
    picture._inline.docPr.set("descr", printable(exhibit.title))


def _checklist(word: Word, document: Document) -> None:
    table = checklist_table(document.checklist)
    word.add_heading(table.title, 1).paragraph_format.page_break_before = True
    write(styled(word, "Legend"), f"{PREFACE} Numbers with an S are those of the supplement.")
    rows, last = [], None
    for number, group, *cells in table.rows:
        rows += [Row([Shown(str(group))], "heading")] * (group != last)
        rows.append(Row([Shown(str(cell)) for cell in (number, *cells)], ""))
        last = group
    columns = (table.columns[0], *table.columns[2:])
    add_table(word, TableView(columns, [True] * len(columns), rows, []))


def _without_dates(saved: io.BytesIO) -> bytes:
    """A zip file notes when each part was written, which would make every run's bytes differ."""
    content = io.BytesIO()
    with zipfile.ZipFile(saved) as dated, zipfile.ZipFile(content, "w") as plain:
        for name in dated.namelist():
            plain.writestr(zipfile.ZipInfo(name), dated.read(name), zipfile.ZIP_DEFLATED, 1)
    return content.getvalue()
