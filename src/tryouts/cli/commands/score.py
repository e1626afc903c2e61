import sys
from typing import Any

import click

import tryouts

from .. import completers, options


@click.command("score")
@click.argument("task", metavar="T", shell_complete=completers.tasks)
@click.argument("replies", type=options.PATH, metavar="REPLIES.jsonl")
@options.row_format
@options.task_loading
def command(task: str, replies: str, format: Any, **arguments: Any) -> None:
    """Grade replies that were made elsewhere.

    Each row has "case" and "reply", and may have "tool_calls". Prints rows as `export` does.
    """
    rows = tryouts.score(task, replies, **arguments)
    tryouts.export(rows, sys.stdout, format)
    sys.exit(1 if any(row.status == "error" for row in rows) else 0)
