from contextlib import suppress

import click

from .. import options as _options
from .. import shell_completion as _completion


@click.command("worker")
@click.argument("address")
@click.argument("candidates", nargs=-1, metavar="[CANDIDATE]...", shell_complete=_completion.candidates)
@click.option("--name", metavar="NAME", help="What its attempts record as their machine. Default: the host's name.")
@click.option(
    "--port",
    default=0,
    type=_options.whole(0, 65535),
    metavar="N",
    help="Where the scheduler reaches it. Default: any.",
)
@_options.credentials
@_options.no_sandbox
def command(address: str, candidates: tuple[str, ...], name: str | None, port: int) -> None:
    """Lend this machine to the cluster at ADDRESS.

    A CANDIDATE is one of this machine's own, which a run can then ask for by its file's name, or as NAME=CANDIDATE
    by that name.
    """
    from ...cluster.nodes import run_worker

    with suppress(KeyboardInterrupt):
        run_worker(address, candidates, name=name, port=port, say=click.echo)
