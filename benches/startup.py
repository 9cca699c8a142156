"""The short waits: importing fastpca, transforming one row, and stopping a fit with Ctrl-C."""

import argparse
import importlib
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial

import measure
from datasets import power_law

# Shapes on which each route works for about a second or more. The spectrum is flat.
LONG_FITS = {
    "covariance_eigh": (12_000, 2_500, None),
    "gram": (2_000, 8_000, None),
    "lanczos": (6_000, 3_000, 30),
    "full": (4_000, 1_500, None),
}
MOMENTS = (0.1, 0.3, 0.5, 0.7, 0.85)


def report_import() -> None:
    def start(statement: str) -> float:
        command = partial(subprocess.run, [sys.executable, "-c", statement], check=True)
        return measure.best_time(command, repeats=15, seconds=0) * 1e3

    baseline = start("import numpy")
    print(f"import numpy: {baseline:.1f} ms, with the interpreter's start")
    for statement in ("import fastpca", "from fastpca import PCA"):
        print(f"{statement}: {start(statement) - baseline:+.1f} ms")


def one_row_seconds(module: str, columns: int, n_components: int) -> float:
    data = power_law(2_000, columns)
    model = importlib.import_module(module).PCA(n_components).fit(data)
    measure.let_blas_threads_park()
    return measure.best_time(partial(model.transform, data[:1]), repeats=100, seconds=0.3)


def report_one_row() -> None:
    for columns, n_components in [(4, 2), (100, 10), (768, 64)]:
        ours, theirs = (
            measure.in_fresh_process(one_row_seconds, module, columns, n_components) * 1e6
            for module in ("fastpca", "sklearn.decomposition")
        )
        print(
            f"transform of one row, {columns} columns to {n_components}: {ours:.1f} us; "
            f"scikit-learn {theirs:.1f} us; {theirs / ours:.1f}x"
        )


def interrupt_delay(call: Callable[[], object], after: float) -> float | None:
    """Seconds from Ctrl-C to the call's end, or None if it ended first."""
    timer = threading.Timer(after, signal.raise_signal, [signal.SIGINT])
    # Counted from when the signal is due, as a call that holds the GIL delays the timer too.
    due = time.perf_counter() + after
    try:
        timer.start()
        call()
        timer.cancel()
        timer.join()
    except KeyboardInterrupt:
        return time.perf_counter() - due
    return None


def interrupt_delays(route: str) -> tuple[float, list[float | None]]:
    """The seconds that a whole fit takes, and the delays at several moments of it."""
    from fastpca import PCA

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    rows, columns, n_components = LONG_FITS[route]
    fit = partial(PCA(n_components, svd_solver=route).fit, power_law(rows, columns, exponent=0))
    whole = measure.timed(fit)[1]
    return whole, [interrupt_delay(fit, whole * moment) for moment in MOMENTS]


def report_interrupts() -> None:
    moments = ", ".join(f"{moment:.0%}" for moment in MOMENTS)
    print(f"Milliseconds from Ctrl-C to the stop, at {moments} of a fit:")
    for route in LONG_FITS:
        whole, delays = measure.in_fresh_process(interrupt_delays, route)
        cells = "".join(f"{'-':>7}" if delay is None else f"{delay * 1e3:7.0f}" for delay in delays)
        print(f"  {route:16}{cells}   (whole fit {whole:.1f} s)", flush=True)


REPORTS = {"import": report_import, "row": report_one_row, "interrupt": report_interrupts}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=REPORTS, help="may be repeated")
    for name in parser.parse_args().only or REPORTS:
        REPORTS[name]()
