"""Options of the commands that weigh candidates against each other."""

import click

from ..analysis.margin import DEFAULT_MARGIN
from ..util.units import parse_bytes, parse_seconds

margin = click.option(
    "--margin",
    default=DEFAULT_MARGIN,
    metavar="POINTS",
    show_default=True,
    help="A gap between two that is too small to matter.",
)
budget = click.option(
    "--budget", "budget_s", type=parse_seconds, metavar="TIME", help="Stop after so long, such as 8h or 1h30m."
)
max_memory = click.option(
    "--max-memory", "max_memory_bytes", type=parse_bytes, metavar="SIZE", help="Rule out what takes more, such as 16GB."
)
