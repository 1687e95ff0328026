"""How a tree came about: its pruning, and each split's strength, surrogates and closest rivals."""

from riskfold.core.exhibits import Cell, Chart, Exhibit, Panel, Series, Table
from riskfold.core.schema import Schema
from riskfold.methods.cart.export import shareable
from riskfold.methods.cart.grow import Division, Grower, Grown
from riskfold.methods.cart.prune import Pruned
from riskfold.methods.trees import branch_in_words, nodes_in_words
from riskfold.methods.trees.words import answer_in_words, question_in_words
from riskfold.modelfile.tree import AtLeast, Tree, predictors_of

LOSS_NAMES = {"brier": "Brier score", "misclassification": "misclassification cost"}
RIVALS = 10
#: A rival is a near-tie if its chi-square is within this share of the chosen split's, or within `near_tie`.
NEAR_SHARE = 0.05
_MOST_SUBTREES = 30
_LEVELS_LISTED = 5


def pruning_exhibits(pruned: Pruned, grower: Grower) -> list[Exhibit]:
    path, settings = pruned.path, grower.settings
    chosen = path.chosen % len(path.cp)
    shown = range(min(len(path.cp), max(_MOST_SUBTREES, chosen + 5)))
    name = LOSS_NAMES[settings.prune]
    columns = {"cp": path.cp, "Splits": path.splits, "Training loss": path.loss}
    caption = f"Each loss is a {name}, as a share of that of no split."
    title = "Cost-complexity pruning"
    if path.held_out is None or path.standard_error is None:
        rows = tuple(zip(*(values[shown] for values in columns.values()), strict=True))
        return [Table(title=title, caption=caption, columns=tuple(columns), rows=rows, supplementary=True)]
    columns |= {"Held-out loss": path.held_out, "Standard error": path.standard_error}
    rows = tuple((*(values[i] for values in columns.values()), "chosen" * (i == chosen)) for i in shown)
    caption += f" Inner validation chose {choice_in_words(settings.standard_errors)}."
    leaves, held_out, error = path.splits[shown] + 1, path.held_out[shown], path.standard_error[shown]
    best = path.held_out.argmin()
    series = (
        Series(label="Training", style="dashed", x=tuple(leaves), y=tuple(path.loss[shown])),
        Series(
            label="Held out, ± 1 standard error",
            style="points",
            x=tuple(leaves),
            y=tuple(held_out),
            lower=tuple(held_out - error),
            upper=tuple(held_out + error),
        ),
    )
    bar = float(path.held_out[best] + settings.standard_errors * path.standard_error[best])
    panel = Panel(x_label="Leaves", y_label=f"Relative {name}", series=series, reference=bar)
    return [
        Table(title=title, caption=caption, columns=(*columns, "Choice"), rows=rows, supplementary=True),
        Chart(
            title="Loss by size of tree",
            caption=f"{caption} That is the first at or under the line.",
            panels=(panel,),
            supplementary=True,
        ),
    ]


def choice_in_words(standard_errors: float) -> str:
    if not standard_errors:
        return "the tree with the least held-out loss"
    margin = "one standard error" if standard_errors == 1 else f"{standard_errors:g} standard errors"
    return f"the smallest tree within {margin} of the least held-out loss"


def split_exhibits(nodes: list[Grown], tree: Tree, grower: Grower) -> list[Exhibit]:
    schema = grower.cohort.schema
    rivals: list[tuple[Cell, ...]] = []
    surrogates: list[tuple[Cell, ...]] = []
    for index, among in nodes_in_words(tree.nodes, schema):
        node = nodes[index]
        if node.split is None or node.depth >= _LEVELS_LISTED:
            continue
        rivals += [(among, *row) for row in _rivals(node, node.split, grower)]
        test = tree.nodes[index].tests[0]
        question, answers = question_in_words(test, schema), [answer_in_words(test, k, schema) for k in (0, 1)]
        surrogates += [
            (question, _in_words(split, grower), answers[1], split.score, node.adjusted(split.score))
            for split in grower.surrogates(node)
        ]
        surrogates += [(question, "(no surrogate can tell)", answers[node.otherwise], None, None)]
    if not rivals:
        return []
    penalty = grower.settings.composites and grower.settings.composites.near_tie
    simpler = f" A rule had to gain {penalty:g} for each further item to beat a simpler one." if penalty else ""
    undecided = " Those whom missing items leave undecided by a composite count half on each side."
    deeper = f" Only the first {_LEVELS_LISTED} levels are listed." * (nodes[-1].depth > _LEVELS_LISTED)
    return [
        Table(
            title="Each split, with its near-ties and other rivals",
            caption="Gini improvements and chi-squares are among the patients whom a split can place. They are "
            f"the best of a wide search, so the chi-squares have no ordinary p-values."
            f"{undecided * bool(grower.composites)}{simpler}{deeper}",
            columns=("Among", "Split", "Items", "Patients placed", "Improvement", "Chi-square", "Standing"),
            rows=tuple(rivals),
            supplementary=True,
        ),
        Table(
            title="Where a patient goes when a value is missing",
            caption="The first known surrogate decides: if it does not hold, the other answer counts. "
            f"Adjusted agreement is the share of the majority rule's mistakes that it avoids.{deeper}",
            columns=("Unanswered question", "Surrogate", "Counts as", "Agreement", "Adjusted"),
            rows=tuple(surrogates),
            formats={"Agreement": "percent", "Adjusted": "percent"},
            supplementary=True,
        ),
    ]


def item_key(tree: Tree, schema: Schema) -> str:
    """The names behind the item codes in a tree's composites, less the words that all their titles share."""
    rules = [test for node in tree.nodes for test in node.tests[:1] if isinstance(test, AtLeast)]
    names: dict[str, None] = {}
    for rule in rules:
        items = [schema.predictors[j] for j in rule.predictors]
        titles = [item.title.split() for item in items if item.item and item.label]
        shared = set.intersection(*map(set, titles)) if len(titles) > 1 else set()
        for words in titles:
            own = [i for i, word in enumerate(words) if word not in shared] or [0, len(words)]
            names[" ".join(words[own[0] : own[-1] + 1])] = None
    return f"Items: {'; '.join(names)}." if names else ""


def _in_words(split: Division, grower: Grower) -> str:
    return branch_in_words(shareable(split, grower), 1, grower.cohort.schema)


def _rivals(node: Grown, chosen: Division, grower: Grower) -> list[tuple[Cell, ...]]:
    found = [*grower.plain_splits(node, RIVALS), *grower.composite_splits(node, RIVALS)]
    found.sort(key=lambda split: -grower.penalised(split, node))
    others = [split for split in found if split.test != chosen.test][: RIVALS - 1 if grower.composites else 4]
    impurity = grower.impurity(node)
    margin = grower.settings.composites.near_tie * impurity if grower.settings.composites else 0.0
    near = chosen.score - max(NEAR_SHARE * chosen.score, margin)
    return [
        (
            _in_words(split, grower),
            len(predictors_of(split.test)),
            split.observed,
            split.score,
            split.score / impurity,
            "chosen" if split is chosen else "near-tie" if split.score >= near else "",
        )
        for split in (chosen, *others)
    ]
