"""A tree as a figure and as a table."""

from riskfold.core.exhibits import Box, Diagram, Note, Table
from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.schema import Schema
from riskfold.methods.trees.words import (
    answer_in_words,
    leaves_in_words,
    question_in_words,
    risk_in_words,
)
from riskfold.modelfile.tree import Tree


def tree_diagram(tree: Tree, schema: Schema, caption: str = "", title: str = "The tree") -> Diagram:
    """A box for each node. `caption` adds to the standard one."""
    ways = {
        child: (index, answer_in_words(node.tests[0], branch, schema))
        for index, node in enumerate(tree.nodes)
        for branch, child in enumerate(node.children)
    }
    boxes = []
    for index, node in enumerate(tree.nodes):
        lines = [] if node.group is None else [tree.groups[node.group].label]
        if node.patients >= SMALLEST_GROUP:
            lines.append(f"{node.events:,} of {node.patients:,}")
        if node.risk.estimate is not None:
            lines.append(risk_in_words(node))
        parent, edge = ways.get(index, (None, ""))
        question = question_in_words(node.tests[0], schema) if node.children else ""
        shade = None if node.chances else node.risk.estimate
        boxes.append(Box(parent=parent, edge=edge, lines=tuple(lines), question=question, risk=shade))
    standard = "Each box gives its events, patients and risk, with the 95% Wilson interval." + _on_weights(tree)
    if tree.nodes[0].chances:
        standard = "Each box gives its commonest level, and that level's share with the 95% Wilson interval."
    return Diagram(
        title=title, role="specification", caption=f"{standard} {caption}".strip(), boxes=tuple(boxes)
    )


def leaf_table(tree: Tree, schema: Schema) -> Table:
    rows = []
    for leaf, conditions in leaves_in_words(tree, schema):
        counts = (
            (leaf.patients, leaf.events) if leaf.patients >= SMALLEST_GROUP else (f"<{SMALLEST_GROUP}", None)
        )
        rows.append((conditions, tree.groups[leaf.group or 0].label, *counts, leaf.risk))
    return Table(
        title="The tree's leaves",
        role="specification",
        caption="Risks are those of the patients that the tree was grown on. The tree was chosen to set them "
        "apart, so expect new patients' risks to lie closer together." + _on_weights(tree),
        columns=("Conditions", "Group", "Patients", "Events", "Risk"),
        rows=tuple(rows),
        formats={"Risk": "percent"},
    )


def _on_weights(tree: Tree) -> str:
    """A sentence, if the risks are not the plain shares of the counts."""
    weighted = any(abs((node.risk.estimate or 0) * node.patients - node.events) > 1e-6 for node in tree.nodes)
    return " Counts leave out patients lost to follow-up, and risks are weighted for them." if weighted else ""


def own_threshold_note(setting: str) -> Note:
    return Note(
        title="The outcome's threshold does not apply to this tree",
        caption=f"The tree's own groups give its sensitivity, PPV and the like: see its setting `{setting}`.",
    )
