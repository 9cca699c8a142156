"""Rows that sum up the others, and would pass for the table's largest outlier."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_TOTAL = re.compile(
    r"(?i)((grand|sub|column|overall)[ -]?)?(totals?|sum)( ?\(.*\))?:?"
    r"|(summe|gesamt|gesamtergebnis|insgesamt|totale?|totaal|somme|suma|итого|всего):?"
    r"|合计|总计|小计|总和|合計|総計|합계"
)
_STATISTIC = re.compile(
    r"(?i)(mean|average|avg|median|std\.? ?dev|stdev|standard deviation|mittelwert|moyenne)[.:]?"
    r"|平均值?|均值|.+ total|total .+"
)
# One of these alone may be a person or a state.
_SHORT_STATISTIC = re.compile(r"(?i)(min(imum)?|max(imum)?|sd|std|sem?|cv|count)[.:]?")
_LAST_ROWS = 8
_COLUMNS_JUDGED = 20
_ROUNDING = 1e-3


def totals_row(numbers: pd.DataFrame, text: dict[str, "pd.Series[str]"]) -> tuple[int, str] | None:
    """The position of a row of totals and the sign that gives it away, if there is one."""
    return next(_by_label(text), None) or _by_value(
        numbers.iloc[:, :_COLUMNS_JUDGED].to_numpy(float)
    )


def _by_label(text: dict[str, "pd.Series[str]"]) -> Iterator[tuple[int, str]]:
    for order, cells in enumerate(text.values()):
        last = range(max(len(cells) - _LAST_ROWS, 1), len(cells))
        short = [at for at in last if _SHORT_STATISTIC.fullmatch(cells.iloc[at])]
        for position in last:
            cell = cells.iloc[position]
            # "Average" may as well be a grade, but then other rows have it too.
            leads = not any(other.iloc[position] for other in islice(text.values(), order))
            statistic = _STATISTIC.fullmatch(cell) or (position in short and len(short) > 1)
            named = _TOTAL.fullmatch(cell) or (leads and statistic)
            if named and (cells == cell).sum() == 1:
                yield position, f"it is labelled {cell!r}"
        if order == 0:
            if not cells.iloc[-1] and len(cells) > 3 and cells.is_unique:
                yield len(cells) - 1, "it alone has no label"
            subtotals = cells.isin(["Total", "TOTAL", "Subtotal", "Grand Total", "小计", "合计"])
            for position in np.flatnonzero(subtotals).tolist():
                yield position, f"it is labelled {cells.iloc[position]!r}"


def _by_value(values: NDArray[np.float64]) -> tuple[int, str] | None:
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.nansum(values, axis=0)
        for position in (len(values) - 1, 0):
            row = np.abs(values[position])
            equal = (row > 0) & (np.abs(sums - 2 * values[position]) <= _ROUNDING * row)
            sizes = np.abs(values[:, equal])
            # Small counts agree by chance: when there are few terms, or when they cancel.
            several_terms = (sizes > 0).sum(axis=0) > 3
            largest = several_terms & ((sizes >= row[equal]).sum(axis=0) == 1)
            convincing = several_terms.sum() > 2 or largest.sum() >= (1 if len(values) > 10 else 2)
            if convincing and 2 * several_terms.sum() > (row > 0).sum():
                return position, "its values are the sums of the other rows"
    return None
