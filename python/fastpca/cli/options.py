"""The options that several commands share."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import click

from fastpca.estimators.rules import RULES
from fastpca.stats.options import MISSING, ROTATIONS

Command = Callable[..., None]


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _components(
    _context: click.Context, _option: click.Parameter, text: str
) -> int | float | str | None:
    if text.lower() in (*RULES, "all"):
        return None if text.lower() == "all" else text.lower()
    try:
        if text.isdecimal() and int(text) > 0:
            return int(text)
        share = float(text[:-1] + "e-2" if text.endswith("%") else text)
        if 0 < share <= 1:
            return share
    except ValueError:
        pass
    raise click.BadParameter(
        f"{text!r} is not a count from 1, a share up to 1.0, or one of {', '.join(RULES)}, all"
    )


def _columns(name: str, purpose: str) -> Callable[[Command], Command]:
    return click.option(name, metavar="COLS", multiple=True, help=purpose)


json_option = click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")

_label_option = click.option(
    "--label", metavar="COL", help="The column that names the rows.  [default: found]"
)

analysis_options = _together(
    click.option(
        "-k",
        "--n-components",
        metavar="K",
        default="0.85",
        show_default=True,
        callback=_components,
        help=f"Components to keep: a count, a share of the variance, {', '.join(RULES)} or all.",
    ),
    click.option(
        "--scale",
        type=click.Choice(["std", "range", "max", "pareto"]),
        help="What each column is divided by.  [default: std]",
    ),
    click.option("--no-scale", is_flag=True, help="Centre only: for columns that share a unit."),
    click.option(
        "--missing",
        type=click.Choice(MISSING),
        default="mean",
        show_default=True,
        help="Fill a missing cell, drop its row, or stop.",
    ),
    click.option("--group", metavar="COL", help="The column that colours the plots."),
    _label_option,
    _columns("--columns", "The columns to fit, as a,b,c.  [default: all numeric ones]"),
    _columns("--exclude", "Columns to leave out."),
    _columns("--supplementary", "Columns to leave out, then relate to the components."),
    click.option("--rotation", type=click.Choice(ROTATIONS), help="Rotate the loadings."),
    click.option(
        "--confidence",
        metavar="P",
        default=0.99,
        show_default=True,
        help="The level of the T2 and SPE limits.",
    ),
)

new_rows_options = _together(
    _label_option,
    _columns("--exclude", "Columns to pass over, where columns are matched by position."),
)

reading_options = _together(
    click.option("--sheet", metavar="NAME", help="A workbook's sheet, by name or number from 1."),
    click.option("--sep", metavar="CHAR", help="The separator: a character, tab or space."),
    click.option("--encoding", metavar="NAME", help="The encoding, such as utf-8, cp1252 or gbk."),
    click.option("--decimal", metavar="CHAR", help="The decimal mark: '.' or ','."),
    click.option("--thousands", metavar="CHAR", help="The thousands mark: ',' or '.'."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names."),
    click.option(
        "--skip-rows", metavar="LINES", multiple=True, help="Lines to leave out, as 1-3,40."
    ),
    click.option("--pad-rows", is_flag=True, help="Read a short row as missing its last cells."),
    click.option("--keep-totals", is_flag=True, help="Keep a row that looks like totals."),
    click.option(
        "--na", metavar="TEXT", multiple=True, help="A marker of missing values; repeatable."
    ),
    click.option(
        "--text", metavar="COL", multiple=True, help="A column to read as text; repeatable."
    ),
    click.option(
        "--numeric", metavar="COL", multiple=True, help="A column to read as numbers; repeatable."
    ),
)


def possible_names(given: Iterable[str]) -> list[str]:
    """Every name that lists of columns could mean, before the table's names are known."""
    return list(dict.fromkeys([*given, *names_among(given, ())]))


def names_among(given: Iterable[str], known: Collection[Any]) -> list[str]:
    """Split lists of columns at commas, except where the whole is the name of a column."""
    parts = (part for text in given for part in ([text] if text in known else text.split(",")))
    return [part.strip() for part in parts if part.strip()]
