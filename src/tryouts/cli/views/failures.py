"""Failed attempts, for reading."""

import textwrap

from ...records import Row
from ...util.escaping import percent
from ...util.text import without_middle
from .terminal import say

_SHORT = 700


def show_failure(row: Row, *, whole: bool = False) -> None:
    score = "not scored" if row.score is None else percent(row.score)
    repeat = f", repeat {row.repeat}" if row.repeat else ""
    say(f"{row.candidate} on {row.task}, case {row.case}{repeat}: {row.status}, {score}", "bold")
    fields = {
        "Earlier": "\n".join(f"[{message.role}] {message.content}" for message in row.history),
        "Prompt": row.prompt,
        "Reasoning": row.reasoning if whole else "",
        "Reply": row.reply or "(none)",
        "Expected": row.expected,
        "Reason": f"{row.failure}: {row.reason}" if row.failure else row.reason,
    }
    for label, text in fields.items():
        if text:
            shown = textwrap.indent(text if whole else without_middle(text, _SHORT), " " * 13)
            say(f"  {label + ':':<11}{shown.lstrip()}")
    say()
