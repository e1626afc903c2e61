"""The commands `cluster` and `worker`, which spread a run over many machines."""

from contextlib import suppress

import click

from .. import completers, options, views
from ..help import command


@command("cluster", "cluster", "cluster --show tls://192.168.1.20:8786")
@click.option("--host", metavar="IP", help="The address to listen on. Default: one private address, and loopback.")
@options.port("The port to listen on. Default: 8786.", lowest=0, default=8786)
@click.option("--show", metavar="ADDRESS", help="Start nothing, and show what the workers of this cluster have.")
@options.credentials
def cluster_command(host: str | None, port: int, show: str | None) -> None:
    """Start a cluster, which other machines can join.

    It prints the command with which they join. Then `run`, `pick` and `speed` take --cluster ADDRESS.
    """
    from ...cluster.nodes import run_scheduler, workers

    if show:
        views.show_workers(workers(show, lambda text: views.say(text, stderr=True)))
    else:
        with suppress(KeyboardInterrupt):
            run_scheduler(host, port, click.echo)


@command("worker", "worker tls://192.168.1.20:8786 model.gguf")
@click.argument("address")
@click.argument("candidates", nargs=-1, metavar="[CANDIDATE]...", shell_complete=completers.candidates)
@click.option("--name", metavar="NAME", help="This machine's name in the results. Default: its host name.")
@options.port("The port on which the cluster reaches it. Default: any free one.", lowest=0, default=0)
@options.credentials
@options.sandbox
def worker_command(address: str, candidates: tuple[str, ...], name: str | None, port: int) -> None:
    """Lend this machine to a cluster.

    ADDRESS is what `tryouts cluster` printed. A CANDIDATE is a model of this machine. A run can then ask for it by its
    file's name, or by NAME if you write NAME=CANDIDATE.
    """
    from ...cluster.nodes import run_worker

    with suppress(KeyboardInterrupt):
        run_worker(address, candidates, name=name, port=port, say=click.echo)
