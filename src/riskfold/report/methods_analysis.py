"""The passages of the methods section on how the models were tested, compared and chosen."""

from collections.abc import Iterator

from riskfold.core.privacy import SMALLEST_GROUP
from riskfold.core.text import listed
from riskfold.metrics.assessment import Assessment
from riskfold.metrics.follow_up import SMALLEST_SITE
from riskfold.outcomes import KINDS
from riskfold.report.references import Bibliography
from riskfold.results.content import ModelResults, Results
from riskfold.results.fairness import FEWEST_TO_COMPARE
from riskfold.results.verdicts import SLIGHT
from riskfold.validation.findings import NO_PREDICTORS

#: By the field of a model's evidence.
_EVIDENCE = {
    "sample_size": (
        "The sample size was compared with the minimum that the candidate parameters call for{riley}."
    ),
    "permutation": "Permutation tests repeated the whole search on permuted outcomes, with sequential "
    "stopping{besag}.",
    "permutation_external": "External outcomes were permuted against the fixed predictions.",
    "learning_curve": "Learning curves came from cutting the training folds down at random.",
    "optimism": "Optimism was estimated by repeating the whole fit in bootstrap samples{harrell}.",
    "transfer": "Models were also fitted to one subgroup and tested on the others.",
}


def all_models(results: Results) -> list[ModelResults]:
    return [model for outcome in results.outcomes.values() for model in outcome.models.values()]


def fitted_here(results: Results) -> list[ModelResults]:
    """The model without predictors is left out: it is fitted even where all others were made elsewhere."""
    named = (pair for outcome in results.outcomes.values() for pair in outcome.models.items())
    return [model for name, model in named if model.learns and name != NO_PREDICTORS]


def validation(results: Results, cite: Bibliography) -> Iterator[str]:
    yield " ".join([*_cross_validation(results, cite), *_other_patients(results, cite)])


def _cross_validation(results: Results, cite: Bibliography) -> Iterator[str]:
    plan, fitted = results.study.get("validation", {}), fitted_here(results)
    if not any(model.performance.cross_validated for model in fitted):
        yield from ["Models were fitted to all patients, without cross-validation."] * bool(fitted)
        return
    repeats, inner = plan.get("repeats", 1), plan.get("inner_repeats", 1)
    repeated = f" and repeated {'twice' if repeats == 2 else f'{repeats} times'}" * (repeats > 1)
    yield (
        f"Models were validated by {plan.get('folds')}-fold cross-validation of patients, stratified by "
        f"outcome{repeated}, with the same folds for every model. Imputation, scaling, selection, tuning and "
        "thresholds were learned anew within each training fold. Where a setting was to be chosen, this was "
        f"done by {plan.get('inner_folds')}-fold cross-validation within that fold"
        f"{f', repeated {inner} times' * (inner > 1)}{cite['varma']}. Held-out predictions were pooled"
        f"{' within each repeat, and figures averaged over repeats' * (repeats > 1)}."
    )
    if any(_ranks(model) for model in fitted):
        yield (
            "Where a fold's model gave many patients the same prediction, discrimination was measured on each "
            "patient's rank in the cohort under that model, so that pooling kept the ties."
        )
    yield "The final models were then fitted to all patients."
    if failed := sum(sum(model.failed_folds.values()) for model in fitted):
        yield (
            f"Of {sum(model.folds for model in fitted):,} outer fits, {failed:,} "
            "failed and gave no predictions."
        )


def _ranks(model: ModelResults) -> bool:
    figures = model.performance.cross_validated
    return figures is not None and any(key in figures for key in ("auc", "ordinal_c", "pairwise_auc"))


def _other_patients(results: Results, cite: Bibliography) -> Iterator[str]:
    models = all_models(results)
    if any(not model.learns for model in models):
        yield "Models made elsewhere were applied as they stand, with nothing fitted to these patients."
    if sets := max((len(model.performance.left_out) for model in models), default=0):
        if any(model.performance.left_out for model in fitted_here(results)):
            yield cite.within(
                "Each cluster was left out in turn, and predicted by models fitted to the "
                "others{internal_external}."
            )
        else:
            yield "They were assessed in each cluster, which the tables call left out."
        if sets < results.cohort.clusters:
            yield f"Small clusters were bundled for this, which gave {sets} sets."
        yield cite.within(
            "Discrimination was estimated within clusters. Calibration is the mean over clusters, by "
            "random-effects meta-analysis, which also gave prediction intervals for a new cluster{higgins}. "
            "Curves are means of the clusters’ own, and calibration curves were averaged at equal ranks of "
            "prediction."
        )
        if any(one.net_benefit_by_cluster for one in _left_out_parts(models)):
            yield (
                "Net benefit was also compared with that of acting on everyone or nobody, as suited each "
                "cluster’s rate of events after shrinkage to the mean."
            )
    if results.external:
        yield "The final models were applied, unchanged, to each external cohort."


def _left_out_parts(models: list[ModelResults]) -> Iterator[Assessment]:
    for model in models:
        if whole := model.performance.left_out_summary:
            yield from (whole, *whole.at, *whole.by_level)


