import sys
from typing import Any

import click

import tryouts

from .. import options


@click.command("export")
@options.stored_results
@options.row_format
@click.option("--raw", is_flag=True, help="Every attempt whole, as JSON Lines, with its calls and raw requests.")
def command(format: Any, raw: bool, **selection: Any) -> None:
    """Print one row for each case and repeat: its latest attempt."""
    from ...exchange.export import json_line

    if raw and format != "jsonl":
        raise click.UsageError("--raw is always JSON Lines. Leave out --format.")
    if raw:
        sys.stdout.writelines(map(json_line, tryouts.attempts(**selection)))
    else:
        tryouts.export(tryouts.rows(**selection), sys.stdout, format)
