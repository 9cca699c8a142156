"""KernelPCA against scikit-learn's dense solver, and on input where that loses accuracy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition

from fastpca import PCA, KernelPCA
from matrices import LAYOUTS, blob, decaying, gaussian

every_kernel = pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "cosine"])


def assert_close(found, expected, tolerance=1e-7):
    assert found.shape == expected.shape
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def sklearn_model(n_components, **options):
    return decomposition.KernelPCA(n_components, eigen_solver="dense", **options)


@every_kernel
@pytest.mark.parametrize(
    ("shape", "gamma"), [((7, 5), None), ((61, 130), None), ((150, 6), 0.4), ((1_031, 19), None)]
)
def test_agreement_with_sklearn(kernel, shape, gamma):
    data = decaying(*shape, 0)
    new_rows = data[:5] + 0.3 * gaussian(5, shape[1], 1)
    ours = KernelPCA(4, kernel=kernel, gamma=gamma)
    theirs = sklearn_model(4, kernel=kernel, gamma=gamma)
    scores = theirs.fit_transform(data)
    assert_close(ours.fit_transform(data), scores)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_, rtol=2e-9)
    assert_close(ours.eigenvectors_, theirs.eigenvectors_)
    assert_close(ours.transform(data), scores)
    assert_close(ours.transform(new_rows), theirs.transform(new_rows))
    assert_close(ours.transform(new_rows[:1]), theirs.transform(new_rows[:1]))


@every_kernel
def test_float32_in_float32_out(kernel):
    data = decaying(200, 8, 2).astype("f4")
    model = KernelPCA(3, kernel=kernel)
    expected = sklearn_model(3, kernel=kernel).fit_transform(data.astype("f8"))
    for scores in (model.fit_transform(data), model.transform(data)):
        assert scores.dtype == np.float32
        assert_close(scores, expected, 1e-4)
    assert model.eigenvalues_.dtype == np.float64


@pytest.mark.parametrize("layout", LAYOUTS)
def test_integers_in_every_layout(layout):
    data = (blob(40, 5, 3) * 10).astype("i2")
    expected = sklearn_model(3, kernel="rbf", gamma=1e-4).fit_transform(data)
    assert_close(KernelPCA(3, gamma=1e-4).fit_transform(LAYOUTS[layout](data)), expected)


def test_the_linear_kernel_is_pca():
    data = blob(80, 5, 4)
    scores = KernelPCA(5, kernel="linear").fit_transform(data)
    assert_close(np.abs(scores), np.abs(PCA().fit_transform(data)))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_offset_changes_nothing(kernel):
    far = decaying(100, 5, 5) + 1e9
    near = far - 1e9
    expected = sklearn_model(3, kernel=kernel).fit(near[:90]).transform(near)
    assert_close(KernelPCA(3, kernel=kernel).fit(far[:90]).transform(far), expected)


def test_components_beyond_the_rank_are_null():
    data = blob(50, 2, 6)
    model = KernelPCA(4, kernel="linear").fit(data)
    assert_array_equal(model.eigenvalues_[2:], 0)
    assert_array_equal(model.transform(blob(5, 2, 7))[:, 2:], 0)


@every_kernel
def test_identical_rows_have_no_components(kernel):
    assert_array_equal(KernelPCA(2, kernel=kernel).fit_transform(np.full((30, 3), 0.1)), 0)


def test_a_zero_row_has_cosine_zero():
    data = np.r_[blob(30, 4, 8), np.zeros((1, 4))]
    expected = sklearn_model(3, kernel="cosine").fit_transform(data)
    assert_close(KernelPCA(3, kernel="cosine").fit_transform(data), expected)


def test_a_kernel_so_narrow_that_every_eigenvalue_is_one():
    model = KernelPCA(20, gamma=1e6).fit(gaussian(400, 5, 9))
    assert_allclose(model.eigenvalues_, np.ones(20), rtol=1e-9)


def test_the_model_keeps_its_own_copy_of_the_rows():
    data, new_rows = blob(30, 4, 10), blob(3, 4, 11)
    model = KernelPCA(2).fit(data)
    expected = model.transform(new_rows)
    data[...] = 0
    assert_array_equal(model.transform(new_rows), expected)


CLOUD = np.random.default_rng(0).standard_normal((300, 5))


@pytest.mark.parametrize(
    "data",
    [
        np.r_[CLOUD, np.full((1, 5), 1e11)],
        np.r_[CLOUD + 1e9, np.zeros((1, 5))],
        CLOUD + np.repeat([0, 1.7e9], [100, 200])[:, None],
        CLOUD * 1e7,
    ],
    ids=["far row", "near row", "two clusters", "all apart"],
)
def test_rbf_distances_between_far_points(data):
    kernel = np.exp(-((data[:, None] - data) ** 2).sum(axis=2) / 5)
    centring = np.eye(len(data)) - 1 / len(data)
    expected = np.linalg.eigvalsh(centring @ kernel @ centring)[::-1]
    model = KernelPCA(3)
    scores = model.fit_transform(data)
    np.testing.assert_allclose(model.eigenvalues_, expected[:3], rtol=1e-11)
    np.testing.assert_allclose(model.transform(data), scores, atol=1e-10)
