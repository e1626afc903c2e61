"""The commands that would make stored results again, free of this machine's paths."""

import re
import shlex
from collections.abc import Iterator, Sequence

import msgspec

from ..records import Candidate
from ..store.candidates import StoredCandidate
from ..store.database import Database
from ..store.runs import read_runs
from ..store.tasks import StoredTask
from ..util.secret import redact_secrets


def reproducing_commands(
    db: Database, candidates: Sequence[StoredCandidate], tasks: Sequence[StoredTask], suites: Sequence[str]
) -> list[str]:
    """Return the `tryouts run` commands of the candidates, and then the `tryouts compare` of them all."""
    names = list(suites) or [_without_folders(task.source) for task in tasks]
    selection = [word for name in names for word in ("--tasks", name)]
    commands, names_of = [], {stored.id: stored.label.replace("=", "-") for stored in candidates}  # as NAME=SOURCE
    for stored in candidates:
        if stored.candidate.provenance:  # whoever sent an imported candidate must not get to write our commands
            continue
        asked = [run.options for task in tasks for run in read_runs(db, stored.id, task.id) if run.options]
        start = ["tryouts", "run", f"{names_of[stored.id]}={_without_folders(stored.candidate.source)}", *selection]
        for seed in sorted({run.seed for run in asked}):
            runs = [run for run in asked if run.seed == seed]
            limit = None if suites or not all(run.limit for run in runs) else max(run.limit or 0 for run in runs)
            numbers = {"seed": seed, "limit": limit, "repeats": max(run.repeats or 0 for run in runs)}
            sampling = [f"--{name}={number}" for name, number in numbers.items() if number]
            commands.append(shlex.join([*start, *sampling, *_settings_as_options(stored.candidate)]))
    selection = [word for label in suites or [task.label for task in tasks] for word in ("--tasks", label)]
    return [*commands, shlex.join(["tryouts", "compare", *names_of.values(), *selection])]


def _settings_as_options(candidate: Candidate) -> Iterator[str]:
    for name, value in candidate.settings.given().items():
        flag = name.removesuffix("_s").replace("_", "-")
        if isinstance(value, bool):
            yield f"--{'' if value else 'no-'}{flag}"
        elif isinstance(value, dict):
            for key, item in redact_secrets(value).items():
                yield f"--{flag}={key}={msgspec.json.encode(item).decode()}"
        else:
            yield f"--{flag}={shlex.join(map(_without_folders, value)) if isinstance(value, tuple) else value}"
    if candidate.api_key_env:
        yield f"--api-key-env={candidate.api_key_env}"


def _without_folders(text: str) -> str:
    """Cut each absolute path in the text to its last part."""
    return re.sub(r"(?:^|(?<=[:=,]))(?:/(?!/)|[A-Za-z]:\\)(?:[^,=]*[/\\])?", "", text) if "://" not in text else text
