"""Whether a column of cells holds numbers or text, and which cell is in the way if neither."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastpca.tables.options import Options
from fastpca.tables.rules import cells as cell_rules
from fastpca.tables.rules.cells import Number, any_number, parse_number, resembles_number
from fastpca.tables.rules.labels import is_identifier
from fastpca.tables.wording import Notes, quoted

_CELLS_JUDGED = 2000


@dataclass(frozen=True)
class Converter:
    """Turns columns of text into numbers, by one file's conventions."""

    decimal: str
    lines: NDArray[np.int64]  # of each row
    options: Options
    notes: Notes
    has_header: bool

    def numbers(self, name: str, cells: list[str], *, first: bool) -> NDArray[np.float64] | None:
        """The column's values, or None if it holds text."""
        missing = cell_rules.MISSING_NUMBER.union(self.options.na)
        present = [cell for cell in cells if cell not in missing]
        if name not in self.options.must_be_numeric and self._is_text(name, present, first):
            return None
        parsed = {cell: parse_number(cell, self.decimal) for cell in dict.fromkeys(present)}
        good = {cell: number for cell, number in parsed.items() if number}
        if fault := self._fault(name, parsed, good):
            if self.options.may_hold_words(name):
                return None
            cell, problem = fault
            line = int(self.lines[cells.index(cell)])
            raise ValueError(
                f"{self.notes.place(line)}, column {quoted(name)}: {quoted(cell)} "
                + (problem or self._stray_word_advice(name, cell, line))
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
        self, name: str, parsed: dict[str, Number | None], good: dict[str, Number]
    ) -> tuple[str, str | None] | None:
        """The first cell that keeps the column from being read, and why if it is not a word."""
        for cell, number in parsed.items():
            if number is None and any_number(cell):
                other = "." if self.decimal == "," else ","
                return cell, (
                    f"does not fit the decimal mark {self.decimal!r}; correct it, or use "
                    f"--decimal '{other}', or read the column as text with --text {quoted(name)}"
                )
            if number is None:
                return cell, None
        marked = {cell: number for cell, number in good.items() if number.mark}
        if marked and not self.options.thousands and all(n.ambiguous for n in marked.values()):
            cell, number = next(iter(marked.items()))
            return cell, ambiguous_mark(number.mark)
        units = Counter(number.unit for number in good.values() if number.value)
        for cell, number in good.items() if len(units) > 1 else ():
            if number.value and number.unit != units.most_common(1)[0][0]:
                return cell, "is not in the unit of the other cells; correct it"
        return None

    def _stray_word_advice(self, name: str, cell: str, line: int) -> str:
        if not self.has_header and line == self.lines[0]:
            return f"is not a number; use --header if it is a name, or --skip-rows {line}"
        return (
            f"is not a {'finite ' * ('inf' in cell.lower())}number; correct it, or read it as missing with --na {quoted(cell)}, "
            f"leave out the row with --skip-rows {line}, or read the column as text with "
            f"--text {quoted(name)}"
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
