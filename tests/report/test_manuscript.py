"""The manuscript, opened as Word would open it."""

import io
import re
import zipfile

import docx
import pytest

import riskfold
from riskfold.core.exhibits import Table
from riskfold.methods import METHODS, method_class
from riskfold.report.compose import compose
from riskfold.report.references import Bibliography
from riskfold.report.render import render
from riskfold.report.word import manuscript
from riskfold.report.wording import figure_text
from riskfold.scales.catalogue import load_scale, shipped
from tests.report import made_up
from tests.report.test_render import ODD_TEXTS, Page
from tests.studies import simulate, study


@pytest.fixture(scope="module")
def results():
    table, other = simulate(300)[0], simulate(200, 1)[0]
    table.loc[:2, "site"], other.loc[:19, "relapsed"] = "hermitage", None
    labels = {"age": {"label": "eGFR"}, "smoker": {"label": "mRS above 2"}}
    content = study("logistic", table, variables=labels, external={"abroad": {"patients": other}})
    content["data"]["cluster"], content["cohort"] = "site", {"include": ["age > 0", "age < 75"]}
    content["outcomes"]["y"] |= {"label": "pCR", "threshold": 0.3}
    content["models"] = {"iModel": {"method": "logistic"}, "tree": {"method": "cart"}}
    return riskfold.run(
        content | {"title": "pCR study", "population": "eGFR over 30"}, jobs=1, progress=False
    ).results


@pytest.fixture(scope="module")
def files(results):
    return render(results)


@pytest.fixture(scope="module")
def word(files):
    return docx.Document(io.BytesIO(files["manuscript.docx"]))


def all_text(word):
    cells = (cell.text for table in word.tables for row in table.rows for cell in row.cells)
    return "\n".join([*(paragraph.text for paragraph in word.paragraphs), *cells]).replace("\xa0", " ")


def test_it_has_the_parts_of_a_paper_in_order(word):
    headings = [paragraph.text for paragraph in word.paragraphs if paragraph.style.name == "Heading 1"]
    assert ", ".join(headings) == (
        "Abstract, Introduction, Methods, Results, Discussion, Declarations, References, "
        "Appendix: details of the model, TRIPOD+AI checklist"
    )


def test_the_abstract_and_a_real_table_give_the_basis_s_figure_in_journal_style(word, results):
    outcome = results.outcomes["y"]
    auc = figure_text(outcome.models[outcome.advice.subject].performance.external["abroad"].auc, 2)
    assert re.fullmatch(r"0\.\d\d \(0\.\d\d to 0\.\d\d\)", auc)
    abstract = next(paragraph.text for paragraph in word.paragraphs if paragraph.text.startswith("Results."))
    assert auc in abstract and "risk of 30%" in abstract
    assert auc in [cell.text.replace("\xa0", " ") for row in word.tables[1].rows for cell in row.cells]


def test_every_table_figure_and_reference_is_cited_and_there(word, results):
    captions = [paragraph.text for paragraph in word.paragraphs if paragraph.style.name == "Caption"]
    prose = " ".join(paragraph.text for paragraph in word.paragraphs if paragraph.style.name == "Normal")
    prose = prose.replace("\xa0", " ")
    numbers = {caption.split(".")[0] for caption in captions}
    assert set(re.findall(r"(?:Table|Figure) \d+", prose)) == {one for one in numbers if " S" not in one}
    assert all(number in prose for number in numbers)
    assert len(word.inline_shapes) == sum(caption.startswith("Figure") for caption in captions) > 3
    assert len(word.tables) == sum(caption.startswith("Table") for caption in captions) + 1
    cited = [int(number) for group in re.findall(r"\[([\d, ]+)\]", prose) for number in group.split(",")]
    assert list(dict.fromkeys(cited)) == list(range(1, len(compose(results).references) + 1))


def test_the_page_has_every_sentence_but_the_gaps_for_the_authors(word, files):
    page = " ".join(Page(files["report.html"].decode()).text.split())
    paragraphs = word.paragraphs
    start, end = (
        [paragraph.text for paragraph in paragraphs].index(title) for title in ("Methods", "Discussion")
    )
    for paragraph in paragraphs[start:end]:
        written = "".join(run.text for run in paragraph.runs if not run.font.highlight_color)
        assert " ".join(written.split()) in page
    assert "[Authors:" in all_text(word) and "[Authors:" not in page


