"""The scree plot, over the cumulative variance and the k of each rule."""

import numpy as np

from fastpca.report.summary import rule_name
from fastpca.report.theme import BLUE, FAINT, INK, MUTED, RED, Spec, curve, named_ticks, titled
from fastpca.stats.results import Results
from fastpca.stats.wording import level


def scree(results: Results) -> Spec:
    """Three panels on one axis of components, so that the chosen k is one line through all."""
    k, rules = results.model.n_components_, results.rules
    # Minka's k is often near the rank, and would squeeze the elbow out of sight.
    furthest = max(k, *(count for rule, count in rules.items() if rule != "mle"))
    last = max(k, min(results.rank, max(20, round(1.2 * furthest))))
    table = results.variance.iloc[:last]
    numbers, first = np.arange(1, last + 1), min(1, int(rules.min()))
    span = [first - 0.6, last + max(0.6, last / 40)]
    bars = {
        "type": "bar",
        "name": "share",
        "x": numbers,
        "y": table["share"].to_numpy(),
        "customdata": table["eigenvalue"].to_numpy(),
        "marker": {"color": np.where(numbers <= k, BLUE, FAINT).tolist(), "line": {"width": 0}},
        "hovertemplate": "PC%{x}: %{y:.2%}<br>eigenvalue %{customdata:.4g}<extra></extra>",
    }
    cumulative = {
        "type": "scatter",
        "name": "cumulative",
        "mode": "lines+markers" if last <= 40 else "lines",
        "x": numbers,
        "y": table["cumulative"].to_numpy(),
        "yaxis": "y2",
        "line": {"color": BLUE, "width": 2},
        "hovertemplate": "Up to PC%{x}: %{y:.2%}<extra></extra>",
    }
    counts = rules.to_numpy()
    suggestions = {
        "type": "scatter",
        "name": "rules",
        "mode": "markers+text",
        "x": np.minimum(counts, last),
        "y": np.arange(len(counts)),
        "yaxis": "y3",
        "text": [f" {count:,} " for count in counts],
        "textposition": np.where(counts > 0.85 * last, "middle left", "middle right").tolist(),
        "marker": {
            "color": INK,
            "size": 8,
            "symbol": np.where(counts > last, "triangle-right", "circle").tolist(),
        },
        "hoverinfo": "skip",
    }
    traces = [bars, cumulative, suggestions]
    note = {"showarrow": False, "yanchor": "bottom"}
    notes = [{**note, "text": f"{k:,} kept", "x": k, "y": 1, "yref": "paper"}]
    if isinstance(threshold := results.options.n_components, float):
        traces.append(curve(span, [threshold] * 2, RED, "dash", yaxis="y2", name="threshold"))
        side = "left" if k > last / 2 else "right"  # away from where the curve crosses it
        where = {"x": int(side == "right"), "xref": "paper", "xanchor": side}
        where |= {"y": threshold, "yref": "y2", "yanchor": "top"}
        notes.append(
            {**note, **where, "text": f"threshold {level(threshold)}", "font": {"color": RED}}
        )
    kept = {"type": "line", "x0": k, "x1": k, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    layout = {
        "height": 620,
        "showlegend": False,
        "bargap": 0.25 if last <= 60 else 0,
        "xaxis": titled(
            "Component",
            anchor="y3",
            range=span,
            showgrid=False,
            zeroline=False,
            tickangle=0,
            **({"dtick": 1 + (last > 13)} if last <= 24 else {}),
        ),
        "yaxis": titled("Share of variance", domain=[0.63, 1], tickformat="~%"),
        "yaxis2": titled(
            "Cumulative", domain=[0.33, 0.58], tickformat="~%", range=[0, 1.06], dtick=0.25
        ),
        "yaxis3": {
            **named_ticks([rule_name(rule) for rule in rules.index]),
            "domain": [0, 0.29],
            "range": [len(counts) - 0.4, -0.6],
        },
        "shapes": [{**kept, "line": {"color": MUTED, "width": 1, "dash": "dot"}}],
        "annotations": notes,
    }
    return {"data": traces, "layout": layout}
