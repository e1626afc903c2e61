import sys
from typing import Any

import click

import tryouts

from .. import options as _options


@click.command("regrade")
@_options.stored_tasks
@_options.store
@_options.no_sandbox
def command(**options: Any) -> None:
    """Grade stored attempts again, with no model."""
    from ..views.summaries import show_summaries

    summaries = tryouts.regrade(progress=tryouts.TerminalProgress(), **options)
    show_summaries(summaries)
    sys.exit(1 if any("error" in each.statuses and not each.provenance for each in summaries) else 0)
