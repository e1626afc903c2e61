"""The command `drift`."""

from typing import Any

import click

import tryouts

from ...util.text import split_command
from .. import completers, options, views
from ..help import command


@command("drift", "drift f16.gguf q8.gguf q4.gguf --text notes.txt", leads_with="--text --kv-cache")
@click.argument("reference", shell_complete=completers.candidates)
@click.argument("quants", nargs=-1, metavar="[QUANT]...", shell_complete=completers.candidates)
@click.option("--text", required=True, type=options.PATH, metavar="FILE", help="A text that is like your own work.")
@click.option(
    "--kv-cache",
    "kv_caches",
    multiple=True,
    default=["f16"],
    metavar="TYPE",
    help="A KV cache type to try, such as q8_0. Default: f16. Repeatable.",
)
@click.option(
    "--context",
    type=options.whole_number(32),
    default=512,
    metavar="N",
    help="Tokens in each chunk of the text. Default: 512.",
)
@click.option("--chunks", type=options.COUNT, default=16, metavar="N", help="Read at most N chunks. Default: 16.")
@click.option(
    "--server-args", type=split_command, default="", metavar="ARGS", help="More arguments for llama-perplexity."
)
@options.as_json
def drift_command(as_json: bool, **arguments: Any) -> None:
    """Rank quants by how far they stray from the full model.

    It measures their KL divergence from REFERENCE on a text, and generates nothing. REFERENCE and each QUANT are .gguf
    files or hf:org/repo:quant.
    """
    show = views.show_json if as_json else views.show_drifts
    show(tryouts.drift(progress=tryouts.TerminalProgress(), **arguments))
