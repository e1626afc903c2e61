"""What a user sees who has named no command, or no candidate: what is here, and what to do with it."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from ...config import PATH, read_config
from ...errors import UsageError
from ...machine.hardware import this_machine
from ...models.inventory import FoundModel, find_models, models_in
from ...store.candidates import select_candidates
from ...store.database import DEFAULT_STORE, FILE, open_store
from ...store.tasks import select_tasks
from ...util.event_loop import run_sync
from ...util.text import join_command
from ...util.units import counted, gigabytes
from .terminal import abbreviate_home, say, show_commands

_MODELS_SHOWN, _NAMES_SHOWN = 8, 4
# What may be a task, the likeliest first.
_WORK = ("promptfooconfig.*", "*/task.toml", "*.csv", "*.tsv", "*.jsonl", "*.parquet", "*.xlsx")


def show_overview(purpose: str) -> None:
    """Print what this machine and this folder hold, and the commands that come next."""
    say(f"{purpose}\n")
    models, work, (candidates, tasks) = _available_models(), _work_here(), _stored_names()
    say(f"This machine: {this_machine().hardware}", "bold")
    for model in models[:_MODELS_SHOWN]:
        say(f"  {_describe(model)}")
    if len(models) > _MODELS_SHOWN:
        say(f"  and {len(models) - _MODELS_SHOWN:,} more, which `tryouts doctor` lists")
    if not models:
        say("  No model was found.")
    say("\nThis folder", "bold")
    say(f"  Possible tasks: {_some(work)}" if work else "  No table, log or task was found.")
    if candidates:
        say(f"  Results of {counted(len(candidates), 'candidate')}: {_some(candidates)}")
        say(f"  On {counted(len(tasks), 'task')}: {_some(tasks)}")
    say("\nNext", "bold")
    show_commands(dict(_next_steps(models, work, len(candidates))))


def _next_steps(models: Sequence[FoundModel], work: Sequence[str], stored: int) -> Iterator[tuple[str, str]]:
    """Yield what the user may want to do, each with its command."""
    if stored:
        yield ("See which is best:", "tryouts compare") if stored > 1 else ("See the scores:", "tryouts results")
        yield "Open the dashboard:", "tryouts report --open"
    if not models:
        yield "See it work, on a small model that it downloads:", "tryouts demo"
        yield "Find models that fit this machine:", "tryouts fit"
    else:
        names = " ".join(_as_argument(model.candidate) for model in models[:2])
        verb, aim = ("pick", "Find the better of two models") if len(models) > 1 else ("run", "Score the model")
        on, tasks = ("your work", _as_argument(work[0])) if work else ("30 built-in questions", "capitals")
        yield f"{aim} on {on}:", f"tryouts {verb} {names} --tasks {tasks}"
    if not work and Path(".git").exists():
        yield "Make a coding task from this repository:", "tryouts tasks from-repo ."
    elif not work:
        yield "Start a task with your own questions:", "tryouts tasks new my-task"
    yield "List all the commands:", "tryouts --help"


def ask_for_candidates() -> list[str]:
    """Ask the user to choose among this machine's models. Without a terminal, raise an error that lists them."""
    if not (found := _available_models()):
        raise UsageError(
            "Name at least one candidate: a URL, a .gguf file, ollama:NAME, mlx:NAME or hf:org/repo. "
            "No model was found on this machine; `tryouts demo` gets a small one."
        )
    listing = "\n".join(f"{number:>4}  {_describe(model)}" for number, model in enumerate(found, 1))
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(f"Name at least one candidate. These are on this machine:\n{listing}")

    def parse_choice(answer: str) -> list[str]:
        by_number = {str(number): model.candidate for number, model in enumerate(found, 1)}
        words = dict.fromkeys(answer.replace(",", " ").split())
        if not words or words.keys() - by_number:
            raise click.BadParameter(f"Give numbers from 1 to {len(found)}.")
        return [by_number[word] for word in words]

    say(f"These candidates are on this machine:\n{listing}", stderr=True)
    chosen: list[str] = click.prompt("Which? Give their numbers, such as 1 3", value_proc=parse_choice, err=True)
    say(f"Next time, name them: {' '.join(map(_as_argument, chosen))}", stderr=True)
    return chosen


def _available_models() -> list[FoundModel]:
    named = [FoundModel(name, str(PATH)) for name in read_config().candidates]
    found = [*named, *models_in(Path(), "this folder"), *run_sync(find_models())]
    return sorted(found, key=lambda model: model.candidate.startswith(("transformers:", "mlx:")))  # these need extras


def _work_here() -> list[str]:
    paths = (path for pattern in _WORK for path in sorted(Path().glob(pattern)))
    return [path.parts[0] for path in paths if not path.parts[0].startswith(".")]


def _stored_names() -> tuple[list[str], list[str]]:
    """Return the candidates and the tasks that have results in this folder's store."""
    if not Path(DEFAULT_STORE, FILE).exists():
        return [], []
    with open_store(upgrade=False) as db:
        return [candidate.label for candidate in select_candidates(db)], [task.label for task in select_tasks(db)]


def _describe(model: FoundModel) -> str:
    size = f", {gigabytes(model.weights_bytes)}" if model.weights_bytes else ""
    return f"{abbreviate_home(model.candidate)}  ({model.place}{size})"


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def _as_argument(name: str) -> str:
    """Return a name as it is typed, so that neither the shell nor tryouts takes it for anything else."""
    if name.startswith("-"):
        name = f"./{name}"
    short = abbreviate_home(name)
    return short if short != name and shlex.quote(name) == name else join_command([name])
