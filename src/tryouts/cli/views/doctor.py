"""A machine's programs and models in the terminal."""

from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from ...models.doctor import Checkup
from ...models.inventory import FoundModel
from ...models.llama.limits import BETTER_BUILD
from ...records.settings import DEFAULT_CONTEXT
from .terminal import say, show_table


def show_checkup(checkup: Checkup) -> None:
    say(f"{checkup.machine.hardware}\n", "bold")
    show_table(
        ["Program", "For", "State"],
        (
            [
                each.name,
                each.needed_for,
                _short(each.found) if each.found else Text(f"missing: {each.remedy}", "yellow"),
            ]
            for each in checkup.programs
        ),
    )
    for note in (note for program in checkup.programs for note in program.notes):
        say(f"\nNote: {note}. {BETTER_BUILD}", "yellow")
    if not checkup.models:
        say("\nNo model was found here. `tryouts demo` gets a small one.")
        return
    say()
    rows = (
        [
            _short(each.found.candidate),
            each.found.place,
            _gib(each.found.weights_bytes),
            _gib(each.needs_bytes),
            each.fits or "–",
        ]
        for each in checkup.models
    )
    show_table(["Candidate", "Found in", "Weights", "Needs", "Fits"], rows, numeric=["Weights", "Needs"])
    say(
        f"\nNeeds is an estimate, with a KV cache of {DEFAULT_CONTEXT:,} tokens, or of all that a model was trained on."
    )


def numbered(models: Sequence[FoundModel]) -> str:
    sizes = [f", {_gib(each.weights_bytes)}" if each.weights_bytes else "" for each in models]
    return "\n".join(
        f"{number:>4}  {_short(each.candidate)}  ({each.place}{size})"
        for number, (each, size) in enumerate(zip(models, sizes, strict=True), 1)
    )


def _short(path: str) -> str:
    home = f"{Path.home()}/"
    return f"~/{path.removeprefix(home)}" if path.startswith(home) else path


def _gib(size: int | None) -> str:
    return f"{size / 2**30:.1f} GiB" if size else "–"
