"""What a study's names stand for, so that its expressions can be put into words without its data."""

from riskfold.core.recipe import Recipe, Scale
from riskfold.core.schema import Schema, Variable
from riskfold.expressions.syntax import Call, Expression, Name, parse, parse_accepted, rewrite, split_timepoint
from riskfold.expressions.words import in_words, name_in_words
from riskfold.scales.catalogue import load_scale, ranges


class Glossary:
    """Labels come from the study's `[variables]`, then its scales, then a model's own variables."""

    def __init__(self, recipe: Recipe, schema: Schema | None = None, time_unit: str = "") -> None:
        self._time_unit = time_unit or recipe.data.time_unit
        self._timepoints = {name.casefold(): name for name in recipe.timepoints}
        self._derived = {name.casefold(): text for name, text in recipe.derived.items()}
        self._known = {
            variable.name.casefold(): variable
            for variable in ((*schema.inputs, *schema.derived) if schema else ())
        }
        self._codes = {name.casefold(): settings.labels for name, settings in recipe.variables.items()}
        self._scales: dict[str, Scale] = {}
        for scale in map(load_scale, recipe.data.scales):
            for part in _parts(scale):
                self._known[part.name.casefold()], self._scales[part.name.casefold()] = part, scale
        for name, settings in recipe.variables.items():
            stated = settings.model_dump(include={"label", "unit", "range"}, exclude_defaults=True)
            self._known[name.casefold()] = self._variable(name).model_copy(update=stated)

    def words(self, expression: str | Expression) -> str:
        """An expression, or its text, in words. A derived value with no label is told by its definition."""
        return in_words(self._plainest(expression), self.describe, self._time_unit)

    def is_code(self, expression: str | Expression) -> bool:
        """Whether it only asks for a code in a column with no label, as `relstat == 1` does."""
        match self._plainest(expression):
            case Call("==" | "!=", (Name(name), float())):
                return not self._variable(self.split(name)[1]).label and not self.split(name)[0]
        return False

    def _plainest(self, expression: str | Expression) -> Expression:
        tree = parse_accepted(expression) if isinstance(expression, str) else expression
        return rewrite(self.spelt_out(tree), self._decoded)

    def _decoded(self, part: Expression) -> Expression:
        match part:
            case Call("==" | "!=" as operator, (Name(name), float() as code)):
                if meaning := self._codes.get(self.split(name)[1].casefold(), {}).get(f"{code:g}"):
                    return Call(operator, (Name(name), meaning))
        return part

    def spelt_out(self, expression: Expression) -> Expression:
        """With each derived value that has no label replaced by its definition."""
        return rewrite(expression, self._defined)

    def describe(self, name: str) -> Variable:
        timepoint, stem = self.split(name)
        variable = self._variable(stem)
        title = variable.label or name_in_words(stem)
        if timepoint:
            title += f" at {name_in_words(timepoint)}"
        return variable.model_copy(update={"name": name, "label": title, "timepoint": timepoint})

    def split(self, name: str) -> tuple[str, str]:
        return split_timepoint(name, lambda first: self._timepoints.get(first.casefold()))

    def scale_of(self, name: str) -> Scale | None:
        """The rating scale of which this is an item, a score or a criterion."""
        return self._scales.get(self.split(name)[1].casefold())

    def _variable(self, stem: str) -> Variable:
        return self._known.get(stem.casefold(), Variable(name=stem))

    def _defined(self, part: Expression) -> Expression:
        text = self._derived.get(part.name.casefold()) if isinstance(part, Name) else None
        if text is None or (isinstance(part, Name) and self._variable(part.name).label):
            return part
        # A value that is defined by a column of the same name stands for that column.
        return rewrite(parse(text), lambda inner: inner if inner == part else self._defined(inner))


def _parts(scale: Scale) -> list[Variable]:
    limits = ranges(scale)
    labels = {item.code: f"{item.code.upper()} {item.name}".strip() for item in scale.items}
    labels |= {name: score.label for name, score in scale.scores.items()}
    return [
        *(Variable(name=name, label=label, range=limits.get(name)) for name, label in labels.items()),
        *(Variable(name=name, label=criterion.label, flag=True) for name, criterion in scale.criteria.items()),
    ]
