import sys

import click

import tryouts

from .. import options as _options


@click.command("import")
@click.argument("path", type=_options.PATH)
@_options.store
@_options.as_json
def command(path: str, store: str, as_json: bool) -> None:
    """Merge a bundle, a store or another tool's results.

    Reads llm-benchpacks, lm-eval, Inspect and llama-bench. Exits with 1 if regrading disputes a score.
    """
    from ...exchange.export import json_line
    from ..views.exchange import show_imported

    imported = tryouts.import_results(path, store, progress=tryouts.TerminalProgress())
    if as_json:
        click.echo(json_line(imported), nl=False)
    else:
        show_imported(imported)
    sys.exit(1 if imported.disputes else 0)
