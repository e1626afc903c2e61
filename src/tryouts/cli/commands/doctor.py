import click

import tryouts

from .. import options, views


@click.command("doctor")
@click.option("--update", is_flag=True, help="First update the llama.cpp and the Ollama that tryouts installed.")
@options.as_json
def command(update: bool, as_json: bool) -> None:
    """Show what is installed, what is missing, and which of this machine's models should fit in memory."""
    if update:
        outcomes = [f"{runtime}: {outcome}." for runtime, outcome in tryouts.update_runtimes().items()]
        click.echo("\n".join(outcomes) or "tryouts has installed no runtime, so there is none to update.", err=True)
    show = views.show_json if as_json else views.show_checkup
    show(tryouts.doctor())
