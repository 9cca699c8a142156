"""One small table, and the ways to spell it that the tests share."""

import numpy as np
import pandas as pd

NAMES = ["length", "offset", "mass"]
LABELS = [f"S{row:02}" for row in range(1, 13)]
VALUES = (np.random.default_rng(0).normal(size=(12, 3)) * [9, 1, 900] + [50, 0, 3000]).round(2)
FRAME = pd.DataFrame(VALUES, pd.Index(LABELS, name="id"), NAMES)

HEADER = "id,length,offset,mass\n"
BODY = FRAME.to_csv(header=False, lineterminator="\n")
CLEAN = HEADER + BODY
NUMBERS = FRAME.to_csv(header=False, index=False, lineterminator="\n")


def with_cell(text, row=3, column="offset"):
    """The clean table with one cell replaced. The row is on line `row + 2`."""
    frame = FRAME.astype(object)
    frame.loc[LABELS[row], column] = text
    return frame.to_csv()


def spelled(spell, sep=","):
    return FRAME.map(spell).to_csv(sep=sep)


def assert_is_the_table(frame, names=NAMES, labels=LABELS):
    assert list(frame.columns) == list(names)
    assert list(frame.index) == list(labels)
    assert frame.to_numpy().tolist() == VALUES.tolist()


def notes(frame):
    return " ".join(frame.attrs["notes"])
