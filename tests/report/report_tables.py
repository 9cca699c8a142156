"""Tables that the tests of the report share."""

import numpy as np
import pandas as pd

AWKWARD = [
    "<b>x</b>",
    "</script>",
    "{{7*7}}",
    "$5 to $9",
    "=1+1",
    "%{x} &amp;",
    "<!--",
    "温度",
    "2020",
]


def normal(n, d, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d))


def awkward_table():
    """Awkward text in every place: columns, row labels, groups, the file's name and notes."""
    values = normal(45, 9) + normal(45, 1, seed=1)
    values[1, 1] += 9
    labels = AWKWARD + [f"r{number}" for number in range(36)]
    frame = pd.DataFrame(values, index=labels, columns=AWKWARD).assign(**{"<i>g</i>": AWKWARD * 5})
    frame.attrs = dict.fromkeys(("source", "path"), "<b>x</b></title>.csv")
    frame.attrs |= {"notes": ["Read <b>x</b> {{7*7}}."], "options": {}, "has_header": True}
    return frame
