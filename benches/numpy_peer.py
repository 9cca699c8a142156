"""PCA as an expert writes it in NumPy: centre, form the short side's Gram matrix, decompose."""

from collections.abc import Callable

import numpy as np
from cases import Case
from datasets import Matrix
from exactness import Answer, tolerance
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

Eigenpairs = tuple[np.ndarray, np.ndarray]
# Finds at least the k leading eigenpairs, smallest first.
Eigensolver = Callable[[np.ndarray, int], Eigenpairs]


def all_pairs(matrix: np.ndarray, k: int) -> Eigenpairs:
    return np.linalg.eigh(matrix)


def subset_by_index(matrix: np.ndarray, k: int) -> Eigenpairs:
    size = len(matrix)
    return linalg.eigh(matrix.T, subset_by_index=(size - k, size - 1), check_finite=False)


def arpack(matrix: np.ndarray | LinearOperator, k: int) -> Eigenpairs:
    # Converging further than the race asks would only cost the peer time.
    return eigsh(matrix, k, which="LA", tol=tolerance(matrix) / 10, rng=0)


def on_gram_matrix(case: Case, solve: Eigensolver, data: Matrix) -> Answer:
    centred = _centre(case, data)
    n, d = centred.shape
    if n < d and not case.scale:
        values, vectors = _leading(case, solve, centred @ centred.T)
        lengths = np.sqrt(values)
        return Answer(values / (n - 1), (vectors / lengths).T @ centred, vectors * lengths)
    scatter = centred.T @ centred
    if not case.scale:
        values, vectors = _leading(case, solve, scatter)
        return Answer(values / (n - 1), vectors.T, _project(centred, vectors))
    # Scaling the small matrix saves a pass over the data, and constant columns drop out of it.
    lengths = np.sqrt(scatter.diagonal())
    varying = np.flatnonzero(lengths)
    correlation = scatter[np.ix_(varying, varying)] / np.outer(lengths[varying], lengths[varying])
    values, found = _leading(case, solve, correlation)
    vectors = np.zeros((d, len(values)))
    vectors[varying] = found
    weights = np.sqrt(n - 1) / np.where(lengths > 0, lengths, 1)
    return Answer(values, vectors.T, _project(centred, vectors * weights[:, None]))


def on_products(case: Case, data: Matrix) -> Answer:
    """ARPACK on products with the data, which is centred implicitly and never copied."""
    n, d = data.shape
    mean = _column_means(data)
    transposed = data.T

    def scatter_times(vector: np.ndarray) -> np.ndarray:
        return transposed @ (data @ vector - mean @ vector)

    operator = LinearOperator((d, d), scatter_times, dtype=data.dtype)
    values, vectors = arpack(operator, int(case.n_components))
    vectors = np.ascontiguousarray(vectors[:, ::-1])
    return Answer(values[::-1] / (n - 1), vectors.T, data @ vectors - mean @ vectors)


def _column_means(data: Matrix) -> np.ndarray:
    n = data.shape[0]
    return np.ones(n, data.dtype) @ data / n  # BLAS is several times faster than `mean` here.


def _centre(case: Case, data: Matrix) -> np.ndarray:
    if case.impute:
        missing = np.isnan(data)
        centred = np.where(missing, 0, data)
        centred -= centred.sum(axis=0) / (len(data) - missing.sum(axis=0))
        centred[missing] = 0
        return centred
    if sparse.issparse(data):
        centred = data.toarray()
    elif data.dtype.kind != "f":
        centred = data.astype(np.float64)
    else:
        return data - _column_means(data)
    centred -= _column_means(centred)
    return centred


def _project(centred: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (vectors.T @ centred.T).T  # OpenBLAS is faster with the long side last.


def _leading(case: Case, solve: Eigensolver, matrix: np.ndarray) -> Eigenpairs:
    """The pairs asked for, largest first. A threshold starts from a guess and doubles it."""
    size = len(matrix)
    guess = max(size // 8, 1) if case.is_threshold else int(case.n_components)
    while True:
        values, vectors = solve(matrix, guess)
        k = case.count(values[::-1], matrix.trace())
        if k <= len(values):
            return values[::-1][:k], np.ascontiguousarray(vectors[:, ::-1][:, :k])
        guess = min(2 * guess, size)
