"""From delimited text to a grid: the first rows set the plan, and the batches follow it."""

from itertools import chain, compress, zip_longest

import numpy as np
import pandas as pd

from fastpca.tables.batches import read_batches
from fastpca.tables.grid import Grid, narrowed
from fastpca.tables.options import Options
from fastpca.tables.rules.cells import (
    decimal_mark,
    is_padded,
    is_word,
    parse_number,
    tidy_all,
)
from fastpca.tables.rules.columns import ambiguous_mark
from fastpca.tables.rules.labels import distinct_names, is_identifier
from fastpca.tables.rules.layout import Row, find_layout
from fastpca.tables.text import Text
from fastpca.tables.wording import Notes, quoted, quoted_list

_HEAD_ROWS = 500
_HEAD_CHARACTERS = 4_000_000
_CELLS_JUDGED = 20_000


def read_delimited(text: Text, options: Options, notes: Notes) -> Grid:
    layout = find_layout(_head(text, options), options, notes)
    sample = [row for row in layout.data if len(row.cells) >= layout.least_width]
    sample = sample[: max(3, _CELLS_JUDGED // layout.width)]
    decimal = options.decimal or _decimal(sample, text.sep, notes)
    if decimal == ",":
        notes.add("Numbers have a decimal comma.")
    seen = {cell for row in sample for cell in row.cells}
    if markers := sorted(seen & {"-", "--", ".", "?"}):
        notes.add(f"Among numbers, {quoted_list(markers)} was read as a missing value.")

    given = layout.names or [""] * layout.width
    start = next(
        (
            i
            for i in range(layout.width)
            if given[i] or any(any(row.at([i])) for row in layout.data)
        ),
        0,
    )
    names = distinct_names(given, notes, start)
    row_names = names[start] if layout.names and not given[start] else None
    as_text = {
        column
        for column, name in enumerate(names)
        if name in (row_names, options.label, *options.text)
        or _needs_its_text(name, [cell for row in sample for cell in row.at([column])])
    }
    while True:
        batches = list(read_batches(text, layout, decimal or ".", as_text, options, notes))
        # Columns whose first words come late are read again, to have every cell as it is written.
        if not (late := set().union(*(batch.not_numeric for batch in batches))):
            break
        as_text |= late
    if not batches:
        raise ValueError("it has no rows of values")

    numeric = [name for column, name in enumerate(names) if column not in as_text]
    margins = (*range(start), *range(layout.least_width, layout.width))
    return Grid(
        names=names,
        numbers=narrowed(
            pd.DataFrame(np.concatenate([b.numbers for b in batches]), columns=numeric, copy=False)
        ),
        cells={names[i]: list(chain(*(b.cells[i] for b in batches))) for i in sorted(as_text)},
        lines=np.concatenate([batch.lines for batch in batches]),
        has_header=layout.names is not None,
        nameless=frozenset(
            compress(names, (not name for name in given))
            if layout.names
            else (names[i] for i in margins)
        ),
        row_names=row_names,
        decimal=decimal,
    )


def _head(text: Text, options: Options) -> list[Row]:
    """The first rows that are not empty."""
    head: list[Row] = []
    rows = characters = 0
    for block in text.blocks():
        for index in np.flatnonzero(np.diff(block.bounds) > 1).tolist():
            line, written = int(block.lines[index]), block.text(index)
            if not options.skips(line) and any(cells := tidy_all(text.cells(written))):
                head.append(Row(line, cells))
                rows += not written.startswith("#")
                characters += len(written)
                if rows >= _HEAD_ROWS or (characters >= _HEAD_CHARACTERS and len(head) >= 8):
                    return head
    if not head:
        raise ValueError("it is empty")
    return head


def _decimal(sample: list[Row], sep: str, notes: Notes) -> str | None:
    mark = decimal_mark(cell for row in sample for cell in row.cells[: _CELLS_JUDGED // 3])
    if mark or sep == ",":
        return mark
    # Where the decimal mark is a comma, semicolons are usual and counts read 987, 1.234.
    for cells in zip_longest(*(row.cells for row in sample), fillvalue=""):
        if sep == ";" or any(cell.lstrip("-").isdecimal() for cell in cells):
            for row, cell in zip(sample, cells, strict=True):
                if (number := parse_number(cell, ",")) and number.mark == ".":
                    raise ValueError(
                        f"{notes.place(row.line)}: {quoted(cell)} {ambiguous_mark('.')}"
                    )
    return None


def _needs_its_text(name: str, cells: list[str]) -> bool:
    return is_identifier(name, cells, first=True) or any(is_padded(c) or is_word(c) for c in cells)
