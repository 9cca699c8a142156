"""pandas, polars and Arrow tables as input and output, with columns matched by name."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from fastpca import PCA, KernelPCA
from matrices import blob

NAMES = ["width", "height", "depth", "mass"]
DATA = blob(40, 4, 0) + 10
COLUMNS = dict(zip(NAMES, DATA.T, strict=True))

every_library = pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"]
)
both_estimators = pytest.mark.parametrize("estimator", [PCA, KernelPCA])


def assert_same(found, expected):
    assert_allclose(np.asarray(found), expected, rtol=0, atol=1e-10)


@every_library
@both_estimators
def test_a_frame_gives_what_its_array_does(frame, estimator):
    model = estimator(2)
    scores = model.fit_transform(frame(COLUMNS))
    assert isinstance(scores, np.ndarray)
    assert_same(scores, estimator(2).fit_transform(DATA))
    assert list(model.feature_names_in_) == NAMES


@every_library
@both_estimators
def test_columns_are_matched_by_name_and_others_ignored(frame, estimator):
    model = estimator(2).fit(pd.DataFrame(COLUMNS))
    others = {"note": ["text"] * 40, "serial": np.arange(40)}
    reordered = frame(others | dict(reversed(COLUMNS.items())))
    assert_same(model.transform(reordered), estimator(2).fit_transform(DATA))


@pytest.mark.parametrize("method", ["row_errors", "reconstruction_error", "score_samples"])
def test_every_method_matches_by_name(method):
    table = pd.DataFrame(COLUMNS)
    found = getattr(PCA(2).fit(table), method)(table[NAMES[::-1]])
    assert_same(found, getattr(PCA(2).fit(DATA), method)(DATA))


@pytest.mark.parametrize("labels", [[0, 1, 2, 3], [2020, 7, 1999, 3], ["a", 1, "b", 2]])
def test_integer_labels_are_names_too(labels):
    table = pd.DataFrame(DATA, columns=labels)
    assert_same(PCA(2).fit(table).transform(table[labels[::-1]]), PCA(2).fit_transform(DATA))


@every_library
@both_estimators
def test_a_missing_column_is_named(frame, estimator):
    model = estimator(2).fit(frame(COLUMNS))
    renamed = {name.replace("depth", "length"): column for name, column in COLUMNS.items()}
    with pytest.raises(ValueError, match="depth"):
        model.transform(frame(renamed))


def test_a_repeated_name_is_never_matched_to_the_wrong_column():
    table = pd.DataFrame(COLUMNS)
    with pytest.raises(ValueError, match="mass"):
        PCA(2).fit(table).transform(pd.concat([2 * table[["mass"]], table], axis=1))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_without_names_on_both_sides_columns_go_by_position():
    expected = PCA(2).fit_transform(DATA)
    model = PCA(2).fit(pd.DataFrame(COLUMNS))
    assert_same(model.transform(DATA), expected)
    model.fit(DATA)
    assert not hasattr(model, "feature_names_in_")
    assert_same(model.transform(pd.DataFrame(DATA, columns=NAMES[::-1])), expected)


NULLABLE = {
    "count": [3, 1, 4, 1, 5, 9, 2],
    "size": [0.5, 2.5, 1.5, 4.0, None, 3.0, 1.0],
    "rank": [7, 5, 6, None, 1, 2, 3],
    "passed": [True, False, True, True, False, None, False],
}


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({name: pd.array(cells) for name, cells in NULLABLE.items()}),
        pa.table(NULLABLE).to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame(NULLABLE),
        pa.table(NULLABLE),
        pa.concat_tables([pa.table(NULLABLE)[:2], pa.table(NULLABLE)[2:]]),
    ],
    ids=["pandas", "pandas-arrow", "polars", "arrow", "arrow-chunks"],
)
def test_nulls_are_missing(table):
    cells = np.array(list(NULLABLE.values()), float).T
    expected = PCA(3, missing="mean").fit_transform(cells)
    assert_same(PCA(3, missing="mean").fit_transform(table), expected)
    with pytest.raises(ValueError, match=r"missing value \(NaN\) in row [345], column"):
        PCA(3).fit(table)


@every_library
@pytest.mark.parametrize(("last", "output"), [("f4", "f4"), ("f8", "f8"), ("i8", "f8")])
def test_only_a_wholly_float32_frame_gives_float32(frame, last, output):
    types = ["f4", "f4", "f4", last]
    table = frame({name: COLUMNS[name].astype(t) for name, t in zip(NAMES, types, strict=True)})
    assert PCA(2).fit_transform(table).dtype == output


@every_library
def test_huge_integers_beside_floats_are_right_or_refused(frame):
    ticks = (DATA[:, 0] * 30).astype("i8")
    expected = PCA().fit(np.c_[ticks, DATA[:, 1]]).explained_variance_
    model, refusal = PCA(), None
    try:
        model.fit(frame({"nanoseconds": ticks + 2**60, "height": DATA[:, 1]}))
    except ValueError as error:
        refusal = str(error)
    if refusal is None:
        assert_allclose(model.explained_variance_, expected, rtol=2e-9)
    else:
        assert "precision" in refusal


@every_library
@pytest.mark.parametrize("cells", [["text"] * 40, np.arange(40).astype("datetime64[ms]")])
def test_a_column_that_is_not_numeric_is_named(frame, cells):
    with pytest.raises((ValueError, TypeError), match="remark"):
        PCA(2).fit(frame(COLUMNS | {"remark": cells}))


@both_estimators
@pytest.mark.parametrize(("library", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output(estimator, library, kind):
    table = pd.DataFrame(COLUMNS, index=np.arange(40)[::-1] + 100)
    model = estimator(2).set_output(transform=library)
    for scores in (model.fit_transform(table), model.transform(table)):
        assert isinstance(scores, kind)
        assert list(scores.columns) == list(model.get_feature_names_out())
        assert_same(scores, estimator(2).fit_transform(DATA))
        if library == "pandas":
            assert scores.index.equals(table.index)
    assert isinstance(model.set_output(transform="default").transform(table), np.ndarray)


def test_framed_scores_can_be_transformed_back():
    model = PCA().set_output(transform="pandas")
    assert_same(model.inverse_transform(model.fit_transform(pd.DataFrame(COLUMNS))), DATA)


@every_library
def test_one_record_with_a_null_is_scored(frame):
    model = PCA(2, missing="mean").fit(frame(COLUMNS))
    record = {"width": [1.0], "height": [None], "depth": [2.0], "mass": [3.0]}
    assert_same(model.transform(frame(record)), model.transform([[1, np.nan, 2, 3]]))


@pytest.mark.parametrize(
    "column",
    [
        [Decimal(1), Decimal(0), None, Decimal("2.5")],
        pd.Series([True, 0, pd.NA, 2.5], dtype=object),
        pd.Categorical([1, 0, None, 2.5]),
        pd.arrays.SparseArray([1, 0, np.nan, 2.5]),
    ],
    ids=["decimal", "mixed", "categorical", "sparse"],
)
def test_other_pandas_columns_of_numbers(column):
    table = pd.DataFrame({"other": column, np.nan: [3, 1, 4, 1]})
    before = table.copy()
    expected = PCA(missing="mean").fit_transform([[1, 3], [0, 1], [np.nan, 4], [2.5, 1]])
    assert_same(PCA(missing="mean").fit(table).transform(table.iloc[:, ::-1]), expected)
    pd.testing.assert_frame_equal(table, before)


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="collect"):
        PCA(2).fit(pl.LazyFrame(COLUMNS))


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "u1", "?", object])
def test_a_frame_in_one_block_is_read_as_one_in_many(dtype):
    cells = (3 * DATA % 2).astype(dtype)
    whole = pd.DataFrame(cells, columns=NAMES)
    by_columns = pd.concat([whole[name].copy() for name in NAMES], axis=1)
    found, expected = (PCA(2).fit_transform(frame) for frame in (whole, by_columns))
    assert found.dtype == expected.dtype
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["M8[s]", "m8[s]", complex])
def test_one_block_of_cells_that_are_no_numbers_is_refused_by_name(dtype):
    with pytest.raises(ValueError, match="column 'width' holds"):
        PCA(2).fit(pd.DataFrame(DATA.astype(int).astype(dtype), columns=NAMES))
