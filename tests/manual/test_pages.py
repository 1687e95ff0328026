"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from riskfold.cli import app
from tests.manual.pages import PAGES, ROOT, blocks, file_name

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def links(page):
    """The file and the anchor of each link within the project."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in found]


def run_command(name, *words):
    """In this process and on one core, since starting processes would take most of the time."""
    one_core = ["--jobs", "1"] if name in ("run", "demo") else []
    done = CliRunner().invoke(app, [name, *words, *one_core], catch_exceptions=False)
    print(done.output)
    assert done.exit_code == 0


@every_page
def test_examples_run(page, tmp_path, monkeypatch):
    """A `console` block holds commands to run. TOML without a file's name is run by `test_fragments.py`.

    Commands in an `sh` block need the reader's own files, so they are only parsed. `.ci/installs` runs the
    README's, and the tests of clusters run the example for SLURM.
    """
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
        if language == "toml" and file_name(text):
            Path(file_name(text)).write_text(text, encoding="utf-8")
        if language == "console":
            for line in re.findall(r"^\$ riskfold (.*)", text, re.MULTILINE):
                run_command(*shlex.split(line))
        if language == "sh":
            for name, *words in map(shlex.split, re.findall(r"^riskfold (.*)", text, re.MULTILINE)):
                typer.main.get_command(app).commands[name].make_context(name, words)
    for output in re.findall(r"`((?:results|checked)/\S+)`", page.read_text(encoding="utf-8")):
        assert Path(output).exists()


@every_page
def test_links_lead_somewhere(page):
    for linked, anchor in links(page):
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_shows_its_pictures_and_commands_before_any_section():
    first_screen = PAGES[0].read_text(encoding="utf-8").partition("\n## ")[0]
    pictures = re.findall(r'<img src="(.+?)"', first_screen)
    assert [(ROOT / picture).stem for picture in pictures if (ROOT / picture).exists()] == [
        "report",
        "calculator",
    ]
    assert "riskfold demo" in first_screen
    assert "pytest" in first_screen


def test_the_manuals_first_page_leads_to_every_other():
    index = ROOT / "docs/index.md"
    assert {index} | {linked for linked, _ in links(index)} == set(PAGES[1:])


@pytest.mark.parametrize("method", ["svm", "cart", "chaid", "boost", "joint", "regression"])
def test_a_methods_page_has_an_example_and_its_departures(method):
    page = ROOT / f"docs/methods/{method}.md"
    assert "python" in dict(blocks(page))
    assert re.search(r"^## .*(depart|differ)", page.read_text(encoding="utf-8"), re.IGNORECASE | re.MULTILINE)


def test_the_architecture_page_names_each_part_of_the_source():
    table = re.search(
        r"^\| In `src/riskfold/`.*?\n\n", (ROOT / "docs/architecture.md").read_text(), re.S | re.M
    )[0]
    named = {name for row in table.splitlines()[2:-1] for name in re.findall(r"`(.+?)/?`", row.split("|")[1])}
    assert named == {path.name for path in (ROOT / "src/riskfold").iterdir() if path.name[0] not in "_."} - {
        "py.typed"
    }
