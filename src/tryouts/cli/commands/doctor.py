import click

import tryouts

from .. import options as _options


@click.command("doctor")
@click.option("--update", is_flag=True, help="First update the llama.cpp and the Ollama that tryouts installed.")
@_options.as_json
def command(update: bool, as_json: bool) -> None:
    """Show what is installed, what is missing, and which of this machine's models should fit in memory."""
    from ...exchange.export import json_line
    from ..views.doctor import show_checkup

    if update:
        outcomes = [f"{runtime}: {outcome}." for runtime, outcome in tryouts.update_runtimes().items()]
        click.echo("\n".join(outcomes) or "tryouts has installed no runtime, so there is none to update.", err=True)
    if as_json:
        click.echo(json_line(tryouts.doctor()), nl=False)
    else:
        show_checkup(tryouts.doctor())
