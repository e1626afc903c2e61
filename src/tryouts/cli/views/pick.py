"""The result of `tryouts pick`: the scores, who dropped out, and the verdict."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from math import ceil

import click

from ...analysis.chances import BY_CHANCE
from ...analysis.quants import QuantSearch
from ...analysis.ranking import grading_remedy
from ...config import prompt_file
from ...errors import UsageError
from ...runner.race.pick import PickResult
from ...util.text import join_command, read_text, user_path
from ...util.units import counted, gigabytes
from .gates import show_entrants
from .run import show_errors, show_reuse, show_summaries
from .terminal import say, show_table

_MAX_TEMPLATE_CHARS = 200
_SIDES = {"above": "yes", "below": "no", "reference": "(reference)"}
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
    if result.quants:
        _show_quants(result.quants)
    for name, why in result.dropped.items():
        say(f"{name} is out: {why}.")
    say(pick_verdict(result), "bold")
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


def pick_verdict(result: PickResult) -> str:
    measure = BY_CHANCE if any(summary.is_chance for summary in result.summaries) else ""
    return f"{measure} {_verdict_sentence(result)} {result.advice}".strip()


def show_how_to_run(command: Sequence[str] | None, saved_as: str | None, left_to_requests: Sequence[str] = ()) -> None:
    """Print the command that serves a chosen candidate, and the name that it was saved under."""
    if command:
        say(f"\nTo serve it:\n  {join_command(command)}")
    if command and left_to_requests:
        say(f"These settings have no flag, so your requests must carry them: {', '.join(left_to_requests)}.")
    if saved_as:
        say("\nIn this folder, `run`, `serve` and `setup --large` take it by name:")
        say(f"  {join_command(['tryouts', 'serve', saved_as])}")


def offer_to_delete(search: QuantSearch, *, without_asking: bool) -> None:
    """List the losers that tryouts fetched, and delete them if the user has said so, or now does at a terminal."""
    if not search.losers:
        return
    size, files = gigabytes(sum(search.losers.values())), "".join(f"\n  {path}" for path in search.losers)
    say(f"\nThese quants, which tryouts made or downloaded, lost and take {size}:{files}", stderr=True)
    can_ask = sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()
    with suppress(click.Abort):
        if without_asking or (can_ask and click.confirm("Delete them?", err=True)):
            search.delete_losers()
            say("They are deleted.", stderr=True)
        else:
            say("They are kept. The same command with --delete-losers deletes them.", stderr=True)


def _show_quants(search: QuantSearch) -> None:
    rows = (
        [
            *(one.quant, gigabytes(one.size_bytes), _SIDES.get(one.side, one.side.replace("_", " "))),
            "–" if one.behind is None else f"{ceil(1000 * one.behind) / 10:.1f}",
            f"{one.decode_tps:,.1f}" if one.decode_tps else "–",
            gigabytes(one.peak_bytes),
        ]
        for one in reversed(search.quants)
    )
    headings = ["Quant", "Size", "Good enough", "Points behind, at most", "Tokens/s", "Memory"]
    show_table(headings, rows, numeric=["Size", *headings[3:]])
    say()


def _as_typed(template: str, prompts: Sequence[str]) -> str:
    """Return the argument that gives a template: its file, or its text unless that is long."""
    for given in prompts:
        with suppress(UsageError):  # the file may be gone by now
            if (file := prompt_file(given)) and read_text(user_path(file)).strip() == template:
                return join_command([given])
    is_short = template in prompts or len(template) <= _MAX_TEMPLATE_CHARS
    return join_command([template]) if is_short else f"@FILE, with the template that starts {template[:60]!r}"


def _verdict_sentence(result: PickResult) -> str:
    if found := result.gate or result.quants:
        is_cut_short = result.ending in ("time_budget", "call_budget", "error")
        return f"{_WHY_STOPPED[result.ending]}. {found.answer}" if is_cut_short else found.answer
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
