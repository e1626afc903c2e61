"""The command `doctor`."""

import click

import tryouts

from .. import options, views
from ..help import command


@command("doctor", "doctor")
@click.option("--update", is_flag=True, help="First update the llama.cpp and the Ollama that tryouts installed.")
@options.as_json
def doctor_command(update: bool, as_json: bool) -> None:
    """Show this machine's runtimes and models, and what it lacks.

    It also says which of the models should fit in memory. It loads none of them.
    """
    if update:
        outcomes = [f"{runtime}: {outcome}." for runtime, outcome in tryouts.update_runtimes().items()]
        views.say("\n".join(outcomes) or "tryouts has installed no runtime, so there is none to update.", stderr=True)
    show = views.show_json if as_json else views.show_checkup
    show(tryouts.doctor())
