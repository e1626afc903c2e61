import sys
from typing import Any

import click

import tryouts

from .. import help as _help
from .. import options as _options
from .. import verdict_options as _verdict_options


@click.command("pick", cls=_help.Command)
@_options.cases
@_options.store
@_options.as_json
@_verdict_options.margin
@click.option(
    "--prefer", type=click.Choice(["speed", "memory"]), help="The fastest or smallest within the margin wins."
)
@_verdict_options.max_memory
@click.option("--min-speed", "min_speed_tps", type=float, metavar="TOKENS/S", help="Rule out what is slower.")
@_verdict_options.budget
@click.option("--max-calls", type=_options.COUNT, metavar="N", help="Stop before more new calls than this.")
@_options.candidates
@_options.note
@_options.keep_raw
@_options.cluster
@_options.no_sandbox
def command(as_json: bool, tasks: tuple[str, ...], **options: Any) -> None:
    """Race candidates, and stop as soon as the best is known."""
    from ...exchange.export import json_line
    from ..views.pick import show_pick
    from ..views.run import show_errors

    candidates = _options.take_candidates(options)
    result = tryouts.pick(candidates, tasks, progress=tryouts.TerminalProgress(), **options)
    if as_json:
        click.echo(json_line(result), nl=False)
        show_errors(result.failures)
    else:
        show_pick(result)
    sys.exit(0 if result.ok else 1)
