"""Load a folder that has a `benchpack.toml`, the format of llm-benchpacks, as a task."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from ..checks.contains import Contains
from ..checks.json import JsonSchema
from ..checks.regex import Regex
from ..checks.repository.verify_script import VerifyScript
from ..config import parse_settings
from ..errors import UsageError
from ..records import Case, Check, Json, Message, Repository, Settings, Task, digest
from ..records.task import AGENT_DEADLINE_S
from ..util.text import read_text, read_toml
from .folder import MANIFEST, default_solver
from .workspaces import read_workspace

BENCHPACK = "benchpack.toml"
_AGENT_VARIABLE = "BENCHPACK_EXTERNAL_AGENT_ARGV"

_Id = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*\Z")]
_Seconds = Annotated[float, Meta(gt=0)]


class _PackInfo(msgspec.Struct):
    id: _Id
    version: str
    description: str = ""


class _PackDefaults(msgspec.Struct):
    temperature: Annotated[float, Meta(ge=0)] | None = None
    top_p: Annotated[float, Meta(gt=0, le=1)] | None = None
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    stream: bool = False
    warmup: Annotated[int, Meta(ge=0)] = 0
    repetitions: Annotated[int, Meta(ge=1)] = 1


class _Fixture(msgspec.Struct):
    id: _Id
    kind: str
    path: str


class _Scoring(msgspec.Struct):
    mode: Literal["none", "contains", "equals", "regex", "json-schema", "verify-script", "llm-judge"] = "none"
    expected: str | None = None
    pattern: str | None = None
    schema: str | None = None
    script: str | None = None
    timeout_s: _Seconds = 300
    environment: dict[str, str] = {}

    def require(self, key: str) -> str:
        """Return the value of a key that this scoring mode needs. Raises ValueError if it is missing."""
        if not (value := getattr(self, key)):
            raise ValueError(f"the scoring mode {self.mode} needs `{key}`")
        return str(value)


class _Harness(msgspec.Struct, forbid_unknown_fields=True):
    id: Literal["fenced-patch", "external-agent"] = "fenced-patch"
    timeout_s: _Seconds = AGENT_DEADLINE_S


class _PackCase(msgspec.Struct):
    id: _Id
    kind: Literal["chat", "repo-task"] = "chat"
    prompt: str | None = None
    prompt_file: str | None = None
    fixture_refs: list[str] = []
    scoring: _Scoring | None = None
    harness: _Harness | None = None


class _Benchpack(msgspec.Struct):
    pack: _PackInfo
    cases: Annotated[list[_PackCase], Meta(min_length=1)]
    defaults: _PackDefaults = msgspec.field(default_factory=_PackDefaults)
    fixtures: list[_Fixture] = []
    scoring: _Scoring = msgspec.field(default_factory=_Scoring)

    def __post_init__(self) -> None:
        ids = [[case.id for case in self.cases], [fixture.id for fixture in self.fixtures]]
        for names in (*ids, *(case.fixture_refs for case in self.cases)):
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"the id {twice[0]!r} is given twice")


def is_benchpack(folder: Path) -> bool:
    return (folder / BENCHPACK).is_file() and not (folder / MANIFEST).exists()


def load_benchpack(folder: Path) -> Task:
    pack, cases = read_toml(folder / BENCHPACK, _Benchpack), []
    for row in pack.cases:
        try:
            cases.append(_make_case(folder, pack, row))
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise UsageError(f"{folder / BENCHPACK}, case {row.id}: {error}. Correct the pack and run again.") from None
    given = pack.defaults
    defaults = Settings(
        temperature=given.temperature, top_p=given.top_p, max_tokens=given.max_tokens, stream=given.stream
    )
    wants_agent = any(row.harness and row.harness.id == "external-agent" for row in pack.cases)
    agent = _external_agent() if wants_agent else None
    no_agent = f"{_AGENT_VARIABLE} is not set, so the agent is Pi, or that of --agent."
    return Task(
        id=pack.pack.id,
        # The agent is part of the version, so that different agents' results are kept apart.
        version=f"{pack.pack.version}+agent.{digest(agent)[:8]}" if agent else pack.pack.version,
        title=pack.pack.description,
        description=pack.pack.description,
        source=str(folder),
        cases=cases,
        solver=default_solver(cases),
        defaults=agent.over(defaults) if agent else defaults,
        warmups=given.warmup,
        is_timed=all((row.scoring or pack.scoring).mode == "none" and row.kind == "chat" for row in pack.cases),
        repeats=given.repetitions,
        notes=(no_agent,) if wants_agent and not agent else (),
    )


def _external_agent() -> Settings | None:
    """Return settings with the agent command that BENCHPACK_EXTERNAL_AGENT_ARGV gives, if it is set."""
    if not (text := os.environ.get(_AGENT_VARIABLE)):
        return None
    try:
        words = msgspec.json.decode(text, type=Annotated[list[Annotated[str, Meta(min_length=1)]], Meta(min_length=1)])
    except msgspec.DecodeError as error:
        raise UsageError(
            f'{_AGENT_VARIABLE}: {error}. Write it as a JSON array, like ["python", "agent.py"].'
        ) from None
    return parse_settings({"agent": words}, _AGENT_VARIABLE)


def _make_case(folder: Path, pack: _Benchpack, row: _PackCase) -> Case:
    """Make one case, with its file fixtures appended to the prompt and its folder fixture as the workspace."""
    if (row.prompt is None) == (row.prompt_file is None):
        raise ValueError("it needs exactly one of prompt and prompt_file")
    prompt = row.prompt if row.prompt is not None else read_text(_pack_path(folder, row.prompt_file or ""))
    known, trees = {fixture.id: fixture for fixture in pack.fixtures}, []
    for name in row.fixture_refs:
        if not (fixture := known.get(name)):
            raise ValueError(f"there is no fixture {name!r}")
        if (path := _pack_path(folder, fixture.path)).is_dir():
            trees.append(fixture)
        else:
            before, text = prompt.removesuffix("\n"), read_text(path).removesuffix("\n")
            prompt = f"{before}\n\n--- BEGIN FIXTURE {name} ({fixture.kind}, {fixture.path}) ---\n"
            prompt += f"{text}\n--- END FIXTURE {name} ---"
    if row.kind == "repo-task" and [tree.kind for tree in trees] != ["repo"]:
        raise ValueError("a repo-task needs exactly one folder among its fixtures, of the kind repo")
    if row.kind == "chat" and row.harness:
        raise ValueError("only a repo-task has a harness")
    scoring = row.scoring or pack.scoring
    about = ("--case", row.id, "--pack-id", pack.pack.id, "--pack-version", pack.pack.version)
    case = Case(
        id=row.id,
        messages=(Message("user", prompt),),
        workspace=_read_repository(_pack_path(folder, trees[0].path), row) if row.kind == "repo-task" else None,
        check=_make_check(folder, scoring, (*about, "--source-fixture-id", trees[0].id if trees else "")),
        expected=scoring.expected,
    )
    if case.check:
        case.check.validate(case)
    return case


def _read_repository(path: Path, row: _PackCase) -> Repository:
    tree, harness = read_workspace(path), row.harness or _Harness()
    return Repository(
        files=tree.files,
        base=str(path),  # for its links and file modes
        base_digest=tree.base_digest,
        shown=None,
        solver="agent" if harness.id == "external-agent" else "chat",
        deadline_s=harness.timeout_s,
    )


def _make_check(folder: Path, scoring: _Scoring, arguments: tuple[str, ...]) -> Check | None:
    """Return the check for a scoring mode, or None if the case is open-ended. `arguments` go to a verify script."""
    match scoring.mode:
        case "contains":
            return Contains(literal=True)
        case "equals":
            return Regex(rf"\A{re.escape(scoring.require('expected').strip())}\Z")
        case "regex":
            return Regex(scoring.require("pattern"))
        case "json-schema":
            schema = msgspec.json.decode(read_text(_pack_path(folder, scoring.require("schema"))), type=Json)
            return JsonSchema(strict=True, schema=schema)
        case "verify-script":
            _pack_path(folder, script := scoring.require("script"))
            environment = tuple(scoring.environment.items())
            return VerifyScript(
                read_workspace(folder, named=[Path(script).as_posix()]),
                script,
                arguments,
                environment,
                scoring.timeout_s,
            )
    return None


def _pack_path(folder: Path, name: str) -> Path:
    """Resolve a path from the pack's folder. Raises ValueError if it is missing or lies outside."""
    if Path(name).is_absolute() or not (path := (folder / name).resolve()).is_relative_to(folder):
        raise ValueError(f"{name} lies outside the pack")
    if not path.exists():
        raise ValueError(f"there is no {name} in the pack")
    return path
