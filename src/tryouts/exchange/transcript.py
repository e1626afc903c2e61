"""Attempts as Markdown, for reading from top to bottom."""

from ..records import Row
from ..util.escaping import markdown_code, percent


def transcript(row: Row) -> str:
    score = "not scored" if row.score is None else percent(row.score)
    repeat = f", repeat {row.repeat}" if row.repeat else ""
    title = " ".join(f"{row.candidate or 'Replies'} on {row.task}, case {row.case}{repeat}".split())
    texts = [
        *((message.role.capitalize(), message.content) for message in row.history),
        ("User", row.prompt),
        ("Reasoning", row.reasoning),
        ("Reply", row.reply or "(none)"),
        ("Expected", row.expected),
        ("Reason", row.reason),
        ("Tags and marks", ", ".join((*row.tags, *row.marks))),
    ]
    heading = f"## {markdown_code(title, inline=True)}: {row.status}, {score}\n\n"
    return heading + "".join(f"{label}:\n{markdown_code(text)}\n\n" for label, text in texts if text)
