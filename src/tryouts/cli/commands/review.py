from typing import Any

import click

import tryouts

from .. import options, views

_KEYS = {"g": "good", "p": "partial", "b": "bad", "s": "skip", "q": "quit"}


@click.command("review")
@options.stored_results
@click.option("--limit", type=options.COUNT, metavar="N", help="Grade a random sample of N replies.")
@click.option("--again", is_flag=True, help="Also show the replies that you have graded.")
def command(**arguments: Any) -> None:
    """Grade open-ended replies yourself, blind and shuffled, and see how often the judge agreed."""

    def ask_for_grade(blind: "tryouts.Blind") -> Any:
        views.show_blind(blind)
        answers = click.Choice([*_KEYS, *_KEYS.values()], case_sensitive=False)
        try:
            answer = click.prompt("[g]ood, [p]artial, [b]ad, [s]kip or [q]uit", type=answers, show_choices=False)
        except click.Abort:  # Ctrl-C, or the end of the input
            return "quit"
        return _KEYS[answer[0]]

    views.show_review(tryouts.review(ask_for_grade, **arguments))
