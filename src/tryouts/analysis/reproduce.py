"""The commands that would make stored results again, as they may be shared."""

import shlex
from collections.abc import Iterator, Sequence

import msgspec

from ..records import Candidate, Settings
from ..records.candidate import PYTHON
from ..store.candidates import StoredCandidate
from ..store.database import Database
from ..store.runs import read_runs
from ..store.tasks import StoredTask
from .sharing import Sharing


def reproducing_commands(
    db: Database, candidates: Sequence[StoredCandidate], tasks: Sequence[StoredTask], suites: Sequence[str]
) -> list[str]:
    """Return the `tryouts run` commands of the candidates, and then the `tryouts compare` of them all."""
    sharing = Sharing([stored.candidate for stored in candidates], [task.source for task in tasks])
    labels = sharing.labels({stored.label: stored.candidate for stored in candidates})
    labels = {old: new.replace("=", "-") for old, new in labels.items()}  # they are given as NAME=SOURCE
    names = [sharing.source(name) for name in suites or [task.source for task in tasks]]
    selection = [word for name in names for word in ("--tasks", name)]
    commands = []
    for stored in candidates:
        if stored.candidate.provenance:  # whoever sent an imported candidate must not get to write our commands
            continue
        if not _is_typeable(stored.candidate):
            continue
        asked = [run.options for task in tasks for run in read_runs(db, stored.id, task.id) if run.options]
        start = ["tryouts", "run", f"{labels[stored.label]}={sharing.source(stored.candidate.source)}", *selection]
        options = [*settings_as_options(sharing.candidate(stored.candidate).settings)]
        options += ["--api-key-env=API_KEY"] if stored.candidate.api_key_env else []
        for seed in sorted({run.seed for run in asked}):
            runs = [run for run in asked if run.seed == seed]
            limit = None if suites or not all(run.limit for run in runs) else max(run.limit or 0 for run in runs)
            numbers = {"seed": seed, "limit": limit, "repeats": max(run.repeats or 0 for run in runs)}
            sampling = [f"--{name}={number}" for name, number in numbers.items() if number]
            commands.append(shlex.join([*start, *sampling, *options]))
    names = [sharing.name(label) for label in suites or [task.label for task in tasks]]
    selection = [word for name in names for word in ("--tasks", name)]
    return [*commands, shlex.join(["tryouts", "compare", *labels.values(), *selection])]


def _is_typeable(candidate: Candidate) -> bool:
    """Return False for stored replies, and for a function that was passed from Python: no command names those."""
    is_function = candidate.served and candidate.served.runtime.partition("+")[0] == PYTHON
    return ".py:" in candidate.source if is_function else bool(candidate.source)


def settings_as_options(settings: Settings) -> Iterator[str]:
    for name, value in settings.given().items():
        flag = name.removesuffix("_s").replace("_", "-")
        if isinstance(value, bool):
            yield f"--{'' if value else 'no-'}{flag}"
        elif isinstance(value, dict):
            for key, item in value.items():
                yield f"--{flag}={key}={msgspec.json.encode(item).decode()}"
        else:
            yield f"--{flag}={shlex.join(value) if isinstance(value, tuple) else value}"
