"""Time nalgebra's, faer's and fastpca's symmetric eigensolvers against NumPy's. Needs cargo."""

import subprocess
from pathlib import Path

import numpy as np

import measure
from datasets import power_law

SIZES = (4, 16, 64, 128, 256, 500, 1_000, 2_000)
RUST_SIDE = ("cargo", "run", "--quiet", "--release", "--example", "eigensolvers")


def time_numpy(size: int) -> tuple[bytes, float]:
    """A covariance matrix, and the milliseconds that NumPy takes over it."""
    matrix = np.cov(power_law(2 * size, size), rowvar=False)
    return matrix.tobytes(), 1e3 * measure.best_time(lambda: np.linalg.eigh(matrix), 2, 0.3)


def main() -> None:
    headings = ("columns", "NumPy", "nalgebra", "faer", "fastpca", "a tenth")
    print("".join(f"{heading:>11}" for heading in headings), " (milliseconds)")
    for size in SIZES:
        matrix, numpy_time = measure.in_fresh_process(time_numpy, size)
        printed = subprocess.check_output(RUST_SIDE, input=matrix, cwd=Path(__file__).parent)
        times = [numpy_time, *map(float, printed.split())]
        print(f"{size:11}" + "".join(f"{time:11.4g}" for time in times), flush=True)


if __name__ == "__main__":
    main()
