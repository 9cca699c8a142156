"""Counts, lists and percentages as they read in a sentence."""

import difflib
from collections.abc import Hashable, Iterable
from itertools import islice


def counted(count: int, noun: str) -> str:
    """'1 row', '1,567 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[Hashable], total: int | None = None, limit: int = 10) -> str:
    """'a, b and c', or 'a, b and 7 more'. Given `total`, only the names shown are read."""
    if total is None:
        names = list(names)
        total = len(names)
    words = [label_text(name) for name in islice(names, limit)]
    if total > len(words):
        words.append(f"{total - len(words):,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that a mistyped one most resembles, if any does."""
    by_folded = {other.casefold(): other for other in known}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def printable(text: str) -> str:
    """One line, without the escape sequences that a file's names could send to a terminal."""
    return "".join(character if character.isprintable() else " " for character in text).rstrip()


def label_text(label: Hashable) -> str:
    """A row's or column's label as text; the levels of a MultiIndex are joined."""
    return " / ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def percent(share: float, digits: int = 2) -> str:
    """A share as a percentage, never rounded to all or nothing unless that is what it is."""
    step = 10.0**-digits
    if 1e-12 < share < step / 200:
        return f"<{step:.{digits}f}%"
    if 1e-12 < 1 - share < step / 200:
        return f">{100 - step:.{digits}f}%"
    return f"{share:z.{digits}%}"


def level(share: float) -> str:
    """A chosen level as it was given: '85%', '99.9%'."""
    return f"{100 * share:.10g}%"
