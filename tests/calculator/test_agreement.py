"""The page, filled in through its form, against `predict`."""

import json
import re
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import riskfold
from riskfold.calculator.evaluated import evaluator_model
from riskfold.calculator.page import _SCRIPTS
from riskfold.examples import write_example
from riskfold.modelfile.coverage import has_stand_ins
from riskfold.modelfile.tree import Intervals, Tree
from riskfold.study.settings import load_study
from tests.methods.joint import test_several
from tests.studies import CASES, WITH_VISITS, simulate, study

# Values beyond the training range are drawn on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::riskfold.core.errors.DataWarning")

PATIENTS = 300
FILL = """(patients) => patients.map(({ fields, visits }) => {
    const form = document.getElementById("form");
    document.getElementById("clear").click();
    visits.slice(1).forEach(() => document.getElementById("add-visit").click());
    const enter = (parent, values) => Object.entries(values).forEach(([name, text]) => {
        const entry = parent.querySelector(`[name="${CSS.escape(name)}"]`);
        entry.value = text;
        if (entry.value !== text) throw new Error(`${name} does not take ${text}`);
    });
    enter(form, fields);
    visits.forEach((visit, k) => enter(form.querySelectorAll(".visits tbody tr")[k], visit));
    form.querySelectorAll("select.unit").forEach((list) => (list.selectedIndex = 1));
    form.dispatchEvent(new Event("input"));
    const above = document.getElementById("above")?.dataset.value ?? "NaN";
    const chances = [...document.querySelectorAll("#levels tbody tr")].map((row) => Number(row.dataset.value));
    return { ...document.getElementById("result").dataset, above, chances };
})"""
ASSESS = """([source, text, patients]) => {
    const [assess, model] = [new Function(`${source}; return assess;`)(), JSON.parse(text)];
    const asMap = (values) => new Map(Object.entries(values).map(([name, value]) => [name, value ?? NaN]));
    return JSON.parse(patients).map(({ inputs, visits, ...question }) => {
        const { value, refusal, unusual, ifKnown } = assess(model, {
            ...question,
            inputs: asMap(inputs),
            visits: visits.map((visit) => ({ time: visit.year, inputs: asMap(visit) })),
        });
        const [low, high] = ifKnown ?? [NaN, NaN];
        return { value, kind: refusal?.kind ?? "", unusual: unusual.join("; "), low, high };
    });
}"""
REASONS = {"cannot be computed": "undefined", "far outside": "range", "Too little": "blanks"}


def fitted(content):
    return riskfold.run(
        content | {"validation": {"repeats": 0, "inner_folds": 3}}, jobs=1, progress=False
    ).models["y", "m"]


