"""The result of `tryouts pick`: the scores, who dropped out, and the verdict."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...analysis.chances import BY_CHANCE
from ...analysis.ranking import grading_remedy
from ...config import prompt_file
from ...errors import UsageError
from ...runner.pick import PickResult
from ...util.text import join_command, read_text
from ...util.units import counted
from .gates import show_entrants
from .run import show_errors, show_reuse, show_summaries
from .terminal import say

_MAX_TEMPLATE_CHARS = 200
_WHY_STOPPED = {
    "time_budget": "The time budget is spent",
    "call_budget": "The budget of calls is spent",
    "out_of_cases": "The cases ran out",
    "error": "A model failed",
}


def show_pick(result: PickResult, prompts: Sequence[str] = ()) -> None:
    show_summaries(result.summaries, hints=False)
    show_reuse(result.reused, result.new)
    say()
    if result.gate:
        show_entrants(result.gate)
    for name, why in result.dropped.items():
        say(f"{name} is out: {why}.")
    measure = BY_CHANCE * any(summary.is_chance for summary in result.summaries)
    say(f"{measure} {_verdict_sentence(result)} {result.advice}".strip(), "bold")
    if result.attempts:
        saving = result.full_run_attempts / result.attempts
        say(
            f"That took {counted(result.attempts, 'attempt')} ({counted(result.calls, 'call')}); a full run takes "
            f"{result.full_run_attempts:,}{f', {saving:.1f} times as many' if saving > 1.05 else ''}."
        )
    if result.prompt:
        shots = f" --shots {result.shots}" if result.shots else ""
        say(f"\nTo use its prompt:\n  --prompt {_as_typed(result.prompt, prompts)}{shots}")
    show_how_to_run(result.command, result.saved_as, result.left_to_requests)
    show_errors(result.failures)


def show_how_to_run(command: Sequence[str] | None, saved_as: str | None, left_to_requests: Sequence[str] = ()) -> None:
    """Print what every choice ends in."""
    if command:
        say(f"\nTo serve it:\n  {join_command(command)}")
    if command and left_to_requests:
        say(f"No flag stands for these settings, so your requests must: {', '.join(left_to_requests)}.")
    if saved_as:
        say("\nIn this folder, `run`, `serve` and `setup --large` take it by name:")
        say(f"  {join_command(['tryouts', 'serve', saved_as])}")


def _as_typed(template: str, prompts: Sequence[str]) -> str:
    """Return the argument that gives a template: its file, or its text unless that is long."""
    for given in prompts:
        with suppress(UsageError):  # the file may be gone by now
            if (file := prompt_file(given)) and read_text(Path(file).expanduser()).strip() == template:
                return shlex.quote(given)
    is_short = template in prompts or len(template) <= _MAX_TEMPLATE_CHARS
    return shlex.quote(template) if is_short else f"@FILE, with the template that starts {template[:60]!r}"


def _verdict_sentence(result: PickResult) -> str:
    if result.gate:
        is_cut_short = result.ending in ("time_budget", "call_budget", "error")
        return f"{_WHY_STOPPED[result.ending]}. {result.gate.answer}" if is_cut_short else result.gate.answer
    within = f"within {100 * result.margin:g} points of the best"
    cheapest = "fastest" if result.prefer == "speed" else "smallest"
    if result.ending == "none_qualifies":
        return "No candidate qualifies."
    if result.ending == "winner":
        if not result.attempts:
            return f"Winner: {result.winner}, the only candidate that qualifies."
        reason = f"the {cheapest} candidate that is {within}" if result.prefer else "which has beaten all the others"
        return f"Winner: {result.winner}, {reason}."
    if result.ending == "safe_choice":
        others = ", ".join(name for name in result.contenders if name != result.choice)
        return f"Safe choice: {result.choice} is {within}. It has not beaten {others}."
    if result.choice:
        so_far = f"the {cheapest} that is " if result.prefer else ""
        return f"{_WHY_STOPPED[result.ending]}. So far, {result.choice} is {so_far}shown to be {within}."
    remedy = "Running it again goes on from here."
    if result.ending == "out_of_cases":
        still_in = [one for one in result.summaries if one.kind == "task" and one.candidate in result.contenders]
        remedy = f"To narrow it, {grading}." if (grading := grading_remedy(still_in)) else "More cases would narrow it."
    if result.shortfall is not None and result.ending != "error":
        limit = f"{result.contenders[0]} is at most {100 * result.shortfall:.1f} points worse than the best."
        remedy = f"{limit} If that will do, take it. {remedy}"
    return (
        f"{_WHY_STOPPED[result.ending]} with no verdict. Still in, best first: {', '.join(result.contenders)}. {remedy}"
    )
