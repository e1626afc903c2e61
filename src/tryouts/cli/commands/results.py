from typing import Any

import click

import tryouts

from .. import options, views


@click.command("results")
@options.stored_results
@options.as_json
def command(as_json: bool, **selection: Any) -> None:
    """Show the scores in the store."""
    show = views.show_json if as_json else views.show_summaries
    show(tryouts.summaries(**selection))
