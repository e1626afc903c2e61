"""The command `completion`."""

import click
from click.shell_completion import shell_complete

from ..help import command


@command("completion", "completion bash")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]), metavar="SHELL")
@click.pass_context
def completion_command(context: click.Context, shell: str) -> None:
    """Print the script that makes the Tab key work in your shell.

    SHELL is bash, zsh or fish. It completes commands, options, tasks and candidates.

    \b
    bash, in ~/.bashrc:   eval "$(tryouts completion bash)"
    zsh, in ~/.zshrc:     eval "$(tryouts completion zsh)"
    fish, once:           tryouts completion fish > ~/.config/fish/completions/tryouts.fish
    """
    shell_complete(context.find_root().command, {}, "tryouts", "_TRYOUTS_COMPLETE", f"{shell}_source")
