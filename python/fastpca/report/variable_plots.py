"""Plots of the variables: the heat map of loadings and the correlation circle."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from fastpca.report.labels import label_trace
from fastpca.report.theme import (
    BLUE,
    DIVERGING,
    FAINT,
    INK,
    RED,
    Spec,
    curve,
    named_ticks,
    plain,
    titled,
)
from fastpca.report.view import View
from fastpca.stats.frames import Floats, Positions, largest

MAX_COMPONENTS = 10
HEAT_MAP_VARIABLES = 30
CIRCLE_VARIABLES = 25
_CANDIDATES = 2000
_SECTORS = 24

_TURN = np.linspace(0, 2 * np.pi, 61)
UNIT_CIRCLE = np.array([np.cos(_TURN), np.sin(_TURN)])


def leading_variables(loadings: Floats, count: int) -> Positions:
    """Each component's strongest variable, then each one's second, and so on."""
    return pd.unique(largest(np.abs(loadings.T), count).T.ravel())[:count]


def heat_map(loadings: pd.DataFrame) -> Spec:
    """The leading variables, in blocks by the component on which each loads most."""
    table = loadings.iloc[:, :MAX_COMPONENTS]
    table = table.iloc[leading_variables(table.to_numpy(), HEAT_MAP_VARIABLES)]
    strength = np.abs(table.to_numpy())
    table = table.iloc[np.lexsort((-strength.max(axis=1), strength.argmax(axis=1)))]
    trace = {
        "type": "heatmap",
        "z": table.to_numpy(),
        "zmin": -1,
        "zmax": 1,
        "colorscale": DIVERGING,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "text": [[f"{value:z.2f}" for value in row] for row in table.to_numpy()],
        "texttemplate": "%{text}",
        "textfont": {"color": INK},
        "hovertext": [[f"{plain(name)} on {pc}" for pc in table.columns] for name in table.index],
        "hovertemplate": "%{hovertext}: %{z:.3f}<extra></extra>",
    }
    names = [plain(name, 22) for name in table.index]
    layout = {
        "height": 70 + len(table) * (30 if len(table) <= 15 else 22),
        "margin": {"t": 44, "b": 10, "r": 4},
        "xaxis": {**named_ticks(list(table.columns)), "side": "top", "showgrid": False},
        "yaxis": {**named_ticks(names), "autorange": "reversed", "showgrid": False},
    }
    return {"data": [trace], "layout": layout}


def arrows(names: Sequence[Hashable], loadings: Floats, colour: str, stretch: float = 1) -> Spec:
    """One trace of arrows from the origin, each drawn as its tail, its tip and a gap."""
    path = np.zeros((len(names), 3, 2))
    path[:, 1], path[:, 2] = stretch * loadings, np.nan
    hover = [
        f"{plain(name)}: {x:z.2f}, {y:z.2f}" for name, (x, y) in zip(names, loadings, strict=True)
    ]
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": "variables",
        "x": path[..., 0].ravel(),
        "y": path[..., 1].ravel(),
        "line": {"color": colour, "width": 1.2 if len(names) <= 15 else 0.6},
        "marker": {
            "color": colour,
            "symbol": "arrow",
            "angleref": "previous",
            "size": np.tile([0, 9, 0], len(names)),
            "opacity": 1,
            "line": {"width": 0},
        },
        "hovertext": [text for tip in hover for text in ("", tip, "")],
        "hoverinfo": "text",
        "showlegend": False,
    }


def longest_arrows(view: View, x: int, y: int, count: int) -> tuple[list[Hashable], Floats]:
    """The variables that the plane shows best, and their loadings on it, longest first.

    Where there are too many, only the longest in each direction is drawn: a bundle of
    near copies would hide every other variable.
    """
    loadings = view.model.loadings_[:, [x, y]]
    lengths = np.hypot(*loadings.T)
    top = largest(lengths, _CANDIDATES)
    top = top[lengths[top] > 0]
    if len(top) > count:
        sectors = np.rint(np.arctan2(*loadings[top].T) / (2 * np.pi) * _SECTORS) % _SECTORS
        top = top[np.sort(np.unique(sectors, return_index=True)[1])][:count]
        top = top[lengths[top] > lengths[top[0]] / 3]
    return list(view.results.data.variables[top]), loadings[top]


def _dots(view: View, x: int, y: int) -> Spec:
    positions, hover = view.variables
    return {
        "type": "scatter",
        "mode": "markers",
        "name": "other variables",
        "x": view.model.loadings_[positions, x],
        "y": view.model.loadings_[positions, y],
        "marker": {"color": BLUE, "size": 4, "opacity": 0.3},
        "hovertext": hover,
        "hovertemplate": "%{hovertext}: %{x:.2f}, %{y:.2f}<extra></extra>",
        "showlegend": False,
    }


def circle(view: View, x: int, y: int) -> Spec:
    """Variables by their correlations with two components; supplementary ones are dashed."""
    names, tips = longest_arrows(view, x, y, CIRCLE_VARIABLES)
    traces = [
        curve(UNIT_CIRCLE[0], UNIT_CIRCLE[1], FAINT, name="circle"),
        arrows(names, tips, BLUE),
    ]
    if len(view.model.loadings_) > CIRCLE_VARIABLES:
        traces.insert(1, _dots(view, x, y))
    extra = view.results.supplementary.correlations.iloc[:CIRCLE_VARIABLES]
    if len(extra) and max(x, y) < extra.shape[1]:
        extra_tips = extra.to_numpy()[:, [x, y]]
        dashed = arrows(list(extra.index), extra_tips, RED)
        dashed["line"]["dash"] = "dash"
        traces.append(dashed | {"name": "supplementary", "showlegend": True})
        names, tips = [*extra.index, *names], np.vstack([extra_tips, tips])
    traces.append(label_trace(names, tips, 245 * tips, half_width=390))
    ticks = {"tickvals": [-1, -0.5, 0, 0.5, 1]}
    layout = {
        "height": 620,
        "xaxis": titled(view.axis_title(x), range=[-1.2, 1.2], **ticks),
        "yaxis": titled(view.axis_title(y), range=[-1.12, 1.12], scaleanchor="x", **ticks),
    }
    return {"data": traces, "layout": layout}
