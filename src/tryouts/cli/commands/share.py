"""The commands that take results out of a store, and into one."""

import sys
from typing import Any, get_args

import click

import tryouts

from ...errors import UsageError
from ...records.candidate import Claim
from .. import options, views
from ..help import command


@command("bundle", "bundle q8 q4 --out quants.zip")
@options.stored_results
@click.option(
    "--out",
    default="tryouts-bundle.zip",
    type=options.PATH,
    metavar="FILE",
    help="The file to write. Default: tryouts-bundle.zip.",
)
@click.option("--own-text", is_flag=True, help="Also put in your own prompts, their replies and your notes.")
@click.option(
    "--claim",
    type=click.Choice(get_args(Claim)),
    default="self-reported",
    help="What you say of these results. Default: self-reported.",
)
@options.as_json
def bundle_command(as_json: bool, **arguments: Any) -> None:
    """Write results to a file that is safe to share.

    A CANDIDATE is a name from `tryouts results`; with none, it takes all.
    """
    show = views.show_json if as_json else views.show_bundled
    show(tryouts.bundle(**arguments))


@command("import", "import tryouts-bundle.zip")
@click.argument("path", type=options.PATH)
@options.store
@options.as_json
def import_command(path: str, store: str, as_json: bool) -> None:
    """Add a bundle, a store or another tool's results to yours.

    PATH is a bundle, a store's folder, or the results of llm-benchpacks, lm-eval, Inspect or llama-bench. It exits
    with 1 if regrading disputes a score.
    """
    imported = tryouts.import_results(path, store, progress=tryouts.TerminalProgress())
    show = views.show_json if as_json else views.show_imported
    show(imported)
    sys.exit(1 if imported.disputes else 0)


@command("export", "export --format csv > results.csv")
@options.stored_results
@options.row_format
@click.option("--raw", is_flag=True, help="Print every attempt whole, with its calls and raw requests.")
def export_command(format: Any, raw: bool, **selection: Any) -> None:
    """Print the results as rows, for a spreadsheet or a script.

    Each row is the latest attempt at one case and repeat. A CANDIDATE is a name from `tryouts results`; with none, it
    prints all.
    """
    from ...exchange.export import json_line

    if raw and format != "jsonl":
        raise UsageError("--raw is always JSON Lines. Leave out --format.")
    if raw:
        sys.stdout.writelines(map(json_line, tryouts.attempts(**selection)))
    else:
        tryouts.export(tryouts.rows(**selection), sys.stdout, format)
