"""The pages of the manual, and their examples."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def file_name(text):
    """A TOML block that starts with its file's name is saved under it, and the page's own commands run it."""
    named = re.match(r"# (\S+\.toml)\n", text)
    return named and named[1]
