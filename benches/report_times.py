"""The time from a table to its report, the report's size, and the memory used on the way.

Each run is a fresh process that has loaded nothing but NumPy, so the time includes importing
pandas, SciPy and Jinja2. The exit status is 1 if a case misses its target.
"""

import argparse
import math
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import measure

RUNS = 3


class Case(NamedTuple):
    make: Callable[[], object]
    seconds: float = math.inf
    megabytes: float = math.inf


def secom() -> Path:
    return Path(os.environ["FASTPCA_SHARED"]) / "data" / "secom.data.gz"


def made_up(rows: int, columns: int) -> np.ndarray:
    """Ten hidden factors under noise, so that 85% of the variance takes most components."""
    rng = np.random.default_rng(0)
    table = rng.standard_normal((rows, columns))
    mixing = rng.standard_normal((10, columns)) / 4
    for block in np.array_split(table, 100):
        block += rng.standard_normal((len(block), 10)) @ mixing
    return table


CASES = {
    "secom": Case(secom, seconds=2),
    "100x20000": Case(partial(made_up, 100, 20_000)),
    "100000x50": Case(partial(made_up, 100_000, 50)),
    "1000000x50": Case(partial(made_up, 1_000_000, 50), seconds=5, megabytes=12),
}
ON_REQUEST = {
    "100x200000": Case(partial(made_up, 100, 200_000)),
    "10000000x50": Case(partial(made_up, 10_000_000, 50)),
}


def run(name: str) -> tuple[float, float, float]:
    """Seconds, the report's megabytes, and the peak megabytes beyond the table."""
    table = (CASES | ON_REQUEST)[name].make()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.html"

        def write_report() -> None:
            import fastpca

            fastpca.analyze(table).to_html(path)

        (_, seconds), peak = measure.with_peak_memory(partial(measure.timed, write_report))
        return seconds, path.stat().st_size / 1e6, peak / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES | ON_REQUEST))
    parser.add_argument("--runs", type=int, default=RUNS, help="the median run is shown")
    arguments = parser.parse_args()
    print(f"{'':14}{'seconds':>9}{'report MB':>11}{'memory MB':>11}")
    missed = False
    for name in arguments.cases or CASES:
        if name == "secom" and "FASTPCA_SHARED" not in os.environ:
            print(f"{name:14}skipped: FASTPCA_SHARED is not set")
            continue
        case = (CASES | ON_REQUEST)[name]
        runs = sorted(measure.in_fresh_process(run, name) for _ in range(arguments.runs))
        seconds, size, memory = runs[len(runs) // 2]
        misses = seconds >= case.seconds or size >= case.megabytes
        print(f"{name:14}{seconds:9.2f}{size:11.1f}{memory:11.0f}{'  MISSED' * misses}", flush=True)
        missed |= misses
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
