"""The commands that apply a saved model to new rows: `transform` and `monitor`."""

import math
from dataclasses import replace
from typing import Any

import pandas as pd

import fastpca
from fastpca.cli.console import aligned, say
from fastpca.cli.options import names_among, possible_names
from fastpca.cli.output import STANDARD_OUTPUT, check_output, write_csv
from fastpca.stats.frames import as_matrix, component_names, find_columns, find_gaps
from fastpca.stats.monitor import Monitor
from fastpca.stats.wording import counted, level, listed
from fastpca.tables import read_table
from fastpca.tables.progress import progress_bar
from fastpca.tables.rules.labels import is_made_up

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
        values = as_matrix(rows)
        find_gaps(
            values,
            rows.index,
            rows.columns,
            allowed=getattr(estimator, "missing", "error") != "error",
        )
        scores = estimator.transform(rows if hasattr(estimator, "feature_names_in_") else values)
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
        checks = replace(saved, label=None).check(rows.set_axis(saved.variables, axis=1))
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
    estimator = saved.model if isinstance(saved, Monitor) else saved
    names = (
        saved.variables
        if isinstance(saved, Monitor)
        else list(getattr(estimator, "feature_names_in_", ()))
    )
    by_name = not all(map(is_made_up, names))
    label = (
        [saved.label] if isinstance(saved, Monitor) and saved.label and not reading["label"] else []
    )
    reading["text"] += tuple(label)
    table = read_table(
        data,
        variables=names if by_name else None,
        others=[*possible_names(exclude), *label],
        progress=True,
        **reading,
    )
    source, notes, has_header = (table.attrs[key] for key in ("source", "notes", "has_header"))
    if label and label[0] in table.columns:
        table = table.set_index(label[0])
    passed_over = [name for name in names_among(exclude, table.columns) if name != table.index.name]
    find_columns(table.columns, passed_over, "--exclude")
    offered = table.drop(columns=passed_over)

    if by_name and not has_header:
        raise ValueError(
            f"{source} has no header, and the model finds its columns by name: "
            f"{listed(names, limit=5)}"
        )
    # A header may really say x1, x2, x3.
    if by_name or (has_header and not set(names).isdisjoint(table.columns)):
        rows = offered.iloc[:, find_columns(offered.columns, names, "the model's variables")]
    else:
        rows = offered.select_dtypes("number")
        if rows.shape[1] != estimator.n_features_in_:
            raise ValueError(
                f"{source} has {counted(rows.shape[1], 'numeric column')}, and the model, "
                f"which has no names to match them by, has {estimator.n_features_in_:,}"
                + "; name the others with --exclude"
                * (rows.shape[1] > estimator.n_features_in_)
            )
        notes.append("The model's columns have no names, so they were matched by position.")
    unused = table.columns.difference(rows.columns, sort=False).tolist()
    if unused:
        notes.append(f"Left out (not in the model): {listed(unused)}.")
    if gaps := int(rows.isna().to_numpy().sum()):
        notes.append(f"Filled with the model's means: {counted(gaps, 'missing cell')}.")
    return rows, {"source": source, "n_rows": len(rows), "columns_left_out": unused, "notes": notes}