def random_patients(file, blank):
    """Values within and beyond the training range; a tenth of them sit exactly on a tree's cuts."""
    rng, columns = np.random.default_rng(1), {file.recipe.data.id: [f"n{k:03}" for k in range(PATIENTS)]}
    cuts = {}
    for test in (t for node in file.block.nodes for t in node.tests) if isinstance(file.block, Tree) else ():
        if isinstance(test, Intervals):
            cuts.setdefault(file.variables.predictors[test.predictor].expression, []).extend(test.cuts)
    for position, variable in enumerate(v for v in file.variables.inputs if not v.repeated):
        if variable.levels or variable.flag:
            values = rng.choice(np.array(variable.levels or (0.0, 1.0), dtype=object), PATIENTS)
        else:
            low, high = variable.observed or variable.range
            values = np.clip(
                rng.uniform(low, high + (high - low) / 5, PATIENTS), *(variable.range or (-np.inf, np.inf))
            )
            if variable.name in cuts:
                values[::10] = rng.choice(cuts[variable.name], PATIENTS // 10)
            values = values.round(0 if variable.whole else 8)
        # A form with nothing in it gives no answer, so each patient keeps one value.
        gaps = (rng.random(PATIENTS) < blank) & (np.arange(PATIENTS) % 2 != position)
        columns[variable.name] = pd.Series(values).mask(gaps).infer_objects()
    return pd.DataFrame(columns)


def typed(value):
    return "" if pd.isna(value) else value if isinstance(value, str) else repr(float(value)).removesuffix(".0")


def compare(page, model, blank=0.12, visits=None, tolerance=1e-9, count=PATIENTS, **question):
    patients = random_patients(model.file, blank).head(count)
    expected = model.predict(patients, visits, **question)
    if not has_stand_ins(model.file.block):
        patients = patients.filter(["id", *model.file.needed_names()])
    entries = [
        {
            "fields": {name: typed(value) for name, value in list(row.items())[1:]}
            | {f"({name})": typed(value) for name, value in question.items()},
            "visits": []
            if visits is None
            else [
                {"(time)" if name == "year" else name: typed(value) for name, value in visit.items()}
                for visit in visits[visits.id == row["id"]].drop(columns="id").to_dict("records")
            ],
        }
        for row in patients.to_dict("records")
    ]
    shown = pd.DataFrame(page.evaluate(FILL, entries))
    if model.file.target.levels:
        chances = expected.filter(regex="^p_")
        expected["value"] = chances.max(axis=1)
        tabled = [row or [np.nan] * chances.shape[1] for row in shown.chances]
        np.testing.assert_allclose(tabled, chances, rtol=0, atol=tolerance)
    expected = expected.rename(
        columns={"risk": "value", "mean": "value", "chance_above": "above", "competing_risk": "competing"}
    )
    assert expected.value.nunique() > 1
    for column in expected.columns.intersection(["value", "lower", "upper", "above", "competing"]):
        np.testing.assert_allclose(shown[column].astype(float), expected[column], rtol=0, atol=tolerance)
    if "group" in expected:
        assert shown.group.tolist() == expected.group.fillna("").tolist()


@pytest.mark.parametrize("case", [case for case in CASES if case not in WITH_VISITS])
def test_each_tabular_method(open_page, case):
    model = fitted(study(case))
    question = {"score": {"above": 11}, "survival": {"landmark": 0.5, "horizon": 1.7}}.get(CASES[case][0], {})
    compare(open_page(model.file), model, **question)


@pytest.mark.parametrize("case", ["cox", "cause_specific"])
def test_a_score_of_an_event_in_time(open_page, case):
    model = fitted(study(case, models={"m": {"method": "points"}}))
    compare(open_page(model.file), model, landmark=0.5, horizon=1.7)


@pytest.mark.parametrize(
    "case", ["logistic", "linear", "cox", "cause_specific", "fine_gray", "ordinal", "multinomial"]
)
def test_a_new_site_with_splines_and_interactions(open_page, case):
    patients = simulate()[0]
    # The sites take patients by a hidden cause of their outcomes.
    patients["site"] = pd.qcut(
        patients.ldh.fillna(240) + np.arange(len(patients)) % 90, 6, labels=list("ABCDEF")
    )
    settings = CASES[case][1] | {"clusters": "random", "shrinkage": "firth", "imputations": 0}
    content = study(case, patients, predictors=["rcs(age, 4) * smoker", "ward"], models={"m": settings})
    model = fitted(content | {"data": content["data"] | {"cluster": "site"}})
    assert model.file.block.sites or case == "linear"
    question = {"score": {"above": 11}, "survival": {"landmark": 0.5, "horizon": 1.7}}.get(CASES[case][0], {})
    compare(open_page(model.file), model, **question)


@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        ({"method": "boost", "iterations": 400}, {"range": [0, 20]}),
        ({"method": "boost", "iterations": 100, "family": "gaussian"}, {"range": [0, 20]}),
        ({"method": "boost", "iterations": 100, "family": "negative_binomial"}, {}),
        ({"method": "linear"}, {"value": "severity / 3"}),
    ],
)
def test_each_distribution_of_a_score(open_page, settings, outcome):
    outcomes = {"y": {"type": "score", "value": "severity"} | outcome}
    model = fitted(study("boost", models={"m": settings}, outcomes=outcomes))
    compare(open_page(model.file), model, above=5)


