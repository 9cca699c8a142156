"""The report's plots as plotly figures."""

from numbers import Integral
from typing import TYPE_CHECKING

from fastpca.report import outlier_plot, score_plots, scree_plot, variable_plots
from fastpca.report.theme import TEMPLATE, Spec
from fastpca.report.view import View
from fastpca.stats.results import Results
from fastpca.stats.wording import counted

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Plots:
    """Each method returns a new figure to show or restyle. Components count from 1."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._view = View(results)

    def scree(self) -> "Figure":
        """Each component's share, the cumulative share, and the k of each rule."""
        return _figure(scree_plot.scree(self._results))

    def loadings(self, rotated: bool = False) -> "Figure":
        """A heat map of the leading variables' loadings."""
        table = self._results.rotated if rotated else self._results.loadings
        if table is None:
            raise ValueError("there are no rotated loadings: they need a rotation and 2 components")
        return _figure(variable_plots.heat_map(table))

    def circle(self, x: int = 1, y: int = 2) -> "Figure":
        """The correlation circle of two components."""
        return _figure(variable_plots.circle(self._view_of(x, y), x - 1, y - 1))

    def scores(self, x: int = 1, y: int = 2, z: int | None = None) -> "Figure":
        """The rows on two components, or on three; if there is only one, along the rows."""
        if z is not None:
            return _figure(score_plots.scores_3d(self._view_of(x, y, z), x - 1, y - 1, z - 1))
        if self._results.rank == 1 and (x, y) == (1, 2):
            return _figure(score_plots.scores_in_order(self._view))
        return _figure(score_plots.scores(self._view_of(x, y), x - 1, y - 1))

    def biplot(self, x: int = 1, y: int = 2) -> "Figure":
        """The rows and the leading variables together."""
        return _figure(score_plots.biplot(self._view_of(x, y), x - 1, y - 1))

    def outliers(self) -> "Figure":
        """T2 against SPE, with their limits."""
        return _figure(outlier_plot.outliers(self._view))

    def _view_of(self, *components: int) -> View:
        rank = self._results.rank
        for number in components:
            if not (isinstance(number, Integral) and 1 <= number <= rank):
                raise ValueError(
                    f"cannot plot component {number!r}: "
                    f"the data has {counted(rank, 'component')}, counted from 1"
                )
        if len(set(components)) < len(components):
            raise ValueError("each axis needs a different component")
        furthest = max(components)
        return self._view if furthest <= self._view.n_axes else View(self._results, furthest)


def _figure(spec: Spec) -> "Figure":
    from plotly.graph_objects import Figure

    return Figure(spec["data"], {**spec["layout"], "template": TEMPLATE})
