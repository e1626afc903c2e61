"""Write lines and tables as HTML, in which all text stays text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from html import escape

from ...util.escaping import for_terminal

collected: ContextVar[list[str] | None] = ContextVar("html", default=None)


@contextmanager
def collecting() -> Iterator[list[str]]:
    """Have the views add HTML to the yielded list during the block, and print nothing."""
    token = collected.set(parts := list[str]())
    try:
        yield parts
    finally:
        collected.reset(token)


def html_line(text: str, *, bold: bool = False) -> str:
    line = _element("div", text.rstrip("\n") or " ")
    return f"<b>{line}</b>" if bold else line


def html_table(headings: Sequence[str], rows: Iterable[Sequence[object]], numeric: Sequence[str] = ()) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        sides = ("right" if heading in numeric else "left" for heading in headings)
        return f"<tr>{''.join(_element(tag, str(cell), side) for cell, side in zip(cells, sides, strict=True))}</tr>"

    return (
        f"<table><thead>{line('th', headings)}</thead><tbody>{''.join(line('td', row) for row in rows)}</tbody></table>"
    )


def _element(tag: str, text: str, side: str = "left") -> str:
    return f'<{tag} style="white-space:pre-wrap;text-align:{side}">{escape(for_terminal(text))}</{tag}>'
