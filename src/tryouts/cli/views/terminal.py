"""Write text, tables and JSON to the terminal, with control characters escaped."""

import re
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...util.escaping import for_terminal, percent
from .markup import collected, html_line, html_table

_GAP = 2  # between the columns of a table


def console(*, stderr: bool = False) -> Console:
    """Return a Rich console that interprets no markup, and wraps lines on a terminal but not in a pipe."""
    stream = sys.stderr if stderr else sys.stdout
    return Console(file=stream, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 400)


def say(text: str = "", style: str = "", *, stderr: bool = False) -> None:
    """Print a line of plain text in a Rich style, such as "bold"."""
    if (parts := collected.get()) is not None:
        parts.append(html_line(text, bold=style == "bold"))
    else:
        console(stderr=stderr).print(Text(for_terminal(text), style), soft_wrap=True)


def show_field(label: str, text: str) -> None:
    """Print an indented label with its text beside it, or nothing if the text is empty."""
    if text:
        say(f"  {label + ':':<11}{textwrap.indent(text, ' ' * 13).lstrip()}")


def show_commands(commands: Mapping[str, str]) -> None:
    """Print what each command is for, and under that the command, alone on its line so that it can be pasted."""
    for purpose, command in commands.items():
        say(f"{purpose}\n  {command}")


def printing_to_stderr() -> AbstractContextManager[object]:
    """Send what a user's task or function prints to standard error, so that it cannot spoil JSON or CSV output."""
    return redirect_stdout(sys.stderr)


def show_json(record: object) -> None:
    from ...exchange.export import json_line

    print(json_line(record), end="", flush=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]], numeric: Sequence[str] = ()) -> None:
    """Print a table. The columns whose headings are in `numeric` are aligned to the right, and never wrapped.

    A row may leave out its last cells.
    """
    rows = [[*row, *[""] * (len(headings) - len(row))] for row in rows]
    if (parts := collected.get()) is not None:
        parts.append(html_table(headings, rows, numeric))
        return
    head, *body = ([_as_text(cell) for cell in row] for row in (headings, *rows))
    are_numeric, output = [heading in numeric for heading in headings], console()
    columns = list(zip(head, *body, strict=True))
    widths = _fit_columns(columns, are_numeric, output.width - _GAP * (len(head) - 1))
    if not widths:
        _show_stacked(head, body, max(1, are_numeric.index(True)) if any(are_numeric) else 1, output.width)
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading, is_numeric, width in zip(head, are_numeric, widths, strict=True):
        table.add_column(heading, justify="right" if is_numeric else "left", max_width=width)
    for row in body:
        table.add_row(*row)
    with output.capture() as drawn:
        output.print(table)
    print(re.sub(r"(?m) +$", "", drawn.get()), end="", flush=True)


def _as_text(cell: str | Text) -> Text:
    return Text(for_terminal(str(cell)), cell.style if isinstance(cell, Text) else "")


def _fit_columns(columns: Sequence[Sequence[Text]], are_numeric: Sequence[bool], room: int) -> list[int] | None:
    """Return widths that fit the room and break no word or figure, or None if there are none."""
    widths, least = [], []
    for (heading, *cells), is_numeric in zip(columns, are_numeric, strict=True):
        widths.append(max(cell.cell_len for cell in (heading, *cells)))
        words = [word for cell in cells for word in ([cell.plain] if is_numeric else cell.plain.split())]
        least.append(max(map(cell_len, [*heading.plain.split(), *words]), default=0))
    if sum(least) > room:
        return None
    for _ in range(sum(widths) - room):
        widths[max(range(len(widths)), key=lambda n: widths[n] - least[n])] -= 1
    return widths


def _show_stacked(head: Sequence[Text], body: Iterable[Sequence[Text]], names: int, width: int) -> None:
    """Print a table that is too wide: for each row, its first `names` cells as a title, and the rest under that."""
    for row in body:
        say("  ".join(cell.plain for cell in row[:names]), "bold")
        facts = [f"{heading}: {cell}" for heading, cell in zip(head, row, strict=True)][names:]
        line = ""
        for fact in (fact for fact in facts if not fact.endswith((": ", ": –"))):
            if line and cell_len(f"{line}  {fact}") > width:
                say(line)
                line = ""
            line += f"  {fact}"
        say(line)


def percent_or_dash(share: float | None) -> str:
    return "–" if share is None else percent(share)


def abbreviate_home(path: str) -> str:
    home = f"{Path.home()}/"
    return f"~/{path.removeprefix(home)}" if path.startswith(home) else path
