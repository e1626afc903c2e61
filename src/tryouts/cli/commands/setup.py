"""The command `setup`, and its own commands."""

from typing import Any

import click

from ...errors import UsageError
from ...util.text import split_command
from .. import completers, options
from ..help import Group

_MODEL: dict[str, Any] = {"metavar": "CANDIDATE", "shell_complete": completers.candidates}


@click.command(
    "setup",
    cls=Group,
    examples=["setup", "setup --small small.gguf --large large.gguf --yes"],
    leads_with="--large --small --winners --yes --dry-run --undo",
    invoke_without_command=True,
    subcommand_metavar="[COMMAND]",
)
@click.option(
    "--runtime",
    type=click.Choice(["llama.cpp", "ollama"]),
    help="What serves .gguf files and Hugging Face repositories.",
)
@click.option(
    "--profile",
    type=click.Choice(["two", "large", "small"]),
    help="Serve both models, with each prompt routed, or one alone.",
)
@click.option("--large", "--model", **_MODEL, help="The large model, or the only one. org/repo means hf:org/repo.")
@click.option("--small", **_MODEL, help="The small model, which gets the easy prompts, or none.")
@click.option("--reranker", **_MODEL, help="A model that chooses which passages of a long text to keep, or none.")
@click.option("--slots", type=options.COUNT, metavar="N", help="How many requests each server runs at once.")
@click.option(
    "--context", type=options.COUNT, metavar="N", help="The large model's context for one request, in tokens."
)
@click.option(
    "--small-context", type=options.COUNT, metavar="N", help="The small model's context for one request, in tokens."
)
@click.option("--device", metavar="NAME", help="The GPU to use, from `llama-server --list-devices`.")
@click.option(
    "--server-args",
    metavar="ARGS",
    type=lambda text: split_command(text) if text else None,
    help="More arguments for the servers.",
)
@options.port("The port that `tryouts serve` listens on, at 127.0.0.1.")
@click.option("--winners", is_flag=True, help="Use the winners of your results, even if a cadre is set up.")
@options.stored_tasks
@options.store
@click.option("--yes", "-y", is_flag=True, help="Ask nothing, and take what is proposed.")
@click.option("--dry-run", is_flag=True, help="Ask nothing, and only show what would change.")
@click.option("--undo", is_flag=True, help="Take the cadre out of Pi's settings.")
@click.pass_context
def setup_command(
    ctx: click.Context,
    /,
    winners: bool,
    tasks: tuple[str, ...],
    store: str,
    yes: bool,
    dry_run: bool,
    undo: bool,
    **arguments: Any,
) -> None:
    """Choose the models to serve, and connect coding agents to them.

    These models are your cadre. It proposes the winners of your results, adds the cadre to Pi's settings, and shows how
    other agents use it. It shows each change before it makes it.
    """
    if ctx.invoked_subcommand:
        if yes or dry_run or undo:
            raise UsageError(f"`tryouts setup {ctx.invoked_subcommand}` has options of its own. See its --help.")
        return
    from ...cadre.pi.launch import find_pi, require_pi
    from ...cadre.setup import changes as setup
    from ...cadre.setup.choices import apply_options, check_members
    from ...cadre.setup.winners import find_winners
    from ..views import setup as wizard

    asks, runtime, profile = not (yes or dry_run), arguments.pop("runtime"), arguments.pop("profile")
    if undo:
        changes = setup.plan_undo()
    else:
        given = {name: value for name, value in arguments.items() if value is not None}
        found = None if "large" in given and not winners else find_winners(store, tasks)
        base = wizard.propose_cadre(found, takes_winners=winners, asks=asks)
        choose = wizard.interview if asks else apply_options
        config = check_members(choose(base, given, runtime, profile))
        changes = setup.plan_setup(config)
    wizard.show_changes(changes)
    if dry_run and not undo:
        if not find_pi():
            print("Pi would be installed in the cache of tryouts, unless it is there.")
        wizard.show_other_agents(config)
    if dry_run or (changes and asks and not undo and not wizard.confirm("Go ahead?")):
        print("Nothing was changed.")
    elif undo:
        setup.apply(changes)
        print("Undone." if changes else "There is nothing to undo.")
    else:
        require_pi()
        setup.apply(changes)
        wizard.show_other_agents(config)
        wizard.show_done(changes)


@setup_command.command("agents", examples=["setup agents aider"])
@click.argument("names", nargs=-1, metavar="[AGENT]...")
@options.port("The cadre's port, if several are running.")
def agents_command(names: tuple[str, ...], port: int | None) -> None:
    """Print the commands that start a coding agent on your cadre.

    An AGENT is a name, such as aider or codex, or a preset's file. With none, it prints those of all.
    """
    from ...cadre.pi.provider import describe_cadre
    from ..views.setup import show_agents

    show_agents(describe_cadre(port)["provider"], names)


@setup_command.command("searxng", examples=["setup searxng"])
@options.port("The port to listen on, at 127.0.0.1. Default: 8888.")
@click.option("--status", is_flag=True, help="Say whether it answers.")
@click.option("--teardown", is_flag=True, help="Remove its container.")
@click.option("--purge", is_flag=True, help="With --teardown, delete its settings too.")
def searxng_command(port: int | None, status: bool, teardown: bool, purge: bool) -> None:
    """Run SearXNG in Docker, for web search without a key."""
    from ...cadre.setup import searxng

    if (purge and not teardown) or (status and teardown):
        raise UsageError("Give --status alone, or --teardown with or without --purge.")
    if teardown:
        print("Removed." if searxng.teardown(purge=purge) else "SearXNG was not set up.")
    elif status:
        print(f"SearXNG answers at {searxng.status()}")
    else:
        click.echo("Starting SearXNG. Docker downloads it the first time ...", err=True)
        url = searxng.start(port)
        click.echo(
            f"Run `tryouts pi install npm:pi-web-access`, and put this in {searxng.web_search_path()}:", err=True
        )
        print(searxng.web_search_json(url))
