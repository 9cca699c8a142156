"""Numbers, missing values, stray words, row labels and totals."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_table import (
    BODY,
    CLEAN,
    FRAME,
    HEADER,
    LABELS,
    VALUES,
    assert_is_the_table,
    notes,
    spelled,
    with_cell,
)

from fastpca.tables import batches
from fastpca.tables.rules.cells import parse_number


def grouped(value, thousands, decimal):
    return f"{value:,}".translate(str.maketrans({",": thousands, ".": decimal}))


@pytest.mark.parametrize(
    "spell",
    [
        lambda value: f"{value:+.6E}",
        lambda value: f"{value:.6E}".replace("E", "D"),
        lambda value: str(value).replace("-", "\N{MINUS SIGN}"),
        lambda value: "".join(chr(ord(digit) + 0xFEE0) for digit in str(value)),
        lambda value: f"${value:,}",
        lambda value: f"{100 * value:.0f}%",
        lambda value: grouped(value, ",", "."),
        lambda value: grouped(value, ".", ","),
        lambda value: grouped(value, "\N{NO-BREAK SPACE}", ","),
        lambda value: grouped(value, "'", "."),
    ],
)
@pytest.mark.parametrize("sep", ",;")
def test_spellings_of_a_number(read, spell, sep):
    assert_is_the_table(read(spelled(spell, sep)))


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from([",.", ".,", " ,"]))
def test_every_float_is_read_exactly(value, marks):
    assert parse_number(grouped(value, *marks), marks[1]).value == value


@pytest.mark.parametrize(
    "cell", ["1,5", "1,2345", "0,123", "12,34", "1_000", "0x10", "10²", "1e", "-", ".", "1.2.3"]
)
def test_what_is_not_a_number(cell):
    assert parse_number(cell, ".") is None


@pytest.mark.parametrize(
    "marker", ["", " ", "NA", "NA ", "NaN", "n/a", "#N/A", "?", "-", ".", "null", "None"]
)
def test_missing_markers(read, marker):
    expected = VALUES.copy()
    expected[3, 1] = np.nan
    np.testing.assert_array_equal(read(with_cell(marker)), expected)


@pytest.mark.parametrize(("cell", "marker"), [("n.d.", "n.d."), ("-999.0", "-999")])
def test_markers_of_the_users_own(read, cell, marker):
    assert np.argwhere(read(with_cell(cell), na=marker).isna()).tolist() == [[3, 1]]


@pytest.mark.parametrize(
    "cell", ["about 5", "<0.1", "#DIV/0!", "inf", "1e999", "True", "(1.5)", "2,5", "2,118", "5%"]
)
@pytest.mark.parametrize("row", [0, 11])
def test_a_stray_cell_is_named(read, cell, row):
    with pytest.raises(ValueError, match=f"line {row + 2}, column 'offset'") as refusal:
        read(with_cell(cell, row))
    assert repr(cell) in str(refusal.value)
    assert read(with_cell(cell, row), text="offset")["offset"].iloc[row] == cell


@pytest.mark.parametrize(
    "spell", ["{} mg".format, "{:.0f}kg".format, lambda v: v if v > 0 else "nd"]
)
def test_a_numeric_column_does_not_turn_into_text(read, spell):
    content = FRAME.assign(offset=FRAME["offset"].map(spell)).to_csv()
    with pytest.raises(ValueError, match="column 'offset'"):
        read(content)


def test_the_rules_hold_past_the_first_block(read, monkeypatch):
    monkeypatch.setattr(batches, "_MOST_BLOCK_CHARACTERS", 5000)
    long = HEADER + BODY * 60
    assert read(long + 'S,1,2,"1,234.5"\n')["mass"].tolist() == [*VALUES[:, 2]] * 60 + [1234.5]
    with pytest.raises(ValueError, match="line 722, column 'mass': 'oops'"):
        read(long + "S,1,2,oops\n")
    late_text = read(long.replace("\n", ",\n").replace(",\n", ",remark\n", 1) + "S,1,2,3,spilt\n")
    assert late_text["remark"].dropna().tolist() == ["spilt"]


@pytest.mark.parametrize(("mark", "sep"), [(",", ";"), (".", ";"), (".", "\t")])
def test_a_mark_before_three_digits_is_settled_by_an_option(read, mark, sep):
    content = f"a;b\n987;3\n1{mark}234;5\n12{mark}500;4\n".replace(";", sep)
    with pytest.raises(ValueError, match=r"line 3.*--thousands '.' or --decimal"):
        read(content)
    assert read(content, thousands=mark)["a"].tolist() == [987, 1234, 12500]
    assert read(content, decimal=mark)["a"].tolist() == [987, 1.234, 12.5]


def test_a_thousands_option_does_not_make_fifteen_of_one_and_a_half(read):
    with pytest.raises(ValueError, match="'1,5'"):
        read(with_cell("1,5"), thousands=",")


def test_rows_split_at_the_wrong_separator_are_refused(read):
    with pytest.raises(ValueError, match=r"holds several numbers.*--sep"):
        read("1,5 2,5 3,25\n4,5 7,5 1,75\n2,5 1,5 3,5\n", sep=",")


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("plot", [f"{row:03}" for row in range(12)]),
        ("id", [str(10**18 + row) for row in range(12)]),
        ("id", [f"1.{row}" for row in range(12)]),
        ("id", ["NA", "4b", *map(str, range(10))]),
        ("PassengerId", [str(row // 2) for row in range(12)]),
        ("Sample", [str(100 - row) for row in range(12)]),
        ("date", [str(20240101 + row) for row in range(12)]),
        ("when", [f"{row + 1:02}.01.2024 10:00" for row in range(12)]),
        ("", [str(row * row) for row in range(12)]),
        ("tag", [f"#{row}" for row in range(12)]),
    ],
)
def test_labels_are_kept_as_written(read, name, labels):
    assert_is_the_table(read(FRAME.set_axis(pd.Index(labels, name=name)).to_csv()), labels=labels)


def test_row_numbers_without_a_header_are_labels(read):
    content = FRAME.reset_index(drop=True).to_csv(header=False)
    assert_is_the_table(read(content), ["x1", "x2", "x3"], map(str, range(12)))
    assert read(content, numeric="x0").shape == (12, 4)


def test_groups_and_measurements_stay_columns(read):
    columns = {"cultivar": [1, 2, 3] * 4, "lipid": range(12), "dose": ["None", "low", "NA"] * 4}
    frame = read(pd.DataFrame(columns).to_csv(index=False))
    assert isinstance(frame.index, pd.RangeIndex)
    assert frame["cultivar"].dtype == frame["lipid"].dtype == np.int64
    assert frame["dose"].fillna("missing").tolist() == ["None", "low", "missing"] * 4


def test_padded_codes_are_text_unless_asked_for(read):
    content = FRAME.assign(zip=["02134", "90210"] * 6).to_csv()
    assert read(content)["zip"].iloc[0] == "02134"
    assert "--numeric" in notes(read(content))
    assert read(content, numeric="zip")["zip"].iloc[0] == 2134


def test_the_label_option_takes_any_column_as_written(read):
    frame = read(FRAME.assign(batch=[f"{row}.10" for row in range(12)]).to_csv(), label="batch")
    assert frame.index[1] == "1.10"
    assert frame["id"].tolist() == LABELS


def test_a_column_that_is_not_analysed_may_mix_words_and_numbers(read):
    for options in ({"others": ["offset"]}, {"variables": ["length", "mass"]}):
        assert read(with_cell("lost"), **options)["offset"].iloc[3] == "lost"


def test_groups_that_differ_by_a_slip_are_pointed_out(read):
    frame = read(FRAME.assign(group=["Control", " control", "cafe\u0301", "café"] * 3).to_csv())
    assert set(frame["group"]) == {"Control", "control", "café"}
    assert "both 'Control' and 'control'" in notes(frame)


SUMS = ",".join(f"{total:.1f}" for total in VALUES.sum(axis=0))


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (CLEAN + "Total,1,2,3\n", 14),
        (CLEAN + "合计,1,2,3\n", 14),
        (CLEAN + "Mean,50,0,3000\nSD,9,1,900\n", 14),
        (CLEAN + ",50,0,3000\n", 14),
        (CLEAN + f"All samples,{SUMS}\n", 14),
        (HEADER + f"World,{SUMS}\n" + BODY, 2),
        (HEADER + "Subtotal,9,2,7\n" + BODY, 2),
    ],
    ids=range(7),
)
def test_a_totals_row_is_refused(read, content, line):
    with pytest.raises(ValueError, match=f"line {line} looks like a row of totals.*--keep-totals"):
        read(content)
    assert len(read(content, keep_totals=True)) == content.count("\n") - 1
    assert_is_the_table(read(content, skip_rows=[line, 15]))


@pytest.mark.parametrize("seed", range(40))
def test_small_counts_are_not_taken_for_totals(read, seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(seed % 2 - 1, 2, (rng.integers(2, 30), rng.integers(1, 6)))
    frame = read(pd.DataFrame(counts).add_prefix("q").to_csv(index=False))
    assert frame.to_numpy().tolist() == counts.tolist()


def measured(label):
    values = np.random.default_rng(0).normal([5, 50, 500], [1, 10, 100], (14, 3))
    return "".join(f"{label(i)},{a:.3f},{b:.3f},{c:.3f}\n" for i, (a, b, c) in enumerate(values))


def test_whole_numbers_beside_a_word_unlike_the_labels_are_names(read):
    frame = read("gene,5,50,500\n" + measured("G{}".format))
    assert (frame.index.name, list(frame), len(frame)) == ("gene", ["5", "50", "500"], 14)


@pytest.mark.parametrize("first", ["class,5.1,48.2,510.3", "A,5,48,510"])
def test_a_first_row_that_is_unlike_the_rest_in_one_way_is_refused(read, first):
    content = f"{first}\n" + measured(lambda i: "AB"[i % 2])
    with pytest.raises(ValueError, match="--header or --no-header"):
        read(content)
    assert (len(read(content, header=True)), len(read(content, header=False))) == (14, 15)


@pytest.mark.parametrize("last", ["Min,,1,2,3\nMax,,9,90,900\n", ",Mean,5,50,500\n"])
def test_rows_of_statistics_are_refused(read, last):
    with pytest.raises(ValueError, match="line 16 looks like a row of totals"):
        read("group,name,a,b,c\n" + measured(lambda i: f"g{i % 2},s{i}") + last)


def test_max_alone_is_a_name(read):
    assert read("name,a,b,c\n" + measured("s{}".format) + "Max,6,40,450\n").index[-1] == "Max"


def test_the_name_of_a_pandas_index_is_no_row(read):
    frame = read(",a,b,c\n,mean,mean,mean\nsite,,,\n" + measured("s{}".format))
    assert frame.index.tolist() == [f"s{i}" for i in range(14)]


def test_values_with_their_errors_are_not_taken_for_labels(read):
    with pytest.raises(ValueError, match=r"line 2, column 'mass': '0\.5 ± 0\.1' is not a number"):
        read("mass,a,b,c\n" + measured("{}.5 ± 0.1".format))


def test_a_labelled_first_row_of_words_is_not_taken_for_units(read):
    with pytest.raises(ValueError, match="line 2, column 'a': 'Bad' is not a number"):
        read("a,b,run\nBad,Bad,r1\n1.5,2,r2\n2.5,4,r3\n3.5,1,r4\n")
