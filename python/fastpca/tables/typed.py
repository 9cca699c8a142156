"""Formats whose columns have types already: NumPy's .npy and Parquet."""

from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from fastpca.tables.grid import Grid
from fastpca.tables.limits import check_width
from fastpca.tables.options import Options
from fastpca.tables.rules.cells import tidy
from fastpca.tables.rules.labels import distinct_names, is_label_name
from fastpca.tables.wording import Notes


def read_npy(stream: BinaryIO, options: Options, notes: Notes) -> Grid:
    try:
        array = np.lib.format.read_array(stream, allow_pickle=False)
    except (ValueError, SyntaxError, TokenError) as error:  # its header is a Python literal
        raise ValueError(f"it is not a readable array of numbers ({error})") from error
    if array.ndim not in (1, 2) or (array.dtype.names and array.ndim > 1):
        raise ValueError(f"its array has the shape {array.shape}, but a table has rows and columns")
    check_width(array.shape[1] if array.ndim == 2 else 1)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.kind == "b":
        array = array.view(np.uint8)
    notes.add("Read as a NumPy array.")
    return _grid(pd.DataFrame(array, copy=False), bool(array.dtype.names), options, notes)


def read_parquet(stream: BinaryIO, options: Options, notes: Notes) -> Grid:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise ValueError("Parquet needs pyarrow: pip install 'fastpca[parquet]'") from None
    try:
        file = pyarrow.parquet.ParquetFile(stream)
        check_width(file.metadata.num_columns)
        frame = file.read().to_pandas()
    except (pyarrow.ArrowException, OSError, ValueError, KeyError) as error:
        raise ValueError(f"it is not a readable Parquet file ({error})") from error
    notes.add("Read as Parquet.")
    return _grid(frame, True, options, notes)


def _grid(frame: pd.DataFrame, has_header: bool, options: Options, notes: Notes) -> Grid:
    if frame.empty:
        raise ValueError("it has no rows of values")
    given = [tidy(str(name)) if has_header else "" for name in frame.columns]
    labelled = frame.index.names != [None] or not frame.index.equals(pd.RangeIndex(len(frame)))
    if labelled:
        given = [tidy(str(name or "")) for name in frame.index.names] + given
        frame = frame.reset_index(allow_duplicates=True)
    names = distinct_names(given, notes)
    frame = frame.set_axis(names, axis=1)

    lines = np.arange(1, len(frame) + 1)
    if options.skipped:
        skipped = np.array([options.skips(line) for line in lines.tolist()])
        for line in lines[skipped].tolist():
            notes.leave_out(line, "as --skip-rows asks")
        frame, lines = frame[~skipped].reset_index(drop=True), lines[~skipped]

    row_names = names[0] if labelled else None
    as_text = {row_names, options.label, *options.text}
    cells = {}
    for name, dtype in zip(names, frame.dtypes, strict=True):
        if dtype.kind == "c":
            raise ValueError("it holds complex numbers")
        if dtype.kind not in "iuf" or name in as_text or is_label_name(name):
            cells[name] = _as_text(frame[name])
    return Grid(
        names=names,
        numbers=frame.drop(columns=list(cells)),
        cells=cells,
        lines=lines,
        has_header=has_header,
        nameless=frozenset(names[:1] if labelled and not given[0] else ()),
        row_names=row_names,
        bare_array=not has_header,
    )


def _as_text(column: "pd.Series[Any]") -> list[str]:
    return column.astype(str).mask(column.isna(), "").tolist()
