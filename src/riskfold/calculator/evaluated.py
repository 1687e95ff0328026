"""A model as the page's evaluator reads it."""

from typing import Any

from riskfold.calculator.checks import self_checks
from riskfold.core.schema import Predictor, Variable
from riskfold.expressions.syntax import Call, Expression, Name, parse
from riskfold.modelfile.blanks import blank_sources, likely_values
from riskfold.modelfile.coverage import EVER_UNKNOWN, followed, has_stand_ins
from riskfold.modelfile.dynamic import Dynamic
from riskfold.modelfile.file import ModelFile
from riskfold.modelfile.tree import Tree


def evaluator_model(file: ModelFile) -> dict[str, Any]:
    schema, block, needed = file.variables, file.block, file.needed_names()

    def described(variable: Variable) -> dict[str, Any]:
        fields = variable.model_dump(exclude={"label", "type", "expression", "family", "knots", "rests_on"})
        fields |= {"title": variable.title, "needed": variable.name in needed}
        if isinstance(variable, Predictor):
            fields["tree"] = tree_of(parse(variable.expression))
        return fields

    model = file.model_dump(
        mode="json", include={"target", "block", "correction", "recalibrations", "context", "most_unknown"}
    )
    model["variables"] = {
        kind: list(map(described, listed)) for kind, listed in schema if kind != "interactions"
    }
    model["used"] = sorted(block.used())
    model["stand_ins"] = has_stand_ins(block)
    model["followed"] = list(followed(block))
    model["tried"] = [
        {"source": j, "values": likely_values(schema.sources[j]).tolist()} for j in blank_sources(file.model)
    ]
    if isinstance(block, Tree):
        model["weights"] = block.weights()
        model["ever_unknown"] = EVER_UNKNOWN
    else:
        model["shares"] = block.shares(schema).tolist()
        if terms := model["block"].get("hazards", model["block"]).get("design", {}).get("terms"):
            terms["derived"] = {name: tree_of(parse(text)) for name, text in terms["derived"].items()}
            for formula in terms["formulas"]:
                formula["tree"] = tree_of(parse(formula.pop("expression")))
    model["follow_up"] = file.follow_up() if file.target.horizons else None
    model["checks"] = self_checks(file)
    model["tolerance"] = 0.002 if isinstance(block, Dynamic) else 1e-9
    return model


def tree_of(expression: Expression) -> Any:
    match expression:
        case Call(function, arguments, keywords):
            parts = (*arguments, *(value for _, value in keywords))
            return {"call": function, "of": list(map(tree_of, parts))}
        case Name(name):
            return {"name": name}
        case str():
            return {"text": expression}
    return expression
