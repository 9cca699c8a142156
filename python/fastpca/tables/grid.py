"""A table as a format delivers it, and the rules that make it the frame that users see."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastpca.tables.options import Options
from fastpca.tables.rules.cells import MISSING_TEXT, any_number, tidy_all
from fastpca.tables.rules.columns import Converter, note_near_twins
from fastpca.tables.rules.labels import is_row_count, label_column
from fastpca.tables.rules.totals import totals_row
from fastpca.tables.wording import Notes, no_such, quoted, quoted_list

_MOST_GROUPS = 100
_LARGEST_EXACT_INTEGER = 2.0**53


@dataclass(frozen=True)
class Grid:
    names: list[str]  # distinct, in the file's order
    numbers: pd.DataFrame  # the columns that are known to be numeric
    cells: dict[str, list[str]]  # the others, as written
    lines: NDArray[np.int64]  # where each row is in the file
    has_header: bool
    nameless: frozenset[str] = frozenset()  # columns whose names were made up
    row_names: str | None = None  # the column that R or pandas wrote its row names to
    decimal: str | None = None
    bare_array: bool = False  # which has no place for row numbers


def to_frame(grid: Grid, options: Options, notes: Notes) -> pd.DataFrame:
    known = set(grid.names)
    if options.label not in known and not options.require_label:
        options = replace(options, label=None)
    for name in (options.label, *options.text, *options.numeric):
        if name is not None and name not in known:
            raise no_such("column", name, grid.names)
    numbers, text = _typed_columns(grid, options, notes)
    empty = _empty_columns(grid, numbers, text, options, notes)
    numbers = numbers.drop(columns=empty)
    if (counter := _row_counter(grid, numbers, options)) is not None:
        if grid.has_header:
            notes.add(
                f"Column {quoted(counter)} counts the rows; if it is no measurement, "
                "name it with --label."
            )
        else:  # R's and pandas' row numbers, saved without a header
            text = {counter: numbers.pop(counter).astype(str), **text}
            grid = replace(grid, row_names=counter)
    if not options.keep_totals and (totals := totals_row(numbers, text)):
        line = grid.lines[totals[0]]
        raise ValueError(
            f"{notes.place(line)} looks like a row of totals: {totals[1]}; leave it out with "
            f"--skip-rows {line}, or keep it with --keep-totals"
        )
    index = _take_labels(grid, text, options, notes)
    for name, cells in text.items():
        if len(values := cells.unique()) <= _MOST_GROUPS:
            note_near_twins(name, list(values), notes)
        text[name] = cells.mask(cells.isin(MISSING_TEXT.union(options.na)))
    frame = pd.concat([numbers, pd.DataFrame(text)], axis=1) if text else numbers
    present = set(frame.columns)
    frame = frame[[name for name in grid.names if name in present]]
    if index is not None:
        frame.index = index
    return frame


def _typed_columns(
    grid: Grid, options: Options, notes: Notes
) -> tuple[pd.DataFrame, dict[str, "pd.Series[str]"]]:
    converter = Converter(grid.decimal, grid.lines, options, notes, grid.has_header)
    converted, text = {}, {}
    for name, written in grid.cells.items():
        cells = tidy_all(written)
        is_labels = name == grid.row_names and name not in options.must_be_numeric
        values = None if is_labels else converter.numbers(name, cells, first=name == grid.names[0])
        if values is None:
            text[name] = pd.Series(cells)
        else:
            converted[name] = values
    numbers = grid.numbers
    if converted:
        numbers = pd.concat([numbers, narrowed(pd.DataFrame(converted))], axis=1)
    if codes := [number.value for number in map(any_number, options.na) if number]:
        numbers = numbers.mask(numbers.isin(codes))
    return numbers, text


def _row_counter(grid: Grid, numbers: pd.DataFrame, options: Options) -> str | None:
    """The first column, if it is numeric and goes 0, 1, 2 or 1, 2, 3 for too long to be chance."""
    name = grid.names[0]
    if (
        grid.bare_array
        or len(numbers) < 10
        or numbers.shape[1] < 3
        or name not in numbers
        or name in options.must_be_numeric
    ):
        return None
    cells = numbers[name]
    counts = cells.dtype.kind == "i" and cells.iloc[0] in (0, 1) and (np.diff(cells) == 1).all()
    return name if counts else None


def narrowed(numbers: pd.DataFrame) -> pd.DataFrame:
    """Make integers of the columns of whole numbers, so that a group is called 1 and not 1.0."""
    values = numbers.to_numpy()
    whole = np.ones(values.shape[1], bool)
    for rows in (values[:20], values):  # the first rows rule out most columns
        part = rows[:, whole]
        whole[whole] = ((part == np.trunc(part)) & (abs(part) < _LARGEST_EXACT_INTEGER)).all(axis=0)
    if not whole.any():
        return numbers
    return pd.concat([numbers.loc[:, ~whole], numbers.loc[:, whole].astype(np.int64)], axis=1)


def _empty_columns(
    grid: Grid,
    numbers: pd.DataFrame,
    text: dict[str, "pd.Series[str]"],
    options: Options,
    notes: Notes,
) -> list[str]:
    """The columns with neither name nor value. A few values in one are a row that is too long."""
    asked_for = {*options.text, *options.others, *options.must_be_numeric}
    empty, kept = {}, []
    for position, name in enumerate(grid.names, 1):
        if name not in grid.nameless or name == grid.row_names:
            continue
        filled = np.flatnonzero(text[name] != "" if name in text else numbers[name].notna())
        if name in asked_for or 2 * len(filled) >= len(grid.lines):
            kept.append(name)
        elif len(filled):
            raise ValueError(
                f"{notes.place(grid.lines[filled[0]])} has a cell too many, in column {position}, "
                f"which has no name; correct it, or keep it with --text {name} or --numeric {name}"
            )
        else:
            empty[name] = str(position)
    if empty:
        columns = f"column{'s' * (len(empty) > 1)} {', '.join(empty.values())}"
        notes.add(f"Left out {columns}: no name and no values.")
    if kept:
        notes.add(f"Columns without a name are called {quoted_list(kept)}.")
    return list(empty)


def _take_labels(
    grid: Grid, text: dict[str, "pd.Series[str]"], options: Options, notes: Notes
) -> "pd.Index[str] | None":
    """Remove the column of row labels from `text`, and return it."""
    row_names = grid.row_names if grid.row_names in text else None
    name = label_column(text, row_names, options)
    if row_names is not None and row_names != name and is_row_count(text[row_names]):
        del text[row_names]
        notes.add("Left out the first column, which only counts the rows.")
    if name is None:
        return None
    if name not in text:
        raise ValueError(f"column {quoted(name)} cannot be both the row labels and a variable")
    nameless = name == row_names and name in grid.nameless
    origin = "the first column" if nameless else f"column {quoted(name)}"
    notes.add(f"The row labels come from {origin}.")
    return pd.Index(text.pop(name)).rename(None if nameless else name)
