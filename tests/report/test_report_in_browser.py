"""The report in headless Chromium: no script error, no request, and controls that work."""

import os
import shutil

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect, sync_playwright
from report_tables import AWKWARD, awkward_table, normal

from fastpca import analyze


@pytest.fixture(scope="module")
def browser():
    path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        # The flag lets a machine without a graphics card draw the 3D plot.
        yield playwright.chromium.launch(executable_path=path, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens an analysis's report; the test fails if the page errs or asks for anything."""
    faults, pages = [], []

    def open_report(analysis, **options):
        path = tmp_path / "report.html"
        analysis.to_html(path)
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True):
            page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture(scope="module")
def wine(examples):
    return analyze(examples / "wine.csv", group="cultivar", rotation="promax")


def plot(page, name):
    return page.locator(f"[data-figure={name}] .plot")


def point_at(page, point):
    """plotly listens on a layer above its points, so the mouse is moved by position."""
    point.evaluate("point => point.scrollIntoView({block: 'center'})")
    box = point.bounding_box()
    position = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*position)
    return position


def test_every_plot_is_drawn_and_its_axes_can_be_chosen(show, wine):
    page = show(wine)
    expect(page.locator(".plot.js-plotly-plot")).to_have_count(8)
    expect(plot(page, "scores3d").locator(".gl-container canvas")).to_be_visible()
    buttons = page.locator(".modebar-btn").evaluate_all(
        "all => all.map(b => b.dataset.title).join()"
    )
    assert "Zoom" in buttons
    assert "Share" not in buttons
    for name in ("circle", "biplot", "scores"):
        across, up = page.locator(f"[data-figure={name}] select").all()
        across.select_option(label="PC3")
        expect(plot(page, name).locator(".xtitle")).to_contain_text("PC3 (11.1%)")
    drawn = plot(page, "scores").evaluate("plot => plot.data.find(t => t.name === '1').x")
    assert_allclose(drawn, wine.scores["PC3"][:59], rtol=1e-5)
    up.select_option(label="PC3")
    expect(across).to_have_value("1")
    expect(plot(page, "scores").locator(".ytitle")).to_contain_text("PC3")


def test_tables_sort_search_and_download(show, wine):
    page = show(wine)
    grid = page.locator(".loadings").first
    names = grid.locator("tbody tr:visible th")
    for first in (wine.loadings["PC1"].idxmax(), wine.loadings["PC1"].idxmin()):
        grid.get_by_role("button", name="PC1").click()
        expect(names.first).to_have_text(first)
    grid.get_by_role("searchbox").fill("ASH")
    expect(names).to_have_text(["alcalinity_of_ash", "ash"])
    page.get_by_role("navigation").get_by_text("Methods").click()
    expect(page.locator("nav [aria-current]")).to_have_text("Methods")
    with page.expect_download() as download:
        page.locator("[download='loadings.csv']").click()
    assert_allclose(pd.read_csv(download.value.path(), index_col=0), wine.loadings, rtol=5e-6)


def test_choosing_a_flagged_row_shows_its_variables(show, wine):
    page = show(wine)
    flagged = wine.outliers.query("flagged")

    def expect_explained(row):
        expect(page.locator("#causes h3")).to_have_text(f"Behind row {row}")
        expect(page.locator("#causes tbody th")).to_have_text(list(wine.explain(row).index[:8]))

    page.get_by_role("button", name=f"row {flagged.index[0]}", exact=True).press("Enter")
    expect_explained(flagged.index[0])
    worst = flagged["spe"].argmax()
    points = plot(page, "outliers").locator(".scatterlayer .trace").nth(1).locator(".point")
    position = point_at(page, points.nth(worst))
    expect(plot(page, "outliers").locator(".hovertext")).to_contain_text(
        f"row {flagged.index[worst]}"
    )
    page.mouse.click(*position)
    expect_explained(flagged.index[worst])


def test_awkward_names_stay_text(show):
    page = show(analyze(awkward_table(), 2, group="<i>g</i>"))
    assert page.title() == "<b>x</b></title>.csv: PCA report"
    expect(page.locator("#data")).to_contain_text("Read <b>x</b> {{7*7}}.")
    expect(page.locator(".loadings tbody th")).to_have_text(AWKWARD)
    expect(page.locator("#causes h3")).to_have_text("Behind </script>")
    assert set(plot(page, "loadings").locator(".ytick").all_text_contents()) == set(AWKWARD)
    assert set(plot(page, "scores").locator(".legendtext").all_text_contents()) == set(AWKWARD)
    expect(plot(page, "scores").locator(".legendtitletext")).to_have_text("<i>g</i>")
    labels = set(plot(page, "circle").locator(".textpoint").all_text_contents())
    assert len(labels) > 4
    assert labels <= set(AWKWARD)
    group = (
        plot(page, "biplot").locator(".scatterlayer .trace").nth(sorted(AWKWARD).index("<b>x</b>"))
    )
    point_at(page, group.locator(".point").first)
    expect(plot(page, "biplot").locator(".hovertext")).to_contain_text("<b>x</b><i>g</i>: <b>x</b>")


def test_the_text_and_tables_read_without_scripts(show, wine):
    page = show(wine, java_script_enabled=False)
    expect(page.get_by_text("6 components hold 85.10%")).to_be_visible()
    for table in (".variance", ".rules", ".loadings", ".causes", ".flagged"):
        expect(page.locator(f"{table} tbody tr").first).to_be_visible()
    expect(page.locator("figure:visible, input:visible")).to_have_count(0)


def test_nothing_is_wider_than_a_phone(show, wine):
    page = show(wine, viewport={"width": 360, "height": 740}, has_touch=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for window, drawn in ((1, "240"), (740, "700")):
        page.set_viewport_size({"width": window, "height": 360})
        expect(plot(page, "scree").locator("svg").first).to_have_attribute("width", drawn)


@pytest.mark.parametrize(("shape", "n_plots"), [((30, 1), 2), ((2, 2), 4), ((10, 3000), 7)])
def test_odd_shapes_draw_without_error(show, shape, n_plots):
    expect(show(analyze(normal(*shape))).locator(".plot.js-plotly-plot")).to_have_count(n_plots)
