"""Check the prompts of a job before any call, and show a task as each of them words it."""

import os
from collections.abc import Iterator, Sequence
from typing import TypedDict, Unpack

from msgspec.structs import replace

from ..config import read_config
from ..errors import UsageError
from ..models.matrix import Prompts, expand, prompt_axis
from ..records import Candidate, Settings, Task
from ..solvers.solver import Prompters
from ..tasks.catalog import Catalog
from ..tasks.rows.variables import Labels, table_parameters
from ..tasks.sampling import sample
from ..util.text import PathLike


class PromptOptions(TypedDict, total=False):
    prompts: Prompts  # several make a candidate each
    expected: str | None  # the column of a table that holds the answers
    labels: Labels | None  # words for that column's values: a list for 0, 1, ..., or a dict


def parameters_for(
    settings: Sequence[Settings], expected: str | None, labels: Labels | None, *, variables: bool = False
) -> dict[str, str]:
    """Return the parameters with which tables are read for candidates of these settings, or that take `variables`."""
    return table_parameters(expected, labels, variables=variables or any(own.prompt for own in settings))


def with_prompts_checked(task: Task, settings: Sequence[Settings], seed: int, limit: int | None) -> Task:
    """Try each candidate's prompt on the cases that will run. Return the task with the examples held out."""
    if task.needs_prompt and not all(own.prompt for own in settings):
        raise UsageError(f"{task.id} holds no finished prompts. Give every candidate a template, with --prompt.")
    wordings = {Settings(prompt=own.prompt, shots=own.shots): None for own in settings}
    if not (prompters := [*filter(None, (Prompters(wording).of(task) for wording in wordings))]):
        return task
    if with_examples := [prompter for prompter in prompters if prompter.examples]:
        from ..solvers.prompts import holding_out

        task = holding_out(task, with_examples)
    cases = sample(task, seed, limit)
    for prompter in prompters:
        prompter.check(cases)
    return task


def worded_tasks(
    catalog: Catalog, name: PathLike, seed: int, settings: Settings = Settings(), **options: Unpack[PromptOptions]
) -> Iterator[Task]:
    """Yield the task once for each prompt, with the messages that a run would send. Its id says which prompt it is."""
    settings = settings.over(read_config().shared_settings())
    given = prompt_axis(options.get("prompts", ())) or ({} if settings.prompt else prompt_axis(catalog.prompts(name)))
    candidates = expand(Candidate(source="", settings=settings, vary=given))
    wordings = [candidate.settings for candidate in candidates]
    table = parameters_for(wordings, options.get("expected"), options.get("labels"))
    [name] = catalog.for_tables([os.fspath(name)], table).values()
    task = with_prompts_checked(catalog.load(name, seed), wordings, seed, None)
    for candidate in candidates:
        prompter = Prompters(candidate.settings).of(task)
        cases = [prompter(case) for case in task.cases if case.id not in task.held_out] if prompter else task.cases
        yield replace(task, id=task.id + candidate.variant, cases=cases)
