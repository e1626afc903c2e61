from itertools import islice
from typing import Any

import click

import tryouts

from .. import options, views


@click.command("failures")
@options.stored_results
@click.option("--limit", type=options.COUNT, default=20, metavar="N", show_default=True, help="How many to show.")
@click.option("--whole", is_flag=True, help="Show long texts whole, and the reasoning.")
def command(limit: int, whole: bool, **selection: Any) -> None:
    """Read the attempts that lost points: prompt, reply, expected, reason."""
    rows = list(islice(tryouts.rows(failed=True, **selection), limit + 1))
    for row in rows[:limit]:
        views.show_failure(row, whole=whole)
    if len(rows) > limit or not rows:
        click.echo("There are more: raise --limit." if rows else "No attempt lost points.", err=True)
