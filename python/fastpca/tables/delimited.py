"""From delimited text to a grid: the first rows set the plan, then pandas parses block by block."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastpca.tables.grid import Grid, narrowed
from fastpca.tables.options import Options
from fastpca.tables.progress import progress_bar
from fastpca.tables.rules.cells import (
    MISSING_NUMBER,
    decimal_mark,
    is_padded,
    is_word,
    parse_number,
    tidy,
)
from fastpca.tables.rules.columns import ambiguous_mark
from fastpca.tables.rules.labels import distinct_names, is_label_name
from fastpca.tables.rules.layout import Layout, Row, find_layout, is_comment
from fastpca.tables.text import Rows, Text
from fastpca.tables.wording import Notes, counted, listed, quoted

_HEAD_ROWS = 500
_HEAD_CHARACTERS = 4_000_000
_CELLS_JUDGED = 20_000
_BLOCK_CHARACTERS = 4_000_000
# pandas spends a fixed time on each column of a block, so a wide table needs longer blocks.
_BLOCK_CHARACTERS_PER_COLUMN = 2000
_MOST_BLOCK_CHARACTERS = 128_000_000


@dataclass(frozen=True)
class Batch:
    lines: NDArray[np.int64]
    numbers: NDArray[np.float64]  # every column that was not asked for as text
    cells: dict[int, list[str]]
    not_numeric: set[int]  # columns of `numbers` that turned out to hold something else


def read_delimited(text: Text, options: Options, notes: Notes) -> Grid:
    layout = find_layout(_head(text, options), options, notes)
    sample = [row for row in layout.data if len(row.cells) >= layout.least_width]
    sample = sample[: max(3, _CELLS_JUDGED // layout.width)]
    decimal = options.decimal or _decimal(sample, text.sep, notes)
    if decimal == ",":
        notes.add("Numbers have a decimal comma.")
    seen = {cell for row in sample for cell in row.cells}
    if markers := sorted(seen & {"-", "--", ".", "?"}):
        notes.add(f"Among numbers, {listed(markers)} was read as a missing value.")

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
        batches = list(read_batches(text, layout, decimal, as_text, options, notes))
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
        cells={names[i]: [cell for b in batches for cell in b.cells[i]] for i in sorted(as_text)},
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
        for line, written in zip(block.lines, block.texts, strict=True):
            if not options.skips(line) and any(cells := list(map(tidy, text.cells(written)))):
                head.append(Row(line, cells))
                rows += not written.startswith("#")
                characters += len(written)
                if rows >= _HEAD_ROWS or (characters >= _HEAD_CHARACTERS and len(head) >= 8):
                    return head
    if not head:
        raise ValueError("it is empty")
    return head


def _decimal(sample: list[Row], sep: str, notes: Notes) -> str:
    if mark := decimal_mark(cell for row in sample for cell in row.cells):
        return mark
    # Where the comma is the decimal mark, fields are split by semicolons or tabs, and a column of
    # counts reads 987, 1.234.
    for row in sample if sep in ";\t" else ():
        for column, cell in enumerate(row.cells):
            number = parse_number(cell, ",")
            if (
                number
                and number.mark == "."
                and (sep == ";" or any("".join(other.at([column])).isdecimal() for other in sample))
            ):
                raise ValueError(f"{notes.place(row.line)}: {quoted(cell)} {ambiguous_mark('.')}")
    return "."


def _needs_its_text(name: str, cells: list[str]) -> bool:
    if is_label_name(name) and "".join(cells).isdecimal():
        return True
    return any(is_padded(cell) or is_word(cell) for cell in cells)


def read_batches(
    text: Text, layout: Layout, decimal: str, as_text: set[int], options: Options, notes: Notes
) -> Iterator[Batch]:
    """The table's rows, a block at a time, each held to the layout."""
    size = max(_BLOCK_CHARACTERS, _BLOCK_CHARACTERS_PER_COLUMN * layout.width)
    sieve = _Sieve(text, layout, options, notes)
    with progress_bar("Reading", options.progress) as advance:
        for block in text.blocks(min(size, _MOST_BLOCK_CHARACTERS)):
            texts, lines = sieve.table_rows(block)
            if texts:
                yield _parse(texts, lines, text, layout.width, decimal, as_text, options)
                advance(len(texts))


