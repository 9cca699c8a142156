"""The accuracy promise, on every route, over seeded draws of all that could disturb it."""

from dataclasses import astuple, dataclass

import numpy as np
import pytest

from checked_fits import checked_fits
from matrices import LAYOUTS, TYPES, as_type, gaussian, with_deviations, with_holes

SMALL_SHAPES = [(2, 1), (2, 6), (3, 3), (9, 1), (12, 5), (33, 32), (31, 70), (150, 17), (401, 43)]
# These cross the edges of panels, register tiles and the threads' shares.
LARGE_SHAPES = [(50_021, 7), (9_001, 33), (4_099, 131), (1_543, 389), (385, 387), (131, 2_503)]
SPECTRA = {
    "flat": np.ones,
    "harmonic": lambda rank: np.arange(1, rank + 1) ** -0.5,
    "clustered": lambda rank: 0.5 ** (np.arange(rank) // 5 % 8) * (1 + 1e-8 * np.arange(rank)),
    "spiked": lambda rank: np.where(np.arange(rank) < 2, 1, 1e-5 / np.arange(1, rank + 1)),
    "steep": lambda rank: np.logspace(0, -6, rank),
    "cliff": lambda rank: np.logspace(0, -14, rank),
}
# Offsets, in deviations of the first component, and units that each type can hold.
OFFSETS = {"f8": [0, 3, 1e4, 1e9], "f4": [0, 3, 1e2, 1e4]}
UNITS = {"f8": [1, 1, 1e-8, 1e-120, 1e120, "mixed"], "f4": [1, 1, 1e-3, 1e-25, 1e25, "mixed"]}


@dataclass
class Problem:
    seed: int
    n: int
    d: int
    rank: int
    spectrum: str
    dtype: str
    offset: float
    unit: float | str
    layout: str
    center: bool | str
    scale: bool | str
    missing: float
    n_components: int | float | None

    def __str__(self):
        return "-".join(map(str, astuple(self)))

    def data(self):
        data = with_deviations(self.n, self.d, SPECTRA[self.spectrum](self.rank), self.seed)
        data += self.offset * gaussian(1, self.d, self.seed + 1)
        data *= 100 ** gaussian(1, self.d, self.seed + 2) if self.unit == "mixed" else self.unit
        data = as_type(with_holes(data, self.missing, self.seed + 3), self.dtype)
        return LAYOUTS[self.layout](data)


def draw(seed, shapes):
    rng = np.random.default_rng(seed)

    def pick(choices):
        return list(choices)[rng.integers(len(choices))]

    n, d = shapes[seed % len(shapes)]
    full_rank = min(n - 1, d)
    dtype = pick(["f8", "f8", "f8", "f4", "f4", pick(TYPES[2:])])
    roomy = n > 10 and d > 3
    center = pick([True, True, True, False, "rows" if roomy else True])
    count = int(rng.integers(1, min(n, d) + 1))
    return Problem(
        seed,
        n,
        d,
        rank=pick([full_rank, full_rank, int(rng.integers(1, full_rank + 1)), min(full_rank, 3)]),
        spectrum=pick(SPECTRA),
        dtype=dtype,
        offset=pick(OFFSETS.get(dtype, [0, 1])),
        unit=pick(UNITS.get(dtype, [1])),
        layout=pick(["c", "fortran", pick(LAYOUTS)]),
        center=center,
        scale=pick([False, False, True, pick(["range", "pareto"]) if center is True else True]),
        missing=pick([0, 0, 0.01, 0.3]) if roomy and np.dtype(dtype).kind == "f" else 0,
        n_components=pick([None, count, min(count, 1 + seed % 12), pick([0.5, 0.9, 0.999])]),
    )


@pytest.mark.parametrize(
    "problem",
    [draw(seed, SMALL_SHAPES) for seed in range(450)]
    + [draw(seed, LARGE_SHAPES) for seed in range(1000, 1036)],
    ids=str,
)
def test_every_route_keeps_the_promise(problem):
    data = problem.data()
    before = data.copy()
    checked_fits(
        data,
        problem.n_components,
        center=problem.center,
        scale=problem.scale,
        missing="mean" if problem.missing else "error",
    )
    assert np.array_equal(data, before, equal_nan=True)
