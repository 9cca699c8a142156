"""Any real type, lying in memory in any way, gives what a clean copy would."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from checked_fits import checked_fits
from fastpca import PCA, covariance
from matrices import LAYOUTS, TYPES, as_type, blob
from oracle import output_type, promised


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_in_every_layout(dtype, layout):
    clean = as_type(blob(67, 11, 0) + 3, dtype)
    data = LAYOUTS[layout](clean.copy())
    checked_fits(data, 4)
    checked_fits(data.T, 4, scale=True)
    assert_array_equal(data, clean)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
def test_scores_in_every_layout(dtype, layout):
    model = PCA(3).fit(blob(50, 6, 1))
    scores = as_type(blob(37, 3, 2), dtype)
    expected = scores @ model.components_ + model.mean_
    restored = model.inverse_transform(LAYOUTS[layout](scores))
    assert restored.dtype == output_type(scores)
    assert_allclose(restored, expected, rtol=0, atol=promised(scores)[1] * np.abs(expected).max())


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
def test_broadcast_and_overlapping_views(dtype):
    line = as_type(blob(90, 1, 3), dtype)
    checked_fits(np.broadcast_to(line, (90, 5)))
    checked_fits(np.broadcast_to(line.T, (5, 90)))
    checked_fits(np.lib.stride_tricks.sliding_window_view(line[:, 0], 7))


def test_a_memory_map(tmp_path):
    np.save(tmp_path / "data.npy", blob(200, 6, 4))
    checked_fits(np.load(tmp_path / "data.npy", mmap_mode="r"))


@pytest.mark.parametrize("convert", [np.ndarray.tolist, lambda data: data.astype(object)])
def test_lists_and_objects(convert):
    data = blob(20, 3, 5)
    assert_allclose(PCA().fit_transform(convert(data)), PCA().fit_transform(data), atol=1e-12)


@pytest.mark.parametrize("fitted", ["f8", "f4", "u1"])
@pytest.mark.parametrize("given", ["f8", "f4", "f2", "i4"])
def test_the_output_type_follows_the_input_and_the_model_stays_float64(fitted, given):
    model = PCA(2, scale=True).fit(as_type(blob(30, 4, 6), fitted))
    data = as_type(blob(5, 4, 7), given)
    assert model.transform(data).dtype == output_type(data)
    for name in ["mean_", "scale_", "loadings_", "communalities_", "column_variance_"]:
        assert getattr(model, name).dtype == np.float64, name


@pytest.mark.parametrize("dtype", ["u1", "i1", "?"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_bytes_at_their_extremes_are_multiplied_exactly(dtype, order):
    # Mostly the two ends of the type, so that sums of products reach their largest.
    data = np.asarray(as_type(np.clip(blob(20_011, 40, 4), -0.5, 0.5), dtype), order=order)
    whole = data.astype(np.int64)
    n, sums = len(whole), whole.sum(axis=0)
    exact = (n * (whole.T @ whole) - np.outer(sums, sums)) / (n * (n - 1))
    assert_allclose(covariance(data), exact, rtol=0, atol=1e-14 * exact.max())