def test_labels_are_never_recased(word, files):
    for text in (
        all_text(word),
        *(content.decode() for path, content in files.items() if path.endswith((".svg", ".csv"))),
    ):
        assert set(re.findall(r"\b(?:pcr|egfr|mrs|imodel)\b", text, re.IGNORECASE)) <= {
            "pCR",
            "eGFR",
            "mRS",
            "iModel",
        }
    page = Page(files["report.html"].decode()).text
    assert set(re.findall(r"\b(?:pcr|egfr|mrs|imodel)\b", page, re.IGNORECASE)) == {
        "pCR",
        "eGFR",
        "mRS",
        "iModel",
    }


def test_a_site_of_three_is_not_named(files):
    archive = zipfile.ZipFile(io.BytesIO(files["manuscript.docx"]))
    assert not any(b"hermitage" in archive.read(name) for name in archive.namelist())
    assert b"hermitage" not in files["report.html"]


def test_the_flow_has_the_external_cohort_and_its_criteria_in_words(files, results):
    (flow,) = (content.decode() for path, content in files.items() if re.search(r"figure-01.*\.svg", path))
    analysed = results.outcomes["y"].external["abroad"].patients
    assert analysed <= 180
    assert all(text in flow for text in ("External cohort: abroad", "200 patients", f"{analysed} patients"))
    assert "Not met: eGFR" in flow


def test_the_checklist_links_only_to_what_covers_an_item(results):
    items = {item.number: item for item in compose(results).checklist}
    assert all(
        "sociodemographic" in items[number].topic and "groups" in items[number].left for number in ("7", "8a")
    )
    assert "fairness" in items["25"].topic and items["9b"].left and not items["9b"].links
    assert all(items[number].links[0].text == "Methods: Predictions" for number in ("12g", "15"))
    assert [link.text for link in items["21"].links][:2] == ["Figure 1", "Table 2"]


@pytest.mark.parametrize("text", ODD_TEXTS[::5])
def test_users_text_stays_text(text):
    word = docx.Document(io.BytesIO(render(made_up.results(text))["manuscript.docx"]))
    assert word.paragraphs[0].text == text.replace("\x0b", " ")


@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_a_name_for_a_paper_and_a_citation(name):
    method = method_class(name)
    assert method.long_name
    # What is applied as it stands brings its own source.
    assert method.references or name in ("rule", "published", "saved", "given")


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_scale_and_criterion_has_a_citation(name):
    assert all(Bibliography().source_of(key) for key in (name, *load_scale(name).criteria))


def test_settings_splines_imputation_and_a_scale_s_total_are_cited():
    table = simulate()[0].assign(gaf=lambda rows: rows.severity + 40, psp=lambda rows: rows.died)
    content = study("logistic", table, predictors=["rcs(age, 3)", "ldh", "gaf", "psp"])
    content["variables"] = {"gaf": {"range": [1, 100]}, "psp": {"label": "Progressive supranuclear palsy"}}
    content["models"]["m"] = {"method": "logistic", "shrinkage": "uniform", "imputations": 2}
    cited = " ".join(compose(riskfold.run(content, jobs=1, progress=False).results).references)
    assert all(
        words in cited for words in ("le Cessie", "Modeling Strategies", "Bartlett", "Statistical Manual")
    )
    assert "Morosini" not in cited


def test_a_long_model_is_given_whole_in_an_appendix(results):
    rows = tuple((f"gene {k}", k / 100) for k in range(300))
    long = Table(title="Parameters", role="parameters", columns=("Parameter", "Estimate"), rows=rows)
    results = results.model_copy(deep=True)
    outcome = results.outcomes["y"]
    outcome.models[outcome.advice.featured].exhibits.append(long)
    word = docx.Document(io.BytesIO(manuscript(compose(results))))
    text = all_text(word)
    assert text.index("References") < text.index("Appendix: details") < text.index("gene 299")
