"""The page as text, and the figures, without a browser."""

import csv
import html
import io
import re
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from report_tables import AWKWARD, awkward_table, normal

from fastpca import analyze, read_table
from fastpca.report.downloads import rounded
from fastpca.report.methods import code
from fastpca.report.page import render_report


def without_scripts(page):
    return re.sub(r"<(script|style)\b.*?</\1>", "", page, flags=re.DOTALL)


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", without_scripts(page))).split())


def download(page, name):
    link = re.search(f'download="{name}.csv" href="data:[^,]*,([^"]*)"', page)[1]
    return io.StringIO(unquote(link).removeprefix("\ufeff"))


def trace(figure, name):
    return next(figure.select_traces({"name": name}))


@pytest.fixture(scope="module")
def wine(examples):
    return analyze(examples / "wine.csv", group="cultivar", rotation="varimax")


def test_the_findings_come_first_and_the_sections_in_order(wine):
    page = render_report(wine)
    sections = ["findings", "data", "variance", "loadings", "scores", "outliers", "methods"]
    assert re.findall(r'<section id="(\w+)"', without_scripts(page)) == sections
    text = text_of(page)
    assert "6 components hold 85.10% of the variance, leaving a projection error of 14.90%" in text
    assert "rises with flavanoids (0.92)" in text
    assert all(note in text for note in wine.notes)


def test_the_same_analysis_gives_the_same_file(examples):
    assert len({render_report(analyze(examples / "penguins.csv")) for _ in range(2)}) == 1


def test_secom_unscaled(shared):
    text = text_of(render_report(analyze(shared / "data" / "secom.data.gz", scale=False)))
    for expected in ("59.25%", "24.12%", "9.15%", "116 columns", "41,951 missing", "dominates"):
        assert expected in text


def test_the_code_in_the_report_reproduces_it(examples, tmp_path, monkeypatch):
    (tmp_path / "it's.csv").write_bytes((examples / "penguins.csv").read_bytes())
    monkeypatch.chdir(tmp_path)
    options = {"missing": "drop", "group": "species", "exclude": "year", "rotation": "promax"}
    page = render_report(analyze("it's.csv", np.int64(2), **options))
    exec(html.unescape(re.search("<pre><code>(.*?)</code>", page, re.DOTALL)[1]), {})
    assert (tmp_path / "report.html").read_bytes() == page.encode()


def test_the_code_does_not_pass_off_a_changed_table_as_its_file(examples):
    wine = read_table(examples / "wine.csv", sep=",")
    lines = code(analyze(wine[wine["cultivar"] == 1])).splitlines()
    assert lines[2:6] == [
        "table = fastpca.read_table('wine.csv', sep=',')",
        "# Repeat here any change made to the table.",
        "a = fastpca.analyze(",
        "    table,",
    ]


def test_another_librarys_attributes_are_not_taken_for_a_file(examples):
    wine = pd.read_csv(examples / "wine.csv")
    wine.attrs = {"source": "a survey", "notes": "raw", "options": 3}
    a = analyze(wine)
    assert a.notes == ["Each variable was centred and divided by its standard deviation."]
    assert "a survey" not in code(a)


@pytest.mark.parametrize("name", ["variance", "loadings", "rotated", "scores", "row_cos2"])
def test_downloads_hold_the_tables(wine, name):
    table = pd.read_csv(download(render_report(wine), name), index_col=0)
    assert_allclose(table, getattr(wine, name), rtol=5e-6)
    assert list(table.columns) == list(getattr(wine, name).columns)


@given(st.floats(allow_nan=False, min_value=-1e300, max_value=1e300))
def test_rounding_keeps_six_digits(value):
    assert rounded(np.array([value]))[0] == pytest.approx(value, rel=5.0001e-6, abs=1e-300)


def test_awkward_names_stay_text_in_downloads_and_notebooks():
    a = analyze(awkward_table(), 2, group="<i>g</i>", supplementary="2020")
    page = render_report(a)
    for name in re.findall(r'download="([^"]*)\.csv"', without_scripts(page)):
        cells = [cell for row in csv.reader(download(page, name)) for cell in row]
        assert not any(cell.startswith("=") for cell in cells), name
    labels = [row[0] for row in csv.reader(download(page, "scores"))][1:]
    assert all(label.endswith(name) for label, name in zip(labels, AWKWARD, strict=False))
    assert "&lt;/script&gt;" in a._repr_html_()
    assert not re.search("</script|<i>", a._repr_html_())


def test_print_is_short_and_safe_for_a_terminal(wine):
    assert len(str(wine).splitlines()) < 16
    assert "PC1  36.20%  rises with flavanoids (0.92)" in str(wine)
    assert "\x1b" not in str(analyze(pd.DataFrame(normal(9, 2), columns=["\x1b[2J", "b"])))


