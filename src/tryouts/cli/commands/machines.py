"""The commands about machines: a cluster's, and this one."""

from contextlib import suppress

import click
from click.shell_completion import shell_complete

import tryouts

from .. import completers, options, views


@click.command("cluster")
@click.option("--host", metavar="IP", help="The address to listen on. Default: one private address, and loopback.")
@options.port("The port to listen on. Default: 8786.", lowest=0, default=8786)
@click.option("--show", metavar="ADDRESS", help="Start nothing: show what the workers of this cluster have.")
@options.credentials
def cluster_command(host: str | None, port: int, show: str | None) -> None:
    """Start a cluster, and print the line with which machines join it."""
    from ...cluster.nodes import run_scheduler, workers

    if show:
        views.show_workers(workers(show, lambda text: views.say(text, stderr=True)))
    else:
        with suppress(KeyboardInterrupt):
            run_scheduler(host, port, click.echo)


@click.command("worker")
@click.argument("address")
@click.argument("candidates", nargs=-1, metavar="[CANDIDATE]...", shell_complete=completers.candidates)
@click.option("--name", metavar="NAME", help="What its attempts record as their machine. Default: the host's name.")
@options.port("Where the scheduler reaches it. Default: any.", lowest=0, default=0)
@options.credentials
@options.no_sandbox
def worker_command(address: str, candidates: tuple[str, ...], name: str | None, port: int) -> None:
    """Lend this machine to the cluster at ADDRESS.

    A CANDIDATE is one of this machine's own, which a run can then ask for by its file's name, or as NAME=CANDIDATE
    by that name.
    """
    from ...cluster.nodes import run_worker

    with suppress(KeyboardInterrupt):
        run_worker(address, candidates, name=name, port=port, say=click.echo)


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion_command(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, tasks and candidates.

    \b
    bash, in ~/.bashrc:   eval "$(tryouts completion bash)"
    zsh, in ~/.zshrc:     eval "$(tryouts completion zsh)"
    fish, once:           tryouts completion fish > ~/.config/fish/completions/tryouts.fish
    """
    shell_complete(context.find_root().command, {}, "tryouts", "_TRYOUTS_COMPLETE", f"{shell}_source")


@click.command("doctor")
@click.option("--update", is_flag=True, help="First update the llama.cpp and the Ollama that tryouts installed.")
@options.as_json
def doctor_command(update: bool, as_json: bool) -> None:
    """Show what is installed, what is missing, and which of this machine's models should fit in memory."""
    if update:
        outcomes = [f"{runtime}: {outcome}." for runtime, outcome in tryouts.update_runtimes().items()]
        click.echo("\n".join(outcomes) or "tryouts has installed no runtime, so there is none to update.", err=True)
    show = views.show_json if as_json else views.show_checkup
    show(tryouts.doctor())
