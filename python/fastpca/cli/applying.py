"""The commands that apply a saved model to new rows: `transform` and `monitor`."""

import math
from typing import Any

import pandas as pd

import fastpca
from fastpca.cli.console import aligned, say
from fastpca.cli.options import names_among, possible_names
from fastpca.cli.output import STANDARD_OUTPUT, check_output, write_csv
from fastpca.stats.frames import component_names, find_columns
from fastpca.stats.monitor import Monitor, model_values
from fastpca.stats.wording import counted, level, listed
from fastpca.tables import read_table
from fastpca.tables.progress import progress_bar
from fastpca.tables.rules.labels import is_made_up
from fastpca.tables.wording import quoted_list

_ROWS_SHOWN = 10


def transform(
    model: str, data: str, output: str, reconstruct: bool, as_json: bool, **options: Any
) -> None:
    check_output(output, model, data)
    saved = fastpca.load(model)
    estimator: Any = saved.model if isinstance(saved, Monitor) else saved
    if reconstruct and not hasattr(estimator, "inverse_transform"):
        raise ValueError(
            f"--reconstruct needs a PCA, and {model} holds a {type(estimator).__name__}"
        )
    rows, summary = _new_rows(saved, data, **options)
    with progress_bar("Transforming", counting=False):
        scores = estimator.transform(model_values(rows, estimator))
        if reconstruct:
            result = pd.DataFrame(estimator.inverse_transform(scores), rows.index, rows.columns)
        else:
            result = pd.DataFrame(scores, rows.index, component_names(scores.shape[1]))
    write_csv(result, output)
    what = "rebuilt from" if reconstruct else "of scores on"
    done = f"{counted(len(result), 'row')} {what} {counted(scores.shape[1], 'component')}."
    _finish([done], summary | {"n_components": scores.shape[1]}, output, as_json)


def monitor(model: str, data: str, output: str | None, as_json: bool, **options: Any) -> None:
    if output is not None:
        check_output(output, model, data)
    saved = fastpca.load(model)
    if not isinstance(saved, Monitor):
        raise ValueError(
            f"{model} has no limits; make it with 'fastpca fit' or analyze(...).monitor.save"
        )
    rows, summary = _new_rows(saved, data, **options)
    with progress_bar("Checking", counting=False):
        checks = saved.check(rows.set_axis(saved.variables, axis=1))
    if output is not None:
        write_csv(checks, output)
    flagged = checks.loc[checks["flagged"], ["t2", "spe", "top_variables"]]
    summary |= {
        "confidence": saved.confidence,
        "t2_limit": saved.limits.t2,
        "spe_limit": None if math.isnan(saved.limits.spe) else saved.limits.spe,
        "n_flagged": len(flagged),
        "flagged": flagged.reset_index(names="row").to_dict("records") if as_json else None,
    }
    _finish(_verdict(saved, checks, flagged), summary, output, as_json)


def _verdict(saved: Monitor, checks: pd.DataFrame, flagged: pd.DataFrame) -> list[str]:
    over = [
        f"{(checks[name.lower()] > limit).sum():,} over the {name} limit of {limit:.4g}"
        for name, limit in (("T2", saved.limits.t2), ("SPE", saved.limits.spe))
        if not math.isnan(limit)
    ]
    lines = [
        f"Flagged {len(flagged):,} of {counted(len(checks), 'row')} at the "
        f"{level(saved.confidence)} level: {', '.join(over)}."
    ]
    if len(flagged):
        table = [["row", "T2", "SPE", "top variables"]] + [
            [str(row), f"{t2:.4g}", f"{spe:.4g}", causes]
            for row, t2, spe, causes in flagged.head(_ROWS_SHOWN).itertuples()
        ]
        lines += ["", *aligned(table, "<>><")]
    if len(flagged) > _ROWS_SHOWN:
        lines.append(f"and {len(flagged) - _ROWS_SHOWN:,} more; -o and --json give them all")
    return lines


def _finish(lines: list[str], summary: dict[str, Any], output: str | None, as_json: bool) -> None:
    heading = [
        f"{summary['source']}: {counted(summary['n_rows'], 'row')}",
        *(f"  {note}" for note in summary["notes"]),
        "",
    ]
    piped = output == STANDARD_OUTPUT
    wrote = [] if piped or output is None else [f"Wrote {output}"]
    say(heading + lines + wrote, summary | {"output": output}, as_json=as_json, aside=piped)


def _new_rows(
    saved: Any, data: str, *, exclude: tuple[str, ...], **reading: Any
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The model's variables in its order, with the rows' labels; and how they were read."""
    names, count = _variables(saved)
    others, markers = (saved.others, saved.na) if isinstance(saved, Monitor) else ((), ())
    if isinstance(saved, Monitor) and reading["label"] is None:
        reading |= {"label": saved.label, "require_label": False}
    named = not all(map(is_made_up, names))
    table = read_table(
        data,
        variables=names if named else None,
        others=[*others, *possible_names(exclude)],
        progress=True,
        **reading | {"na": (*markers, *reading["na"])},
    )
    source, notes, has_header = (table.attrs[key] for key in ("source", "notes", "has_header"))
    excluded = [name for name in names_among(exclude, table.columns) if name != table.index.name]
    offered = table.drop(columns=table.columns[find_columns(table.columns, excluded, "--exclude")])

    if markers:
        notes.append(f"As in the fit, {quoted_list(markers)} was read as a missing value.")
    if named and not has_header:
        raise ValueError(
            f"{source} has no header, and the model finds its columns by name: "
            f"{listed(names, limit=5)}"
        )
    # A header may really say x1, x2, x3. Without one, x0 may count the rows, as in the fit.
    if has_header:
        by_name = named or not set(names).isdisjoint(table.columns)
    else:
        by_name = set() < set(names) <= set(offered.columns) <= {*names, *others, "x0"}
    if by_name:
        rows = offered.iloc[:, find_columns(offered.columns, names, "the model's variables")]
    else:
        rows = _by_position(offered, count, source)
        notes.append("The model's columns have no names, so they were matched by position.")
    unused = table.columns.difference(rows.columns, sort=False).tolist()
    if unused:
        notes.append(f"Left out (not in the model): {listed(unused)}.")
    if gaps := int(rows.isna().to_numpy().sum()):
        notes.append(f"Filled with the model's means: {counted(gaps, 'missing cell')}.")
    return rows, {"source": source, "n_rows": len(rows), "columns_left_out": unused, "notes": notes}


def _variables(saved: Any) -> tuple[list[str], int]:
    """The names of a model's columns, if it has any, and their number."""
    if isinstance(saved, Monitor):
        return saved.variables, len(saved.variables)
    # Not feature_names_in_, which omits names that are numbers, such as wavelengths.
    labels, count = saved.column_labels_ or (), saved.n_features_in_
    return [] if labels == tuple(range(count)) else list(map(str, labels)), count


def _by_position(table: pd.DataFrame, count: int, source: str) -> pd.DataFrame:
    numbers = table.select_dtypes("number")
    if numbers.shape[1] != count:
        raise ValueError(
            f"{source} has {counted(numbers.shape[1], 'numeric column')}, and the model, which has "
            f"no names to match them by, has {count:,}"
            + "; name the others with --exclude"
            * (numbers.shape[1] > count)
        )
    return numbers
