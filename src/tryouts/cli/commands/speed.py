import sys
from typing import Any

import click

import tryouts

from .. import help as _help
from .. import options as _options


def _several(flag: str, kind: Any, default: str, help: str) -> _options.Decorator:
    """An option that takes a list, with commas or by being repeated."""

    def split(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[Any]:
        return [kind.convert(part.strip(), option, context) for text in texts for part in text.split(",")]

    return click.option(
        flag, multiple=True, default=[default], show_default=True, callback=split, metavar="LIST", help=help
    )


@click.command("speed", cls=_help.Command)
@_several("--prompts", click.STRING, "short,medium,long", "Of about 64, 512 and 2048 tokens.")
@_several("--depth", click.INT, "0", "Tokens of conversation before the prompt, such as 0,8192.")
@_several("--cache", click.STRING, "cold", "The state of the prefix cache: cold, warm or cold,warm.")
@_several("--concurrency", click.INT, "1", "Requests that start together, such as 1,4,8,16.")
@click.option("--repeats", type=_options.COUNT, metavar="N", help="Timed requests of each stream. Default: 5.")
@click.option("--stored", is_flag=True, help="Time nothing: show the latest stored figures, of all or the named.")
@_options.note
@_options.keep_raw
@_options.store
@_options.as_json
@_options.cluster
@_options.candidates_without(_options.AGENTS)
def command(stored: bool, as_json: bool, **options: Any) -> None:
    """Time candidates, and measure their memory. It always measures afresh.

    Replies are 128 tokens long unless --max-tokens says otherwise. CANDIDATE is as for `tryouts run`.
    """
    from ...exchange.export import json_line
    from ..views.run import show_errors
    from ..views.speed import show_speed

    if stored:
        result = tryouts.SpeedResult(tryouts.measurements(options["store"], candidates=options["candidates"]), {})
        if not result.measurements:
            raise tryouts.UsageError("The store holds no such timings. Use `tryouts speed CANDIDATE` first.")
    else:
        result = tryouts.speed(_options.take_candidates(options), progress=tryouts.TerminalProgress(), **options)
    if as_json:
        click.echo(json_line(result), nl=False)
    else:
        show_speed(result.measurements)
    show_errors(result.failures)
    sys.exit(0 if stored or result.ok else 1)
