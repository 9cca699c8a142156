"""The look shared by every plot, and how users' text is kept as text in one."""

from collections.abc import Hashable
from typing import Any

from fastpca.stats.wording import label_text

# A plotly figure as plain data. The report embeds it, and `Plots` wraps it in a Figure.
Spec = dict[str, Any]

INK, MUTED, FAINT, GRID = "#1f2933", "#5b6773", "#b4bec8", "#e9edf1"
BLUE, RED = "#0072b2", "#c44e00"
# Okabe and Ito's colours, which stay apart for colour-blind readers; shapes say the same again.
PALETTE = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#8c7a00")
SYMBOLS = ("circle", "square", "diamond", "cross", "x")  # those that 3D plots have too
# Light enough at both ends for dark figures to be read on it.
DIVERGING = [[0, "#e8861a"], [0.25, "#f9d3a3"], [0.5, "#fafafa"], [0.75, "#b5d7ec"], [1, "#4b9fd5"]]
FONT_SIZE = 12

_AXIS = {
    "automargin": True,
    "gridcolor": GRID,
    "zerolinecolor": FAINT,
    "tickfont": {"color": MUTED},
    "title": {"standoff": 8, "font": {"size": 13}},
    "exponentformat": "power",
    "minexponent": 5,
}
TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": FONT_SIZE, "color": INK},
        "colorway": PALETTE,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 50, "r": 12, "t": 30, "b": 44},
        "hovermode": "closest",
        "hoverlabel": {
            "bgcolor": "white",
            "bordercolor": FAINT,
            "font": {"color": INK},
            "align": "left",
        },
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.01,
            "yanchor": "bottom",
            "itemsizing": "constant",
        },
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}

# plotly reads tags, $...$ as TeX and %{...} as a field, and decodes these entities.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "&#36;", "%": "&#37;"})


def plain(label: Hashable, width: int = 80) -> str:
    """A label that plotly shows as it is, shortened to `width` characters."""
    return shorten(label_text(label), width).translate(_ENTITIES)


def shorten(text: str, width: int) -> str:
    """Cut from the middle, since long names often differ only at the end."""
    if len(text) <= width:
        return text
    tail = width // 3
    return f"{text[: width - tail - 1]}…{text[-tail:]}"


def titled(text: str, **axis: Any) -> Spec:
    return {"title": {"text": text}, **axis}


def named_ticks(names: list[str]) -> Spec:
    """An axis of positions that bear names, so that 2020 is no number and twins do not merge."""
    ticks = {"tickmode": "array", "tickvals": list(range(len(names))), "ticktext": names}
    return {
        **ticks,
        "ticks": "",
        "ticklabelstandoff": 5,
        "zeroline": False,
        "fixedrange": True,
        "tickfont": {"color": INK},
    }


def curve(x: Any, y: Any, colour: str, dash: str = "solid", **trace: Any) -> Spec:
    """A line that only guides the eye."""
    return {
        "type": "scatter",
        "mode": "lines",
        "x": x,
        "y": y,
        "line": {"color": colour, "width": 1.2, "dash": dash},
        "hoverinfo": "skip",
        "showlegend": False,
        **trace,
    }
