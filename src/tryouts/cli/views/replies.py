"""Replies for the user to read: those that failed, and those to grade in `tryouts review`."""

import textwrap
from typing import TYPE_CHECKING

from ...records import Row
from ...util.escaping import percent
from ...util.text import without_middle
from .terminal import say, show_field

if TYPE_CHECKING:
    from ...analysis.review import Blind, Review

_MAX_CHARACTERS = 700


def show_failure(row: Row, *, whole: bool = False) -> None:
    score = "not scored" if row.score is None else percent(row.score)
    repeat = f", repeat {row.repeat}" if row.repeat else ""
    say(f"{row.candidate} on {row.task}, case {row.case}{repeat}: {row.status}, {score}", "bold")
    fields = {
        "Earlier": "\n".join(f"[{message.role}] {message.text_and_calls}" for message in row.history),
        "Result" if row.prompt_role == "tool" else "Prompt": row.prompt,
        "Images": "\n".join(row.all_images),
        "Reasoning": row.reasoning if whole else "",
        "Reply": row.reply or ("" if row.tool_calls else "(none)"),
        "Calls": "\n".join(map(str, row.tool_calls)),
        "Logged" if row.logged else "Expected": row.expected or "",
        "Reason": f"{row.failure}: {row.reason}" if row.failure else row.reason,
    }
    for label, text in fields.items():
        show_field(label, text if whole else without_middle(text, _MAX_CHARACTERS))
    say()


def show_blind(blind: "Blind") -> None:
    """Print a reply for the user to grade, without the name of its candidate."""
    say(f"\n── {blind.number} of {blind.total} " + "─" * 40, "bold")
    for heading, text in blind.texts.items():
        say(f"{heading}:", "bold")
        say(textwrap.indent(text, "  │ ", lambda _: True))  # so that a reply cannot imitate a heading


def show_review(review: "Review") -> None:
    if review.graded or review.left:
        say(f"\nYou graded {review.graded}, and {review.left} are left. `tryouts results` shows the scores.")
    else:
        say("No reply to your own tasks is waiting for a grade. --again shows those that you have graded.")
    for agreement in review.agreements:
        same = agreement.same
        say(
            f"The judge {agreement.judge} agreed with you on {percent(same.mean)} of {agreement.replies} replies "
            f"(95% interval {100 * same.low:.1f}–{100 * same.high:.1f}; chance gives {percent(agreement.by_chance)}). "
            f"It was kinder on {agreement.kinder} and harsher on {agreement.harsher}."
        )