def test_figures_show_the_tables_and_can_be_restyled(wine):
    assert_allclose(trace(wine.plot.scree(), "share").y, wine.variance["share"])
    assert list(trace(wine.plot.scree(), "rules").x) == wine.rules.tolist()
    assert_allclose(trace(wine.plot.scores(3, 1), "1").x, wine.scores["PC3"][:59])
    assert_allclose(trace(wine.plot.scores(1, 2, 4), "1").z, wine.scores["PC4"][:59])
    assert np.var(trace(wine.plot.biplot(1, 13), "2").y) == pytest.approx(1, abs=0.6)
    assert_allclose(
        sorted(trace(wine.plot.circle(), "variables").y[1::3]), sorted(wine.loadings["PC2"])
    )
    assert_allclose(
        np.sort(wine.plot.loadings(rotated=True).data[0].z, 0), np.sort(wine.rotated, 0)
    )
    assert_allclose(trace(wine.plot.outliers(), "flagged").x, wine.outliers.query("flagged")["t2"])
    assert (
        wine.plot.scree().update_layout(height=99).layout.height != wine.plot.scree().layout.height
    )


@pytest.mark.parametrize("axes", [(0, 1), (1, 14), (2, 2), ("PC1", 2)])
def test_an_axis_that_does_not_exist_is_refused(wine, axes):
    with pytest.raises(ValueError, match="component"):
        wine.plot.scores(*axes)


def test_an_ellipse_holds_95_percent_of_a_normal_group():
    frame = pd.DataFrame(normal(20_000, 3) @ normal(3, 3, seed=1)).assign(g=["a", "b"] * 10_000)
    a = analyze(frame, 2, group="g")
    outline, points = trace(a.plot.scores(), "ellipse"), a.scores.to_numpy()[::2]
    corners = np.column_stack([outline.x, outline.y])
    edges, offsets = np.diff(corners, axis=0), points[:, None] - corners[:-1]
    sides = np.sign(edges[:, 0] * offsets[..., 1] - edges[:, 1] * offsets[..., 0])
    assert (np.ptp(sides, axis=1) == 0).mean() == pytest.approx(0.95, abs=0.01)


def test_plots_of_many_rows_keep_the_worst_and_the_rare_and_say_so():
    frame = pd.DataFrame(normal(60_000, 4) + normal(60_000, 1, 1)).assign(g="usual")
    frame.loc[[7, 8], "g"] = "rare"
    a = analyze(frame, 2, group="g")
    figure = a.plot.outliers()
    assert sum(len(each.x) for each in figure.data) == 5000
    assert "5,000 of 60,000 rows" in figure.layout.annotations[0].text
    worst = {*a.outliers["t2"].nlargest(100).index, *a.outliers["spe"].nlargest(100).index}
    assert worst <= set(map(int, trace(figure, "flagged").ids))
    assert len(trace(a.plot.scores(), "rare").x) == 2
    assert "Scores the 5,000 plotted of 60,000" in text_of(render_report(a))


DAYS = pd.date_range("2024-01-01", periods=40)
ODD = {
    "one variable": (normal(40, 1), {}),
    "two rows": (normal(2, 3), {}),
    "three rows": (normal(3, 3), {"n_components": 1}),
    "wide": (normal(6, 1500), {"rotation": "promax"}),
    "null components kept": (
        normal(40, 2)[:, [0, 1, 0]],
        {"n_components": 3, "rotation": "varimax"},
    ),
    "copies of one column": (normal(40, 1)[:, [0, 0]], {}),
    "one that varies": (np.c_[normal(40, 1), np.ones(40)], {"n_components": 2}),
    "no rule passes": (normal(40, 5), {"n_components": "broken-stick"}),
    "whole numbers": ((normal(40, 4) * 2).astype("i1"), {"scale": "range"}),
    "yes or no": (normal(40, 4) > 0, {"scale": "pareto"}),
    "single precision": (normal(40, 4).astype("f4"), {"scale": "max"}),
    "tiny": (normal(40, 4) * 1e-100, {"scale": False, "rotation": "promax"}),
    "huge": (normal(40, 4) * 1e100, {"scale": False}),
    "dates as labels": (pd.DataFrame(normal(40, 3), index=DAYS), {"confidence": 0.5}),
    "nested labels": (pd.DataFrame(normal(40, 3), index=[[1, 2] * 20, DAYS]), {"confidence": 0.5}),
}
GROUPS = {
    "dates": DAYS,
    "periods": DAYS.to_period(),
    "measurements": [np.nan, *range(39)],
    "one each": [f"g{number}" for number in range(40)],
    "mixed": [1, "a", None, 2.5] * 10,
    "nothing": None,
    "flags": [True, False] * 20,
    "unused categories": pd.Categorical(["b", "c"] * 20, list("abc")),
}
ODD |= {
    f"grouped by {name}": (pd.DataFrame(normal(40, 3)).assign(g=column), {"group": "g"})
    for name, column in GROUPS.items()
}


@pytest.mark.parametrize("name", ODD)
def test_odd_tables_get_a_report_without_nan(name):
    table, options = ODD[name]
    a = analyze(table, **options)
    assert not re.search(r"\b(nan|inf|None)\b", text_of(render_report(a)) + str(a))
    points = [each for each in a.plot.scores().data if each.mode == "markers"]
    assert sum(len(each.x) for each in points) == len(table)
    assert a.plot.scree().data
    assert a.plot.outliers().data
