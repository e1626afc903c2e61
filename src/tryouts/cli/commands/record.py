"""The command `record`."""

import time
from contextlib import suppress

import click

import tryouts

from ...progress import notify
from ...util.text import join_command
from .. import options
from ..help import command


@command("record", "record https://api.openai.com/v1 --out log.jsonl")
@click.argument("url")
@click.option("--out", required=True, type=options.PATH, metavar="FILE", help="The log to append to, as JSON Lines.")
@options.port("The port to listen on, at 127.0.0.1. Default: any free one.", lowest=0, default=0)
def record_command(url: str, out: str, port: int) -> None:
    """Log your app's requests to its model, to use as a task.

    URL is the base URL that the app uses now, such as https://api.openai.com/v1. Give the app the one that is printed
    in its place. Everything is passed on unchanged, and no key or header is stored.
    """
    with suppress(KeyboardInterrupt), tryouts.record(url, out, port) as base_url:
        print(base_url, flush=True)
        notify(f"Recording to {out}. Give your app that base URL, and press Ctrl-C when it has done enough.")
        while True:
            time.sleep(3600)
    notify(f"Stopped. To try models on the log: tryouts run CANDIDATE... --tasks {join_command([out])}")
