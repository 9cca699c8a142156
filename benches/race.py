"""Race fastpca's fit_transform against its peers, and check every answer.

Each library runs in a process of its own. A time is the shortest of several calls, and memory is
the peak beyond the input during the first. The ratio is the fastest exact peer's time over the
row's own. The exit status is 1 if an answer of fastpca's is not exact.
"""

import argparse
import json
import math
import statistics
import sys
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import exactness
import machine
import measure
from cases import CASES, Case
from entrants import LIBRARIES

OURS = "fastpca"


@dataclass(frozen=True)
class Result:
    library: str
    variant: str
    seconds: float
    peak_bytes: int
    error: float
    exact: bool


def prepare(case: Case) -> str:
    """Fills the cache, and describes the case."""
    data = case.load()
    kept = len(exactness.reference(case, data)["variances"])
    return f"{data.shape[0]:,} x {data.shape[1]:,} {data.dtype}, {kept} components"


def run_library(library: str, case: Case, time_to_beat: float) -> list[Result]:
    data = case.load()
    truth = exactness.reference(case, data)
    results = []
    for entrant in LIBRARIES[library](case, data):
        call = partial(entrant.run, data)
        (output, seconds), peak = measure.with_peak_memory(partial(measure.timed, call))
        error = exactness.error(entrant.read(output), truth)
        del output
        exact = error <= exactness.tolerance(data)
        measure.let_blas_threads_park()
        # The first call was the warm-up. A variant far behind is not worth many more.
        if seconds < max(3 * time_to_beat, 2.0):
            seconds = min(seconds, measure.best_time(call, repeats=1, seconds=0.1))
        if exact and seconds < 1.5 * time_to_beat:
            seconds = min(seconds, measure.best_time(call, 3 if seconds < 2 else 1, seconds=1.0))
            time_to_beat = min(time_to_beat, seconds)
        results.append(Result(library, entrant.variant, seconds, peak, error, exact))
    return results


def fastest_exact_peer(results: list[Result]) -> Result | None:
    peers = [result for result in results if result.exact and result.library != OURS]
    return min(peers, key=lambda result: result.seconds, default=None)


def race(case: Case, libraries: list[str]) -> list[Result]:
    results: list[Result] = []
    for library in libraries:
        leader = fastest_exact_peer(results)
        time_to_beat = leader.seconds if leader and library != OURS else math.inf
        results += measure.in_fresh_process(run_library, library, case, time_to_beat)
    return results


def speedup(results: list[Result]) -> float | None:
    """The fastest exact peer's time over ours, if both ran and ours is exact."""
    peer = fastest_exact_peer(results)
    ours = [result for result in results if result.library == OURS and result.exact]
    return peer.seconds / ours[0].seconds if peer and ours else None


def print_results(results: list[Result]) -> None:
    peer = fastest_exact_peer(results)
    print(f"  {'':38}{'ms':>11}{'peak MB':>9}{'error':>9}{'ratio':>8}")
    for result in results:
        ratio = f"{peer.seconds / result.seconds:.2f}x" if peer else ""
        remark = "fastest exact peer" if result is peer else "" if result.exact else "INEXACT"
        print(
            f"  {result.library + ' ' + result.variant:38}{result.seconds * 1e3:11,.3f}"
            f"{result.peak_bytes / measure.MEGABYTE:9,.0f}{result.error:9.0e}{ratio:>8}  {remark}",
            flush=True,
        )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument(
        "--only", action="append", choices=LIBRARIES, help="run this library; may be repeated"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    versions = machine.versions([*LIBRARIES, "scipy"])
    libraries = [name for name in LIBRARIES if name in (arguments.only or [*versions, OURS])]
    setting = measure.in_fresh_process(machine.describe) | versions
    for key, value in setting.items():
        print(f"{key}: {value}")

    records, ratios, all_exact = {}, [], True
    for name in arguments.cases or CASES:
        case = CASES[name]
        try:
            description = measure.in_fresh_process(prepare, case)
        except FileNotFoundError as absent:
            print(f"\n{name}: skipped: {absent}")
            continue
        print(f"\n{name}: {description}", flush=True)
        results = race(case, libraries)
        print_results(results)
        ratio = speedup(results)
        if ratio and not case.kernel:
            ratios.append(ratio)
        all_exact &= all(result.exact for result in results if result.library == OURS)
        rows = [asdict(result) for result in results]
        records[name] = {"description": description, "ratio": ratio, "results": rows}

    mean = statistics.geometric_mean(ratios) if ratios else None
    if mean:
        print(f"\nGeometric mean over {len(ratios)} PCA cases: {mean:.2f}x")
    if arguments.json:
        document = {"machine": setting, "cases": records, "geometric_mean": mean}
        arguments.json.write_text(json.dumps(document, indent=2) + "\n")
    return 0 if all_exact else 1


if __name__ == "__main__":
    sys.exit(main())
