"""With no candidate named, offer those that are on the machine."""

import shlex
import sys

import click

from ..errors import UsageError


def offered() -> list[str]:
    """Those that the user chooses. Where nobody can be asked, the error lists them."""
    from ..config import read_config
    from ..models.inventory import FoundModel, find_models
    from ..util.event_loop import run_sync
    from .views.doctor import numbered
    from .views.terminal import say

    found = [*(FoundModel(name, "tryouts.toml") for name in read_config().candidates), *run_sync(find_models())]
    if not found:
        raise UsageError(
            "Name at least one candidate: a URL, a .gguf file, ollama:NAME, mlx:NAME or hf:org/repo. "
            "No model was found on this machine; `tryouts demo` gets a small one."
        )
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(f"Name at least one candidate. These are on this machine:\n{numbered(found)}")

    def chosen(answer: str) -> list[str]:
        by_number = {str(number): each.candidate for number, each in enumerate(found, 1)}
        words = dict.fromkeys(answer.replace(",", " ").split())
        if not words or words.keys() - by_number:
            raise click.BadParameter(f"Give numbers from 1 to {len(found)}.")
        return [by_number[word] for word in words]

    say(f"These candidates are on this machine:\n{numbered(found)}", stderr=True)
    texts: list[str] = click.prompt("Which? Give their numbers, such as 1 3", value_proc=chosen, err=True)
    say(f"Next time, name them: {shlex.join(texts)}", stderr=True)
    return texts
