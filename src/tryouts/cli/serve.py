import sys
from typing import Any

import click
import msgspec

from ..errors import UsageError
from ..records.lineup import SWITCHES, Switch
from . import _options


@click.command("serve")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="On 127.0.0.1. Default: your cadre's, 8090.")
@click.option("--reranker", metavar="CANDIDATE", help="Chooses the passages to keep, in place of BM25 alone.")
@click.option(
    "--without", multiple=True, type=click.Choice(SWITCHES), help="Turn off this part of context care, or all."
)
@click.option("--detach", is_flag=True, help="Keep serving in the background, until --stop.")
@click.option("--status", is_flag=True, help="Show each server's health, model file and context.")
@click.option("--stop", is_flag=True, help="Stop the cadre and the servers that it started.")
@_options.as_json
@_options.candidates
def command(
    port: int | None,
    reranker: str | None,
    without: tuple[Switch, ...],
    detach: bool,
    status: bool,
    stop: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Serve a cadre to any OpenAI-compatible agent, with routing and context care.

    Name one CANDIDATE, or a small one and then a large one. With none, it serves the cadre of `tryouts setup`.
    """
    from ..cadre import lasting
    from ..cadre.display import describe
    from ..cadre.serving import line_up, serve
    from ..runtimes.candidates import parse_candidate

    if detach + status + stop > 1 or ((status or stop) and options["candidates"]):
        raise UsageError("Give --status or --stop alone, or with --port.")
    if status:
        found = lasting.status(port)
        print(msgspec.json.encode(found).decode() if as_json else describe(found))
        sys.exit(0 if all(member.healthy for member in found.members) else 1)
    if stop:
        print("Stopped." if lasting.stop(port) else "No cadre was running.", file=sys.stderr)
        return
    candidates = _options.take_candidates(options, offer=False)
    lineup = line_up(candidates, options["settings"], parse_candidate(reranker) if reranker else None, without, port)
    if detach:
        print(lasting.detach(lineup))
    else:
        serve(lineup)
