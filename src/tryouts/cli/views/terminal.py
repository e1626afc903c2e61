"""What every terminal view is built from."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...util.escaping import for_terminal


def console(*, stderr: bool = False) -> Console:
    """Reads no markup in what it prints. Lines are folded for a terminal, but not for a pipe."""
    stream = sys.stderr if stderr else sys.stdout
    return Console(file=stream, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 400)


def say(text: str = "", style: str = "", *, stderr: bool = False) -> None:
    console(stderr=stderr).print(Text(for_terminal(text), style), soft_wrap=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]], numeric: Sequence[str] = ()) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        right = heading in numeric
        table.add_column(
            Text(for_terminal(heading)), justify="right" if right else "left", overflow="fold", no_wrap=right
        )
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(for_terminal(cell)) for cell in row))
    console().print(table)
