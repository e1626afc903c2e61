"""The commands that put a cadre to daily use."""

import sys
from typing import Any

import click
import msgspec

from ...cadre.config import DEFAULT_IDLE, FEATURES, SWITCHES, Switch
from ...errors import UsageError
from .. import completers, options


@click.command(
    "pi",
    context_settings={
        "ignore_unknown_options": True,
        "allow_interspersed_args": False,
        "help_option_names": ["--help"],
    },
)
@options.port("Of the cadre, where several run.")
@click.option("--hook", hidden=True)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[PI ARGUMENT]...")
def pi_command(port: int | None, hook: str | None, arguments: tuple[str, ...]) -> None:
    """Start the Pi coding agent on your cadre.

    A cadre that does not run is started, and stops when the last Pi that uses it has ended. Other arguments go to Pi,
    and -h shows its help.
    """
    if hook:
        from ...cadre.pi.hooks import answers

        for line in answers(hook, sys.stdin.buffer):
            click.echo(line, nl=False)
        return
    from ...cadre.pi.launch import run_pi

    run_pi(arguments, port)


@click.command("serve", cls=options.SectionedCommand)
@options.port("On 127.0.0.1. Default: your cadre's, 8090.", lowest=0)
@click.option(
    "--reranker",
    metavar="CANDIDATE",
    shell_complete=completers.candidates,
    help="Chooses the passages to keep, in place of BM25 alone.",
)
@click.option(
    "--without",
    multiple=True,
    type=click.Choice(SWITCHES),
    metavar="PART",
    help=f"Turn off a part of context care: {', '.join(FEATURES)}; or care, for all. Repeatable.",
)
@click.option("--idle", metavar="TIME", help=f"Unload a model after so long unused, or never. Default: {DEFAULT_IDLE}.")
@click.option("--max-memory", metavar="SIZE", help="For all loaded models, such as 16GB. Default: what is free.")
@click.option("--detach", is_flag=True, help="Keep serving in the background, until --stop.")
@click.option("--status", is_flag=True, help="Show each model's state, file and context.")
@click.option("--stop", is_flag=True, help="Stop the cadre and the servers that it started.")
@options.as_json
@options.candidates_without(options.AGENTS, options.PROMPTS, "vary", "deadline_s")
def serve_command(
    port: int | None,
    reranker: str | None,
    without: tuple[Switch, ...],
    idle: str | None,
    max_memory: str | None,
    detach: bool,
    status: bool,
    stop: bool,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Serve your models to any agent or app, each loaded on demand, with context care.

    Name any number of candidates. Of two, the first is the small one, which gets the easy prompts. With none, it serves
    the cadre of `tryouts setup`.
    """
    from ...cadre import background

    if detach + status + stop > 1 or ((status or stop) and arguments["candidates"]):
        raise UsageError("Give --status or --stop alone, or with --port.")
    if as_json and not status:
        raise UsageError("--json goes with --status.")
    if status:
        found = background.status(port)
        print(msgspec.json.encode(found).decode() if as_json else found.describe())
        sys.exit(0 if found.healthy else 1)
    if stop:
        print("Stopped." if background.stop(port) else "No cadre was running.", file=sys.stderr)
        return
    from ...cadre.serving import build_config, serve
    from ...models.candidates import parse_candidate

    candidates = options.pop_candidates(arguments, offer=False)
    ranker = parse_candidate(reranker) if reranker else None
    settings, script_dir = arguments["settings"], arguments["script_dir"]
    config = build_config(candidates, settings, ranker, without, port, script_dir, idle, max_memory)
    if detach:
        print(background.detach(config).url)
    else:
        serve(config)
