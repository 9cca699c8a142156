"""Products along lines: few columns stored one by one, and few vectors in a block."""

import numpy as np
import pytest

from checked_fits import checked_fits
from fastpca import PCA
from matrices import as_type, decaying, with_holes


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1", "i8"])
@pytest.mark.parametrize(("rows", "columns"), [(7, 3), (129, 1), (1031, 5), (2500, 32), (700, 33)])
def test_few_columns_in_fortran_order(rows, columns, dtype):
    data = np.asfortranarray(as_type(decaying(rows, columns, 1) + 3, dtype))
    for count in {1, min(columns, 3), min(columns, 4), columns}:
        checked_fits(data, count, ["auto"], scale=count == 3)


@pytest.mark.parametrize("rows", [127, 128, 1100])
def test_statistics_of_columns_with_gaps(rows):
    data = np.asfortranarray(with_holes(decaying(rows, 19, 2) + 1e6, 0.2, 3))
    data[:, 4], data[:, 9] = 0.1, np.nan
    checked_fits(data, 3, ["auto", "lanczos"], scale="range", missing="mean")


@pytest.mark.parametrize("row", [0, 511, 512, 1030])
@pytest.mark.parametrize(("cell", "fault"), [(np.nan, "missing value"), (-np.inf, "infinity")])
def test_a_bad_cell_in_a_long_column_is_named(cell, fault, row):
    data = np.asfortranarray(decaying(1031, 5, 4))
    model = PCA(2).fit(data)
    data[row, 3] = cell
    for call in (PCA(2).fit, model.transform):
        with pytest.raises(ValueError, match=f"{fault}.* in row {row}, column 3"):
            call(data)


@pytest.mark.parametrize("offset", [0.01, 1e3])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(("rows", "columns"), [(1301, 131), (131, 1301)])
def test_narrow_blocks_on_either_side(rows, columns, dtype, order, offset):
    data = np.asarray(decaying(rows, columns, 5) + offset, dtype, order)
    checked_fits(data, 2, ["lanczos"], scale=True)
