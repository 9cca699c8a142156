"""Time each public call against plain NumPy, on shapes, types and layouts beside the race's."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import measure
from datasets import power_law

SHAPES = [(60, 7), (3_001, 37), (1_000_003, 3), (200_001, 53), (20_011, 601), (211, 9_001)]
FORMS: dict[str, Callable[[np.ndarray], Any]] = {
    "float64": np.ascontiguousarray,
    "data frame": pd.DataFrame,
    "float32": lambda data: data.astype(np.float32),
    "int16": lambda data: (300 * data).astype(np.int16),
}
LARGEST_COVARIANCE = 1_000


def numpy_fit(data: np.ndarray, count: int) -> np.ndarray:
    centred = data - data.mean(axis=0)
    if len(data) >= data.shape[1]:
        return np.linalg.eigh(centred.T @ centred)[1][:, -count:]
    return centred.T @ np.linalg.eigh(centred @ centred.T)[1][:, -count:]


def calls(table: Any) -> Iterator[tuple[str, Callable[[], object], Callable[[], object]]]:
    """The name of each call, then ours and NumPy's."""
    import fastpca

    data = np.asarray(table)
    count, most = min(5, data.shape[1] - 1), min(data.shape)
    model = fastpca.PCA(count).fit(table)
    scores = model.transform(table)
    mean, axes = model.mean_.astype(scores.dtype), model.components_.astype(scores.dtype)
    yield "fit", lambda: fastpca.PCA(count).fit(table), lambda: numpy_fit(data, count)
    yield "fit all", lambda: fastpca.PCA().fit(table), lambda: numpy_fit(data, most)
    yield "transform", lambda: model.transform(table), lambda: data @ axes.T - mean @ axes.T
    yield "inverse", lambda: model.inverse_transform(scores), lambda: scores @ axes + mean
    yield "center", lambda: fastpca.center(table), lambda: data - data.mean(axis=0)
    if data.shape[1] <= LARGEST_COVARIANCE:
        matrix = fastpca.covariance(table)
        yield "covariance", lambda: fastpca.covariance(table), lambda: np.cov(data.T)
        yield "eigen", lambda: fastpca.symmetric_eigen(matrix), lambda: np.linalg.eigh(matrix)


def ratios(shape: tuple[int, int], form: str) -> dict[str, float]:
    found = {}
    for name, ours, theirs in calls(FORMS[form](power_law(*shape))):
        their_time = measure.best_time(theirs, 3, 0.03)
        measure.let_blas_threads_park()
        found[name] = their_time / measure.best_time(ours, 3, 0.03)
    return found


def main() -> None:
    print("NumPy's time over fastpca's")
    for index, (shape, form) in enumerate((shape, form) for shape in SHAPES for form in FORMS):
        found = measure.in_fresh_process(ratios, shape, form)
        if index == 0:
            print(" " * 28 + "".join(f"{name:>11}" for name in found))
        label = f"{shape[0]:,} x {shape[1]:,}"
        print(f"{label:16}{form:12}" + "".join(f"{ratio:11.2f}" for ratio in found.values()))


if __name__ == "__main__":
    main()
