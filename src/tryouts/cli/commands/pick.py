import sys
from typing import Any

import click

import tryouts

from ...util.units import parse_bytes
from .. import options, views


@click.command("pick", cls=options.SectionedCommand)
@options.cases
@options.store
@options.as_json
@options.margin
@click.option(
    "--prefer", type=click.Choice(["speed", "memory"]), help="The fastest or smallest within the margin wins."
)
@click.option(
    "--max-memory", "max_memory_bytes", type=parse_bytes, metavar="SIZE", help="Rule out what takes more, such as 16GB."
)
@click.option("--min-speed", "min_speed_tps", type=float, metavar="TOKENS/S", help="Rule out what is slower.")
@options.budget
@click.option("--max-calls", type=options.COUNT, metavar="N", help="Stop before more new calls than this.")
@options.running
def command(as_json: bool, tasks: tuple[str, ...], **arguments: Any) -> None:
    """Race candidates, and stop as soon as the best is known."""
    candidates = options.pop_candidates(arguments)
    result = tryouts.pick(candidates, tasks, progress=tryouts.TerminalProgress(), **arguments)
    if as_json:
        views.show_json(result)
        views.show_errors(result.failures)
    else:
        views.show_pick(result)
    sys.exit(0 if result.ok else 1)
