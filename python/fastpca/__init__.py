"""Exact, fast principal component analysis, from a table to a report in one call."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastpca._fastpca import __version__
from fastpca.estimators.archive import read_archive
from fastpca.estimators.kernel_pca import KernelPCA
from fastpca.estimators.pca import PCA
from fastpca.estimators.steps import center, correlation, covariance, symmetric_eigen

if TYPE_CHECKING:
    from fastpca.analysis import Analysis, analyze
    from fastpca.stats.monitor import Monitor
    from fastpca.tables import read_table

__all__ = [
    "PCA",
    "Analysis",
    "KernelPCA",
    "Monitor",
    "__version__",
    "analyze",
    "center",
    "correlation",
    "covariance",
    "load",
    "read_table",
    "symmetric_eigen",
]

# These need pandas, whose import takes longer than most fits.
_ON_FIRST_USE = {
    "Analysis": "fastpca.analysis",
    "Monitor": "fastpca.stats.monitor",
    "analyze": "fastpca.analysis",
    "read_table": "fastpca.tables",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module 'fastpca' has no attribute {name!r}")
        return getattr(import_module(_ON_FIRST_USE[name]), name)


def __dir__() -> list[str]:
    return __all__


def load(path: str | os.PathLike[str]) -> "PCA | KernelPCA | Monitor":
    """Read back what `save` wrote. Raises ValueError for a damaged, foreign or newer file."""

    def monitor(arrays: Any) -> "Monitor":
        from fastpca.stats.monitor import Monitor

        return Monitor.from_arrays(arrays)

    builders = {PCA.KIND: PCA.from_arrays, KernelPCA.KIND: KernelPCA.from_arrays}
    loaded: PCA | KernelPCA | Monitor = read_archive(path, {**builders, "monitor": monitor})
    return loaded
