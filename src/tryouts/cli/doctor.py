import click

import tryouts

from . import _options


@click.command("doctor")
@_options.as_json
def command(as_json: bool) -> None:
    """Show what is installed, what is missing, and which of this machine's models should fit in memory."""
    from ..report.doctor import show_checkup
    from ..report.export import json_line

    if as_json:
        click.echo(json_line(tryouts.doctor()), nl=False)
    else:
        show_checkup(tryouts.doctor())
