"""Telling a header of numbers, such as wavelengths or years, from a first row of values."""

import re
from collections.abc import Set
from itertools import pairwise

from fastpca.tables.rules.cells import any_number, is_word
from fastpca.tables.rules.labels import is_label_name

_ROWS_JUDGED = 50
# So many values are rarely in order by chance (2 in 8!), and so many never.
_RARELY_ORDERED, _NEVER_ORDERED = 8, 20
# Where groups have so many rows on average, the first row is rarely alone in its own.
_USUAL_GROUP = 6


def names_the_columns(
    first: list[str], below: list[list[str]], numeric: list[int], expected: Set[str]
) -> bool | None:
    """Whether `first` is a header; None if it could be either. `expected` are names asked for."""
    if not below:
        return False
    if len(expected) > 2 and 2 * len(expected & set(first)) > len(expected):
        return True
    text = [column for column in range(numeric[-1]) if column not in numeric]
    for column in (*text, numeric[0]):
        if is_label_name(first[column]) and all(row[column] != first[column] for row in below):
            return True

    values = _values(first, numeric)
    series = list(values.values())
    if len(series) < 2 or 2 * len(set(series)) <= len(series):
        return False
    rows = [_values(row, numeric) for row in below[:_ROWS_JUDGED]]
    steps = [abs(b - a) for a, b in pairwise(series)]
    ordered = len(series) >= 3 and _is_ordered(series)
    evenly_spaced = ordered and max(steps) <= 1.05 * min(steps)
    alone_in_order = (
        ordered
        and len(series) >= _RARELY_ORDERED
        and not any(_is_ordered(list(row.values())) for row in rows)
    )
    far = sum(
        _is_far(value, [row[at] for row in rows if at in row]) for at, value in values.items()
    )
    apart = len(rows) >= 3 and 2 * far > len(series)
    empty_corner = not first[0] and all(row[0] for row in below)
    # pandas calls the columns of an array 0, 1, 2.
    counting = [first[column] for column in values] == list(map(str, range(len(series))))
    fractional = not any(value.is_integer() for row in rows[:5] for value in row.values())
    whole = all(value.is_integer() for value in series)
    alone_whole = whole and fractional and len(series) >= 3 and len(rows) >= 5
    heads_labels = any(_heads(first[at], [row[at] for row in below], ordered) for at in text)

    if (
        ((evenly_spaced or alone_in_order) and (apart or empty_corner))
        or (alone_in_order and (evenly_spaced or len(series) >= _NEVER_ORDERED))
        or (counting and (fractional or empty_corner))
        or (alone_whole and heads_labels)
    ):
        return True
    doubtful = evenly_spaced or alone_in_order or apart or counting or alone_whole or heads_labels
    return None if doubtful or (empty_corner and (ordered or 0 in text)) else False


def _heads(cell: str, column: list[str], ordered: bool) -> bool:
    """Whether a word is unlike those below it, as "gene" is above G1, G2 or "class" above A, B."""
    if len(column) < _RARELY_ORDERED or not is_word(cell) or cell in column:
        return False
    numbered = all(re.search(r"\d", below) for below in column) and not re.search(r"\d", cell)
    return (numbered and ordered) or _USUAL_GROUP * len(set(column)) <= len(column)


def _values(row: list[str], columns: list[int]) -> dict[int, float]:
    numbers = ((column, any_number(row[column])) for column in columns)
    return {column: number.value for column, number in numbers if number}


def _is_ordered(series: list[float]) -> bool:
    return all(a < b for a, b in pairwise(series)) or all(a > b for a, b in pairwise(series))


def _is_far(value: float, column: list[float]) -> bool:
    """Whether the value is outside the column's range by more than that range."""
    low, high = min(column, default=value), max(column, default=value)
    return not low - (high - low) <= value <= high + (high - low)
