"""What the models of weighted sums share: their parameters in the predictors' own units, and in words."""

from riskfold.core.estimate import Estimate
from riskfold.core.schema import Predictor, Schema
from riskfold.core.text import unit_text
from riskfold.methods.families.family import INTERCEPT
from riskfold.modelfile.additive import Additive
from riskfold.modelfile.design import Design


def parameters(block: Additive, schema: Schema) -> dict[str, Estimate]:
    """Of a penalised fit: the intercept, and the nonzero slopes per unit."""
    design, location = block.design, block.sums[0]
    slopes = location.slopes / design.scale
    intercept = location.intercept - float(slopes @ design.centre)
    values = {INTERCEPT: intercept} | dict(zip(design.names(schema), slopes, strict=True))
    return {name: Estimate.of(value) for name, value in values.items() if value}


def contrast_in_words(design: Design, column: int, schema: Schema) -> tuple[str, str]:
    """A column's title, and what its ratio compares."""
    parts = design.parts(column)
    predictor, level = schema.predictors[parts[0].source], parts[0].level
    if len(parts) > 1:
        return design.title(column, schema), "interaction: a ratio of ratios"
    if predictor.knots is not None and any(
        p[0].source == parts[0].source and p[0].piece for p in design.products.values()
    ):
        return design.title(column, schema), "part of a spline: not to be read alone"
    if level >= 0:
        return predictor.title, f"{predictor.levels[level]} against {predictor.levels[0]}"
    return predictor.title, step_in_words(predictor)


def step_in_words(predictor: Predictor) -> str:
    """What the ratio of a predictor with one slope compares."""
    if predictor.flag:
        return "yes against no"
    return "per step" if predictor.levels else f"per unit ({unit_text(predictor.unit)})".removesuffix(" ()")
