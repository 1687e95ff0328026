"""Filling the templates. Whatever is not `Markup` is escaped."""

from base64 import b64encode
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from riskfold.report.document import Entry, Hyperlink, Paragraph, Section
from riskfold.report.tables import table_view
from riskfold.report.wording import SIMULATED, capitalised, code_parts, printable, spelled_out, with_signs_kept

_MEDIA = {"csv": "text/csv", "svg": "image/svg+xml"}


def _prose(text: str) -> Markup:
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if is_code else part for part, is_code in code_parts(text))


def _download(path: str, files: dict[str, bytes]) -> Markup:
    """A link that holds its file, and so still works when the page is mailed alone."""
    name, extension = path.rpartition("/")[2], path.rpartition(".")[2]
    address = f"data:{_MEDIA[extension]};base64,{b64encode(files[path]).decode()}"
    return Markup('<a download="{}" href="{}">{}</a>').format(name, address, extension.upper())


def _plain(value: Any) -> Any:
    return printable(value) if type(value) is str else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("riskfold.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_plain,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "prose": _prose,
        "signs_kept": with_signs_kept,
        "capitalised": capitalised,
        "spelled_out": spelled_out,
        "download": _download,
    }
    environment.globals |= {"table_view": table_view, "SIMULATED": SIMULATED}
    for kind in (Entry, Hyperlink, Paragraph, Section):
        environment.tests[kind.__name__.lower()] = lambda value, kind=kind: isinstance(value, kind)
    return environment


def filled(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
