from typing import Any

import click

import tryouts

from ...util.text import split_command
from .. import completers, options, views


@click.command("drift")
@click.argument("reference", shell_complete=completers.candidates)
@click.argument("quants", nargs=-1, metavar="[QUANT]...", shell_complete=completers.candidates)
@click.option("--text", required=True, type=options.PATH, metavar="FILE", help="Text like your own work.")
@click.option(
    "--kv-cache", "kv_caches", multiple=True, default=["f16"], metavar="TYPE", help="Such as q8_0. Repeatable."
)
@click.option(
    "--context", type=options.whole_number(32), default=512, metavar="N", show_default=True, help="Tokens a chunk."
)
@click.option("--chunks", type=options.COUNT, default=16, metavar="N", show_default=True, help="The most to read.")
@click.option("--server-args", type=split_command, default="", metavar="'ARG ...'", help="More for llama-perplexity.")
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Rank quants and KV cache types by how far they stray, without generating.

    REFERENCE and each QUANT are .gguf files or hf:org/repo:quant.
    """
    show = views.show_json if as_json else views.show_drifts
    show(tryouts.drift(progress=tryouts.TerminalProgress(), **arguments))