def test_every_function_of_an_expression(open_page):
    predictors = [
        "count(age > 50, ldh >= 250, smoker) >= 2",
        "ward in ('north', 'WEST') and not smoker or age ^ 2 < 2000",
        "first(sqrt(ldh), 15) * -abs(age - 55) / 100",
        "ifelse(smoker, min(age, 60), max(age, 50)) + missing(ldh)",
        "reduction(ldh + 300, age, floor=30)",
        "mean(log2(ldh), log10(age), log1p(age)) - exp(sum(age, 1) / 100)",
        "(ward != 'south') + (age == 55) <= 0",
    ]
    model = fitted(study("logistic", predictors=predictors))
    compare(open_page(model.file), model, blank=0.25)


@pytest.mark.parametrize("rule", ["ruberg2011", "royal_marsden", "ploquin2012"])
def test_each_published_rule(open_page, rule):
    model = riskfold.load_model(rule)
    compare(open_page(model.file), model)


def test_a_composite_tree_and_a_recalibrated_model(open_page, tmp_path):
    example = load_study(write_example("early-response", tmp_path))
    content = example.settings.model_dump(include={"timepoints", "derived", "cohort"}, exclude_none=True)
    content |= {
        "data": example.settings.data
        | {key: list(files) for key, files in example.development.sources if files},
        "predictors": ["baseline.panss_total", "baseline.panss - week2.panss"],
        "outcomes": {"y": next(iter(example.settings.outcomes.values()))},
        "models": {"m": {"method": "cart", "composites": {"max_items": 3}}},
    }
    tree = fitted(content)
    assert tree.file.block.nodes[0].tests[0].kind == "at_least"
    compare(open_page(tree.file), tree, blank=0.05)

    saved = {"method": "saved", "file": fitted(study("cox")).file, "recalibrate": True}
    model = fitted(study("cox", simulate(seed=4)[0], models={"m": saved}))
    compare(open_page(model.file), model, landmark=0, horizon=2)


@pytest.mark.parametrize(
    "settings", [{"association": "value+slope"}, {"trajectory": "spline", "association": "value+integral"}]
)
def test_joint_models(open_page, settings):
    model = fitted(study("joint", models={"m": CASES["joint"][1] | settings}))
    rng = np.random.default_rng(2)
    row = np.repeat(np.arange(PATIENTS), rng.integers(1, 5, PATIENTS))
    year = np.where(np.diff(row, prepend=-1), 0, rng.uniform(0, 2.5, len(row)).round(2))
    visits = pd.DataFrame(
        {"id": [f"n{k:03}" for k in row], "year": year, "bilirubin": rng.lognormal(0, 0.7, len(row)).round(2)}
    )
    visits = visits.drop_duplicates(["id", "year"])
    compare(open_page(model.file), model, visits=visits, tolerance=0.002, landmark=2, horizon=1.5)


@pytest.mark.parametrize(
    ("competing", "trajectory", "start"), [("competing", "linear", 0), (False, "spline", 50)]
)
def test_joint_models_of_several_markers(open_page, competing, trajectory, start):
    content = test_several.content(trajectory=trajectory)
    content["outcomes"]["y"] |= {"competing": competing, "landmarks": [start + 1, start + 3]}
    content["data"]["patients"] = test_several.PATIENTS.eval(f"time = time + {start}\nentry = entry + {start}")
    content["data"]["visits"]["year"] += start
    model = fitted(content)
    visits = content["data"]["visits"].query(f"year <= {start + 3}").round(2)
    visits = visits.assign(id=[f"n{k:03}" for k in visits.id.factorize()[0]]).query("id < 'n024'")
    compare(
        open_page(model.file), model, visits=visits, tolerance=1e-6, landmark=start + 3, horizon=2.5, count=24
    )


