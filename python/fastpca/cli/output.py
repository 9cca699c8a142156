"""Where a command's result goes."""

import os
import sys
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from fastpca.estimators.atomic import atomic_write
from fastpca.tables.progress import progress_bar
from fastpca.tables.source import STANDARD_INPUT
from fastpca.tables.write import csv_pieces

STANDARD_OUTPUT = "-"


def check_output(output: str, *inputs: str) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    path = Path(output)
    if output == STANDARD_OUTPUT:
        return
    if path.is_dir() or output.endswith(("/", os.sep)):
        raise ValueError(f"-o takes a file, and {output!r} is a folder")
    if not path.parent.is_dir():
        raise ValueError(f"{output} cannot be written: there is no folder {path.parent}")
    if not path.is_file():
        return
    for given in inputs:
        if given == STANDARD_INPUT:
            source = os.fstat(0)
        elif (file := Path(given).expanduser()).exists():
            source = file.stat()
        else:
            continue
        if os.path.samestat(source, path.stat()):
            raise ValueError(f"{output} is an input, and would be overwritten; choose another -o")


def write_csv(frame: pd.DataFrame, output: str) -> None:
    frame = frame.rename_axis(str(frame.index.name or "row"))
    piped = output == STANDARD_OUTPUT
    with (
        nullcontext(sys.stdout.buffer) if piped else atomic_write(output) as file,
        progress_bar("Writing", not (piped and sys.stdout.isatty()), rows=len(frame)) as advance,
    ):
        if not piped and not _is_ascii(frame):
            file.write("\ufeff".encode())  # or Excel would read it in the system's code page
        for text, rows in csv_pieces(frame):
            file.write(text.encode())
            advance(rows)
        file.flush()


def _is_ascii(frame: pd.DataFrame) -> bool:
    columns: list[Any] = [frame.index, frame.columns, *(cells for _, cells in frame.items())]
    texts = (cells.tolist() for cells in columns if cells.dtype.kind not in "biuf")
    return "".join(map(str, chain(frame.index.names, *texts))).isascii()
