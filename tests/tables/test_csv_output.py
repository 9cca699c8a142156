import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_table import FRAME, LABELS, assert_is_the_table

from fastpca.tables.write import csv_text

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"]


def cells(frame):
    return list(csv.reader(io.StringIO(csv_text(frame), newline="")))


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_is_guarded_wherever_it_stands(formula):
    frame = pd.DataFrame({formula: [formula], "x": [-1.5]}, pd.Index([formula], name=formula))
    guarded = "'" + formula
    assert cells(frame) == [[guarded, guarded, "x"], [guarded, guarded, "-1.5"]]


def test_a_semicolon_cannot_start_a_cell_of_its_own():
    assert csv_text(pd.DataFrame({"x": [1]}, ["a;=1+1"])) == ',x\n"a;=1+1",1\n'


def test_each_type_is_written_plainly():
    columns = {
        "single": np.array([0.1, np.nan], np.float32),
        "flag": [True, False],
        "count": pd.array([3, None], "Int64"),
        "day": pd.to_datetime(["2024-01-02", None]),
        "text": ["007", None],
    }
    assert cells(pd.DataFrame(columns))[1:] == [
        ["0", "0.1", "True", "3", "2024-01-02 00:00:00", "007"],
        ["1", "", "False", "", "", ""],
    ]


@given(st.lists(st.floats(allow_nan=False), min_size=1), st.text('ab ,"\n\r;é'))
def test_numbers_and_text_come_back(values, text):
    rows = cells(pd.DataFrame({"value": values, "text": "a" + text}))[1:]
    assert [(float(value), written) for _, value, written in rows] == [
        (v, "a" + text) for v in values
    ]


def test_the_reader_takes_the_guards_off(read):
    labels, names = [*FORMULAS[:4], "007", "-5", *LABELS[6:]], FORMULAS[:3]
    assert_is_the_table(
        read(csv_text(FRAME.set_axis(labels).set_axis(names, axis=1))), names, labels
    )


@pytest.mark.parametrize("bits", [32, 64])
def test_any_float_reads_back_the_same_beside_other_types(bits):
    patterns = np.random.default_rng(0).integers(0, 2**bits, (500, 3), f"u{bits // 8}")
    floats = patterns.view(f"f{bits // 8}")
    floats[:2] = [[np.nan, np.inf, -0.0], [-np.inf, np.nan, np.nan]]
    frame = pd.DataFrame({"a": floats[:, 0], "b": floats[:, 1], "n": 7, "c": floats[:, 2]})
    rows = list(csv.reader(io.StringIO(csv_text(frame))))[1:]
    assert [row[3] for row in rows] == ["7"] * 500
    cells = np.array([[row[1], row[2], row[4]] for row in rows])
    assert np.array_equal(cells == "", np.isnan(floats))
    found = np.where(cells == "", "nan", cells).astype(floats.dtype)
    assert np.array_equal(found, floats, equal_nan=True)
