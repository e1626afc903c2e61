from typing import Any

import click

import tryouts

from .. import options, views


@click.command("results")
@options.stored_results
@options.as_json
def command(as_json: bool, **selection: Any) -> None:
    """Show the scores in the store."""
    summaries = tryouts.summaries(**selection)
    if as_json:
        views.show_json(summaries)
    else:
        views.show_summaries(summaries)
