"""Labels beside points, placed so that they do not cover one another."""

import unicodedata
from collections.abc import Hashable, Iterable

import numpy as np

from fastpca.report.theme import FONT_SIZE, INK, Spec, plain, shorten
from fastpca.stats.frames import Floats
from fastpca.stats.wording import label_text

_WIDTH = 22  # characters
_GAP = 4  # pixels
_SIDES = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
_POSITIONS = [
    f"{('bottom', 'middle', 'top')[up + 1]} {('left', 'center', 'right')[right + 1]}"
    for right, up in _SIDES
]
_HEADINGS = _SIDES / np.linalg.norm(_SIDES, axis=1, keepdims=True)


def label_trace(
    names: Iterable[Hashable], points: Floats, pixels: Floats, half_width: float = np.inf
) -> Spec:
    """Label the points, the first ones first; one that finds no room is left to the hover.

    `pixels` are the points' offsets from the middle of a plot of the usual size, in which
    labels face outwards and stay within `half_width`.
    """
    # What is taken, as centres and half sizes: at first, the points themselves.
    boxes = np.column_stack([pixels, np.ones_like(pixels)])
    shown, texts, positions = [], [], []
    for number, (name, point) in enumerate(zip(names, pixels, strict=True)):
        half = np.array([_text_width(shorten(label_text(name), _WIDTH)) + 6, FONT_SIZE + 2]) / 2
        centres = point + _SIDES * (half + _GAP)
        hits = np.abs(centres[:, np.newaxis] - boxes[:, :2]) < half + boxes[:, 2:]
        free = ~hits.all(axis=2).any(axis=1) & (np.abs(centres[:, 0]) + half[0] < half_width)
        free &= _HEADINGS @ point >= -0.3 * np.hypot(*point)
        if free.any():
            side = np.where(free, _HEADINGS @ point, -np.inf).argmax()
            boxes = np.vstack([boxes, [*centres[side], *half]])
            shown.append(number)
            texts.append(plain(name, _WIDTH))
            positions.append(_POSITIONS[side])
    return {
        "type": "scatter",
        "mode": "markers+text",
        "marker": {"size": 1.5 * _GAP, "opacity": 0},  # unseen: it only holds the text off
        "name": "labels",
        "x": points[shown, 0],
        "y": points[shown, 1],
        "text": texts,
        "textposition": positions,
        "textfont": {"color": INK, "shadow": "0 0 2px white, 0 0 2px white, 0 0 3px white"},
        "cliponaxis": False,
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _text_width(text: str) -> float:
    return FONT_SIZE * sum(1 if unicodedata.east_asian_width(c) in "WF" else 0.57 for c in text)
