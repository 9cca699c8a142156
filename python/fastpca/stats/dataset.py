"""Deciding which rows and columns of a table enter the fit, and keeping the reasons."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastpca.stats.frames import (
    as_frame,
    as_matrix,
    column_kinds,
    find_columns,
    find_gaps,
    has_names,
    require_numbers,
)
from fastpca.stats.options import Options
from fastpca.stats.wording import counted, label_text, listed


@dataclass(frozen=True)
class Origin:
    """The file that `read_table` made the table from."""

    source: str
    path: str
    options: dict[str, Any]  # what `read_table` needs to read it alike
    notes: list[str]
    as_read: bool  # if not, the user held the table meanwhile, and may have changed it


@dataclass(frozen=True)
class Dataset:
    """The numbers to fit, with the labels and the other columns of the same rows."""

    values: NDArray[Any]
    rows: "pd.Index[Any]"
    variables: "pd.Index[Any]"
    named: bool
    group: "pd.Series[Any] | None"
    supplementary: pd.DataFrame
    left_out: dict[str, list[Hashable]]  # columns, by their role or by what they hold
    dropped_rows: "pd.Index[Any]"
    gaps: NDArray[np.int64]  # missing cells in each variable, among the rows used
    origin: Origin | None


def select(table: Any, options: Options, *, as_read: bool = False) -> Dataset:
    """Split a table into the variables of the fit and everything else.

    `as_read` says that the table comes straight from `read_table`, and nobody else holds it.
    """
    frame = as_frame(table)
    origin = _origin(frame.attrs, as_read)
    frame = _with_index_as_columns(frame, options)
    roles = _assign_roles(frame, options)
    used = [position for position, role in enumerate(roles) if role == "numbers"]
    left_out: dict[str, list[Hashable]] = {}
    for name, role in zip(frame.columns, roles, strict=True):
        if role != "numbers":
            left_out.setdefault(role, []).append(name)
    if len(frame) < 2:
        raise ValueError(f"PCA needs at least 2 rows, and the table has {len(frame)}")
    if not used:
        reasons = "; ".join(f"{role}: {listed(names, limit=5)}" for role, names in left_out.items())
        raise ValueError(f"no numeric column is left to analyse ({reasons or 'there is none'})")

    def columns(names: list[Hashable] | None) -> pd.DataFrame:
        return frame.iloc[
            :, list(dict.fromkeys(find_columns(frame.columns, names or [], "")))
        ].copy()

    if options.label is not None:
        frame = frame.set_axis(pd.Index(columns([options.label]).iloc[:, 0]))
    numbers = frame if len(used) == frame.shape[1] else frame.iloc[:, used]
    values = as_matrix(numbers)
    if not as_read:
        # Tables are computed later, and must not see what the user writes to the array meanwhile.
        values = np.copy(values)
    gaps = find_gaps(values, frame.index, numbers.columns, allowed=options.missing != "error")
    dropped_rows = frame.index[:0]
    if options.missing == "drop":
        # A column with no value at all is a constant, not a reason to drop every row.
        incomplete = np.asarray(gaps[:, ~gaps.all(axis=0)].any(axis=1))
        if (n_complete := int(np.count_nonzero(~incomplete))) < 2:
            raise ValueError(
                f"dropping rows with a missing cell leaves {counted(n_complete, 'row')}: "
                "fill them with missing 'mean', or exclude the emptiest columns"
            )
        if incomplete.any():
            dropped_rows = frame.index[incomplete]
            frame, values, gaps = frame[~incomplete], values[~incomplete], gaps[~incomplete]
    group = [] if options.group is None else [options.group]
    return Dataset(
        values=values,
        rows=frame.index,
        variables=numbers.columns,
        named=has_names(table),
        group=columns(group).iloc[:, 0] if group else None,
        supplementary=columns([*group, *(options.supplementary or [])]),
        left_out=left_out,
        dropped_rows=dropped_rows,
        gaps=gaps.sum(axis=0) if gaps.any() else np.zeros(len(used), dtype=np.int64),
        origin=origin,
    )


def _origin(attrs: dict[Hashable, Any], as_read: bool) -> Origin | None:
    if not attrs.keys() >= {"source", "path", "options", "notes", "has_header"}:
        return None  # other libraries write a source or notes there too
    return Origin(
        attrs["source"], attrs["path"], dict(attrs["options"]), list(attrs["notes"]), as_read
    )


def _with_index_as_columns(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Let a role name the index too: a file's label column is read into it."""
    wanted = {label_text(name) for names in options.roles().values() for name in names}
    wanted -= {label_text(name) for name in frame.columns}
    for position, name in enumerate(frame.index.names):
        if name is not None and label_text(name) in wanted:
            frame = frame.copy(deep=False)
            frame[name] = frame.index.get_level_values(position)
    return frame


def _assign_roles(frame: pd.DataFrame, options: Options) -> list[str]:
    """For each column, the role that keeps it out of the fit, or else what it holds."""
    roles: dict[int, str] = {}
    if options.columns is not None:
        chosen = set(find_columns(frame.columns, options.columns, "columns"))
        roles = {
            position: "columns" for position in range(frame.shape[1]) if position not in chosen
        }
    for role, names in options.roles().items():
        if names:
            roles |= dict.fromkeys(find_columns(frame.columns, names, role), role)
    if options.columns is not None:
        require_numbers(frame.iloc[:, sorted(chosen - roles.keys())], "columns")
    return [roles.get(position, kind) for position, kind in enumerate(column_kinds(frame))]
