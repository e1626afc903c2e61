"""The commands `serve` and `pi`, which put models to daily use."""

import sys
from typing import Any

import click

from ...cadre.config import DEFAULT_IDLE, FEATURES, SWITCHES, Switch
from ...errors import UsageError
from .. import completers, options, views
from ..candidates import KINDS, candidates_without, pop_candidates
from ..help import Heading, command


@command(
    "pi",
    "pi",
    context_settings={
        "ignore_unknown_options": True,
        "allow_interspersed_args": False,
        "help_option_names": ["--help"],
    },
)
@options.port("The cadre's port, if several are running.")
@click.option("--hook", hidden=True)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[PI ARGUMENT]...")
def pi_command(port: int | None, hook: str | None, arguments: tuple[str, ...]) -> None:
    """Start the Pi coding agent on the models that you set up.

    If your cadre is not running, it is started, and stops when the last Pi that uses it has ended. Each PI ARGUMENT
    goes to Pi, so -h shows Pi's help.
    """
    if hook:
        from ...cadre.pi.hooks import answers

        for line in answers(hook, sys.stdin.buffer):
            click.echo(line, nl=False)
        return
    from ...cadre.pi.launch import run_pi

    run_pi(arguments, port)


@command(
    "serve",
    "serve small.gguf large.gguf",
    "serve --detach",
    leads_with="--port --context --detach --status --stop",
    epilog=KINDS,
)
@options.port("The port to listen on, at 127.0.0.1. Default: that of `tryouts setup`, or 8090.", lowest=0)
@click.option(
    "--reranker",
    metavar="CANDIDATE",
    shell_complete=completers.candidates,
    help="A model that chooses which passages of a long text to keep. Default: BM25 alone.",
)
@click.option(
    "--without",
    multiple=True,
    type=click.Choice(SWITCHES),
    metavar="PART",
    help=f"Turn off a part of context care: {', '.join(FEATURES)}; or care, for all. Repeatable.",
)
@click.option("--idle", metavar="TIME", help=f"Unload a model after so long unused, or never. Default: {DEFAULT_IDLE}.")
@click.option(
    "--max-memory",
    metavar="SIZE",
    help="The most memory that all loaded models may take, such as 16GB. Default: what is free.",
)
@click.option("--detach", is_flag=True, help="Keep serving in the background, until --stop.")
@click.option("--status", is_flag=True, help="Show each model's state, file and context.")
@click.option("--stop", is_flag=True, help="Stop the cadre and the servers that it started.")
@options.as_json
@candidates_without(Heading.AGENTS, Heading.PROMPTS, "vary", "deadline_s")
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
    """Serve your models to any agent or app, behind one URL.

    Each model is loaded on demand, and long conversations are fitted to its context ("context care"). A CANDIDATE is as
    for `tryouts run`. Of two, the first is the small one, which gets the easy prompts. With none, it serves your cadre:
    the models that `tryouts setup` chose.
    """
    from ...cadre import background

    if detach + status + stop > 1 or ((status or stop) and arguments["candidates"]):
        raise UsageError("Give --status or --stop alone, or with --port.")
    if as_json and not status:
        raise UsageError("--json goes with --status.")
    if status:
        found = background.status(port)
        if as_json:
            views.show_json(found)
        else:
            views.say(found.describe())
        sys.exit(0 if found.healthy else 1)
    if stop:
        views.say("Stopped." if background.stop(port) else "No cadre was running.", stderr=True)
        return
    from ...cadre.serving import build_config, serve
    from ...models.candidates import parse_candidate

    candidates = pop_candidates(arguments, offer=False)
    ranker = parse_candidate(reranker) if reranker else None
    settings, script_dir = arguments["settings"], arguments["script_dir"]
    config = build_config(candidates, settings, ranker, without, port, script_dir, idle, max_memory)
    if detach:
        print(background.detach(config).url)
    else:
        serve(config)
