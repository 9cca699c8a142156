"""Sizes on either side of a vector, a register tile and a panel. Run at each SIMD level too."""

import numpy as np
import pytest
from scipy import sparse

from checked_fits import checked_fits
from matrices import as_type, decaying, gaussian, with_holes

kernel_types = pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
both_orders = pytest.mark.parametrize("order", ["C", "F"])


@kernel_types
@both_orders
def test_every_width(dtype, order):
    for d in [*range(1, 35), 47, 48, 49, 63, 64, 65, 97]:
        data = np.asarray(as_type(gaussian(101, d, d) + 2, dtype), order=order)
        checked_fits(data, routes=["covariance_eigh"])


@kernel_types
@both_orders
def test_heights_around_a_panel(dtype, order):
    for n in [*range(2, 19), 127, 128, 129, 255, 256, 257, 383, 384, 385, 1023, 1025, 4097]:
        data = np.asarray(as_type(gaussian(n, 19, n) + 2, dtype), order=order)
        checked_fits(data, 2, ["covariance_eigh", "gram" if n < 200 else "lanczos"])


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_every_count_of_components(dtype):
    data = decaying(131, 53, 0).astype(dtype)
    for k in [*range(1, 27), 31, 32, 33, 49]:
        (model,) = checked_fits(data, k, ["auto"])
        scores = model.transform(data)
        expected = scores @ model.components_ + model.mean_
        error = np.abs(model.inverse_transform(scores) - expected).max()
        assert error <= 20 * np.finfo(dtype).eps * np.abs(expected).max()


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("shape", [(2_051, 211), (149, 1_201)])
def test_each_route_on_several_panels(dtype, shape):
    data = decaying(*shape, 1).astype(dtype)
    checked_fits(data, 5)
    checked_fits(with_holes(data, 0.05, 2), 5, ["auto"], scale=True, missing="mean")
    checked_fits(sparse.csr_array(data * (gaussian(*shape, 3) > 1)), 5, ["lanczos"])
