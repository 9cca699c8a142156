"""The number of components that reach a share of the variance."""

from bisect import bisect_left
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray


def count_for_share(
    eigenvalues: NDArray[np.float64], total_variance: float, share: float, rounding: float = 1e-12
) -> int:
    """The smallest k whose cumulative share is `share`, or short of it by `rounding` at most.

    A share of 1 keeps every component that is not null. The result is at least 1, and is one
    more than the number of `eigenvalues` if they fall short.
    """
    values = eigenvalues.tolist()  # NumPy's calls would take longer than a small fit
    reaching = bisect_left(list(accumulate(values)), (share - rounding) * total_variance) + 1
    not_null = len(values) - values.count(0)
    if share == 1 and reaching <= len(eigenvalues):
        return max(not_null, 1)
    return reaching if not_null == len(eigenvalues) else max(min(reaching, not_null), 1)
