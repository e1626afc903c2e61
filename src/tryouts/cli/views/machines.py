"""The programs and models of this machine, or of a cluster's workers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from ...models.doctor import Checkup, Program, SizedModel
from ...models.llama.limits import BETTER_BUILD
from ...records.settings import DEFAULT_CONTEXT
from ...util.units import gigabytes
from .terminal import abbreviate_home, say, show_table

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
    sizes = map(gigabytes, (model.found.weights_bytes, model.needs_bytes))
    return [abbreviate_home(model.found.candidate), model.found.place, *sizes, model.fits or "–"]
