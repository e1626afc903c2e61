"""Tasks, suites and their proofs in the terminal."""

import textwrap

from ...records import Case, Json, Repository, Suite, Task
from ...tasks.verify import Verification
from ...util.escaping import percent
from ...util.units import counted
from .terminal import say, show_table

_MOST_FAULTS = 5


def show_task(task: Task, limit: int) -> None:
    say(f"{task.id}, version {task.version}{f': {task.title}' if task.title else ''}", "bold")
    for paragraph in filter(None, (task.description.strip(), *task.notes)):
        say(paragraph)
    facts = {"Cases": len(task.cases), "Solver": task.solver, "Repeats": task.repeats, "Seed": task.seed}
    facts |= {"Defaults": task.defaults.given() or None, "Parameters": task.parameters or None}
    say("\n" + "\n".join(f"{name + ':':<12}{value}" for name, value in facts.items() if value is not None))
    for case in map(_as_put, task.cases[:limit]):
        say(f"\nCase {case.id}, graded by {case.check.__struct_config__.tag if case.check else 'nothing'}", "bold")
        turns = [(each.role, each.content) for each in case.messages] + [("user", each) for each in case.follow_ups]
        tools = ", ".join(tool["function"]["name"] for tool in case.tools)
        files = textwrap.shorten(", ".join(case.workspace.files), 500) if case.workspace else ""
        for label, text in [
            *turns,
            ("tools", tools),
            ("files", files),
            ("expected", case.expected),
            ("rubric", case.rubric),
        ]:
            if text:
                say(f"  {label + ':':<11}{textwrap.indent(text, ' ' * 13).lstrip()}")


def _as_put(case: Case) -> Case:
    if not isinstance(case.workspace, Repository):
        return case
    from ...solvers.repository import as_put

    return as_put(case, by_agent=case.workspace.solver == "agent")


def described(task: Task, limit: int | None) -> Json:
    fields = ("id", "messages", "follow_ups", "tools", "response_schema", "check", "expected", "tags", "weight")
    cases = [{name: getattr(case, name) for name in fields} for case in map(_as_put, task.cases[:limit])]
    return {name: getattr(task, name) for name in ("id", "version", "title", "description", "seed")} | {"cases": cases}


def show_prepared(name: str, ready: int, cases: int) -> None:
    if not ready:
        say(f"{name}: downloaded; a run builds the cases that it needs, and `tryouts tasks prepare {name}` all")
    else:
        say(f"{name}: ready" + f"; {ready} of its {cases} cases count on this machine" * (ready < cases))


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
        say(f"  {proof.name}: {mean} over {counted(proof.cases, 'Case')}")
        for fault in proof.faults[:_MOST_FAULTS]:
            say(f"    {fault}", "red")
        if len(proof.faults) > _MOST_FAULTS:
            say(f"    and {len(proof.faults) - _MOST_FAULTS} more", "red")
