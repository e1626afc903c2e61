"""The commands that move results between stores."""

import sys
from typing import Any, get_args

import click

import tryouts

from ...records.candidate import Claim
from .. import options, views


@click.command("bundle")
@options.stored_results
@click.option(
    "--out",
    default="tryouts-bundle.zip",
    type=options.PATH,
    metavar="FILE",
    show_default=True,
    help="Where to write it.",
)
@click.option("--own-text", is_flag=True, help="Also put in your own prompts, their replies and your notes.")
@click.option(
    "--claim",
    type=click.Choice(get_args(Claim)),
    default="self-reported",
    show_default=True,
    help="What you say of these results.",
)
@options.as_json
def bundle_command(as_json: bool, **arguments: Any) -> None:
    """Write results to a file that is safe to share."""
    show = views.show_json if as_json else views.show_bundled
    show(tryouts.bundle(**arguments))


@click.command("import")
@click.argument("path", type=options.PATH)
@options.store
@options.as_json
def import_command(path: str, store: str, as_json: bool) -> None:
    """Merge a bundle, a store or another tool's results.

    Reads llm-benchpacks, lm-eval, Inspect and llama-bench. Exits with 1 if regrading disputes a score.
    """
    imported = tryouts.import_results(path, store, progress=tryouts.TerminalProgress())
    show = views.show_json if as_json else views.show_imported
    show(imported)
    sys.exit(1 if imported.disputes else 0)
