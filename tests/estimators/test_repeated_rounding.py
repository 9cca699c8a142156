"""Data with few distinct values rounds the same way each time, so its errors add up."""

import numpy as np
import pytest

from checked_fits import checked_fits


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("seed", [2709, 1, 2])
def test_float32_blocks_under_lanczos(order, seed):
    blocks = np.random.default_rng(seed).random((4, 4)) * [1, 0.3, 0.1, 0.03]
    data = (blocks + 3 * blocks.std()).astype("f4").repeat(375, axis=0).repeat(300, axis=1)
    checked_fits(np.asarray(data, order=order), 3, routes=["auto", "lanczos"])


@pytest.mark.parametrize("order", ["C", "F"])
def test_float32_scores_of_very_wide_data(order):
    columns = np.random.default_rng(0).random((36, 2)) * [1, 0.1] + 1
    data = np.asarray(columns.astype("f4").repeat(100_000, axis=1), order=order)
    checked_fits(data, 2, routes=["auto", "lanczos"])


@pytest.mark.parametrize("seed", range(12))
def test_many_equal_rows_and_columns(seed):
    rng = np.random.default_rng(seed)
    kinds = rng.integers(0, 3, (6, 9))
    checked_fits(kinds[rng.integers(0, 6, 276)][:, rng.integers(0, 9, 326)])


def test_equal_blocks():
    checked_fits(np.kron(np.eye(5), np.ones((75, 51))))
