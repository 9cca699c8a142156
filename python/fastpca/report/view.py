"""The part of an analysis that plots show: some components, and some rows in their groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fastpca.report.theme import BLUE, FAINT, PALETTE, SYMBOLS, plain
from fastpca.stats.frames import Floats, Positions, largest
from fastpca.stats.results import Results
from fastpca.stats.wording import label_text, percent

MAX_POINTS = 5000
MAX_VARIABLES = 1000
MAX_AXES = 8
MAX_GROUPS = 12
_WORST = 250  # kept in a sample, for each of T2 and SPE
_FROM_EACH_GROUP = 20


@dataclass(frozen=True)
class Group:
    """Rows drawn alike. The mean and covariance of the scores are those of all its rows."""

    name: str
    colour: str
    symbol: str
    shown: Positions  # within the rows that are plotted
    hover: tuple[str, ...]
    moments: tuple[Floats, Floats] | None


class View:
    """The first `n_axes` components, kept or not: one kept component still makes a plane."""

    def __init__(self, results: Results, at_least: int = 3) -> None:
        self.results = results
        self.n_axes = min(results.rank, max(at_least, min(results.model.n_components_, MAX_AXES)))
        self.model = results.full_model.truncate(self.n_axes)

    def axis_title(self, axis: int) -> str:
        return f"PC{axis + 1} ({percent(self.model.explained_variance_ratio_[axis], 1)})"

    @cached_property
    def flagged(self) -> Positions:
        """The flagged rows, the furthest beyond a limit first."""
        table = self.results.outliers
        positions = np.flatnonzero(table["flagged"].to_numpy())
        statistics = table[["t2", "spe"]].to_numpy()[positions]
        excess = np.fmax(*(statistics / self.results.fitted_monitor.limits).T)
        return positions[largest(excess, len(positions))]

    @cached_property
    def rows(self) -> Positions:
        """The rows plotted: all, or the worst outliers, some of each group and a random sample."""
        n = len(self.results.data.rows)
        if n <= MAX_POINTS:
            return np.arange(n)
        order = np.random.default_rng(0).permutation(n)
        kept = [largest(self.results.outliers[name].to_numpy(), _WORST) for name in ("t2", "spe")]
        codes, names = self._grouping
        kept += [order[codes[order] == code][:_FROM_EACH_GROUP] for code in range(len(names))]
        return np.sort(pd.unique(np.concatenate([*kept, order[:MAX_POINTS]]))[:MAX_POINTS])

    @cached_property
    def sampling_note(self) -> str | None:
        n = len(self.results.data.rows)
        if n == len(self.rows):
            return None
        return f"{len(self.rows):,} of {n:,} rows: the worst outliers and a random sample"

    @cached_property
    def scores(self) -> Floats:
        """The scores of the rows plotted."""
        return np.asarray(self.model.transform(self.results.data.values[self.rows]), np.float64)

    @cached_property
    def row_names(self) -> list[str]:
        """What the rows plotted are called."""
        return row_names(self.results, self.rows)

    @cached_property
    def variables(self) -> tuple[Positions, tuple[str, ...]]:
        """The variables plotted, which are those that these components hold best, with names."""
        positions = largest(self.model.communalities_, MAX_VARIABLES)
        return positions, tuple(map(plain, self.results.data.variables[positions]))

    @cached_property
    def shades(self) -> Floats | None:
        """For the rows plotted, the values of a group that is a measurement or a date."""
        group = self.results.data.group
        values = None if group is None else self.results.supplementary.numbers.get(group.name)
        return None if values is None else values[self.rows]

    @cached_property
    def groups(self) -> list[Group]:
        codes, names = self._grouping
        hover = [plain(name) for name in self.row_names]
        if (column := self.results.data.group) is not None:
            cells = column.iloc[self.rows].astype(object).fillna("(missing)")
            title = plain(column.name)
            hover = [
                f"{row}<br>{title}: {plain(cell)}" for row, cell in zip(hover, cells, strict=True)
            ]
        groups = []
        for code, (name, is_category) in enumerate(names):
            shown, moments = np.flatnonzero(codes[self.rows] == code), None
            if is_category and len(scores := self._all_scores[codes == code]) > 3:
                moments = scores.mean(axis=0), np.atleast_2d(np.cov(scores, rowvar=False))
            colour = PALETTE[code % len(PALETTE)] if is_category else FAINT if code else BLUE
            symbol = SYMBOLS[code % len(SYMBOLS)]
            groups.append(
                Group(name, colour, symbol, shown, tuple(hover[i] for i in shown), moments)
            )
        return groups

    @cached_property
    def _all_scores(self) -> Floats:
        return np.asarray(self.model.transform(self.results.data.values))

    @cached_property
    def _grouping(self) -> tuple[Positions, list[tuple[str, bool]]]:
        """Each row's group; each group's name, and whether it is one category."""
        group, n = self.results.data.group, len(self.results.data.rows)
        column = None if group is None else self.results.supplementary.categories.get(group.name)
        if column is None or not len(column.categories):
            return np.zeros(n, dtype=np.intp), [("rows", False)]
        counts = np.bincount(column.codes[column.codes >= 0])
        own = np.sort(largest(counts, MAX_GROUPS if len(counts) <= MAX_GROUPS else len(PALETTE)))
        names = [(label_text(name), True) for name in column.categories[own]]
        # The last entry serves the code of a missing cell, -1.
        recode = np.full(len(counts) + 1, len(own), dtype=np.intp)
        recode[own] = np.arange(len(own))
        if len(own) < len(counts):
            names.append((f"({len(counts) - len(own):,} others)", False))
        if counts.sum() < n:
            recode[-1] = len(names)
            names.append(("(missing)", False))
        return recode[column.codes], names


def row_names(results: Results, positions: Positions) -> list[str]:
    """Rows' labels; a bare number is called a row, so that it is not taken for a value."""
    rows = results.data.rows
    prefix = "row " if rows.dtype.kind in "iu" else ""
    return [prefix + label_text(label) for label in rows[positions]]
