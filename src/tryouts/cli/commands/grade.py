"""The commands that grade replies without running a model."""

import sys
from typing import Any

import click

import tryouts

from .. import completers, options, views


@click.command("regrade")
@options.stored_tasks
@options.store
@options.no_sandbox
def regrade_command(**arguments: Any) -> None:
    """Grade stored attempts again, with no model."""
    summaries = tryouts.regrade(progress=tryouts.TerminalProgress(), **arguments)
    views.show_summaries(summaries)
    sys.exit(1 if any("error" in summary.statuses and not summary.provenance for summary in summaries) else 0)


_KEYS = {"g": "good", "p": "partial", "b": "bad", "s": "skip", "q": "quit"}


@click.command("review")
@options.stored_results
@click.option("--limit", type=options.COUNT, metavar="N", help="Grade a random sample of N replies.")
@click.option("--again", is_flag=True, help="Also show the replies that you have graded.")
def review_command(**arguments: Any) -> None:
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


@click.command("score")
@click.argument("task", metavar="T", shell_complete=completers.tasks)
@click.argument("replies", type=options.PATH, metavar="REPLIES.jsonl")
@options.row_format
@options.task_loading
def score_command(task: str, replies: str, format: Any, **arguments: Any) -> None:
    """Grade replies that were made elsewhere.

    Each row has "case" and "reply", and may have "tool_calls". Prints rows as `export` does.
    """
    rows = tryouts.score(task, replies, **arguments)
    tryouts.export(rows, sys.stdout, format)
    sys.exit(1 if any(row.status == "error" for row in rows) else 0)
