from contextlib import suppress

import click

from .. import completers, options


@click.command("worker")
@click.argument("address")
@click.argument("candidates", nargs=-1, metavar="[CANDIDATE]...", shell_complete=completers.candidates)
@click.option("--name", metavar="NAME", help="What its attempts record as their machine. Default: the host's name.")
@options.port("Where the scheduler reaches it. Default: any.", lowest=0, default=0)
@options.credentials
@options.no_sandbox
def command(address: str, candidates: tuple[str, ...], name: str | None, port: int) -> None:
    """Lend this machine to the cluster at ADDRESS.

    A CANDIDATE is one of this machine's own, which a run can then ask for by its file's name, or as NAME=CANDIDATE
    by that name.
    """
    from ...cluster.nodes import run_worker

    with suppress(KeyboardInterrupt):
        run_worker(address, candidates, name=name, port=port, say=click.echo)
