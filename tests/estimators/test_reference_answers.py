"""Agreement with R's prcomp on real tables, and with two textbook examples."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from checked_fits import checked_fits, routes_for
from fastpca import PCA

SHIPPED = ["wine", "penguins"]
NOT_SHIPPED = ["usarrests", "decathlon", "bfi", "tep_normal", "smith2d", "secom"]
SHIPPED_REFERENCES = Path(__file__).parent.parent / "data" / "prcomp.json"


def load_shared(shared, name):
    reference = json.loads((shared / "reference" / f"{name}.json").read_text())
    path = shared / "data" / reference["file"]
    if name == "secom":
        return np.loadtxt(path), reference
    return pd.read_csv(path)[reference["columns"]].to_numpy(float), reference


@pytest.fixture(params=SHIPPED + NOT_SHIPPED)
def table_and_reference(request, examples):
    if request.param in NOT_SHIPPED:
        return load_shared(request.getfixturevalue("shared"), request.param)
    reference = json.loads(SHIPPED_REFERENCES.read_text())[request.param]
    table = pd.read_csv(examples / reference["file"])
    return table[reference["columns"]].to_numpy(float), reference


def signs_towards(found, expected):
    """Other tools have their own signs: these turn our columns to face theirs."""
    return np.sign(np.sum(found * np.asarray(expected), axis=0))


def assert_prcomp(model, data, case):
    prcomp = case["prcomp"]
    used = model.column_variance_ > 0 if case["constant_columns_dropped"] else slice(None)
    assert_allclose(model.total_variance_, prcomp["total_variance"], rtol=1e-9)
    assert_allclose(model.explained_variance_, prcomp["eigenvalues"], rtol=2e-9)
    assert_allclose(model.explained_variance_ratio_, prcomp["explained_ratio"], rtol=2e-9)
    listed = len(prcomp["center"])
    assert_allclose(model.mean_[used][:listed], prcomp["center"], rtol=1e-11)
    assert_allclose(model.scale_[used][:listed], prcomp["scale"] or 1, rtol=1e-11)
    k = len(prcomp["rotation"][0])
    axes = model.components_[:k, used].T
    signs = signs_towards(axes, prcomp["rotation"])
    assert_allclose(axes * signs, prcomp["rotation"], rtol=0, atol=1e-7)
    scores = model.transform(data[:5])[:, :k] * signs
    assert_allclose(scores, prcomp["scores"], rtol=0, atol=1e-7 * np.abs(scores).max())


def assert_loadings(model, case):
    expected = case["communalities"]
    model = model.truncate(expected["k"])
    rows = np.flatnonzero(model.column_variance_)[: len(expected["values"])]
    loadings = model.loadings_[rows]
    signs = signs_towards(loadings, expected["loadings"])
    shown = len(expected["loadings"][0])
    assert_allclose((loadings * signs)[:, :shown], expected["loadings"], atol=1e-7)
    assert_allclose(model.communalities_[rows], expected["values"], atol=1e-7)


def cases_of(table, reference):
    complete = table[~np.isnan(table).any(axis=1)]
    for case in reference["cases"].values():
        data = table if case["missing"] == "column_mean" else complete
        yield data, case, {"scale": case["scale"], "missing": "mean"}


def test_prcomp(table_and_reference):
    for data, case, options in cases_of(*table_and_reference):
        k = len(case["prcomp"]["eigenvalues"])
        for route in routes_for(data):
            assert_prcomp(PCA(k, svd_solver=route, **options).fit(data), data, case)


def test_thresholds(table_and_reference):
    for data, case, options in cases_of(*table_and_reference):
        for threshold, k in case["n_components"]["cumulative"].items():
            assert PCA(float(threshold), **options).fit(data).n_components_ == k


def test_loadings_and_communalities(table_and_reference):
    data, case, options = next(cases_of(*table_and_reference))
    assert_loadings(PCA(**options).fit(data), case)


@pytest.mark.parametrize(("scale", "kept"), [(False, [3, 3, 5, 17]), (True, [109, 134, 170, 227])])
def test_secom(shared, scale, kept):
    data, reference = load_shared(shared, "secom")
    (whole,) = checked_fits(data, routes=["auto"], scale=scale, missing="mean")
    assert_array_equal(np.flatnonzero(whole.column_variance_ == 0), reference["constant_columns"])
    for threshold, k in zip([0.85, 0.90, 0.95, 0.99], kept, strict=True):
        assert whole.truncate(threshold).n_components_ == k
    lanczos = PCA(0.85, scale=scale, missing="mean", svd_solver="lanczos").fit(data)
    assert lanczos.n_components_ == kept[0]
    if not scale:
        assert_allclose(100 * whole.explained_variance_ratio_[:3], [59.25, 24.12, 9.15], atol=5e-3)


def test_smith_tutorial(shared):
    data, reference = load_shared(shared, "smith2d")
    published = reference["published"]
    model = PCA().fit(data)
    signs = signs_towards(model.components_.T, published["eigenvectors"])
    assert_allclose(model.mean_, published["mean"])
    assert_allclose(model.explained_variance_, published["eigenvalues"], atol=1e-8)
    assert_allclose(model.components_.T * signs, published["eigenvectors"], atol=1e-8)
    assert_allclose(model.transform(data[:5]) * signs, published["scores"], atol=1e-8)


def test_li_hang_example(shared):
    correlation, reference = load_shared(shared, "lihang_16_1")
    whole = PCA().fit_covariance(correlation)
    assert_allclose(whole.explained_variance_, reference["eigen"]["eigenvalues"], rtol=1e-9)
    assert_loadings(whole, reference)
    model, published = PCA(0.75).fit_covariance(correlation), reference["published"]
    signs = signs_towards(model.loadings_, published["loadings"])
    # The book's figures are not right to their last digit.
    assert_allclose(model.explained_variance_ratio_, published["explained_ratio"], atol=0.015)
    assert_allclose(model.components_.T * signs, published["eigenvectors"], atol=0.015)
    assert_allclose(model.loadings_ * signs, published["loadings"], atol=0.015)
    assert_allclose(model.communalities_, published["communalities"], atol=0.015)
