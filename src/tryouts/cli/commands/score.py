import sys
from typing import Any

import click

import tryouts

from .. import options as _options
from .. import shell_completion as _completion


@click.command("score")
@click.argument("task", metavar="T", shell_complete=_completion.tasks)
@click.argument("replies", type=_options.PATH, metavar="REPLIES.jsonl")
@_options.row_format
@_options.seed
@_options.tasks_dir
@_options.no_sandbox
def command(task: str, replies: str, format: Any, **options: Any) -> None:
    """Grade replies that were made elsewhere.

    Each row has "case" and "reply", and may have "tool_calls". Prints rows as `export` does.
    """
    rows = tryouts.score(task, replies, **options)
    tryouts.export(rows, sys.stdout, format)
    sys.exit(1 if any(row.status == "error" for row in rows) else 0)
