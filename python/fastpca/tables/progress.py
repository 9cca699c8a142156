"""A line on standard error that shows how far a long step has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    step: str, wanted: bool = True, *, rows: int | None = None, counting: bool = True
) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with the rows just done. Only a terminal is shown anything."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda done: None
        return
    from tqdm import tqdm

    layout = None if counting else "{desc}..."
    with tqdm(
        desc=step, total=rows, unit=" rows", unit_scale=True, leave=False, bar_format=layout
    ) as bar:
        yield bar.update
