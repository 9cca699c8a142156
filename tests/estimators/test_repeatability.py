"""The same call gives the same bits; other threads, seeds or row orders, the same answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from checked_fits import checked_fits, routes_for
from fastpca import PCA, KernelPCA
from matrices import decaying, gaussian, with_holes
from oracle import promised

INPUTS = {
    "tall": lambda: decaying(30_011, 37, 0),
    "float32": lambda: decaying(3_001, 203, 1).astype("f4"),
    "wide": lambda: decaying(151, 3_001, 2),
    "holes": lambda: with_holes(decaying(10_007, 41, 3), 0.05, 4),
    "sparse": lambda: sparse.csr_array(decaying(4_001, 150, 5) * (gaussian(4_001, 150, 6) > 1)),
}


@pytest.fixture(scope="module", params=INPUTS)
def data(request):
    return INPUTS[request.param]()


def assert_same_answer(model, expected, data):
    assert model.n_components_ == expected.n_components_
    assert_allclose(
        model.singular_values_, expected.singular_values_, rtol=2 * promised(data)[0], atol=0
    )
    assert (np.sum(model.components_ * expected.components_, axis=1) > 0.99).all()


def test_the_same_call_gives_the_same_bits(data):
    for route in routes_for(data):
        first, *others = (PCA(6, missing="mean", svd_solver=route, n_jobs=4) for _ in range(3))
        scores = first.fit_transform(data)
        for model in others:
            assert_array_equal(model.fit_transform(data), scores, err_msg=route)
            assert_array_equal(model.components_, first.components_, err_msg=route)
            assert_array_equal(model.explained_variance_, first.explained_variance_, err_msg=route)


def test_where_the_data_lies_does_not_change_the_bits():
    data = decaying(3_001, 37, 7)
    expected = PCA(6).fit_transform(data)
    for start in range(1, 8):
        moved = np.empty(data.size + start)[start:].reshape(data.shape)
        moved[...] = data
        assert_array_equal(PCA(6).fit_transform(moved), expected)


@pytest.mark.parametrize("n_jobs", [1, 3, 7, -1])
def test_other_thread_counts(data, n_jobs):
    expected = PCA(0.3, missing="mean").fit(data)
    routes = [route for route in routes_for(data) if route not in ("auto", "full")]
    for model in checked_fits(data, 0.3, routes, missing="mean", n_jobs=n_jobs):
        assert_same_answer(model, expected, data)


def test_other_row_orders(data):
    shuffled = data[np.random.default_rng(0).permutation(data.shape[0])]
    expected = PCA(0.5, missing="mean").fit(data)
    assert_same_answer(PCA(0.5, missing="mean").fit(shuffled), expected, data)


@pytest.mark.parametrize("seed", [1, 2**32 - 1, None, np.random.RandomState(0)])
def test_other_seeds(seed):
    data = decaying(500, 300, 8)
    (model,) = checked_fits(data, 4, ["lanczos"], random_state=seed)
    assert_same_answer(model, PCA(4).fit(data), data)


def test_kernel_pca_gives_the_same_bits():
    data = decaying(1_201, 9, 9)
    assert_array_equal(KernelPCA(4).fit_transform(data), KernelPCA(4).fit_transform(data))
