"""The hardware and software that a result was measured on."""

import os
import platform
import re
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path

import scipy.linalg  # noqa: F401 (loads both BLAS libraries, for threadpoolctl to find)
from threadpoolctl import threadpool_info


def versions(names: Iterable[str]) -> dict[str, str]:
    """The versions of those among the named distributions that are installed."""
    return {name: found.version for name in names for found in distributions(name=name)}


def describe() -> dict[str, str]:
    models = set(re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()))
    libraries = [
        f"{pool['internal_api']} {pool['version']}, {pool.get('architecture')} kernel, "
        f"{pool['num_threads']} threads"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    ]
    return {
        "processor": " ".join([*models, platform.machine()]),
        "cores": str(len(os.sched_getaffinity(0))),
        "system": platform.platform(),
        "python": platform.python_version(),
        "blas": "; ".join(libraries),
    }
