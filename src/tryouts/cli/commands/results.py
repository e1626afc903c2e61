from typing import Any

import click

import tryouts

from .. import options as _options


@click.command("results")
@_options.stored_results
@_options.as_json
def command(as_json: bool, **selection: Any) -> None:
    """Show the scores in the store."""
    from ...exchange.export import json_line
    from ..views.summaries import show_summaries

    summaries = tryouts.summaries(**selection)
    if as_json:
        click.echo(json_line(summaries), nl=False)
    else:
        show_summaries(summaries)
