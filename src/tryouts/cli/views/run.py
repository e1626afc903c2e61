"""The scores and errors that a run ends with, and advice on them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from ...analysis.figures import figure_notes, figure_text
from ...analysis.ranking import bounds_text, correction_text, grading_remedy, measure_name
from ...analysis.remedies import common_faults
from ...analysis.summary import Summary
from ...util.escaping import percent
from ...util.units import counted
from .gates import show_gates
from .terminal import say, show_table

if TYPE_CHECKING:
    from ...runner.run import RunResult

_OUTLIERS_SHOWN = 5
_MAX_FIGURES, _MAX_COLUMNS = 30, 3


def show_run(result: "RunResult") -> None:
    show_summaries(result.summaries)
    show_reuse(result.reused, result.new)
    show_gates(result.gates)
    show_errors(result.failures)


def show_summaries(summaries: Sequence[Summary], *, hints: bool = True) -> None:
    """Print the table of scores and remarks on it. With `hints`, also warn where the order may be noise."""
    if not summaries:
        return
    order = {task: index for index, task in enumerate(dict.fromkeys(summary.task for summary in summaries))}
    ranked = sorted(summaries, key=lambda summary: (order[summary.task], -_least_mean(summary)))
    measure = measure_name(is_agreement=all(s.is_agreement for s in ranked), is_chance=all(s.is_chance for s in ranked))
    headings = ["Task", "Candidate", measure, "95% interval", "SD", "Tokens/s", "Attempts"]
    show_table(headings, map(_score_row, ranked), numeric=headings[2:6])
    for task, group in groupby((summary for summary in ranked if summary.figures), lambda summary: summary.task):
        _show_figures(task, list(group))
    if remarks := [*(_order_warnings(ranked) if hints else ()), *_remarks(ranked)]:
        say("\n" + "\n".join(remarks))


def _least_mean(summary: Summary) -> float:
    """Return the lowest that a mean can be, given its unscored attempts, or -1 if nothing is scored."""
    if summary.bounds:
        return summary.bounds[0]
    return summary.score.mean if summary.score else -1


def _score_row(summary: Summary) -> list[str]:
    score, counts = summary.score, dict[str, int](summary.statuses)  # type: ignore[arg-type]
    statuses = ", ".join(f"{count} {status}" for status, count in sorted(counts.items(), key=lambda item: -item[1]))
    if grading := [f"{n} {how}" for how, n in (summary.opinions | {"ungraded": summary.ungraded}).items() if n]:
        statuses += f" ({', '.join(grading)})"
    if summary.attempts < (summary.planned or 0):
        statuses = f"partial, {summary.attempts} of {summary.planned}: {statuses}".removesuffix(": ")
    streams = f" ×{summary.concurrency}" if (summary.concurrency or 1) > 1 else ""
    return [
        f"{summary.task} (suite)" if summary.kind == "suite" else summary.task,
        (summary.display_name or summary.candidate) + (f" ({summary.provenance})" if summary.provenance else ""),
        percent(score.mean) if score else bounds_text(summary.bounds) if summary.bounds and summary.unsure else "–",
        f"{100 * score.low:.1f}–{100 * score.high:.1f}" if score else "–",
        "–" if summary.deviation is None else f"{100 * summary.deviation:.1f}",
        f"{summary.decode_tps:,.1f}{streams}" if summary.decode_tps else "–",
        statuses,
    ]


def _remarks(ranked: Sequence[Summary]) -> Iterator[str]:
    """Yield the notes under the score table: reliability, outliers, and remedies for common failures."""
    if any(summary.decode_tps and (summary.concurrency or 1) > 1 for summary in ranked):
        yield "×N: the speed of each stream, with up to N running at once."
    if (logs := [summary for summary in ranked if summary.is_agreement]) and len(logs) < len(ranked):
        yield f"The score on {', '.join(dict.fromkeys(log.task for log in logs))} is agreement with a log."
    if by_chance := dict.fromkeys(summary.task for summary in ranked if summary.is_chance):
        yield f"The score on {', '.join(by_chance)} is the chance of the right answer, not accuracy."
    if any(log.ungraded for log in logs):
        yield "Ungraded replies are prose, and are left out until a --judge has compared them with the log's."
    for summary in ranked:
        where = f"{summary.candidate} on {summary.task}"
        if summary.bounds and not summary.score and not summary.unsure:
            least, most = map(percent, summary.bounds)
            yield f"{where}: too many attempts failed to give a mean. They leave it anywhere from {least} to {most}."
        if summary.reviews is not None:
            but = " Its figures are not." if summary.reviews and summary.figures else ""
            yield f"{where} {correction_text(summary.reviews)}{but}"
        if summary.reliable is not None and summary.repeat_deviation is not None:
            word = "reliable" if summary.reliable else "not reliable"
            yield f"{where}: {word}, with an SD of {100 * summary.repeat_deviation:.1f} points between repeats."
        if summary.outliers:
            more = ", ..." if len(summary.outliers) > _OUTLIERS_SHOWN else ""
            names = ", ".join([*summary.outliers][:_OUTLIERS_SHOWN]) + more
            yield f"{where}: {counted(len(summary.outliers), 'outlier')}, counted all the same: {names}"
    yield from _remedies(ranked)
    if unsure := [summary for summary in ranked if summary.unsure and summary.kind == "task" and not summary.reviews]:
        yield (
            "An unsure reply is one that the rules cannot tell to be right or wrong. Means and figures leave it out, "
            "and a score's interval or range allows for either. `tryouts failures` shows each. "
            f"To narrow the scores, {grading_remedy(unsure)}."
        )
    if any("error" in summary.statuses and not summary.provenance for summary in ranked):
        yield "Errors are not scored. `tryouts failures` shows them, and the same command tries them again."


def _remedies(ranked: Sequence[Summary]) -> Iterator[str]:
    """Yield each remedy once, with the candidates and tasks that need it."""
    places = defaultdict[str, list[str]](list)
    for summary in ranked:
        if summary.kind == "task" and not summary.provenance:
            attempts = sum(summary.statuses.values())
            for count, remedy in common_faults(summary.statuses, is_chance=summary.is_chance):
                places[remedy].append(f"{summary.candidate} on {summary.task}: {count} of {attempts} attempts")
    for remedy, where in places.items():
        yield "\n  ".join([f"Some attempts {remedy}.", *where]) if where[1:] else f"{where[0]} {remedy}."


def _order_warnings(ranked: Sequence[Summary]) -> Iterator[str]:
    """Yield warnings where a task's two leaders ran different numbers of cases, or their intervals overlap."""
    unsure = False
    for task, rows in groupby((summary for summary in ranked if summary.score), key=lambda summary: summary.task):
        first, *others = rows
        if others and first.score and others[0].score:
            if first.attempts != others[0].attempts:
                yield f"{task}: the leaders ran different numbers of cases, so their scores are not comparable."
            unsure |= first.score.low <= others[0].score.high
    if unsure:
        yield "Where intervals overlap, the gap may be noise. `tryouts compare A B` tells whether it is real."


