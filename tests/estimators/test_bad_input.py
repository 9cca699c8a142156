"""Bad data and bad parameters raise ValueError or TypeError, and the message names the cause."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from checked_fits import ROUTES
from fastpca import PCA, KernelPCA
from matrices import blob, gaussian

BAD_CELLS = [(np.inf, "infinity"), (-np.inf, "infinity"), (np.nan, r"missing value \(NaN\)")]
both_estimators = pytest.mark.parametrize("estimator", [PCA, KernelPCA])


@both_estimators
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.ones((1, 3)), "row|sample"),
        (np.ones((0, 3)), "row|sample"),
        (np.ones((3, 0)), "column|feature"),
        (np.ones(5), "2-?D|dimension"),
        (np.ones((2, 3, 4)), "2-?D|dimension"),
        (3.0, "2-?D|dimension"),
        (np.ones((4, 2), complex), "[Cc]omplex"),
        ([["a", "b"], ["c", "d"]], "text|string"),
        (np.array([[1, 2], [3, "many"]], object), "text|string"),
        (np.zeros((3, 2), "datetime64[s]"), "date"),
        ([[1, 2], [3]], "shape|length"),
    ],
)
def test_what_is_not_a_table_of_real_numbers(estimator, data, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        estimator(1).fit(data)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("value", "name"), BAD_CELLS)
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
def test_a_bad_cell_is_named_on_every_route(route, value, name, dtype):
    data = blob(20, 5, 0).astype(dtype)
    data[3, 2] = value
    with pytest.raises(ValueError, match=f"{name} in row 3, column 2"):
        PCA(2, svd_solver=route).fit(data)


@pytest.mark.parametrize(("row", "column"), [(0, 0), (12_345, 7), (30_000, 18)])
@pytest.mark.parametrize(("value", "name"), BAD_CELLS)
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_bad_cell_is_found_anywhere_in_large_data(row, column, value, name, order):
    data = np.asarray(gaussian(30_001, 19, 1), order=order)
    model = PCA(2).fit(data)
    data[row, column] = value
    for call in (model.transform, model.row_errors, model.reconstruction_error, PCA(2).fit):
        with pytest.raises(ValueError, match=f"{name} in row {row}, column {column}"):
            call(data)


@pytest.mark.parametrize(("value", "name"), BAD_CELLS)
def test_a_bad_cell_in_a_column_without_weight_is_still_found(value, name):
    data = np.c_[blob(20, 2, 2), np.zeros(20)]
    model = PCA(2).fit(data)
    data[3, 2] = value
    with pytest.raises(ValueError, match=f"{name} in row 3, column 2"):
        model.transform(data)


def test_infinity_is_not_a_missing_value():
    data = blob(20, 5, 3)
    data[1, 1] = np.nan
    model = PCA(2, missing="mean").fit(data)
    data[3, 2], data[4, 2] = np.inf, -np.inf
    for call in (model.transform, model.fit):
        with pytest.raises(ValueError, match="infinity in row 3, column 2"):
            call(data)


@pytest.mark.parametrize(("value", "name"), BAD_CELLS)
def test_kernel_pca_names_a_bad_cell(value, name):
    data = blob(20, 5, 4)
    model = KernelPCA(2).fit(data)
    data[3, 2] = value
    for call in (model.transform, model.fit):
        with pytest.raises(ValueError, match=f"{name} in row 3, column 2"):
            call(data)


@pytest.mark.parametrize(
    ("estimator", "parameter", "value"),
    [
        *[(PCA, "n_components", k) for k in [-1, 6, 0.0, 1.5, np.nan, "most", [2], True]],
        (PCA, "center", "columns"),
        (PCA, "scale", "unit"),
        (PCA, "whiten", "yes"),
        (PCA, "missing", "drop"),
        (PCA, "svd_solver", "qr"),
        (PCA, "n_jobs", 0),
        (PCA, "n_jobs", "all"),
        (PCA, "random_state", "seed"),
        (KernelPCA, "n_components", -1),
        (KernelPCA, "kernel", "unknown"),
        (KernelPCA, "gamma", -1.0),
        (KernelPCA, "gamma", np.nan),
    ],
)
def test_a_bad_parameter_is_named_at_fit(estimator, parameter, value):
    model = estimator(**{"n_components": 2, parameter: value})
    with pytest.raises((ValueError, TypeError), match=parameter):
        model.fit(blob(20, 5, 5))


@pytest.mark.parametrize(("given", "kept"), [(np.int64(2), 2), (np.float32(0.01), 1), (1.0, 5)])
def test_numpy_numbers_are_counts_and_shares_too(given, kept):
    assert PCA(given).fit(blob(20, 5, 6)).n_components_ == kept


@both_estimators
def test_the_wrong_number_of_columns(estimator):
    model = estimator(2).fit(blob(20, 5, 7))
    with pytest.raises(ValueError, match=r"4.*5|5.*4"):
        model.transform(blob(20, 4, 7))


def test_the_wrong_number_of_scores():
    with pytest.raises(ValueError, match=r"3.*2|2.*3"):
        PCA(2).fit(blob(20, 5, 8)).inverse_transform(blob(20, 3, 8))


@pytest.mark.parametrize(
    "method", ["transform", "inverse_transform", "reconstruction_error", "row_errors", "score"]
)
def test_use_before_fit(method):
    with pytest.raises(ValueError, match="fit"):
        getattr(PCA(2), method)(blob(20, 2, 9))


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.ones((2, 3)), "square"),
        ([[2, 1], [0, 2]], "symmetric"),
        ([[1, 2], [2, 1]], "negative|definite"),
        ([[-1, 0], [0, 1]], "negative|definite"),
        ([[1, 0], [0, np.nan]], "NaN|finite"),
    ],
)
def test_what_is_not_a_covariance_matrix(matrix, cause):
    with pytest.raises(ValueError, match=cause):
        PCA().fit_covariance(matrix)


@both_estimators
def test_a_failed_fit_leaves_the_model_as_it_was(estimator):
    data = blob(20, 5, 10)
    model = estimator(2).fit(data)
    before = model.transform(data)
    with pytest.raises(ValueError, match="infinity"):
        model.fit(np.full((9, 3), np.inf))
    assert model.n_features_in_ == 5
    assert_array_equal(model.transform(data), before)
