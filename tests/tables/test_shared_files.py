"""Real tables, and one table in thirty forms, from the folder that FASTPCA_SHARED names."""

import numpy as np
import pytest

from fastpca.tables import read_table

SUMS = [1424.71, -2.991, 157700.08, 1371, 201.5]
REFUSED = {"long-row.csv": "line 5 has 8 cells", "short-row.csv": "line 22 has 6 cells"}
UNLABELLED = {"noheader.csv", "numeric-header-no-id.csv", "space-nan-noheader.txt"}


def test_every_form_gives_the_same_table(shared):
    paths = [path for path in (shared / "forms").iterdir() if path.suffix != ".md"]
    assert len(paths) >= 30
    for path in paths:
        if path.name in REFUSED:
            with pytest.raises(ValueError, match=REFUSED[path.name]):
                read_table(path)
            continue
        frame = read_table(path)
        np.testing.assert_allclose(
            frame.select_dtypes("number").sum(), SUMS, 1e-12, err_msg=path.name
        )
        labels = range(30) if path.name in UNLABELLED else (f"S{row:02}" for row in range(1, 31))
        assert list(frame.index) == list(labels), path.name


@pytest.mark.parametrize(
    ("name", "shape", "missing"),
    [
        ("secom.data.gz", (1567, 590), 41_951),
        ("bfi.csv", (2800, 25), 508),
        ("decathlon.csv", (41, 12), 0),
        ("usarrests.csv", (50, 4), 0),
        ("penguins.csv", (344, 5), 8),
        ("wine.csv", (178, 14), 0),
        ("tep_normal.csv", (500, 52), 0),
        ("tep_fault1.csv", (960, 52), 0),
        ("smith2d.csv", (10, 2), 0),
        ("lihang_16_1_correlation.csv", (4, 4), 0),
    ],
)
def test_a_real_table(shared, name, shape, missing):
    numbers = read_table(shared / "data" / name).select_dtypes("number")
    assert numbers.shape == shape
    assert numbers.isna().to_numpy().sum() == missing
