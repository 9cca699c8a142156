"""Structure on which other tools go wrong: constants, null components, ties and flat spectra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import hadamard

from checked_fits import ROUTES, checked_fits
from fastpca import PCA
from matrices import blob, gaussian, orthonormal, with_deviations, with_holes

every_route = pytest.mark.parametrize("route", ROUTES)


def shuffled(data, seed):
    return np.random.default_rng(seed).permutation(data)


def test_a_scaled_constant_column_gains_no_variance():
    for model in checked_fits(np.c_[blob(1000, 3, 12), np.full(1000, 0.1)], scale=True):
        assert_allclose(model.explained_variance_, [1.48504, 1.12627, 0.388683, 0], rtol=5e-6)


@pytest.mark.parametrize("shape", [(333, 6), (9, 40)])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("scale", [False, True, "range", "max", "pareto"])
def test_constant_columns_contribute_nothing(shape, dtype, scale):
    data = gaussian(*shape, 0)
    constant = [0, 2, 3, 5]
    data[:, constant] = [0.1, 0, 1e15 / 3, np.nan]
    data[::3, 0] = np.nan
    for model in checked_fits(data.astype(dtype), scale=scale, missing="mean"):
        assert_array_equal(model.scale_[constant], 1)
        assert_array_equal(model.column_variance_[constant], 0)
        assert_array_equal(model.loadings_[constant], 0)
        assert_array_equal(model.communalities_[constant], 0)


@pytest.mark.parametrize("shape", [(100, 3), (3, 100), (1001, 1)])
@pytest.mark.parametrize("value", [0.1, 0.0, np.float32(1e9 / 7), np.uint8(255)])
@pytest.mark.parametrize("scale", [False, True])
def test_wholly_constant_data(shape, value, scale):
    data = np.full(shape, value)
    for model in checked_fits(data, scale=scale):
        assert_array_equal(model.explained_variance_ratio_, 0)
        assert_array_equal(model.loadings_, 0)
        assert model.reconstruction_error(data) == 0
    assert_array_equal(PCA(scale=scale, whiten=True).fit_transform(data), 0)


@every_route
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_null_components_are_not_whitened(route, dtype):
    data = (blob(500, 3, 13)[:, [0, 1, 2, 0, 1]] @ orthonormal(5, 5, 1) + 10).astype(dtype)
    model = PCA(whiten=True, svd_solver=route)
    for scores in (model.fit_transform(data), model.transform(data)):
        deviations = scores.std(axis=0, ddof=1, dtype="f8")
        assert_allclose(deviations, [1, 1, 1, 0, 0], rtol=1e-4 if dtype == "f4" else 1e-9)
    assert_array_equal(model.explained_variance_[3:], 0)


@pytest.mark.parametrize("shape", [(300, 150), (20, 200), (64, 64)])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_threshold_of_one_keeps_the_rank(shape, dtype):
    data = with_deviations(*shape, [1, 0.3, 0.1, 1e-2, 1e-4], 14).astype(dtype)
    assert {model.n_components_ for model in checked_fits(data, 1.0)} == {5}
    for model in checked_fits(data, 12):
        assert np.count_nonzero(model.explained_variance_) == 5


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
@pytest.mark.parametrize("scale", [False, True])
def test_masked_cells_are_missing(dtype, scale):
    cells = np.r_[blob(490, 4, 26) * 100, np.full((10, 4), -9999.0)].astype(dtype)
    cells[5, 1] = -9999
    data = np.ma.masked_equal(cells, -9999)
    checked_fits(data, scale=scale, missing="mean")
    with pytest.raises(ValueError, match=r"missing.*row 5, column 1"):
        PCA().fit(data)


def test_what_lies_under_a_mask_does_not_matter():
    holes = with_holes(blob(60, 4, 27), 0.1, 0)
    checked_fits(np.ma.masked_invalid(np.where(np.isnan(holes), np.inf, holes)), missing="mean")
    checked_fits(np.ma.array(blob(60, 4, 27)))


def test_a_flat_spectrum():
    for model in checked_fits(gaussian(2000, 600, 33), 10, ROUTES):
        assert_allclose(model.explained_variance_[:3], [2.35083, 2.33685, 2.31314], rtol=5e-6)


@pytest.mark.parametrize("shape", [(900, 500), (300, 1500)])
@pytest.mark.parametrize(
    ("dtype", "copies", "n_components"), [("f8", 40, 45), ("f8", 70, 20), ("f4", 19, 20)]
)
def test_every_copy_of_a_repeated_eigenvalue_is_found(shape, dtype, copies, n_components):
    deviations = np.r_[np.full(copies, 2.0), 1 / np.arange(1, 200)]
    data = with_deviations(*shape, deviations, 34).astype(dtype)
    for model in checked_fits(data, n_components, ["auto", "lanczos"]):
        assert np.isclose(model.explained_variance_, 4, rtol=1e-3).sum() == min(
            copies, n_components
        )


def test_exact_copies_below_the_top_are_found():
    # Nothing is rounded here, so rounding cannot hand Lanczos the directions it started without.
    weights = np.r_[8, 4, np.full(37, 2), np.ones(60), np.full(300, 0.125)]
    data = hadamard(512)[:, 1:400] * weights
    for n_components in (41, 0.7):
        checked_fits(data, n_components)


@every_route
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_share_that_meets_the_threshold_exactly(route, dtype):
    # Two Hadamard columns added together have twice the variance of one: 4 : 2 : 1 : 1.
    signs = hadamard(64)
    data = np.c_[2 * signs[:, 1], signs[:, 2] + signs[:, 3], signs[:, 4:6]] * 0.1
    data = (data @ orthonormal(4, 4, 35) if dtype == "f8" else data).astype(dtype)
    for threshold, k in [(0.5, 1), (0.75, 2), (0.875, 3), (0.751, 3)]:
        model = PCA(threshold, svd_solver=route)
        assert {model.fit(shuffled(data, seed)).n_components_ for seed in range(20)} == {k}


@pytest.mark.parametrize("route", ["auto", "covariance_eigh", "lanczos", "full"])
@pytest.mark.parametrize("threshold", [1 - 1e-9, 1.0])
def test_a_threshold_near_one_keeps_no_more_than_there_is(route, threshold):
    model = PCA(threshold, svd_solver=route)
    assert {model.fit(blob(2000, 5, s).astype("f4")).n_components_ for s in range(20)} == {5}


@every_route
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("slope", [1, -1])
def test_the_first_of_tied_entries_is_positive(route, dtype, slope):
    data = (gaussian(100, 2, 36) @ [[1, 3 * slope], [0, 2]] + 5).astype(dtype)
    for seed in range(20):
        model = PCA(scale=True, svd_solver=route).fit(shuffled(data, seed))
        assert_array_equal(np.sign(model.components_), [[1, slope], [1, -slope]])


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_mle_finds_the_rank_in_any_unit(noise, unit):
    data = gaussian(1000, 3, 42) @ gaussian(3, 8, 43) + 100 + noise * gaussian(1000, 8, 44)
    assert PCA("mle").fit(data * unit).n_components_ == 3
