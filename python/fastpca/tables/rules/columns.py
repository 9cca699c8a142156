"""Whether a column of cells holds numbers or text, and which cell is in the way if neither."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse

import numpy as np
from numpy.typing import NDArray

from fastpca.tables.options import Options
from fastpca.tables.rules import cells as cell_rules
from fastpca.tables.rules.cells import Number, any_number, parse_number, resembles_number
from fastpca.tables.rules.labels import is_identifier
from fastpca.tables.wording import Notes, quoted

_CELLS_JUDGED = 2000
_TRUTHS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Converter:
    """Turns columns of text into numbers, by one file's conventions."""

    decimal: str | None  # None if nothing in the file tells
    lines: NDArray[np.int64]  # of each row
    options: Options
    notes: Notes
    has_header: bool

    def numbers(self, name: str, cells: list[str], *, first: bool) -> NDArray[np.float64] | None:
        """The column's values, or None if it holds text."""
        missing = cell_rules.MISSING_NUMBER.union(self.options.na)
        present = list(filterfalse(missing.__contains__, cells))
        if name not in self.options.must_be_numeric and self._is_text(name, present, first):
            return None
        parsed = {cell: parse_number(cell, self.decimal or ".") for cell in dict.fromkeys(present)}
        if name in self.options.must_be_numeric and all(c.lower() in _TRUTHS for c in parsed):
            parsed = {cell: parse_number(_TRUTHS[cell.lower()], ".") for cell in parsed}
        good = {cell: number for cell, number in parsed.items() if number}
        if fault := self._fault(parsed, good):
            if self.options.may_hold_words(name):
                return None
            cell, problem = fault
            line = int(self.lines[cells.index(cell)])
            problem = problem or self._stray_word(cell, line)
            if name not in self.options.must_be_numeric:
                problem += f"; or read the column as text with --text {quoted(name)}"
            raise ValueError(
                f"{self.notes.place(line)}, column {quoted(name)}: {quoted(cell)} {problem}"
            )
        if any(number.mark for number in good.values()):
            self.notes.add("Thousands marks were removed from numbers.")
        if any(number.unit == "%" for number in good.values()):
            self.notes.add("Percentages were read as fractions: 5% is 0.05.")
        return np.array([good[cell].value if cell in good else np.nan for cell in cells])

    def _is_text(self, name: str, present: list[str], first: bool) -> bool:
        if name in self.options.text or name == self.options.label:
            return True
        if is_identifier(name, present, first=first):
            return True
        if "".join(present).isdecimal() and (
            code := next(filter(cell_rules.is_padded, present), None)
        ):
            if not first:
                self.notes.add(
                    f"Column {quoted(name)} holds codes such as {code}, kept as text; "
                    "--numeric reads it as numbers."
                )
            return True
        counts = Counter(present[:: len(present) // _CELLS_JUDGED + 1])
        numbers = [count for cell, count in counts.items() if resembles_number(cell)]
        # Many numbers beside one repeated word, such as "below limit", are still numbers.
        return 2 * sum(numbers) < counts.total() and 2 * len(numbers) <= len(counts)

    def _fault(
        self, parsed: dict[str, Number | None], good: dict[str, Number]
    ) -> tuple[str, str | None] | None:
        """The first cell that keeps the column from being read, and why if it is not a word."""
        for cell in (cell for cell, number in parsed.items() if number is None):
            if any_number(cell):
                other = "." if self.decimal == "," else ","
                return (
                    cell,
                    f"differs in its decimal mark; correct it or use --decimal '{other}'",
                )
            if cell_rules.holds_several_numbers(cell):
                return cell, "holds several numbers; name the separator with --sep"
            if re.fullmatch(r"\(.*\d\)|.*\d-", cell):
                return cell, "is not a plain number; write a negative number with a leading minus"
            return cell, None
        if not self.options.thousands and (doubtful := self._doubtful_mark(good)):
            return doubtful, ambiguous_mark(good[doubtful].mark)
        units = Counter(number.unit for number in good.values() if number.value)
        for cell, number in good.items() if len(units) > 1 else ():
            if number.value and number.unit != units.most_common(1)[0][0]:
                return cell, "is not in the unit of the other cells; correct it"
        return None

    def _doubtful_mark(self, good: dict[str, Number]) -> str | None:
        """A cell such as 1,234, unless the column shows that its mark is between thousands."""
        marked = [cell for cell, number in good.items() if number.mark]
        if not marked or not all(good[cell].ambiguous for cell in marked):
            return None
        # Among 53.46 and 2118 it could be a decimal comma typed by habit.
        counts = all(
            n.value.is_integer() and (n.mark or abs(n.value) < 1000) for n in good.values()
        )
        return None if counts and self.decimal else marked[0]

    def _stray_word(self, cell: str, line: int) -> str:
        if not self.has_header and line == self.lines[0]:
            return f"is not a number; use --header if it is a name, or --skip-rows {line}"
        kind = "finite number" if resembles_number(cell) and "inf" in cell.lower() else "number"
        return (
            f"is not a {kind}; correct it, read it as missing with --na {quoted(cell)}, "
            f"or leave out the row with --skip-rows {line}"
        )


def ambiguous_mark(mark: str) -> str:
    return (
        f"may have a thousands mark or a decimal one; say which with --thousands '{mark}' or "
        f"--decimal '{mark}'"
    )


def note_near_twins(name: str, values: Sequence[str], notes: Notes) -> None:
    """Point out groups that differ only as a slip of the hand would make them."""
    seen: dict[str, str] = {}
    for value in values:
        twin = seen.setdefault(cell_rules.folded(value), value)
        if twin != value:
            notes.add(
                f"Column {quoted(name)} has both {quoted(twin)} and {quoted(value)}, "
                "which count as different values."
            )
            return
