"""Attempts as Markdown, for reading from top to bottom."""

import re

from ..records import Row
from .plain import for_terminal
from .terminal import percent


def transcript(row: Row) -> str:
    score = "not scored" if row.score is None else percent(row.score)
    repeat = f", repeat {row.repeat}" if row.repeat else ""
    title = " ".join(f"{row.candidate or 'Replies'} on {row.task}, Case {row.case}{repeat}".split())
    texts = [
        *((message.role.capitalize(), message.content) for message in row.history),
        ("User", row.prompt),
        ("Reasoning", row.reasoning),
        ("Reply", row.reply or "(none)"),
        ("Expected", row.expected),
        ("Reason", row.reason),
        ("Tags and marks", ", ".join((*row.tags, *row.marks))),
    ]
    heading = f"## {_quoted(title, ' ', 1)}: {row.status}, {score}\n\n"
    return heading + "".join(f"{label}:\n" + _quoted(text, "\n", 3) + "\n\n" for label, text in texts if text)


def _quoted(text: str, padding: str, fewest: int) -> str:
    """As code, between more backticks than the text holds in a row, so that nothing in it is read as markup."""
    fence = "`" * max(fewest, 1 + max(map(len, re.findall("`+", text)), default=0))
    return padding.join([fence, for_terminal(text), fence])
