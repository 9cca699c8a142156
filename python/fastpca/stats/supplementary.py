"""Columns that took no part in the fit, related to the components afterwards."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fastpca.estimators.pca import PCA
from fastpca.stats.dataset import Dataset
from fastpca.stats.frames import Floats, as_matrix, column_kinds, find_gaps, ratio

# A numeric group with more values than this is a measurement, not a code for categories.
MAX_CODES = 12


class Supplementary:
    """Correlations for numbers and dates; centroids and eta-squared for categories.

    Each column is related over the rows in which it has a value. `group` is one of the columns.
    """

    def __init__(self, data: Dataset, model: PCA, scores: pd.DataFrame) -> None:
        self._data, self._model, self._scores = data, model, scores
        self.numbers: dict[Hashable, Floats] = {}
        self.categories: dict[Hashable, pd.Categorical[Any]] = {}
        frame = data.supplementary
        for (name, column), kind in zip(frame.items(), column_kinds(frame), strict=True):
            is_group = data.group is not None and name == data.group.name
            is_code = (is_group and column.nunique() <= MAX_CODES) or column.dtype.kind == "b"
            if is_code or kind not in ("numbers", "dates"):
                self.categories[name] = pd.Categorical(column).remove_unused_categories()
            else:
                self.numbers[name] = _as_numbers(column, kind)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """Numeric columns by components."""
        rows = []
        for values in self.numbers.values():
            present = ~np.isnan(values)
            scores, squares = self._centred_scores(present)
            # Shifting by the first value makes a constant column exactly 0.
            centred = _centred(values[present] - values[present][:1])
            rows.append(ratio(centred @ scores, np.sqrt(squares) * np.linalg.norm(centred)))
        return self._by_column(rows, list(self.numbers))

    @cached_property
    def counts(self) -> "pd.Series[int]":
        """The rows in each category, indexed by column and category."""
        counts = [
            (name, category, count)
            for name, column in self.categories.items()
            for category, count in column.value_counts().items()
        ]
        table = pd.DataFrame(counts, columns=["column", "category", "rows"], dtype=object)
        return table.set_index(["column", "category"])["rows"].astype(int)

    @cached_property
    def centroids(self) -> pd.DataFrame:
        """The mean scores of each category."""
        scores = self._scores.to_numpy()
        means = [_category_means(scores, column) for column in self.categories.values()]
        stacked = np.concatenate([np.empty((0, scores.shape[1])), *means])
        return pd.DataFrame(stacked, index=self.counts.index, columns=self._scores.columns)

    @cached_property
    def eta_squared(self) -> pd.DataFrame:
        """The share of each component's variance that lies between a column's categories."""
        rows = []
        for column in self.categories.values():
            present = column.codes >= 0
            scores, squares = self._centred_scores(present)
            between = (
                np.bincount(column.codes[present]) @ _category_means(scores, column[present]) ** 2
            )
            rows.append(ratio(between, squares))
        return self._by_column(rows, list(self.categories))

    @cached_property
    def v_test(self) -> pd.DataFrame:
        """Each centroid in standard errors of the mean of as many rows drawn at random."""
        n, counts = len(self._scores), self.counts.to_numpy()
        variances = np.outer((n - counts) / (n * counts), self._model.explained_variance_)
        return self._by_category(ratio(self.centroids.to_numpy(), np.sqrt(variances)))

    @cached_property
    def cos2(self) -> pd.DataFrame:
        """The share of each centroid's squared distance from the centre that a component shows."""
        deviations = np.nan_to_num(
            (self._data.values - self._model.mean_) / self._model.scale_, copy=False
        )
        centres = [_category_means(deviations, column) for column in self.categories.values()]
        distances = np.concatenate([[], *((centre**2).sum(axis=1) for centre in centres)])
        return self._by_category(ratio(self.centroids.to_numpy() ** 2, distances[:, np.newaxis]))

    def _centred_scores(self, rows: Any) -> tuple[Floats, Floats]:
        scores = self._scores.to_numpy()
        if not rows.all():
            scores = _centred(scores[rows])
        squares = np.einsum("ij,ij->j", scores, scores, dtype=np.float64)
        return scores, np.where(self._model.explained_variance_ > 0, squares, 0)

    def _by_column(self, rows: list[Floats], names: list[Hashable]) -> pd.DataFrame:
        return pd.DataFrame(rows, index=names, columns=self._scores.columns, dtype=np.float64)

    def _by_category(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, index=self.counts.index, columns=self._scores.columns)


def _as_numbers(column: "pd.Series[Any]", kind: str) -> Floats:
    if kind == "dates":
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        times = column if column.dtype.kind == "m" else pd.to_datetime(column, utc=True)
        column = (times - times.min()).dt.total_seconds()
    frame = column.to_frame()
    values = as_matrix(frame).astype(np.float64)
    find_gaps(values, frame.index, frame.columns, allowed=True)
    return values[:, 0]


def _centred(values: Floats) -> Floats:
    centred: Floats = values - values.sum(axis=0) / max(len(values), 1)
    return centred


def _category_means(values: Floats, column: "pd.Categorical[Any]") -> Floats:
    means = pd.DataFrame(values, copy=False).groupby(pd.Series(column), observed=True).mean()
    return means.to_numpy(dtype=np.float64)
