"""All that is wrong with a study, gathered in one go. Planning a run stops at the first thing."""

from dataclasses import replace

from riskfold.core.errors import RiskfoldError
from riskfold.results.description import check_report
from riskfold.study.mistakes import Gathering
from riskfold.study.plan import Plan, make_plan, plan_outcome
from riskfold.study.refusals import refused_predictors
from riskfold.study.settings import Study


def plan_or_problems(study: Study) -> Plan:
    """The plan; or one error that lists every problem that does not hide behind another."""
    try:
        return make_plan(study)
    except RiskfoldError as first:
        found = Gathering([first])
        _gather(study, found)
        found.check()
        raise


def _gather(study: Study, found: Gathering) -> None:
    records = found.tried(study.development.read)
    others = {name: found.tried(cohort.read) for name, cohort in study.external.items()}
    if records is None:
        return
    used = {
        name: {text for model in study.models.values() if name in model.outcomes for text in model.predictors}
        for name in study.settings.outcomes
    }
    refused = refused_predictors(records, study.predictors, study.settings.outcomes, used)
    found.errors += refused.values()
    found.tried(check_report, records, study.settings.report, study.models)

    external = {name: cohort for name, cohort in others.items() if cohort is not None}
    for name, settings in study.settings.outcomes.items():
        if found.tried(records.with_outcome, name, settings) is None:
            continue
        for key, model in study.models.items():
            kept = tuple(text for text in model.predictors if text not in refused)
            if kept or not model.predictors:
                alone = replace(study, models={key: replace(model, predictors=kept)})
                found.tried(plan_outcome, alone, name, settings, records, external)