class _Sieve:
    """Separates a table's rows from empty rows and remarks, and refuses those that do not fit."""

    def __init__(self, text: Text, layout: Layout, options: Options, notes: Notes) -> None:
        self.text, self.layout, self.options, self.notes = text, layout, options, notes
        self.blank = f" \t{text.sep}{text.quote}\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
        self.last_gap = 0

    def table_rows(self, block: Rows) -> tuple[list[str], NDArray[np.int64]]:
        lines = np.asarray(block.lines)
        unusual = (np.array(block.widths) != self.layout.width) | (lines < self.layout.data[0].line)
        for skipped in self.options.skipped:
            unusual |= (lines >= skipped.start) & (lines < skipped.stop)
        # Cheap tests on every row, so that only a few are split into cells here.
        bare = self.text.sep * (self.layout.width - 1) or "\0"
        unusual |= np.array(
            [row.lstrip(self.blank)[:1] in "#" or row.endswith(bare) for row in block.texts]
        )
        keep = ~unusual
        for index in np.flatnonzero(unusual).tolist():
            keep[index] = self._belongs(block.texts[index], block.lines[index])
        return list(compress(block.texts, keep.tolist())), lines[keep]

    def _belongs(self, written: str, line: int) -> bool:
        if self.options.skips(line):
            self.notes.leave_out(line, "as --skip-rows asks")
            return False
        cells = [cell.strip() for cell in self.text.cells(written)]
        if any(cells) and line < self.layout.data[0].line:
            return False  # the layout has accounted for these
        if reason := self._reason_to_leave_out(cells, line):
            self.notes.leave_out(line, reason)
            self.last_gap = line
            return False
        if len(cells) > self.layout.width:
            raise self._misfit(line, len(cells), "correct it")
        if len(cells) < self.layout.least_width and not self.options.pad_rows:
            raise self._misfit(line, len(cells), "if its last cells are missing, use --pad-rows")
        return True

    def _reason_to_leave_out(self, cells: list[str], line: int) -> str | None:
        if not any(cells):
            return "empty"
        if is_comment(cells, self.layout.width):
            return "marked as a comment"
        if any(cells[1:]) or self.layout.width == 1 or not is_word(cells[0]):
            return None
        # Without these signs it may be the label of a row whose values are all missing.
        if len(cells) == 1 or line == self.last_gap + 1 or re.search(r": |\S \S+ \S", cells[0]):
            return f"{quoted(cells[0])}, a remark without values"
        return None

    def _misfit(self, line: int, width: int, advice: str) -> ValueError:
        usual = self.layout.width if width > self.layout.width else self.layout.least_width
        return ValueError(
            f"{self.notes.place(line)} has {counted(width, 'cell')}, but the table has "
            f"{counted(usual, 'column')}; {advice}, or leave it out with --skip-rows {line}"
        )


def _parse(
    texts: list[str],
    lines: NDArray[np.int64],
    text: Text,
    width: int,
    decimal: str,
    as_text: set[int],
    options: Options,
) -> Batch:
    numeric = [column for column in range(width) if column not in as_text]
    markers = list(MISSING_NUMBER.union(options.na))
    try:
        frame = pd.read_csv(
            io.BytesIO("\n".join(texts).encode()),
            sep=r"\s+" if text.sep == " " else text.sep,
            quotechar=text.quote,
            skipinitialspace=True,
            skip_blank_lines=False,
            header=None,
            names=range(width),
            decimal=decimal,
            dtype=dict.fromkeys(as_text, object),
            na_values=dict.fromkeys(numeric, markers) if as_text else markers,
            keep_default_na=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise ValueError(
            f"line {lines[-1]} opens a quote that it does not close ({error})"
        ) from None
    cells = {column: frame[column].tolist() for column in as_text}
    dtypes = frame.dtypes.tolist()
    if words := {column for column in numeric if dtypes[column].kind not in "iuf"}:
        return Batch(lines, np.empty((0, 0)), cells, words)
    numbers = frame.iloc[:, numeric].to_numpy(np.float64)
    return Batch(lines, numbers, cells, set(compress(numeric, np.isinf(numbers).any(axis=0))))
