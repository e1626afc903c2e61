"""The commands that would make stored results again, free of this machine's paths."""

import re
import shlex
from collections.abc import Iterator, Sequence

import msgspec

from ..records import Candidate
from ..store.candidates import StoredCandidate
from ..store.database import Database
from ..store.runs import read_run_options
from ..store.tasks import StoredTask
from ..util.secret import without_keys


def reproducing_commands(
    db: Database, candidates: Sequence[StoredCandidate], tasks: Sequence[StoredTask], suites: Sequence[str]
) -> list[str]:
    names = list(suites) or [_portable(task.source) for task in tasks]
    selection = [word for name in names for word in ("--tasks", name)]
    commands = []
    for each in (each for each in candidates if not each.candidate.provenance):  # a sender must not write our commands
        asked = [one for task in tasks for one in read_run_options(db, each.id, task.id)]
        source = f"{each.label}={_portable(each.candidate.source)}"
        for seed in sorted({one.seed for one in asked}):
            runs = [one for one in asked if one.seed == seed]
            limit = not suites and all(one.limit for one in runs) and max(one.limit or 0 for one in runs)
            repeats = max(one.repeats or 0 for one in runs)
            sampling = [f"--{name}={n}" for name, n in {"seed": seed, "limit": limit, "repeats": repeats}.items() if n]
            commands.append(shlex.join(["tryouts", "run", source, *selection, *sampling, *_options(each.candidate)]))
    labels = list(suites) or [task.label for task in tasks]
    compared = [*(each.label for each in candidates), *(word for label in labels for word in ("--tasks", label))]
    return [*commands, shlex.join(["tryouts", "compare", *compared])]


def _options(candidate: Candidate) -> Iterator[str]:
    for name, value in candidate.settings.given().items():
        flag = name.removesuffix("_s").replace("_", "-")
        if isinstance(value, bool):
            yield f"--{'' if value else 'no-'}{flag}"
        elif isinstance(value, dict):
            yield from (
                f"--{flag}={key}={msgspec.json.encode(each).decode()}" for key, each in without_keys(value).items()
            )
        else:
            yield f"--{flag}={shlex.join(map(_portable, value)) if isinstance(value, tuple) else value}"
    if candidate.api_key_env:
        yield f"--api-key-env={candidate.api_key_env}"


def _portable(text: str) -> str:
    """With each absolute path cut to its last part."""
    return re.sub(r"(?:^|(?<=[:=,]))(?:/(?!/)|[A-Za-z]:\\)(?:[^,=]*[/\\])?", "", text) if "://" not in text else text
