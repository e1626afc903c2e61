"""The output of the `tryouts tasks` commands."""

import textwrap
from itertools import repeat
from string import ascii_uppercase
from typing import TYPE_CHECKING

import msgspec

from ...records import Case, Check, Json, Repository, Suite, Task
from ...tasks.verify import Verification
from ...util.escaping import percent
from ...util.images import origin_of
from ...util.text import as_text, join_command, without_middle
from ...util.units import counted
from .terminal import say, show_field, show_table

if TYPE_CHECKING:
    from ...tasks.from_repo.make import MadeTask

_MAX_FAULTS = 5
_CASE_FIELDS = (  # those that --json shows
    *("id", "messages", "follow_ups", "continuations", "tools", "response_schema"),
    *("check", "expected", "rubric", "tags", "weight"),
)


def show_task(task: Task, limit: int) -> None:
    say(f"{task.id}, version {task.version}{f': {task.title}' if task.title else ''}", "bold")
    for paragraph in filter(None, (task.description.strip(), *task.notes)):
        say(paragraph)
    facts = {"Cases": len(task.cases), "Solver": task.solver, "Repeats": task.repeats, "Seed": task.seed}
    facts |= {"Defaults": task.defaults.given() or None, "Parameters": task.parameters or None}
    say("\n" + "\n".join(f"{name + ':':<12}{value}" for name, value in facts.items() if value is not None))
    for case in map(_with_full_prompt, task.cases[:limit]):
        grader = case.check.__struct_config__.tag if case.check else "a judge or you"
        say(f"\nCase {case.id}, graded by {grader}", "bold")
        parts: list[tuple[str, str]] = [(message.role, message.text_and_calls) for message in case.messages]
        parts += [("user", follow_up) for follow_up in case.follow_ups]
        names = repeat("label") if task.solver == "chance" else ascii_uppercase
        parts += [(name, each.text) for name, each in zip(names, case.continuations, strict=False)]
        tools = ", ".join(str(tool.get("function", tool).get("name")) for tool in case.tools)
        files = textwrap.shorten(", ".join(case.workspace.files), 500) if case.workspace else ""
        pictures = "\n".join(map(origin_of, case.images))
        extras = {"images": pictures, "tools": tools, "files": files, "expected": case.expected, "rubric": case.rubric}
        extras |= {"check": _check_options(case.check) if case.check else None}
        for label, text in [*parts, *extras.items()]:
            show_field(label, text or "")
    kinds = {type(case.check) for case in task.cases[:limit] if case.check}
    if rules := sorted(
        f"{kind.__struct_config__.tag}: {_first_paragraph(kind.__doc__)}" for kind in kinds if kind.__doc__
    ):
        say("\n" + "\n".join(rules))


def _check_options(check: Check) -> str:
    """Return the options of a check that differ from its defaults."""
    options = {name: value for name, value in msgspec.to_builtins(check, enc_hook=str).items() if name != "kind"}
    return without_middle(", ".join(f"{name} = {as_text(value)}" for name, value in options.items()), 500)


def _first_paragraph(text: str) -> str:
    return " ".join(text.partition("\n\n")[0].replace("`", "").split())


def _with_full_prompt(case: Case) -> Case:
    """Return the case as a model would see it. A repository case gets its files and instructions in the prompt."""
    if not isinstance(case.workspace, Repository):
        return case
    from ...solvers.repository import with_full_prompt

    return with_full_prompt(case, by_agent=case.workspace.solver == "agent")


def task_as_json(task: Task, limit: int | None) -> Json:
    shown = map(_with_full_prompt, task.cases[:limit])
    cases = [{key: getattr(case, key) for key in _CASE_FIELDS} | {"messages": tuple(case.messages)} for case in shown]
    return {name: getattr(task, name) for name in ("id", "version", "title", "description", "seed")} | {"cases": cases}


def show_prepared(name: str, ready: int, cases: int) -> None:
    """Print the outcome of `tasks prepare` for a task, `ready` of whose `cases` can run on this machine."""
    if not ready:
        say(f"{name}: downloaded; a run builds the cases that it needs, and `tryouts tasks prepare {name}` all")
    elif ready < cases:
        say(f"{name}: ready; {ready} of its {cases} cases count on this machine")
    else:
        say(f"{name}: ready")


def show_suite(suite: Suite) -> None:
    say(f"{suite.id}{f': {suite.title}' if suite.title else ''}\n", "bold")
    show_table(["Task", "Weight"], ([task, percent(weight)] for task, weight in suite.tasks.items()), ["Weight"])


def show_verification(verification: Verification) -> None:
    verdict = f"skipped. {verification.skipped}" if verification.skipped else "ok" if verification.sound else "BROKEN"
    say(f"{verification.task}: {verdict}", "bold")
    if not verification.skipped and not any(proof.name == "reference" for proof in verification.proofs):
        say("  no case has a check and a reference, so nothing shows that a reply can pass")
    for proof in verification.proofs:
        mean = "no score" if proof.mean is None else percent(proof.mean)
        say(f"  {proof.name}: {mean} over {counted(proof.cases, 'case')}")
        for fault in proof.faults[:_MAX_FAULTS]:
            say(f"    {fault}", "red")
        if len(proof.faults) > _MAX_FAULTS:
            say(f"    and {len(proof.faults) - _MAX_FAULTS} more", "red")


def show_made_task(made: "MadeTask") -> None:
    """Print how many cases `tasks from-repo` kept of each kind, and why it dropped the others."""
    for harvest in made.harvests:
        advice = " (out of time: --budget gives more)" if harvest.out_of_time else ""
        say(f"{harvest.kind}: {harvest.kept} kept{advice}")
        for reason, count in harvest.dropped.most_common():
            say(f"  {count} dropped: {reason}")
        if harvest.complaint and not harvest.kept:
            say(f"  The tests said: {harvest.complaint}")
            say("  Give them what they lack with --package, --python, --folder, --env or --test-command.")
    if any(harvest.slow_suite for harvest in made.harvests):
        say("All the tests together take too long, so a fix is checked only against those closest to it.")
    total = sum(harvest.kept for harvest in made.harvests)
    say(f"Made {made.folder}, with {counted(total, 'case')}. Next:")
    say(f"  tryouts run CANDIDATE --tasks {join_command([str(made.folder)])}")
