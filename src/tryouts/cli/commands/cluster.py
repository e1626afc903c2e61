from contextlib import suppress

import click

from .. import options, views


@click.command("cluster")
@click.option("--host", metavar="IP", help="The address to listen on. Default: each of this machine's.")
@options.port("The port to listen on. Default: 8786.", lowest=0, default=8786)
@click.option("--show", metavar="ADDRESS", help="Start nothing: show what the workers of this cluster have.")
@options.credentials
def command(host: str | None, port: int, show: str | None) -> None:
    """Start a cluster, and print the line with which machines join it."""
    from ...cluster.nodes import run_scheduler, workers

    if show:
        views.show_workers(workers(show, lambda text: views.say(text, stderr=True)))
    else:
        with suppress(KeyboardInterrupt):
            run_scheduler(host, port, click.echo)
