"""Replies to review, and what came of it, in the terminal."""

import textwrap

from ...analysis.review import Blind, Review
from ...util.escaping import percent
from .terminal import say


def show_blind(blind: Blind) -> None:
    say(f"\n── {blind.number} of {blind.total} " + "─" * 40, "bold")
    for heading, text in blind.texts.items():
        say(f"{heading}:", "bold")
        say(textwrap.indent(text, "  │ ", lambda _: True))  # so that no reply can pass for a heading of ours


def show_review(review: Review) -> None:
    if review.graded or review.left:
        say(f"\nYou graded {review.graded}, and {review.left} are left. `tryouts results` shows the scores.")
    else:
        say("No open-ended reply of your own tasks is waiting. --again shows those that you have graded.")
    for each in review.agreements:
        say(
            f"The judge {each.judge} agreed with you on {percent(each.same.mean)} of {each.replies} replies "
            f"(95% interval {100 * each.same.low:.1f}–{100 * each.same.high:.1f}; chance gives "
            f"{percent(each.by_chance)}). It was kinder on {each.kinder} and harsher on {each.harsher}."
        )
