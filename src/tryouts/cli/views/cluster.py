"""A cluster's workers in the terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .terminal import say

if TYPE_CHECKING:
    from ...cluster.nodes import WorkerInfo


def show_workers(workers: Sequence["WorkerInfo"]) -> None:
    if not workers:
        say("No worker has joined.")
    for each in workers:
        models = [*each.named, *(model.found.candidate for model in each.checkup.models if model.fits != "no")]
        say(f"{each.name}{'' if each.is_free else ' (busy)'}: {each.checkup.machine.hardware}", "bold")
        say(f"  Programs: {', '.join(program.name for program in each.checkup.programs if program.found) or 'none'}")
        say(f"  Models: {', '.join(models) or 'none'}")
