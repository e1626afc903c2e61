from typing import Any

import click

import tryouts

from ...util.text import split_command
from .. import options as _options
from .. import shell_completion as _completion


@click.command("drift")
@click.argument("reference", shell_complete=_completion.candidates)
@click.argument("quants", nargs=-1, metavar="[QUANT]...", shell_complete=_completion.candidates)
@click.option("--text", required=True, type=_options.PATH, metavar="FILE", help="Text like your own work.")
@click.option(
    "--kv-cache", "kv_caches", multiple=True, default=["f16"], metavar="TYPE", help="Such as q8_0. Repeatable."
)
@click.option("--context", type=_options.whole(32), default=512, metavar="N", show_default=True, help="Tokens a chunk.")
@click.option("--chunks", type=_options.COUNT, default=16, metavar="N", show_default=True, help="The most to read.")
@click.option("--server-args", type=split_command, default="", metavar="'ARG ...'", help="More for llama-perplexity.")
@_options.as_json
def command(as_json: bool, **options: Any) -> None:
    """Rank quants and KV cache types by how far they stray, without generating.

    REFERENCE and each QUANT are .gguf files or hf:org/repo:quant.
    """
    from ...exchange.export import json_line
    from ..views.drift import show_drifts

    drifts = tryouts.drift(progress=tryouts.TerminalProgress(), **options)
    if as_json:
        click.echo(json_line(drifts), nl=False)
    else:
        show_drifts(drifts)
