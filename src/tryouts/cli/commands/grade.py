"""The commands that grade replies without running a model."""

import sys
from typing import Any

import click

import tryouts

from .. import completers, options, views
from ..help import command


@command("regrade", "regrade --tasks questions.csv")
@options.stored_tasks
@options.store
@options.sandbox
def regrade_command(**arguments: Any) -> None:
    """Grade the stored replies again, without running a model.

    Use it after you correct a task's expected answers or its checks.
    """
    summaries = tryouts.regrade(progress=tryouts.TerminalProgress(), **arguments)
    views.show_summaries(summaries)
    sys.exit(1 if any("error" in summary.statuses and not summary.provenance for summary in summaries) else 0)


@command("review", "review --limit 30")
@options.stored_results
@options.limit("Grade a random sample of N replies.")
@click.option("--again", is_flag=True, help="Also show the replies that you have graded.")
@click.option("--disagreements", is_flag=True, help="Only unsure replies, and those that lost against a log.")
def review_command(**arguments: Any) -> None:
    """Grade replies yourself, and see how often the judge agreed.

    The replies come shuffled, without their candidates' names. A CANDIDATE is a name from `tryouts results`; with none,
    it takes all.
    """

    def ask_for_grade(blind: "tryouts.Blind") -> Any:
        views.show_blind(blind)
        answers = {key: word for word in (*blind.answers, "skip", "quit") for key in (word[0], word)}
        lead = "Which is right? " if "both" in answers else ""
        offer = "".join(f"[{word[0]}]{word[1:]}, " for word in blind.answers)
        try:
            choice = click.Choice(list(answers), case_sensitive=False)
            return answers[click.prompt(f"{lead}{offer}[s]kip or [q]uit", type=choice, show_choices=False)]
        except click.Abort:  # Ctrl-C, or the end of the input
            return "quit"

    views.show_review(tryouts.review(ask_for_grade, **arguments))


@command("score", "score questions.csv replies.jsonl --name hosted", leads_with="--name --format")
@click.argument("task", shell_complete=completers.tasks)
@click.argument("replies", type=options.PATH, metavar="REPLIES")
@click.option("--name", metavar="NAME", help="Store the replies as those of a candidate of this name.")
@options.store
@options.row_format
@options.prompts
@options.task_loading
def score_command(task: str, replies: str, format: Any, **arguments: Any) -> None:
    """Grade replies that were made elsewhere.

    TASK is as for `run --tasks`. REPLIES is a file of JSON Lines. Each line has "reply", and "case" or else "prompt",
    and may have "tool_calls". It prints rows as `tryouts export` does.
    """
    with views.printing_to_stderr():
        rows = tryouts.score(task, replies, **arguments)
    tryouts.export(rows, sys.stdout, format)
    sys.exit(1 if any(row.status == "error" for row in rows) else 0)