@pytest.mark.parametrize(
    "case", ["logistic", "elastic_net_survival", "cart", "points", "chaid", "boost", *WITH_VISITS]
)
@pytest.mark.parametrize(
    "predictors",
    [
        ["age", "log(ldh - 50)", "ward", "smoker"],
        ["rcs(age, 4) * ward", "log(ldh)", "ratio", "smoker and ward == 'south'", "age * smoker"],
    ],
    ids=["plain", "terms"],
)
def test_who_gets_an_answer_and_what_the_blanks_cost(browser, case, predictors):
    model = fitted(study(case, predictors=predictors, derived={"ratio": "ldh / age"}))
    rng, patients = (
        np.random.default_rng(3),
        random_patients(model.file, 0.3).head(60 if case in WITH_VISITS else None),
    )
    patients["age"] *= rng.choice([1, 1, 1, 1, 1.3, 1.8], len(patients))
    patients.loc[::17, "ldh"] = 45
    visits = patients[["id"]].assign(year=0.0, bilirubin=rng.lognormal(0, 2, len(patients)).clip(0.1, 80))[5:]
    question = {"landmark": 0.5, "horizon": 1.7} if CASES[case][0] == "survival" else {}
    expected = model.predict(patients, visits if case in WITH_VISITS else None, **question)

    modules = _SCRIPTS[: _SCRIPTS.index("elements")].split()
    source = "\n".join(
        (files("riskfold.calculator") / f"static/{name}.js").read_text("utf-8") for name in modules
    )
    asked = [
        question | {"inputs": row, "visits": visits[visits.id == row["id"]].to_dict("records")}
        for row in json.loads(patients.to_json(orient="records", double_precision=15))
    ]
    with browser.new_context() as context:
        arguments = (
            re.sub(r"(?m)^import [^;]*;|^export ", "", source),
            *map(json.dumps, (evaluator_model(model.file), asked)),
        )
        shown = pd.DataFrame(context.new_page().evaluate(ASSESS, list(arguments)))

    kinds = [next((kind for words, kind in REASONS.items() if words in text), "") for text in expected.reason]
    assert shown.kind.tolist() == kinds and {"", "range"} <= set(kinds)
    assert shown.unusual.tolist() == expected.unusual.tolist()
    numbers = expected.filter(["risk", "mean", "if_known_low", "if_known_high"])
    np.testing.assert_allclose(
        shown[["value", "low", "high"]], numbers, atol=0.002 if case == "joint" else 1e-8
    )


def test_the_three_fates_in_words_are_those_of_the_picture(open_page):
    page = open_page(fitted(study("cause_specific")).file)
    fields = {"age": "50", "ldh": "240", "ward": "north", "smoker": "1", "(horizon)": "2"}
    (shown,) = page.evaluate(FILL, [{"fields": fields, "visits": []}])
    text = page.inner_text("#explanation")
    said, drawn = (
        list(map(int, re.findall(pattern, text))) for pattern in (r"about (\d+) would", r"(\d+) have ")
    )
    assert said == drawn
    assert (sum(said), said[1]) == (100, round(100 * float(shown["competing"])))


def test_a_baseline_that_is_flat_after_a_step_adds_no_risk(browser):
    """Read off the step before it, the flat part starts one rounding error above its own end."""
    low, high = 0.3, 0.9
    assert low + (high - low) > high
    response = {"times": [0, 1, 2, 3], "cumulative": [0, low, high, high], "uncertainty": []}
    source = "\n".join(
        (files("riskfold.calculator") / f"static/{name}.js").read_text("utf-8")
        for name in ("expressions", "distributions", "dynamic", "hazards")
    )
    with browser.new_context() as context:
        risk = context.new_page().evaluate(
            "([source, response]) => new Function(`${source}; return hazardRisks;`)()(response, [0], [], 0)(3)",
            [re.sub(r"(?m)^import [^;]*;|^export ", "", source), response | {"changes": [], "strengths": [1]}],
        )
    assert risk["value"] == pytest.approx(1 - np.exp(-high))
