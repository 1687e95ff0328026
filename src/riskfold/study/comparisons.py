"""The models that every outcome gets unasked, to hold the study's own against."""

from collections.abc import Sequence
from dataclasses import replace

from riskfold.cohort.records import Records
from riskfold.core.schema import Schema
from riskfold.methods import method_class
from riskfold.methods.regression.ridge import LinearRidgeMethod, RidgeMethod
from riskfold.outcomes import Outcome
from riskfold.study.settings import ModelSettings, Study
from riskfold.validation.findings import COMPARATOR, NO_PREDICTORS

#: With more terms than this, inner folds for a ridge regression would cost more than the study's own models.
MANY_TERMS = 30


def comparisons(
    study: Study,
    models: dict[str, ModelSettings],
    schemas: dict[str, Schema],
    records: Records,
    outcome: Outcome,
) -> dict[str, ModelSettings]:
    """By name. They name no outcome, which marks them as automatic. Only their predictions are wanted, so
    they go without multiple imputation."""
    regression = outcome.comparator

    def automatic(method: str, predictors: Sequence[str], **settings: float) -> ModelSettings:
        return ModelSettings(method, (method_class(method).model_validate(settings),), (), tuple(predictors))

    def plain(predictors: Sequence[str]) -> ModelSettings:
        """Where the study lists this very model, the two share their fits."""
        usual = automatic(regression, predictors)
        twin = any(replace(model, outcomes=()) == usual for model in models.values())
        return usual if twin else automatic(regression, predictors, imputations=0)

    added = {NO_PREDICTORS: automatic(regression, ())}
    if study.settings.comparator:
        added[COMPARATOR] = plain(study.settings.comparator)
    elif study.settings.comparator is None and (predictors := _predictors_in_use(models, schemas)):
        terms = records.schema(predictors).slopes
        # Where a plain fit would be a straw man, it gets a penalty.
        if terms > MANY_TERMS and not (outcome.supports(terms) and len(outcome) >= 5 * terms):
            ridge = next(one for one in (RidgeMethod(), LinearRidgeMethod()) if one.supports(outcome.kind))
            added[COMPARATOR] = ModelSettings("ridge", (ridge,), (), tuple(predictors))
        elif not outcome.supports(terms):
            added[COMPARATOR] = automatic("elastic_net", predictors, l1_ratio=0)
        else:
            added[COMPARATOR] = plain(predictors)
    for model in models.values():
        for key, companion in model.candidates[0].companions(model.predictors).items():
            # The study may list that very method, under its own name.
            if key not in models or models[key].method_name != key:
                name = f"{key}_yardstick" if key in models else key
                added.setdefault(name, ModelSettings(key, (companion,), (), model.predictors))
    return added


def _predictors_in_use(models: dict[str, ModelSettings], schemas: dict[str, Schema]) -> list[str]:
    """The models' predictors; or, where there are only rules, what those draw on."""
    if listed := [text for model in models.values() for text in model.predictors]:
        return list(dict.fromkeys(listed))
    inputs = {f"`{v.name}`": None for schema in schemas.values() for v in schema.inputs if not v.repeated}
    return list(inputs) if len(inputs) > 1 else []
