"""The command that sizes models before they are downloaded."""

import sys
from typing import Any

import click

import tryouts

from .. import completers, options, views


@click.command("fit")
@click.argument("models", nargs=-1, metavar="[MODEL]...", shell_complete=completers.candidates)
@options.settings_only("context", "slots", "kv_cache", "server_args")
@click.option("--depth", type=options.whole_number(0), default=0, metavar="N", help="The speed after so many tokens.")
@options.hf_token
@options.store
@options.as_json
def fit_command(models: tuple[str, ...], depth: int, store: str, as_json: bool, **given: Any) -> None:
    """Estimate models' memory and speed on this machine, before any download.

    A MODEL is a .gguf file, or hf:org/repo for all its quants. With none, it covers the models that are here and a
    shortlist from the Hub.
    """
    settings = options.pop_settings(given)
    result = tryouts.fit(models, settings=settings, depth=depth, store=store, progress=tryouts.TerminalProgress())
    (views.show_json if as_json else views.show_fit)(result)
    sys.exit(0 if not models or any(model.placement for model in result.models) else 1)
