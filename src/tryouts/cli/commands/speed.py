import sys
from typing import Any

import click

import tryouts

from .. import options, views


def _list_option(flag: str, kind: Any, default: str, help: str) -> options.Decorator:
    """Declare an option that takes several values, separated by commas or given by repeating it."""

    def parse_list(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[Any]:
        return [kind.convert(part.strip(), option, context) for text in texts for part in text.split(",")]

    return click.option(
        flag, multiple=True, default=[default], show_default=True, callback=parse_list, metavar="LIST", help=help
    )


@click.command("speed", cls=options.SectionedCommand)
@_list_option("--prompts", click.STRING, "short,medium,long", "Of about 64, 512 and 2048 tokens.")
@_list_option("--depth", click.INT, "0", "Tokens of conversation before the prompt, such as 0,8192.")
@_list_option("--cache", click.STRING, "cold", "The state of the prefix cache: cold, warm or cold,warm.")
@_list_option("--concurrency", click.INT, "1", "Requests that start together, such as 1,4,8,16.")
@click.option("--repeats", type=options.COUNT, metavar="N", help="Timed requests of each stream. Default: 5.")
@click.option("--stored", is_flag=True, help="Time nothing: show the latest stored figures, of all or the named.")
@options.note
@options.keep_raw
@options.store
@options.as_json
@options.cluster
@options.candidates_without(options.AGENTS)
def command(stored: bool, as_json: bool, **arguments: Any) -> None:
    """Time candidates, and measure their memory. It always measures afresh.

    Replies are 128 tokens long unless --max-tokens says otherwise. CANDIDATE is as for `tryouts run`.
    """
    if stored:
        result = tryouts.SpeedResult(tryouts.measurements(arguments["store"], candidates=arguments["candidates"]), {})
        if not result.measurements:
            raise tryouts.UsageError("The store holds no such timings. Use `tryouts speed CANDIDATE` first.")
    else:
        result = tryouts.speed(options.pop_candidates(arguments), progress=tryouts.TerminalProgress(), **arguments)
    if as_json:
        views.show_json(result)
    else:
        views.show_speed(result.measurements)
    views.show_errors(result.failures)
    sys.exit(0 if stored or result.ok else 1)
