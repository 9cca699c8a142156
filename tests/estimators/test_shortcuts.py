"""Data large enough for the plan to take a shortcut, and of the kinds that could mislead it."""

import numpy as np
import pytest

from checked_fits import checked_fits
from matrices import gaussian, with_deviations

FALLING = np.arange(1.0, 61) ** -0.5


def tied(places, spacing):
    deviations = FALLING.copy()
    deviations[places] = deviations[places[0]] * (1 - spacing * np.arange(len(places)))
    return deviations


@pytest.mark.parametrize(
    "deviations",
    [FALLING, tied([3, 4], 0), tied([3, 4], 1e-8), tied([3, 4], 1e-5), tied([1, 2, 3], 0)],
    ids=["apart", "tied at the cut", "nearly so", "close", "tied within"],
)
def test_a_float32_gram_matrix_gives_float64_components(deviations):
    checked_fits(with_deviations(600, 4000, deviations, 1) + 5, 4, ["gram"])


@pytest.mark.parametrize("kind", ["two values", "1e-30", "1e30"])
def test_cells_that_float32_holds_badly(kind):
    data = with_deviations(600, 4000, FALLING, 2)
    data = np.where(data > 0, 0.1, 0.7) if kind == "two values" else data * float(kind)
    checked_fits(data, 4, ["gram"])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("smallest", [1e-2, 1e-3, 1e-5])
def test_small_float32_components_by_lanczos(smallest, order):
    deviations = np.r_[FALLING[:3], smallest * FALLING]
    data = np.asarray(with_deviations(700, 300, deviations, 3) + 0.01, "f4", order)
    checked_fits(data, 6, ["lanczos", "auto"])


@pytest.mark.parametrize("center", [True, False, "rows"])
@pytest.mark.parametrize(("shape", "order"), [((1100, 500), "F"), ((500, 1100), "C")])
def test_lanczos_on_the_longer_side(shape, order, center):
    data = np.asarray(with_deviations(*shape, FALLING[:5], 4) + 0.01, order=order)
    data[:, 7] = 0.25
    checked_fits(data, 8, ["lanczos"], center=center)


@pytest.mark.parametrize(("shape", "order"), [((1100, 800), "F"), ((800, 1100), "C")])
def test_noise_leaves_lanczos_for_a_matrix_on_the_shorter_side(shape, order):
    (model,) = checked_fits(np.asarray(gaussian(*shape, 5), order=order), 12, ["auto"])
    assert model.solver_ == ("gram" if order == "C" else "covariance_eigh")


@pytest.mark.parametrize("noise", [0, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3])
def test_more_float32_components_than_the_rank(noise):
    data = gaussian(600, 3, 6) @ gaussian(3, 600, 7) + noise * gaussian(600, 600, 8)
    models = checked_fits(data.astype("f4"), 5, ["lanczos", "auto"])
    assert noise > 0 or models[1].solver_ == "lanczos"
