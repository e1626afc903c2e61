import sys
from typing import Any

import click

import tryouts

from .. import options, views


@click.command("regrade")
@options.stored_tasks
@options.store
@options.no_sandbox
def command(**arguments: Any) -> None:
    """Grade stored attempts again, with no model."""
    summaries = tryouts.regrade(progress=tryouts.TerminalProgress(), **arguments)
    views.show_summaries(summaries)
    sys.exit(1 if any("error" in summary.statuses and not summary.provenance for summary in summaries) else 0)
