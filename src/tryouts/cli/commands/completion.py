import click
from click.shell_completion import shell_complete


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, tasks and candidates.

    \b
    bash, in ~/.bashrc:   eval "$(tryouts completion bash)"
    zsh, in ~/.zshrc:     eval "$(tryouts completion zsh)"
    fish, once:           tryouts completion fish > ~/.config/fish/completions/tryouts.fish
    """
    shell_complete(context.find_root().command, {}, "tryouts", "_TRYOUTS_COMPLETE", f"{shell}_source")
