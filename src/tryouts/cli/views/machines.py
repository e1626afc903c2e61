"""The programs and models of this machine, or of a cluster's workers."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from ...models.doctor import Checkup, Program, SizedModel
from ...models.inventory import FoundModel
from ...models.llama.limits import BETTER_BUILD
from ...records.settings import DEFAULT_CONTEXT
from .terminal import say, show_table

if TYPE_CHECKING:
    from ...cluster.nodes import WorkerInfo


def show_checkup(checkup: Checkup) -> None:
    say(f"{checkup.machine.hardware}\n", "bold")
    show_table(["Program", "For", "State"], map(_program_row, checkup.programs))
    for note in (note for program in checkup.programs for note in program.notes):
        say(f"\nNote: {note}. {BETTER_BUILD}", "yellow")
    if not checkup.models:
        say("\nNo model was found here. `tryouts demo` gets a small one.")
        return
    say()
    headings = ["Candidate", "Found in", "Weights", "Needs", "Fits"]
    show_table(headings, map(_model_row, checkup.models), numeric=["Weights", "Needs"])
    say(
        f"\nNeeds is an estimate, with a KV cache of {DEFAULT_CONTEXT:,} tokens, or of all that a model was trained on."
    )


def show_workers(workers: Sequence["WorkerInfo"]) -> None:
    if not workers:
        say("No worker has joined.")
    for worker in workers:
        checkup = worker.checkup
        models = [*worker.named, *(model.found.candidate for model in checkup.models if model.fits != "no")]
        say(f"{worker.name}{'' if worker.is_free else ' (busy)'}: {checkup.machine.hardware}", "bold")
        say(f"  Programs: {', '.join(program.name for program in checkup.programs if program.found) or 'none'}")
        say(f"  Models: {', '.join(models) or 'none'}")


def _program_row(program: Program) -> list[str | Text]:
    state = abbreviate_home(program.found) if program.found else Text(f"missing: {program.remedy}", "yellow")
    return [program.name, program.needed_for, state]


def _model_row(model: SizedModel) -> list[str]:
    sizes = map(format_gib, (model.found.weights_bytes, model.needs_bytes))
    return [abbreviate_home(model.found.candidate), model.found.place, *sizes, model.fits or "–"]


def numbered_models(models: Sequence[FoundModel]) -> str:
    """Return a numbered list of the models, with the place and size of each, for the user to choose from."""
    lines = []
    for number, model in enumerate(models, 1):
        size = f", {format_gib(model.weights_bytes)}" if model.weights_bytes else ""
        lines.append(f"{number:>4}  {abbreviate_home(model.candidate)}  ({model.place}{size})")
    return "\n".join(lines)


def abbreviate_home(path: str) -> str:
    home = f"{Path.home()}/"
    return f"~/{path.removeprefix(home)}" if path.startswith(home) else path


def format_gib(size: int | None) -> str:
    return f"{size / 2**30:.{1 if size >= 2**30 else 2}f} GiB" if size else "–"
