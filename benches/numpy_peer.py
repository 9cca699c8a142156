"""PCA as an expert writes it in NumPy: centre, form the short side's Gram matrix, decompose.

NumPy and SciPy each ship a BLAS, and the threads of one spin while the other works. So a variant
that ends in a SciPy eigensolver does its products in SciPy's BLAS too.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import get_blas_funcs
from scipy.sparse.linalg import LinearOperator, eigsh

from cases import Case
from datasets import Matrix
from exactness import Answer, tolerance

Eigenpairs = tuple[np.ndarray, np.ndarray]


class Toolkit(NamedTuple):
    product: Callable[[np.ndarray, np.ndarray], np.ndarray]
    # At least the upper triangle of A'A.
    gram: Callable[[np.ndarray], np.ndarray]
    # At least the k leading eigenpairs of such a matrix, smallest first.
    solve: Callable[[np.ndarray, int], Eigenpairs]


def on_gram_matrix(case: Case, kit: Toolkit, data: Matrix) -> Answer:
    centred = _centre(case, kit, data)
    n, d = centred.shape
    if n < d and not case.scale:
        values, vectors = _leading(case, kit, kit.gram(centred.T))
        lengths = np.sqrt(values)
        components = kit.product((vectors / lengths).T, centred)
        return Answer(values / (n - 1), components, vectors * lengths)
    scatter = kit.gram(centred)
    if not case.scale:
        values, vectors = _leading(case, kit, scatter)
        return Answer(values / (n - 1), vectors.T, kit.product(vectors.T, centred.T).T)
    # Scaling the small matrix saves a pass over the data, and constant columns drop out of it.
    lengths = np.sqrt(scatter.diagonal())
    varying = np.flatnonzero(lengths)
    correlation = scatter[np.ix_(varying, varying)] / np.outer(lengths[varying], lengths[varying])
    values, vectors = _leading(case, kit, correlation)
    components = np.zeros((len(values), d))
    components[:, varying] = vectors.T
    weights = np.sqrt(n - 1) / np.where(lengths > 0, lengths, 1)
    return Answer(values, components, kit.product(components * weights, centred.T).T)


def on_products(case: Case, data: Matrix) -> Answer:
    """ARPACK on products with the data, which is centred implicitly and never copied."""
    n, d = data.shape
    product = (lambda a, b: a @ b) if sparse.issparse(data) else _scipy_product
    transposed = data.T
    mean = product(transposed, np.ones(n, data.dtype)) / n

    def scatter_times(vector: np.ndarray) -> np.ndarray:
        scores = product(data, vector)
        return product(transposed, scores - scores.mean())

    operator = LinearOperator((d, d), scatter_times, dtype=data.dtype)
    values, vectors = _arpack(operator, int(case.n_components))
    vectors = np.ascontiguousarray(vectors[:, ::-1])
    scores = product(data, vectors) - _scipy_product(vectors.T, mean)
    return Answer(values[::-1] / (n - 1), vectors.T, scores)


def _centre(case: Case, kit: Toolkit, data: Matrix) -> np.ndarray:
    n = data.shape[0]
    if case.impute:
        missing = np.isnan(data)
        centred = np.where(missing, 0, data)
        centred -= centred.sum(axis=0) / (n - missing.sum(axis=0))
        centred[missing] = 0
        return centred
    dense = data.toarray() if sparse.issparse(data) else data
    floats = dense if dense.dtype.kind == "f" else dense.astype(np.float64)
    mean = kit.product(floats.T, np.ones(n, floats.dtype)) / n  # Far faster than `mean`.
    return np.subtract(floats, mean, out=None if floats is data else floats)


def _leading(case: Case, kit: Toolkit, matrix: np.ndarray) -> Eigenpairs:
    """The pairs asked for, largest first. A threshold starts from a guess and doubles it."""
    size = len(matrix)
    guess = max(size // 8, 1) if case.is_threshold else int(case.n_components)
    while True:
        values, vectors = kit.solve(matrix, guess)
        k = case.count(values[::-1], matrix.trace()) if case.is_threshold else guess
        if k <= len(values):
            return values[::-1][:k], np.ascontiguousarray(vectors[:, ::-1][:, :k])
        guess = min(2 * guess, size)


def _by_columns(matrix: np.ndarray) -> tuple[np.ndarray, bool]:
    """A view that SciPy's BLAS takes without copying, and whether it is the transpose."""
    return (matrix, False) if matrix.flags.f_contiguous else (matrix.T, True)


def _scipy_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    a, a_transposed = _by_columns(left)
    if right.ndim == 1:
        return get_blas_funcs("gemv", [a])(1, a, right, trans=a_transposed)
    b, b_transposed = _by_columns(right)
    # B'A' by columns is AB by rows, which is how NumPy calls BLAS.
    gemm = get_blas_funcs("gemm", [a])
    return gemm(1, b, a, trans_a=not b_transposed, trans_b=not a_transposed).T


def _scipy_gram(matrix: np.ndarray) -> np.ndarray:
    a, transposed = _by_columns(matrix)
    return get_blas_funcs("syrk", [a])(1, a, trans=not transposed)


def _subset_by_index(matrix: np.ndarray, k: int) -> Eigenpairs:
    wanted = len(matrix) - k, len(matrix) - 1
    return linalg.eigh(matrix, lower=False, subset_by_index=wanted, check_finite=False)


def _arpack(operator: LinearOperator, k: int) -> Eigenpairs:
    # Converging further than the race asks would only cost the peer time.
    return eigsh(operator, k, which="LA", tol=tolerance(operator), rng=0)


def _arpack_on_matrix(matrix: np.ndarray, k: int) -> Eigenpairs:
    times = partial(get_blas_funcs("symv", [matrix]), 1, np.asfortranarray(matrix))
    return _arpack(LinearOperator(matrix.shape, times, dtype=matrix.dtype), k)


TOOLKITS = {
    "eigsh": Toolkit(_scipy_product, _scipy_gram, _arpack_on_matrix),
    "subset_by_index": Toolkit(_scipy_product, _scipy_gram, _subset_by_index),
    "eigh": Toolkit(np.matmul, lambda a: a.T @ a, lambda matrix, k: np.linalg.eigh(matrix)),
}
