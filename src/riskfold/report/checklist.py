"""The TRIPOD+AI checklist, with where the report has something for each item."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
from typing import get_args

from riskfold.core.exhibits import Role, Table
from riskfold.report.document import Entry, Hyperlink, Item, Section
from riskfold.report.methods_analysis import all_models
from riskfold.results.content import Results

#: Of the exhibits with one role. Those of the main part come first.
MOST_LINKS = 4
PREFACE = (
    "An aid to writing, and no claim that the study or a manuscript meets the guideline. The topics are "
    "paraphrased: submit the official checklist."
)


def checklist(results: Results, methods: Section, entries: Sequence[Entry]) -> list[Item]:
    places = {
        part.anchor: [Hyperlink(f"Methods: {part.title}", part.anchor)]
        for part in methods.sections
        if part.is_written
    }
    places["summary"] = [Hyperlink("Summary and abstract", "summary")]
    places["population"] = places["summary"] * bool(results.population)
    models = all_models(results)
    places["cluster_methods"] = places["methods-validation"] * any(one.performance.left_out for one in models)
    places["imbalance"] = places["methods-measures"] * any(model.threshold is not None for model in models)
    for role in get_args(Role):
        own = [entry for entry in entries if entry.exhibit.role == role and _is_featured(entry, results)]
        own = [entry for entry in own if entry.number or role == "specification"] or own[:1]
        places[role] = [Hyperlink(_title(entry), entry.anchor) for entry in own[:MOST_LINKS]]
    items = []
    for group, rows in tomllib.loads((files("riskfold.report") / "tripod.toml").read_text("utf-8")).items():
        for number, row in rows.items():
            links = [link for key in row.get("see", ()) for link in places.get(key, ())]
            left = row.get("left", "")
            items.append(
                Item(group, number, row["topic"], links, left if links else row.get("otherwise", left))
            )
    return items


def _is_featured(entry: Entry, results: Results) -> bool:
    """A rival's table covers no item for the model that the paper is about."""
    advice = results.outcomes[entry.outcome].advice if entry.outcome else None
    return advice is None or entry.about in ("", advice.subject, advice.featured)


def _title(entry: Entry) -> str:
    part = "Supplement" if entry.anchor.startswith("note-s") else "Results"
    return entry.number or f"{part}: {entry.exhibit.title}"


def checklist_table(items: Sequence[Item]) -> Table:
    rows = [(i.number, i.group, i.topic, "; ".join(link.text for link in i.links), i.left) for i in items]
    columns = ("Item", "Section", "Topic", "In the report", "Left to the authors")
    return Table(title="TRIPOD+AI checklist", caption=PREFACE, columns=columns, rows=tuple(rows))
