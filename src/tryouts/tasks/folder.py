"""Load a task folder: its `task.toml`, its cases, and its `task.py` if it has one."""

import inspect
import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice
from numbers import Integral
from pathlib import Path
from types import ModuleType
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from ..checks.inference import Column
from ..checks.kinds import CheckKinds
from ..errors import UsageError
from ..records import Case, Check, Figure, Json, Repository, Row, Settings, Task
from ..records.task import AGENT_DEADLINE_S
from ..sandbox.clones import Clone
from ..util.arguments import conform
from ..util.plugins import defined_in
from ..util.text import as_text, read_text, read_toml, with_parameters
from .rows.cases import CaseRow, RowDefaults, row_cases, with_system_prompt
from .rows.columns import sought, table_cases
from .tables.table import MAX_ROWS, read_table
from .task_code import LIBRARY, code_digest, import_task_py, reporting_errors

MANIFEST = "task.toml"
ID_PATTERN = r"^\w[\w.-]*$"

Figures = Callable[[Sequence[Row]], Sequence[Figure]]
Permission = Literal["network", "credentials"]


class Manifest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """The `task.toml` of a tryouts task folder."""

    id: Annotated[str, Meta(pattern=ID_PATTERN, description="By default, the folder's name.")] | None = None
    version: Annotated[str | int, Meta(description="Results of other versions are kept apart.")] = "1"
    title: str = ""
    description: str = ""
    cases: Annotated[str | list[CaseRow], Meta(description="A table's file name, or rows; by default, task.py's.")] = []
    prompts: Annotated[dict[str, str], Meta(description="Templates by name, for candidates that have none.")] = {}
    expected: Annotated[str, Meta(description="The column of the table that holds the answers.")] | None = None
    labels: Annotated[list[str] | dict[str, str], Meta(description="Words for that column's values.")] | None = None
    check: Annotated[str | Json, Meta(description="The check of rows that name none.")] | None = None
    system: Annotated[str, Meta(description="The system prompt of rows that have none.")] | None = None
    response_schema: Annotated[str | Json, Meta(description="A JSON Schema, or its file, for replies.")] | None = None
    solver: Annotated[str, Meta(description="chat, likelihood, agent or one-shot. Default: what suits.")] | None = None
    needs: Annotated[tuple[Permission, ...], Meta(description="What the user must grant with --allow.")] = ()
    warmups: Annotated[int, Meta(ge=0, description="Calls that are made first and never counted.")] = 0
    repeats: Annotated[int, Meta(ge=1, description="Attempts at each case.")] = 1
    floor: Annotated[
        float, Meta(ge=0, lt=1, description="The most that no answer, or an off-topic one, may score.")
    ] = 0.0
    defaults: Annotated[Settings, Meta(description="Settings, where the user gives none.")] = Settings()
    parameters: Annotated[Json, Meta(description="Keyword arguments of cases() in task.py.")] = {}


@cache
def built_in_folders() -> dict[str, Path]:
    """Return the built-in task folders by id. A folder's name is its id with underscores, so no manifest is read."""
    return {path.parent.name.replace("_", "-"): path.parent for path in LIBRARY.glob(f"*/{MANIFEST}")}


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    is_built_in = folder.parent == LIBRARY
    manifest = msgspec.toml.decode(path.read_bytes(), type=Manifest) if is_built_in else read_toml(path, Manifest)
    manifest.id = manifest.id or (folder.name.replace("_", "-") if is_built_in else folder.name)
    return manifest


def load_folder(folder: Path, seed: int, overrides: Json, name: str | None = None) -> Task:
    """Load the task in `folder`. `overrides` replace its default parameters, and `name` replaces its id."""
    manifest, code = read_manifest(folder), import_task_py(folder)
    name = name or str(manifest.id)
    has_templates = bool(manifest.prompts)
    if "variables" in overrides.keys() - manifest.parameters.keys():  # the job has templates: see rows/variables.py
        overrides, has_templates = {key: new for key, new in overrides.items() if key != "variables"}, True
    if unknown := overrides.keys() - manifest.parameters.keys():
        known = ", ".join(manifest.parameters) or "none"
        raise UsageError(f"{name} has no parameter {unknown.pop()!r}. Its parameters are: {known}.")
    changed = [f"{key}={as_text(new)}" for key, new in sorted(overrides.items()) if new != manifest.parameters[key]]
    suffix = ":" + ",".join(changed) if changed else ""
    parameters = manifest.parameters | overrides
    kinds = CheckKinds(defined_in(code, Check) if code else ())
    defaults = RowDefaults(kinds, manifest.check, manifest.system, _response_schema(folder, manifest), folder)
    seeded, notes, needs_prompt = False, tuple[str, ...](), False
    if isinstance(manifest.cases, str) and (has_templates or manifest.expected or manifest.labels):
        from .rows.variables import read_cases, table_parameters

        given = table_parameters(manifest.expected, manifest.labels, variables=has_templates)
        cases, notes, _, needs_prompt = read_cases(folder / manifest.cases, defaults, given)
    elif isinstance(manifest.cases, str):
        cases, notes = table_cases(read_table(folder / manifest.cases, sought({})), defaults)
    elif manifest.cases or not (code and hasattr(code, "cases")):
        cases, notes = row_cases(f"{folder / MANIFEST}, case", list(enumerate(manifest.cases, 1)), defaults)
    else:
        seeded = "seed" in inspect.signature(code.cases).parameters
        with reporting_errors(folder):
            generated = code.cases(**parameters | ({"seed": seed} if seeded else {}))
            cases = _complete_cases(list(islice(generated, MAX_ROWS + 1)), defaults, f"s{seed}-" if seeded else "")
    solver = manifest.solver or default_solver(cases)
    is_unconfined = manifest.needs or any(isinstance(case.workspace, Clone) for case in cases)
    if is_unconfined and {*manifest.needs} != {"network", "credentials"}:
        raise UsageError(f'{name} runs outside the sandbox, and must say so: needs = ["network", "credentials"].')
    source = (name if folder.parent == LIBRARY else str(folder)) + suffix
    task = Task(
        id=name + suffix,
        version=str(manifest.version),
        title=manifest.title,
        description=manifest.description,
        source=with_parameters(source, {"variables": "true"} if needs_prompt and not manifest.prompts else {}),
        cases=cases,
        seed=seed if seeded else None,
        parameters=parameters,
        solver=solver,
        needs=manifest.needs,
        defaults=manifest.defaults.over(Settings(deadline_s=AGENT_DEADLINE_S if solver == "agent" else None)),
        warmups=manifest.warmups,
        repeats=manifest.repeats,
        floor=manifest.floor,
        code_digest=code_digest(folder) if code else "",
        examples=getattr(code, "examples", None),
        figures=_figures_function(folder, code),
        notes=notes,
        needs_prompt=needs_prompt,
    )
    if solver == "likelihood":
        from .likelihood import by_likelihood

        return by_likelihood(task)
    return task


