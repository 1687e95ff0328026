"""The page in a real browser."""

import io
import re

import pytest
from matplotlib.image import imread

from riskfold.core.exhibits import Chart, Panel, Series
from riskfold.report.render import render
from riskfold.report.summary import exhibits_html
from tests.report import made_up


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    name = "a_long_name_without_any_space_" * 3
    models = {f"{name}{n}": made_up.model(exhibits=made_up.exhibits(name)) for n in range(2)}
    results = made_up.results(name, simulated=True, models=models)
    for owner in models.values():
        owner.exhibits.append(made_up.exhibits("Albumin")[1].model_copy(update={"supplementary": True}))
    path = tmp_path_factory.mktemp("mailed") / "report.html"
    path.write_bytes(render(results)["report.html"])
    return path


@pytest.fixture
def opened(browser, path):
    page, requests = browser.new_page(viewport={"width": 360, "height": 700}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page, requests
    page.close()


def test_it_fits_a_phone_and_asks_for_nothing(opened):
    page, requests = opened
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert requests == [page.url]


def test_folded_tables_open_by_click_by_link_and_in_print(opened):
    page, _ = opened
    first, second = page.locator(".fold:has(figure.tabular)").all()[-2:]
    label = first.locator("label")
    first, second = first.locator("figure").first, second.locator("figure").first
    assert not first.is_visible()
    label.click()
    assert first.is_visible()
    page.locator("#print-supplement").check()
    page.emulate_media(media="print")
    assert second.is_visible()
    page.emulate_media(media="screen")
    assert not second.is_visible()
    page.goto(f"{page.url}#{second.get_attribute('id')}")
    assert second.is_visible()


def test_a_row_keeps_its_name_while_its_figures_scroll(opened):
    page, _ = opened
    page.set_viewport_size({"width": 240, "height": 700})
    frame = page.locator("#table-1 .scroll")
    name = frame.locator("tbody td").first
    before = name.bounding_box()["x"]
    assert frame.evaluate("frame => { frame.scrollLeft = 999; return frame.scrollLeft }") > 20
    assert name.bounding_box()["x"] == pytest.approx(before, abs=1)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_figures_stay_readable_where_the_browser_forces_dark_mode(opened, scheme):
    page, _ = opened
    page.emulate_media(color_scheme=scheme)
    page.context.new_cdp_session(page).send("Emulation.setAutoDarkModeOverride", {"enabled": True})
    for label in (page.locator("#figure-2 svg text").last, page.locator("h1")):
        brightness = imread(io.BytesIO(label.screenshot()))[..., :3].mean(axis=2)
        assert brightness.max() - brightness.min() > 0.4


def test_a_download_works_with_no_other_file_beside_the_page(opened):
    page, _ = opened
    with page.expect_download() as download:
        page.locator("#table-1 a[download]").click()
    assert "0.712" in download.value.path().read_text("utf-8-sig")


def test_the_main_part_stays_short_and_the_supplement_prints_apart(browser):
    results = made_up.results(
        models={name: made_up.model(exhibits=made_up.exhibits(name)) for name in "abcdef"}
    )
    results.outcomes |= {f"week {week}": results.outcomes["Albumin"] for week in range(4)}
    page = browser.new_page()
    page.set_content(render(results)["report.html"].decode())
    assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) <= 12
    page.emulate_media(media="print")
    assert page.locator("#results").is_visible() and not page.locator("#supplement").is_visible()
    page.locator("#print-supplement").evaluate("choice => choice.checked = true")
    assert page.locator("#table-s1").is_visible() and not page.locator("#results").is_visible()


def test_a_figure_too_wide_for_a_phone_says_that_it_scrolls(browser):
    forest = Panel(series=(Series(x=(0,), y=(1,)),), categories=("A long name for a site",), horizontal=True)
    page = browser.new_page(viewport={"width": 390, "height": 700})
    page.set_content(exhibits_html([Chart(title="Wide", panels=(forest,) * 3)]))
    frame = page.locator(".panels").last
    assert frame.evaluate("frame => frame.scrollWidth > frame.clientWidth")
    assert "Scroll sideways" in frame.evaluate("frame => getComputedStyle(frame, '::after').content")
    page.close()
