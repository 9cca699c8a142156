"""Check that a fit takes at most 64 MB + 4 x min(n, d)^2 x 8 bytes beyond its input and output.

The exit status is 1 if one takes more.
"""

import sys
from functools import partial

import numpy as np
from scipy import sparse

import measure
from cases import CASES

# A case of the race, whether to store it by columns, and the options that differ from the race's.
FITS: list[tuple[str, bool, dict[str, object]]] = [
    ("narrow", False, {}),
    ("narrow", False, {"svd_solver": "lanczos"}),
    ("tall", False, {}),
    ("tall", True, {"scale": True, "missing": "mean"}),
    ("embeddings", False, {}),
    ("threshold", False, {}),
    ("threshold", False, {"n_components": None}),
    ("square", False, {}),
    ("wide", False, {}),
    ("wide", True, {"scale": True}),
    ("wide", False, {"svd_solver": "lanczos"}),
    ("wide", False, {"n_components": None}),
    ("sparse", False, {}),
    ("sparse", True, {"scale": True}),
]


def fill_cache(name: str) -> None:
    CASES[name].load()


def working_memory(name: str, by_columns: bool, options: dict[str, object]) -> tuple[str, int, int]:
    """The route taken, the bytes used beyond input and components, and the bytes allowed."""
    from fastpca import PCA

    data = CASES[name].load()
    if by_columns:
        data = data.tocsc() if sparse.issparse(data) else np.asfortranarray(data)
    model = PCA(**CASES[name].fastpca_options | options)
    _, peak = measure.with_peak_memory(partial(model.fit, data))
    allowed = int(64 * measure.MEGABYTE) + 4 * min(data.shape) ** 2 * 8
    return model.solver_, peak - model.components_.nbytes, allowed


def main() -> int:
    print(f"{'':60}{'route':16}{'used MB':>9}{'allowed':>9}")
    exceeded = False
    for name, by_columns, options in FITS:
        # Made elsewhere, so that the fit cannot reuse memory that making the data left behind.
        measure.in_fresh_process(fill_cache, name)
        route, used, allowed = measure.in_fresh_process(working_memory, name, by_columns, options)
        settings = [f"{key}={value!r}" for key, value in options.items()]
        label = ", ".join([f"{name} by columns" if by_columns else name, *settings])
        print(
            f"{label:60}{route:16}{used / measure.MEGABYTE:9.0f}{allowed / measure.MEGABYTE:9.0f}"
            f"{'  EXCEEDED' if used > allowed else ''}",
            flush=True,
        )
        exceeded |= used > allowed
    return int(exceeded)


if __name__ == "__main__":
    sys.exit(main())
