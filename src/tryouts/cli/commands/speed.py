"""The command `speed`."""

import sys
from collections.abc import Callable
from typing import Any

import click

import tryouts

from ...errors import UsageError
from .. import options, views
from ..candidates import KINDS, candidates_without, pop_candidates
from ..help import Decorator, Heading, command


def _list_option(flag: str, parse: Callable[[str], object], default: str, help: str) -> Decorator:
    """Declare an option that takes several values, separated by commas or given by repeating it."""
    return click.option(
        flag,
        multiple=True,
        default=[default],
        type=lambda text: [parse(part.strip()) for part in text.split(",")],
        callback=lambda _, __, lists: [value for values in lists for value in values],
        metavar="LIST",
        help=f"{help} Default: {default}.",
    )


@command(
    "speed",
    "speed q8.gguf q4.gguf",
    "speed model.gguf --tasks questions.csv --concurrency 1,4",
    leads_with="--tasks --depth --concurrency --stored",
    epilog=KINDS,
)
@options.tasks("Time the prompts of this table, log, task or suite, in place of made-up ones.")
@options.limit("With --tasks, time N cases of each. Default: 10.")
@_list_option("--prompts", str, "short,medium,long", "The made-up prompts, of about 64, 512 and 2,048 tokens.")
@_list_option("--depth", options.whole_number(0), "0", "Tokens of conversation before the prompt, such as 0,8192.")
@_list_option("--cache", str, "cold", "The state of the server's prompt cache: cold, warm or cold,warm.")
@_list_option("--concurrency", options.COUNT, "1", "How many requests run at once, such as 1,4,8.")
@click.option(
    "--repeats", type=options.COUNT, metavar="N", help="How often each request is timed. Default: 5, or 3 with --tasks."
)
@click.option("--stored", is_flag=True, help="Time nothing, and show the latest stored figures.")
@options.store
@options.as_json
@options.seed
@options.tasks_dir
@options.note
@options.keep_raw
@options.cluster
@candidates_without(Heading.AGENTS, Heading.PROMPTS)
def speed_command(stored: bool, as_json: bool, **arguments: Any) -> None:
    """Time candidates, and measure their memory.

    A CANDIDATE is as for `tryouts run`, and is always measured afresh. Without --tasks, replies are 128 tokens long
    unless --max-tokens says otherwise.
    """
    if stored:
        chosen = {name: arguments[name] for name in ("store", "candidates", "tasks")}
        result = tryouts.SpeedResult(tryouts.measurements(**chosen), {})
        if not result.measurements:
            raise UsageError("The store holds no such timings. Use `tryouts speed CANDIDATE` first.")
    else:
        candidates = pop_candidates(arguments, arguments["tasks"])
        with views.printing_to_stderr():
            result = tryouts.speed(candidates, progress=tryouts.TerminalProgress(), **arguments)
    if as_json:
        views.show_json(result)
    else:
        views.show_speed(result.measurements)
    views.show_errors(result.failures)
    sys.exit(0 if stored or result.ok else 1)