def _follow_up(results: Results, cite: Bibliography) -> Iterator[str]:
    outcomes = results.study.get("outcomes", {}).values()
    if any(settings.get("competing") for settings in outcomes):
        yield cite.within(
            "Patients with a competing event counted as not having had the event, and observed risks were "
            "Aalen-Johansen estimates{van_geloven}."
        )
    if any(settings.get("competing") is False for settings in outcomes):
        yield "Where no competing event was defined, every other end of follow-up counted as censoring."
    if any(settings.get("entry") for settings in outcomes):
        yield cite.within(
            "Patients were at risk only after their entry, and were weighted by the inverse of their chance of "
            "having entered and not yet been censored{geskus}."
        )
    if results.study.get("data", {}).get("cluster") and any(settings.get("time") for settings in outcomes):
        yield f"Weights for censoring were estimated within each cluster of {SMALLEST_SITE} or more patients."


def measures(results: Results, cite: Bibliography) -> Iterator[str]:
    """Each kind of outcome brings its own sentences."""
    kinds = [KINDS[outcome.type] for outcome in results.outcomes.values()]
    sentences = [
        cite.within(text) for text in dict.fromkeys(t for kind in kinds for t in kind.wording.measures)
    ]
    sentences += _follow_up(results, cite)
    if any(outcome.measure == "ddi" for outcome in results.outcomes.values()):
        sentences.append(
            "The dynamic discrimination index (dynamic AUC) is a weighted mean of the AUC over landmarks, and "
            "the integrated prediction error a mean of the Brier score up to the horizon."
        )
    sentences.append(
        "Intervals are 95% intervals from each patient’s influence on the figure, or Wilson’s for a proportion."
    )
    if any(model.performance.cross_validated for model in fitted_here(results)):
        sentences.append("Those of cross-validated figures are widened for the variation that fitting adds.")
    if any(model.performance.left_out_summary for model in all_models(results)):
        sentences.append("Those over clusters are at least as wide as a jackknife of the clusters gives.")
    yield " ".join(sentences)


def choice(results: Results, _: Bibliography) -> Iterator[str]:
    text = ""
    if fitted_here(results):
        text += (
            "All models of an outcome were judged on one test: external cohorts where there were any, else "
            "left-out clusters, else cross-validation. "
        )
    if any(len(outcome.models.keys() - {NO_PREDICTORS}) > 1 for outcome in results.outcomes.values()):
        text += (
            "Models were compared by paired differences on the same patients, without correction for the "
            "number of comparisons. "
        )
    text += (
        "A model was good enough if the interval of its discrimination lay above chance and its estimate at "
        f"least {SLIGHT:g} above"
    )
    if any(outcome.threshold for outcome in results.outcomes.values()):
        text += ", and if acting on it at the study’s threshold had more net benefit than acting on all or none"
    text += "."
    if any(outcome.advice and outcome.advice.compared > 1 for outcome in results.outcomes.values()):
        text += (
            " Of such models, those shown to be worse than another in discrimination or error were set aside, "
            "and then the miscalibrated ones, if any other was left. The one with the fewest variables was "
            "chosen. The optimism of picking the best was estimated by drawing the models’ figures from their "
            "joint normal distribution."
        )
    if any(outcome.advice and outcome.advice.yardsticks for outcome in results.outcomes.values()):
        text += " Models that cannot be shared for use served only as yardsticks."
    yield text


def fairness(results: Results, _: Bibliography) -> Iterator[str]:
    if titles := dict.fromkeys(title for outcome in results.outcomes.values() for title in outcome.subgroups):
        few_events = f", or with under {FEWEST_TO_COMPARE} events or non-events," * any(
            outcome.events is not None for outcome in results.outcomes.values()
        )
        groups = [group for model in all_models(results) for group in model.performance.subgroups]
        text = f"Discrimination and calibration were also assessed by {listed(titles)}, without refitting. "
        if cut := dict.fromkeys(group.trait for group in groups if group.cut):
            text += f"For {listed(cut)}, the cut was at the median among the study’s own patients. "
        text += (
            "The groups of each trait were compared in pairs, with Bonferroni’s correction for all such "
            f"comparisons. A group of under {2 * FEWEST_TO_COMPARE} patients{few_events} was not compared."
        )
        if any(group.incomplete for group in groups):
            text += (
                f" Patients who lacked a trait joined its largest group if they were under {SMALLEST_GROUP}, "
                "and were otherwise shown apart but not compared."
            )
        yield text


def further(results: Results, cite: Bibliography) -> Iterator[str]:
    sentences = [
        "Groups of patients were compared by Welch’s test and the chi-square test, or by Fisher’s test where "
        "under five were expected in a cell. P-values were corrected for the false discovery rate within each "
        "table of characteristics{benjamini}."
    ]
    if results.cohort.clusters:
        sentences.append(
            "They were also compared within clusters, by analysis of variance "
            "and the Cochran-Mantel-Haenszel test."
        )
    sentences += (
        text for key, text in _EVIDENCE.items() if any(key in m.evidence for m in all_models(results))
    )
    if any(one.topic == "sensitivity" for outcome in results.outcomes.values() for one in outcome.exhibits):
        sentences.append("In sensitivity analyses, models were assessed again under other definitions.")
    small = "Clusters and categories" if results.cohort.clusters else "Categories"
    sentences.append(f"{small} of under {SMALLEST_GROUP} patients were merged with others.")
    yield cite.within(" ".join(sentences))


def software(results: Results, cite: Bibliography) -> Iterator[str]:
    versions = listed(f"{name} {version}" for name, version in results.versions.items())
    yield (
        f"The analysis used {versions}, with the random seed {results.seed}. The hash of the data starts with "
        f"`{results.data_hash[:16]}`. The same data, study file, seed and versions give the same results. "
        f"A checklist after TRIPOD+AI{cite['tripod']} is appended."
    )
