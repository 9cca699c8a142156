"""Arrays that are slow to make, kept in the temporary folder. Delete it to make them again."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

Arrays = dict[str, np.ndarray]

FOLDER = Path(tempfile.gettempdir()) / "fastpca-benches"


def cached(name: str, make: Callable[[], Arrays]) -> Arrays:
    """The arrays that `make` returns, read from disk into ordinary memory."""
    entry = FOLDER / name
    if not entry.exists():
        arrays = make()
        unfinished = entry.with_suffix(".unfinished")
        unfinished.mkdir(parents=True, exist_ok=True)
        for key, array in arrays.items():
            np.save(unfinished / key, array)
        unfinished.rename(entry)
    return {path.stem: np.load(path) for path in entry.iterdir()}
