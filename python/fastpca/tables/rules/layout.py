"""Where the table starts and what its columns are called, judged from the first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from fastpca.tables.options import Options
from fastpca.tables.rules.cells import DASHES, MISSING_NUMBER, any_number, is_word
from fastpca.tables.rules.labels import is_label_name
from fastpca.tables.wording import Notes, counted, quoted

_COLUMNS_JUDGED = 60


class Row(NamedTuple):
    line: int
    cells: list[str]

    def at(self, columns: Sequence[int]) -> list[str]:
        return [self.cells[column] for column in columns if column < len(self.cells)]

    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass(frozen=True)
class Layout:
    names: list[str] | None  # one for each cell of a row, "" where the header gives none
    width: int
    least_width: int  # a row may lack the separators that only trail the others
    data: list[Row]  # the first rows of values


def is_comment(cells: Sequence[str], width: int) -> bool:
    """Whether the row starts with a # that is not part of a label (#12) or a value (#N/A)."""
    if not cells[0].startswith("#") or re.match(r"#[A-Z/0]+[!?]|#N/?[AV]", cells[0]):
        return False
    return cells[0].startswith("# ") or cells[0] == "#" or len(cells) != width or not any(cells[1:])


def find_layout(rows: list[Row], options: Options, notes: Notes) -> Layout:
    """Lay out a table from its first rows that are not empty, noting those above the values."""
    width = _usual_width(rows)
    table = [row for row in rows if not is_comment(row.cells, width)]
    if not table:
        raise ValueError("it holds no table")
    full = [row for row in table if len(row.cells) == width]
    numeric = _numeric_columns(full, width, options)
    first = next((row for row in full if _holds_values(row, numeric)), None)
    above = [row for row in table if first is None or row.line < first.line]

    header = None if options.header is False else _worded_header(above, numeric)
    if header is None and first is not None:
        others = [row for row in full if row.line > first.line]
        if options.header is not False:
            header = _commented_header([row for row in rows if row.line < first.line], width)
        if header is None and (
            options.header
            or (options.header is None and _names_are_numbers(first, others, numeric, notes))
        ):
            header = first

    data = [row for row in table if header is None or row.line > header.line]
    while data and (_is_title(data[0], width) if header is None else _is_units(data[0], numeric)):
        data.pop(0)
    if not data:
        raise ValueError("it has no rows of values")
    for row in rows:
        if row.line < data[0].line and (header is None or row.line != header.line):
            where = "under the names" if header and row.line > header.line else "above the table"
            notes.leave_out(row.line, f"{quoted(' '.join(row.filled()))}, {where}")
    if header is None:
        notes.add("There is no header, so the columns are called V1, V2 and so on.")
        return Layout(None, width, _used_width(data, width), data)
    if header is first:
        notes.add(f"The numbers in {notes.place(header.line)} were taken as the columns' names.")
    names = _aligned_names(header, data, width, notes)
    return Layout(names, len(names), _used_width([Row(header.line, names)], len(names)), data)


def _usual_width(rows: list[Row]) -> int:
    """The width of the rows that hold most of the numbers."""
    numbers: Counter[int] = Counter()
    for row in rows:
        if not row.cells[0].startswith("# ") and row.cells[0] != "#":
            numbers[len(row.cells)] += 0.01 + sum(
                bool(any_number(c)) for c in row.cells[:_COLUMNS_JUDGED]
            )  # type: ignore[assignment]
    return max(numbers, key=numbers.__getitem__, default=0)


def _used_width(rows: list[Row], width: int) -> int:
    while width > 1 and not any(any(row.at([width - 1])) for row in rows):
        width -= 1
    return width


