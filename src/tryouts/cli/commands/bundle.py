from typing import Any, get_args

import click

import tryouts

from ...records.provenance import Claim
from .. import options as _options


@click.command("bundle")
@_options.stored_results
@click.option(
    "--out",
    default="tryouts-bundle.zip",
    type=_options.PATH,
    metavar="FILE",
    show_default=True,
    help="Where to write it.",
)
@click.option("--own-text", is_flag=True, help="Also put in your own prompts, their replies and your notes.")
@click.option(
    "--claim",
    type=click.Choice(get_args(Claim)),
    default="self-reported",
    show_default=True,
    help="What you say of these results.",
)
@_options.as_json
def command(as_json: bool, **options: Any) -> None:
    """Write results to a file that is safe to share."""
    from ...exchange.export import json_line
    from ..views.exchange import show_bundled

    bundled = tryouts.bundle(**options)
    if as_json:
        click.echo(json_line(bundled), nl=False)
    else:
        show_bundled(bundled)
