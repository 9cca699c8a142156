"""The oracle is far more accurate than the promise, and notices a fit that breaks it."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hadamard

from matrices import blob, gaussian, with_holes
from oracle import Truth

to_fractions = np.vectorize(Fraction, otypes=[object])


@pytest.mark.parametrize("offset", [0, 2**20])
def test_singular_values_of_an_exactly_known_matrix(offset):
    weights = 2.0 ** -np.arange(0, 32, 2)
    data = (hadamard(1024)[:, 1:17] * weights) @ hadamard(16) + offset
    exact = weights * np.sqrt(1024 * 16)
    assert_allclose(Truth(data).singular_values, exact, rtol=0, atol=1e-14 * exact[0])


@pytest.mark.parametrize("center", [True, "rows"])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_centring_agrees_with_rational_arithmetic(center, missing):
    data = with_holes(blob(31, 5, 0) + 1e12 * gaussian(1, 5, 1), missing, 2)
    present = ~np.isnan(data)
    exact = to_fractions(np.nan_to_num(data))
    exact = np.where(present, exact - exact.sum(axis=0) / present.sum(axis=0).tolist(), Fraction())
    if center == "rows":
        exact -= exact.sum(axis=1, keepdims=True) / 5
    assert_allclose(Truth(data, center).prepared, exact.astype(float), rtol=0, atol=1e-14)


def numpy_model(data, stretch=1.0, turn=0.0, sign=1):
    _, values, axes = np.linalg.svd(data - data.mean(axis=0), full_matrices=False)
    axes[:2] = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) @ axes[:2]
    axes *= sign * np.sign(axes.max(axis=1) + axes.min(axis=1))[:, None]
    values[-1] *= stretch
    variances = values**2 / (len(data) - 1)
    return SimpleNamespace(
        n_components_=len(values),
        components_=axes,
        singular_values_=values,
        explained_variance_=variances,
        explained_variance_ratio_=variances / variances.sum(),
        total_variance_=variances.sum(),
        mean_=data.mean(axis=0),
        scale_=np.ones(data.shape[1]),
    )


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ({"stretch": 1 + 2e-9}, "singular values"),
        ({"stretch": np.nan}, "singular values"),
        ({"turn": 1e-8}, "residuals"),
        ({"sign": -1}, "signs"),
    ],
)
def test_a_slightly_wrong_fit_is_noticed(fault, complaint):
    data = blob(100, 4, 0)
    truth = Truth(data)
    truth.assert_promise(numpy_model(data))
    with pytest.raises(AssertionError, match=complaint):
        truth.assert_promise(numpy_model(data, **fault))
