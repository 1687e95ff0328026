"""A fitted model's parameters, in enough detail to compute its predictions by hand."""

import re
from collections.abc import Iterable, Mapping

from riskfold.core.estimate import Estimate
from riskfold.core.exhibits import Exhibit, Note, Table
from riskfold.core.schema import Schema
from riskfold.core.text import with_unit
from riskfold.methods.families.family import INTERCEPT
from riskfold.modelfile.additive import Additive
from riskfold.modelfile.hazards import Hazard
from riskfold.modelfile.model import Recalibration
from riskfold.outcomes import Survival
from riskfold.results.outcome.baseline import SUM, baseline_table
from riskfold.validation.findings import ModelFindings

#: By the kind of response: what the parameters are, and how they give a prediction.
_READINGS = {
    "logistic": f" They are log odds: the risk is 1 / (1 + exp(−x)), where x is the intercept plus {SUM}.",
    "proportional_odds": " They are log odds: the chance of a level or any higher one is 1 / (1 + exp(−x)), "
    f"where x is that level's intercept plus {SUM}.",
    "multinomial": " They are log odds: each level's chance is exp(x) over the total of exp(x) for all levels, "
    f"where x is the level's intercept plus {SUM}. Whatever is not listed for a level is 0.",
    "hazard": " They are log hazard ratios: the next table turns them into risks.",
}


def parameter_tables(model: ModelFindings, parameters: Mapping[str, Estimate]) -> list[Exhibit]:
    block = model.model.block
    if not parameters:
        return []
    if model.method.origin:
        levels = model.cohort.outcome.levels if model.cohort.outcome else ()
        return [_recalibration(line, levels) for line in model.model.recalibrations[-1:]]
    own = block if isinstance(block, Additive) else None
    # The fitted model's schema lacks the rare categories, and so may have another reference than the cohort's.
    figures, titles = parameters.values(), _titles(model.model.schema)
    if own:
        names, schema = own.design.names(model.model.schema), model.model.schema
        titles |= {names[c]: own.design.title(c, schema) for c in own.design.products}
    spread = "SE" if any(figure.p is not None for figure in figures) else "SD"
    heads = {"sd": spread, "p": "p"}
    more = [key for key in heads if any(getattr(figure, key) is not None for figure in figures)]
    estimate = "Estimate" + " (95% interval)" * any(figure.lower is not None for figure in figures)
    reading = _READINGS.get(own.response.kind, "") if own and not model.fit.equation else ""
    caption = f"Of the model fitted to all patients, each per unit of its predictor.{reading}"
    caption += " The model file has all the digits, and what to do about a missing value." * (
        not model.automatic
    )
    if model.fit.on_missing:
        caption = (
            "Associations, each per unit of its predictor, pooled over the imputations. Predictions come from "
            "the full equation and the model file, not from these."
        )
    caption += _on_logarithms(_title(name, titles) for name in parameters)
    table = Table(
        title="Parameters",
        role="parameters",
        # The equation and the table of effects then say the same.
        supplementary=bool(model.fit.equation),
        caption=caption,
        columns=("Parameter", estimate, *(heads[key] for key in more)),
        rows=tuple(
            (
                _title(name, titles),
                figure.model_copy(update={"sd": None, "p": None}),
                *(getattr(figure, key) for key in more),
            )
            for name, figure in parameters.items()
        ),
        formats={estimate: "precise", spread: "precise", "p": "p"},
    )
    lines = filter(None, (*model.fit.equation, _on_logarithms(model.fit.equation).strip()))
    equation = Note(title="The full equation", caption="\n".join(lines), role="specification")
    exhibits: list[Exhibit] = [table, equation] if model.fit.equation else [table]
    if own and isinstance(own.response, Hazard):
        source = "from the full equation" if model.fit.equation else SUM
        exhibits.append(baseline_table(own, own.response, model.cohort.outcome_as(Survival), source))
    return exhibits


def _on_logarithms(texts: Iterable[str]) -> str:
    """A sentence, with a leading space, if any occurs in them."""
    text = " ".join(texts)
    if "log1p(" in text:
        return " Logarithms are natural ones, and log1p(v) is that of 1 + v."
    return " Logarithms are natural ones." * ("log(" in text)


def _recalibration(line: Recalibration, levels: tuple[str, ...]) -> Table:
    scale = {"logit": "log(risk / (1 − risk))", "cloglog": "log(−log(1 − risk))", "log": "log(risk)"}[line.link]
    intercepts = [(f"Intercept: {level}", a) for level, a in zip(levels, line.by_level, strict=True)]
    return Table(
        title="Recalibration",
        role="updating",
        caption=f"Fitted to all patients. On the scale of {scale}, the new risk is the intercept plus the "
        "slope times the saved model's." + " The levels' risks are then scaled to add up to 1." * bool(levels),
        columns=("Parameter", "Estimate"),
        rows=(*(intercepts or [("Intercept", line.intercept)]), ("Slope", line.slope)),
        formats={"Estimate": "precise"},
    )


def _title(name: str, titles: dict[str, str]) -> str:
    """A parameter of a competing event, or of one level, has that before its predictor's name."""
    for split in re.finditer(": ", name) if name not in titles else ():
        if rest := titles.get(name[split.end() :]):
            return name[: split.end()] + rest
    return titles.get(name, name)


def _titles(schema: Schema) -> dict[str, str]:
    """By the name of a predictor, of one of its levels, or of its slope for a distribution's scale."""
    titles = {INTERCEPT: "Intercept"}
    for p in schema.predictors:
        titles |= {f"{p.name}={level}": f"{p.title}: {level}, against {p.levels[0]}" for level in p.levels}
        steps = f" (0 for {p.levels[0]}, and 1 more for each step)" if p.levels else ""
        titles[p.name] = with_unit(p.title, p.unit) + steps
    return {f"scale.{name}": f"Scale: {title}" for name, title in titles.items()} | titles
