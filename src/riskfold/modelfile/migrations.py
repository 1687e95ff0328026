"""Model files of earlier formats, rewritten in today's before anything else reads them."""

from typing import Any

from riskfold.core.ranges import answered
from riskfold.core.schema import Predictor, Variable
from riskfold.expressions.syntax import names, parse

Content = dict[str, Any]

#: The 95th percentile of a normal distribution, in standard deviations.
_USUAL = 1.645


def migrated(content: Any) -> Any:
    """Content that is damaged may raise LookupError, TypeError or ValueError."""
    return _from_format_1(content) if isinstance(content, dict) and content.get("format") == 1 else content


def _from_format_1(content: Content) -> Content:
    """Format 1 filled every predictor as it stood, which is a design with no terms. It kept no limits for an
    answer, so they are set from its rounded ranges; nor usual values, for which its means and SDs serve."""
    block = dict(content["block"])
    variables = {
        kind: [_limited(kind, one) for one in listed] for kind, listed in dict(content["variables"]).items()
    }
    if design := block.get("design"):
        block["design"] = {"filling": design}
        for j, centre, scale in zip(design["source"], design["centre"], design["scale"], strict=True):
            predictor = variables["predictors"][j]
            if predictor.get("observed"):
                low, high = predictor["observed"]
                predictor["usual"] = max(centre - _USUAL * scale, low), min(centre + _USUAL * scale, high)
    if block.get("kind") == "dynamic":
        block = _with_markers_and_causes(block)
    return content | {"format": 2, "variables": variables, "block": block}


def _with_markers_and_causes(block: Content) -> Content:
    """Format 1 had one marker and one cause, and no axis for either."""
    block = {f"{name}s": [block.pop(name)] for name in ("marker", "centre", "scale")} | block
    block["associations"] = [[row] for row in block["associations"]]
    return block | {
        name: [[row] for row in block[name]] for name in ("hazard", "slopes", "associations", "noise")
    }


def _limited(kind: str, stored: Content) -> Content:
    variable = (Variable if kind == "inputs" else Predictor).model_validate(stored)
    of_one_value = kind == "predictors" and len(names(parse(stored["expression"]))) < 2
    limits = (
        answered(variable, *variable.observed, variable.whole)
        if variable.observed and not of_one_value
        else None
    )
    return stored | {"answered": limits}