def show_reuse(reused: int, new: int) -> None:
    say(f"\nAttempts: {reused:,} reused from the store, {new:,} new.")


def show_errors(failures: Mapping[str, str]) -> None:
    for candidate, failure in failures.items():
        say(f"\nError: {candidate}: {failure}", stderr=True)


def _show_figures(task: str, summaries: Sequence[Summary]) -> None:
    """Print a task's extra figures, in as many tables as its candidates need, and the notes on them."""
    names = list(dict.fromkeys(figure.name for summary in summaries for figure in summary.figures))
    for start in range(0, len(summaries), _MAX_COLUMNS):
        _show_figure_table(task, names[:_MAX_FIGURES], summaries[start : start + _MAX_COLUMNS])
    if len(names) > _MAX_FIGURES:
        say(f"`tryouts results --json` has {len(names) - _MAX_FIGURES} more.")
    for note in figure_notes({summary.display_name or summary.candidate: summary.figures for summary in summaries}):
        say(note)


def _show_figure_table(task: str, names: list[str], summaries: Sequence[Summary]) -> None:
    headings = [summary.display_name or summary.candidate for summary in summaries]
    columns = [{figure.name: figure for figure in summary.figures} for summary in summaries]
    rows = []
    for name in names:
        figures = [column.get(name) for column in columns]
        counts = sorted({figure.cases for figure in figures if figure and figure.cases})
        rows.append([name, "/".join(map(str, counts)), *(figure_text(figure) if figure else "–" for figure in figures)])
    say()
    show_table([task, "Cases", *headings], rows, numeric=["Cases"])
