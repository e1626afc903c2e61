import sys

import click


@click.command(
    "pi",
    context_settings={
        "ignore_unknown_options": True,
        "allow_interspersed_args": False,
        "help_option_names": ["--help"],
    },
)
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="Of the cadre, where several run.")
@click.option("--hook", hidden=True)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[PI ARGUMENT]...")
def command(port: int | None, hook: str | None, arguments: tuple[str, ...]) -> None:
    """Start the Pi coding agent on your cadre.

    A cadre that does not run is started, and keeps running until `tryouts serve --stop`. Other arguments go to Pi,
    and -h shows its help.
    """
    if hook:
        from ..cadre.pi.hooks import answer

        sys.stdout.buffer.write(answer(hook, sys.stdin.buffer.read()))
        return
    from ..cadre.pi.launch import run_pi

    run_pi(arguments, port)
