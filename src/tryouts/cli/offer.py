"""Offer the models on this machine when a command names no candidate."""

import shlex
import sys

import click

from ..config import read_config
from ..errors import UsageError
from . import views


def ask_for_candidates() -> list[str]:
    """Ask the user to choose among this machine's models. Without a terminal, raise an error that lists them."""
    from ..models.inventory import FoundModel, find_models
    from ..util.event_loop import run_sync

    found = [*(FoundModel(name, "tryouts.toml") for name in read_config().candidates), *run_sync(find_models())]
    if not found:
        raise UsageError(
            "Name at least one candidate: a URL, a .gguf file, ollama:NAME, mlx:NAME or hf:org/repo. "
            "No model was found on this machine; `tryouts demo` gets a small one."
        )
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(f"Name at least one candidate. These are on this machine:\n{views.numbered_models(found)}")

    def parse_choice(answer: str) -> list[str]:
        by_number = {str(number): model.candidate for number, model in enumerate(found, 1)}
        words = dict.fromkeys(answer.replace(",", " ").split())
        if not words or words.keys() - by_number:
            raise click.BadParameter(f"Give numbers from 1 to {len(found)}.")
        return [by_number[word] for word in words]

    views.say(f"These candidates are on this machine:\n{views.numbered_models(found)}", stderr=True)
    chosen: list[str] = click.prompt("Which? Give their numbers, such as 1 3", value_proc=parse_choice, err=True)
    views.say(f"Next time, name them: {shlex.join(chosen)}", stderr=True)
    return chosen