def default_solver(cases: Sequence[Case]) -> str:
    """Return the name of the solver that suits the cases."""
    if any(isinstance(case.workspace, Repository) for case in cases):
        return "repository"
    if any(case.continuations for case in cases):
        return "likelihood"
    return "agent" if any(case.workspace for case in cases) else "chat"


def prepare_folder(folder: Path, source: Path | None) -> None:
    """Call `prepare(source)` of the folder's task.py, if it has one, to download what the task needs."""
    if prepare := getattr(import_task_py(folder), "prepare", None):
        with reporting_errors(folder):
            prepare(source)


@cache
def built_in_figures(source: str, version: str) -> Figures | None:
    """Return `figures(rows)` of a built-in task, or None if it has none, is of another version or is not built in."""
    folder = built_in_folders().get(source.partition(":")[0])
    if not folder or str(read_manifest(folder).version) != version:
        return None
    return _figures_function(folder, import_task_py(folder))


def _figures_function(folder: Path, code: ModuleType | None) -> Figures | None:
    if not (own := getattr(code, "figures", None)):
        return None

    def figures(rows: Sequence[Row]) -> list[Figure]:
        with reporting_errors(folder):
            return msgspec.convert(list(own(rows)), list[Figure])

    return figures


def _response_schema(folder: Path, manifest: Manifest) -> Json | None:
    """Return the manifest's response schema, reading it from a file if the manifest names one."""
    if not isinstance(manifest.response_schema, str):
        return manifest.response_schema
    path = folder / manifest.response_schema
    try:
        return msgspec.json.decode(read_text(path), type=Json)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{path}: {error}. It must hold a JSON Schema.") from None


def _complete_cases(cases: list[Case], defaults: RowDefaults, id_prefix: str) -> list[Case]:
    """Validate generated cases, fill in the manifest's defaults, and put `id_prefix` (the seed) before each id."""
    if not 0 < len(cases) <= MAX_ROWS or not all(isinstance(case, Case) for case in cases):
        raise ValueError(f"cases() must yield from 1 to {MAX_ROWS:,} of tryouts.Case, and nothing else")
    name, count = Counter(str(case.id) for case in cases).most_common(1)[0]
    if count > 1:
        raise ValueError(f"cases() yields the id {name!r} {count} times")
    check = defaults.kinds.build(defaults.check) if defaults.check else None
    cases = list(map(_well_typed, cases))
    column = Column(case.expected or "" for case in cases if not case.check)
    for index, case in enumerate(cases):
        if case.messages[-1].role != "user":
            raise ValueError(f"the messages of case {case.id} must end with the user's")
        cases[index] = case = msgspec.structs.replace(
            case,
            id=f"{id_prefix}{case.id}",
            messages=with_system_prompt(case.messages, defaults.system),
            check=case.check or (check if defaults.check or case.rubric else column.check_for(case)),
            response_schema=case.response_schema or defaults.response_schema,
        )
        if case.check:
            case.check.validate(case)
    return cases


def _well_typed(case: Case) -> Case:
    """Check the type of each of a case's fields. Its id and group may be numbers, and `expected` any JSON value."""
    numbers = {name: str(value) for name in ("id", "group") if isinstance(value := getattr(case, name), Integral)}
    expected = None if case.expected is None else as_text(case.expected)
    case = conform(msgspec.structs.replace(case, expected=expected, **numbers), Case, f"in case {case.id}, Case")
    if not case.messages:
        raise ValueError(f'the messages of case {case.id} must be like (Message("user", "Hello"),)')
    if not 0 <= case.weight < math.inf:
        raise ValueError(f"the weight of case {case.id} must be a number from 0 up, not {case.weight}")
    msgspec.json.encode((case.tools, case.response_schema, case.data))  # raises for what is not JSON
    return case
