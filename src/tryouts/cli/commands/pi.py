import sys

import click

from .. import options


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
def command(port: int | None, hook: str | None, arguments: tuple[str, ...]) -> None:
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
