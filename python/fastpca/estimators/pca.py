"""The PCA estimator."""

import copy
import math
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from fastpca import _fastpca
from fastpca.estimators import likelihood
from fastpca.estimators.base import Estimator
from fastpca.estimators.inputs import Matrix, as_matrix
from fastpca.estimators.model import SOLVERS, Floats, Model
from fastpca.estimators.options import YES_OR_NO, choose, components_to_keep, is_whole, seed_from

_CENTERS = {True: "columns", False: "none", "rows": "rows"}
_SCALES = {False: "none", True: "deviation", "range": "range", "max": "max", "pareto": "pareto"}
_IMPUTES = {"error": False, "mean": True}
_ROUTES = {name: name for name in ("auto", *SOLVERS)} | {
    "arpack": "lanczos",
    "randomized": "lanczos",
}


class PCA(Estimator[Model]):
    """Principal component analysis, as exact as an SVD of the centred data on every route.

    Parameters
    ----------
    n_components
        A count; a share of the variance in (0, 1]; "kaiser", "broken-stick", "parallel" or
        "mle"; or None for all.
    center
        True subtracts each column's mean; "rows" first subtracts each row's own.
    scale
        Divide each column by its standard deviation (True), "range", largest magnitude ("max")
        or the root of its standard deviation ("pareto").
    whiten
        Give every score unit variance.
    missing
        "mean" puts the column's mean in each missing cell, in `fit` and in `transform`.
    svd_solver
        Forces "covariance_eigh", "gram", "lanczos" or "full". `solver_` says which ran.
    random_state
        Seeds Lanczos and parallel analysis.
    n_jobs
        Threads: -1 for all. None follows threadpoolctl, OMP_NUM_THREADS and CPU affinity.
    progress
        Show a progress bar.
    """

    KIND = "pca"
    _model_from = staticmethod(Model.from_arrays)

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        center: bool | Literal["rows"] = True,
        scale: bool | str = False,
        whiten: bool = False,
        missing: str = "error",
        svd_solver: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.n_components = n_components
        self.center = center
        self.scale = scale
        self.whiten = whiten
        self.missing = missing
        self.svd_solver = svd_solver
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to an array, a sparse matrix or a data frame, with one sample to a row."""
        matrix = as_matrix(X)
        return self._fit(_fastpca.fit, matrix, matrix.shape[0])

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        matrix = as_matrix(X)
        before = vars(self).get("_fitted")
        self._fit(_fastpca.fit, matrix, matrix.shape[0])
        try:
            return self._as_output(self._scores(matrix, self.whiten), X)
        except BaseException:
            del self._fitted
            if before:
                self._fitted = before
            raise

    def fit_covariance(self, C: Any, n_samples: int | None = None) -> Self:
        """Fit to a covariance or correlation matrix. The means are taken to be zero."""
        if n_samples is not None and not is_whole(n_samples, 2):
            raise ValueError(f"n_samples must be a whole number from 2, not {n_samples!r}")
        if self.center == "rows":
            raise ValueError('center="rows" needs the data, not only its covariance')
        return self._fit(_fastpca.fit_covariance, as_matrix(C), n_samples and int(n_samples))

    def _fit(self, call: Callable[..., Any], matrix: Matrix, n_samples: int | None) -> Self:
        keep, seed = components_to_keep(self.n_components), seed_from(self.random_state)
        choose("whiten", self.whiten, YES_OR_NO)
        options = (
            keep if isinstance(keep, int) else None,
            keep if isinstance(keep, float) else None,
            choose("center", self.center, _CENTERS),
            choose("scale", self.scale, _SCALES),
            choose("missing", self.missing, _IMPUTES),
            choose("svd_solver", self.svd_solver, _ROUTES),
            seed,
        )
        model = Model._make((*self._run(call, matrix.native, options), n_samples))
        if isinstance(keep, float | str):
            model = model.truncated(keep, seed)
        self._fitted = (model, matrix.labels)
        return self

    def truncate(self, n_components: int | float | str) -> Self:
        """A copy with the leading components that a count, share or rule asks for. No refit."""
        keep = components_to_keep(n_components) or self.n_components_
        shorter = copy.copy(self).set_params(n_components=n_components)
        shorter._fitted = (
            self._model.truncated(keep, seed_from(self.random_state)),
            self.column_labels_,
        )
        return shorter

    def transform(self, X: Any) -> Any:
        """The scores of rows. A frame's columns are matched by name."""
        return self._as_output(self._scores(self._matched(X), self.whiten), X)

    def _scores(self, matrix: Matrix, whiten: bool) -> NDArray[Any]:
        return self._run(_fastpca.transform, matrix.native, self._model.projection, bool(whiten))

    def inverse_transform(self, X: Any) -> NDArray[Any]:
        """The rows that these scores stand for, in the raw columns' units."""
        projection, whiten = self._model.projection, bool(self.whiten)
        return self._run(_fastpca.inverse_transform, as_matrix(X).native, projection, whiten)

    def row_errors(self, X: Any) -> Floats:
        """Each row's squared distance from the components' span, after centring and scaling."""
        return self._errors(self._matched(X))[0]

    def reconstruction_error(self, X: Any) -> float:
        """The rows' squared projection error as a share of their total variation."""
        errors, total = self._errors(self._matched(X))
        return float(errors.sum()) / total if total else 0.0

    def _errors(self, matrix: Matrix) -> tuple[Floats, float]:
        return self._run(_fastpca.row_errors, matrix.native, self._model.projection)

    def score_samples(self, X: Any) -> Floats:
        """Each row's log-likelihood under probabilistic PCA."""
        matrix = self._matched(X)
        scores, errors = self._scores(matrix, whiten=False), self._errors(matrix)[0]
        return likelihood.log_likelihoods(self._model, scores, errors)

    def score(self, X: Any, y: Any = None) -> float:
        """The rows' mean log-likelihood."""
        return float(self.score_samples(X).mean())

    def get_covariance(self) -> Floats:
        """The covariance of the raw columns under probabilistic PCA."""
        return likelihood.covariance(self._model)

    def get_precision(self) -> Floats:
        """The inverse of `get_covariance()`."""
        return likelihood.precision(self._model)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "mean"
        return tags

    @property
    def components_(self) -> Floats:
        """Unit eigenvectors, one to a row. Assign to it to flip or rotate them."""
        return self._model.components

    @components_.setter
    def components_(self, components: Any) -> None:
        replacement = np.array(components, np.float64, order="C")
        if replacement.shape != self.components_.shape:
            raise ValueError(f"components_ must keep the shape {self.components_.shape}")
        self._fitted = (self._model._replace(components=replacement), self.column_labels_)

    @property
    def explained_variance_(self) -> Floats:
        return self._model.variances

    @property
    def explained_variance_ratio_(self) -> Floats:
        return self._model.variances / (self._model.total_variance or 1.0)

    @property
    def singular_values_(self) -> Floats:
        if self._model.n_samples is None:
            raise AttributeError("singular_values_ needs fit_covariance(C, n_samples)")
        return np.sqrt(self._model.variances) * math.sqrt(self._model.n_samples - 1)

    @property
    def loadings_(self) -> Floats:
        """The correlation of each variable (row) with each component (column)."""
        return self._model.loadings

    @property
    def communalities_(self) -> Floats:
        """The share of each variable's variance that the components keep."""
        communalities: Floats = np.square(self._model.loadings).sum(axis=1)
        return communalities

    @property
    def mean_(self) -> Floats:
        return self._model.mean

    @property
    def scale_(self) -> Floats:
        return self._model.scale

    @property
    def column_variance_(self) -> Floats:
        """Of each column after centring and scaling; exactly 0 for a constant one."""
        return self._model.column_variances

    @property
    def total_variance_(self) -> float:
        return self._model.total_variance

    @property
    def noise_variance_(self) -> float:
        """The mean variance of the components that were not kept."""
        return likelihood.noise_variance(self._model)

    @property
    def solver_(self) -> str:
        return self._model.solver

    @property
    def n_samples_(self) -> int | None:
        return self._model.n_samples

    @property
    def n_components_(self) -> int:
        return len(self._model.variances)

    @property
    def n_features_in_(self) -> int:
        return len(self._model.mean)
