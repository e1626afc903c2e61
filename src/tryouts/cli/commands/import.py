import sys

import click

import tryouts

from .. import options, views


@click.command("import")
@click.argument("path", type=options.PATH)
@options.store
@options.as_json
def command(path: str, store: str, as_json: bool) -> None:
    """Merge a bundle, a store or another tool's results.

    Reads llm-benchpacks, lm-eval, Inspect and llama-bench. Exits with 1 if regrading disputes a score.
    """
    imported = tryouts.import_results(path, store, progress=tryouts.TerminalProgress())
    show = views.show_json if as_json else views.show_imported
    show(imported)
    sys.exit(1 if imported.disputes else 0)
