"""The command `fit`."""

import sys
from typing import Any

import click

import tryouts

from .. import completers, options, views
from ..candidates import pop_settings, settings_only
from ..help import command


@command("fit", "fit hf:org/repo", "fit model.gguf --context 8192", leads_with="--context --kv-cache --depth")
@click.argument("models", nargs=-1, metavar="[MODEL]...", shell_complete=completers.candidates)
@settings_only("context", "slots", "kv_cache", "server_args")
@click.option(
    "--depth",
    type=options.whole_number(0),
    default=0,
    metavar="N",
    help="Estimate the speed after N tokens of conversation.",
)
@options.hf_token
@options.store
@options.as_json
def fit_command(models: tuple[str, ...], depth: int, store: str, as_json: bool, **given: Any) -> None:
    """Estimate a model's memory and speed here, before any download.

    A MODEL is a .gguf file, or hf:org/repo for all its quants. With none, it covers the models that are here and a
    shortlist from the Hub.
    """
    settings = pop_settings(given)
    result = tryouts.fit(models, settings=settings, depth=depth, store=store, progress=tryouts.TerminalProgress())
    (views.show_json if as_json else views.show_fit)(result)
    sys.exit(0 if not models or any(model.placement for model in result.models) else 1)