def _numeric_columns(rows: list[Row], width: int, options: Options) -> list[int]:
    later = rows[len(rows) // 2 :][:50]
    numeric = []
    for column in range(width):
        cells = [row.cells[column] for row in later if row.cells[column] not in options.na]
        numbers = sum(bool(any_number(cell)) for cell in cells)
        if numbers and numbers >= sum(map(is_word, cells)):
            numeric.append(column)
            if len(numeric) == _COLUMNS_JUDGED:
                break
    return numeric


def _holds_values(row: Row, numeric: list[int]) -> bool:
    return 2 * sum(bool(any_number(cell)) for cell in row.at(numeric)) > len(numeric)


def _worded_header(above: list[Row], numeric: list[int]) -> Row | None:
    """The row that has the most names over the numeric columns; a title or units have fewer."""

    def names_them(row: Row) -> bool:
        # One column to the left as well: R writes no name over its row names.
        shifts = (
            row.at([column - shift for column in numeric if column >= shift]) for shift in (0, 1)
        )
        return not numeric or any(
            2 * sum(map(is_word, cells)) >= len(numeric) + (shift and len(row.filled()) == 1)
            for shift, cells in enumerate(shifts)
        )

    candidates = [row for row in above if names_them(row)]
    # Only the rows that run on to the values compete: a sentence higher up may have more words.
    run = candidates[-1:]
    for lower, upper in pairwise(reversed(candidates)):
        if upper.line != lower.line - 1 or len(upper.cells) > len(lower.cells):
            break
        run.insert(0, upper)
    return max(run, key=lambda row: len(set(row.filled())), default=None)


def _commented_header(above: list[Row], width: int) -> Row | None:
    """Names behind a #, as NumPy's savetxt writes them."""
    if not above or not is_comment(above[-1].cells, width):
        return None
    line, (start, *rest) = above[-1]
    cells = rest if start == "#" and len(rest) == width else [start.lstrip("# ") or start, *rest]
    return Row(line, cells) if len(cells) == width and all(cells) else None


def _names_are_numbers(first: Row, others: list[Row], numeric: list[int], notes: Notes) -> bool:
    """Whether a first row of numbers names the columns, as wavelengths and years do."""
    if not others:
        return False
    rest = [column for column in range(numeric[-1]) if column not in numeric]
    for column in (*rest, numeric[0]):
        cell, below = first.cells[column], [row.cells[column] for row in others]
        if is_word(cell) and is_label_name(cell) and cell not in below:
            return True
    values = _values(first, numeric)
    if len(values) < 2 or 2 * len(set(values.values())) <= len(values):
        return False
    data = [_values(row, numeric) for row in others[:50]]
    series = list(values.values())
    steps = [b - a for a, b in pairwise(series)]
    ordered = len(series) >= 3 and _is_ordered(series)
    even = ordered and max(map(abs, steps)) <= 1.05 * min(map(abs, steps))
    rare_order = (
        ordered and len(series) >= 8 and not any(_is_ordered(list(row.values())) for row in data)
    )
    apart = len(data) >= 3 and 2 * sum(
        _stands_apart(value, [row[column] for row in data if column in row])
        for column, value in values.items()
    ) > len(values)
    counts = first.at(list(values)) == [str(index) for index in range(len(values))]
    fractional = all(not value.is_integer() for row in data[:5] for value in row.values())
    corner = not first.cells[0] and all(row.cells[0] for row in others)
    if ((even or rare_order) and (apart or corner)) or (counts and (fractional or corner)):
        return True
    if even or rare_order or apart or counts or (corner and (ordered or 0 in rest)):
        raise ValueError(
            f"{notes.place(first.line)} could hold the columns' names or their first values; "
            "say which with --header or --no-header"
        )
    return False


def _values(row: Row, columns: list[int]) -> dict[int, float]:
    numbers = ((column, any_number(row.cells[column])) for column in columns)
    return {column: number.value for column, number in numbers if number}


def _is_ordered(series: list[float]) -> bool:
    return all(a < b for a, b in pairwise(series)) or all(a > b for a, b in pairwise(series))


def _stands_apart(value: float, column: list[float]) -> bool:
    low, high = min(column, default=value), max(column, default=value)
    return not low - (high - low) <= value <= high + (high - low)


def _is_title(row: Row, width: int) -> bool:
    filled = row.filled()
    return is_word(filled[0]) and (2 * len(row.cells) <= width or len(filled) == 1 < width - 1)


def _is_units(row: Row, numeric: list[int]) -> bool:
    """Whether a row under the names gives units or draws a rule. It has no label and no number."""
    if not numeric or any(any_number(cell) for cell in row.cells[:_COLUMNS_JUDGED]):
        return False
    drawn = [cell for cell in row.filled() if not cell.strip(DASHES + "=:+ ")]
    labels = row.at([column for column in range(numeric[-1]) if column not in numeric])
    if any(
        cell and cell not in drawn and not re.match(r"[(\[]|(?i:units?$)", cell) for cell in labels
    ):
        return False
    return bool(drawn) or not MISSING_NUMBER.issuperset(row.cells)


def _aligned_names(header: Row, data: list[Row], width: int, notes: Notes) -> list[str]:
    names = header.cells[: max(width, _used_width([header], len(header.cells)))]
    full = [row for row in data if len(row.cells) == width]
    if len(names) >= width:
        return names
    if 2 * sum(any(row.cells[len(names) :]) for row in full) < len(full):
        return names + [""] * (width - len(names))
    if len(names) == width - 1 and _starts_with_row_names(full, names[0]):
        return ["", *names]
    raise ValueError(
        f"{notes.place(full[0].line if full else data[0].line)} has {counted(width, 'cell')}, but "
        f"{notes.place(header.line)} has {counted(len(names), 'name')}; check the separator (--sep), "
        f"or if that is not the header, use --skip-rows {header.line}"
    )


def _starts_with_row_names(rows: list[Row], first_name: str) -> bool:
    cells = [row.cells[0] for row in rows]
    if len(set(cells)) < len(cells):
        return False
    if all(cell.isdecimal() for cell in cells):
        return all(int(a) < int(b) for a, b in pairwise(cells))
    # Under a name such as "id" they are an ordinary column, and the nameless one is another.
    return any(map(is_word, cells)) and not (
        is_label_name(first_name) and not is_word(rows[0].cells[1])
    )
