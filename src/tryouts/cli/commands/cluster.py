from contextlib import suppress

import click

from .. import options as _options


@click.command("cluster")
@click.option("--host", metavar="IP", help="The address to listen on. Default: each of this machine's.")
@click.option(
    "--port", default=8786, type=_options.whole(0, 65535), metavar="N", help="The port to listen on. Default: 8786."
)
@click.option("--show", metavar="ADDRESS", help="Start nothing: show what the workers of this cluster have.")
@_options.credentials
def command(host: str | None, port: int, show: str | None) -> None:
    """Start a cluster, and print the line with which machines join it."""
    from ...cluster.nodes import run_scheduler, workers
    from ..views.cluster import show_workers
    from ..views.terminal import say

    if show:
        show_workers(workers(show, lambda text: say(text, stderr=True)))
    else:
        with suppress(KeyboardInterrupt):
            run_scheduler(host, port, click.echo)
