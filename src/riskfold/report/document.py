"""A report as words and exhibits in order. The page and the manuscript are both made from it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from riskfold.core.exhibits import Exhibit
from riskfold.report.drawing.flow import Flow


@dataclass
class Entry:
    """An exhibit in its place. In a paragraph, it stands for its number."""

    exhibit: Exhibit | Flow
    #: The names of the outcome, and of the model or external cohort, that it is about.
    outcome: str = ""
    about: str = ""
    #: "Table 3" or "Figure S1"; a note has none.
    number: str = ""
    #: The name of its files.
    stem: str = ""
    anchor: str = ""


class Hyperlink(NamedTuple):
    text: str
    anchor: str


class Gap(NamedTuple):
    """What only the authors can supply. The manuscript marks it, and the page leaves it out."""

    text: str


#: In a string, what stands between backticks is set as code.
Run = str | Entry | Hyperlink | Gap


class Paragraph:
    def __init__(self, *runs: Run, lead: str = "") -> None:
        self.runs = [run for run in runs if run]
        #: Its first words, in bold.
        self.lead = lead

    @property
    def is_written(self) -> bool:
        """Whether it has anything but gaps."""
        return not all(isinstance(run, Gap) for run in self.runs)


@dataclass
class Section:
    title: str
    anchor: str
    blocks: list["Paragraph | Entry | Section"] = field(default_factory=list)

    @property
    def sections(self) -> list["Section"]:
        return [block for block in self.blocks if isinstance(block, Section)]

    @property
    def is_written(self) -> bool:
        return any(isinstance(block, Entry) or block.is_written for block in self.blocks)

    def walk(self) -> Iterator["Paragraph | Entry | Section"]:
        for block in self.blocks:
            yield block
            if isinstance(block, Section):
                yield from block.walk()

    @property
    def entries(self) -> list[Entry]:
        return [block for block in self.walk() if isinstance(block, Entry)]


class Item(NamedTuple):
    """Of the TRIPOD+AI checklist."""

    group: str
    number: str
    topic: str
    links: list[Hyperlink]
    #: What the authors must still do.
    left: str


@dataclass
class Document:
    title: str
    simulated: bool
    #: The page has its first screen in the place of this.
    abstract: Section
    #: In the order of a paper.
    body: list[Section]
    references: list[str]
    supplement: Section
    #: The part of the supplement that the manuscript has too.
    appendix: Section
    checklist: list[Item]

    @property
    def entries(self) -> list[Entry]:
        return [entry for section in (*self.body, self.supplement) for entry in section.entries]
