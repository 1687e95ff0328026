"""The published rules that ship as data files."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from pydantic import Field

from riskfold.core.errors import StudyError, suggest
from riskfold.core.recipe import Timepoint
from riskfold.core.schema import Predictor, Schema, Variable
from riskfold.core.types import Frozen
from riskfold.expressions.syntax import Expression, Name, names, parse, rewrite, unparse
from riskfold.expressions.words import name_in_words
from riskfold.methods.rules.ladder import RuleGroup, branchings, groups_under, rule_tree
from riskfold.methods.trees import counted_node
from riskfold.modelfile.file import Context, EntryCriterion, QuotedValidation
from riskfold.modelfile.tree import Tree
from riskfold.scales.catalogue import load_scale
from riskfold.scales.units import analyte

_FOLDER = Path(__file__).with_name("data")
PUBLISHED = tuple(sorted(path.stem for path in _FOLDER.glob("*.toml")))

#: From a rule's names for timepoints and columns to a study's names, or to numbers.
Inputs = Mapping[str, str | float]


class PublishedGroup(RuleGroup):
    patients: int
    events: int


class PublishedOutcome(Frozen):
    """An expression in ratings, or an event within some days."""

    label: str
    wording: str
    period: str
    value: str | None = None
    within_days: float | None = None


class Shortcut(Frozen):
    """A yes-or-no column that a study may name under `inputs`, in place of one of the rule's conditions."""

    label: str
    replaces: str


class PublishedRule(Frozen):
    title: str
    source: str
    population: str
    entry: tuple[EntryCriterion, ...]
    outcome: PublishedOutcome
    groups: tuple[PublishedGroup, ...]
    validations: tuple[QuotedValidation, ...] = ()
    #: Its inputs are the items of `scale` at `timepoints`, laboratory values, and other variables.
    scale: str | None = None
    timepoints: dict[str, Timepoint] = Field(default_factory=dict)
    labs: tuple[str, ...] = ()
    variables: tuple[Variable, ...] = ()
    shortcuts: dict[str, Shortcut] = Field(default_factory=dict)

    def tree(self) -> Tree:
        count = len(self.groups)
        nodes = [
            counted_node(
                sum(g.patients for g in self.groups[under]), sum(g.events for g in self.groups[under]), way
            )
            for way, under in zip(branchings(count), groups_under(count), strict=True)
        ]
        return rule_tree(self.groups, nodes)

    def context(self, inputs: Inputs) -> Context:
        entry = (
            EntryCriterion(
                when=criterion.when and unparse(self.translated(criterion.when, inputs)),
                wording=self._reworded(criterion.wording, inputs),
            )
            for criterion in self.entry
        )
        return Context(
            title=self.title,
            population=self.population,
            entry=tuple(entry),
            source=self.source,
            patients=sum(group.patients for group in self.groups),
            events=sum(group.events for group in self.groups),
            validations=self.validations,
        )

    def mappable(self) -> list[str]:
        """The names that `inputs` may map."""
        used = [
            name for text in (*self._conditions(), self.outcome.value) if text for name in names(parse(text))
        ]
        return list(dict.fromkeys([*(name.split(".")[0] for name in used), *self.shortcuts]))

    def check_constant(self, name: str, value: float) -> None:
        """Refuse a number that cannot stand for the input `name`."""
        variable = next((variable for variable in self._inputs() if variable.name == name), None)
        if variable is None or variable.range is None:
            raise ValueError(f"`{name}` takes the name of a timepoint, not a number")
        low, high = variable.range
        if not low <= value <= high:
            raise ValueError(f"`{name}` must be from {low:g} to {high:g} {variable.unit}".rstrip())

    def translated(self, text: str, inputs: Inputs) -> Expression:
        """One of the rule's expressions, in a study's names."""
        shortened = {parse(cut.replaces): Name(name) for name, cut in self.shortcuts.items() if name in inputs}
        expression = rewrite(parse(text), lambda part: shortened.get(part, part))
        return rewrite(expression, lambda part: _mapped(part.name, inputs) if isinstance(part, Name) else part)

    def schema_for(self, inputs: Inputs) -> Schema:
        """The inputs keep the rule's units and ranges: a value in another unit is converted or refused."""
        conditions = [self.translated(text, inputs) for text in self._conditions()]
        used = {name for condition in conditions for name in names(condition)}
        variables = []
        for variable in self._inputs():
            if isinstance(new := _mapped(variable.name, inputs), Name) and new.name in used:
                timepoint = new.name.split(".")[0] if variable.timepoint else ""
                label = self._reworded(variable.label, inputs)
                variables.append(
                    variable.model_copy(update={"name": new.name, "timepoint": timepoint, "label": label})
                )
        latest = variables[-1].timepoint if variables else ""
        predictors = (
            Predictor(
                name=text,
                expression=text,
                label=self._reworded(group.wording, inputs),
                flag=True,
                whole=True,
                timepoint=latest,
            )
            for text, group in zip(map(unparse, conditions), self.groups, strict=False)
        )
        return Schema(inputs=tuple(variables), predictors=tuple(predictors))

    def _reworded(self, text: str, inputs: Inputs) -> str:
        """With the study's timepoints in place of the rule's, which its words may spell as "week 2"."""
        mapped = {name: name_in_words(str(new)) for name, new in inputs.items() if name in self.timepoints}
        return re.sub(r"[a-z]+(?: ?\d+)?", lambda word: mapped.get(word[0].replace(" ", ""), word[0]), text)

    def _conditions(self) -> list[str]:
        return [group.when for group in self.groups if group.when]

    def _inputs(self) -> list[Variable]:
        found = [*map(analyte, self.labs), *self.variables]
        for name, shortcut in self.shortcuts.items():
            found.append(Variable(name=name, label=shortcut.label, flag=True, whole=True, range=(0, 1)))
        if self.scale:
            scale = load_scale(self.scale)
            found += [
                Variable(
                    name=f"{timepoint}.{item.code}",
                    label=f"{item.code} {item.name} at {name_in_words(timepoint)}",
                    range=item.range or scale.range,
                    whole=True,
                    timepoint=timepoint,
                )
                for timepoint in self.timepoints
                for item in scale.items
            ]
        return found


@cache
def load_rule(name: str) -> PublishedRule:
    if name not in PUBLISHED:
        raise StudyError(
            f"There is no published rule `{name}`.{suggest(name, PUBLISHED)} "
            f"riskfold ships {', '.join(PUBLISHED)}."
        )
    return PublishedRule.model_validate(tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8")))


def _mapped(name: str, inputs: Inputs) -> Expression:
    head, dot, rest = name.partition(".")
    new = inputs.get(head, head)
    return Name(new.strip("`") + dot + rest) if isinstance(new, str) else float(new)
