"""The table that a run ends with, and what to do about it."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from ...analysis.summary import Summary
from ...util.escaping import percent
from ...util.units import counted
from .figures import show_figures
from .terminal import say, show_table

_MANY = 0.05
_OUTLIERS_SHOWN = 5
_REMEDIES = {
    "cut_off": "were cut off by the output cap. Raise --max-tokens (only those are run again), "
    "or, for a model that thinks, set --reasoning-budget or --no-thinking",
    "loop": "went round in a loop and were stopped. A higher cap would not help: a larger model or quant may, "
    "and so may --temperature 0.7 or the server's penalty for repeats",
    "context_overflow": "did not fit the context and score 0. Raise the server's context size, or use fewer slots",
    "timeout": "passed the deadline. On slow hardware, raise --deadline (only those are run again)",
}


def show_summaries(summaries: Sequence[Summary], *, hints: bool = True) -> None:
    """`hints` say how far to trust the order, which a verdict does better."""
    if not summaries:
        return
    order = {task: index for index, task in enumerate(dict.fromkeys(each.task for each in summaries))}
    ranked = sorted(summaries, key=lambda each: (order[each.task], -(each.score.mean if each.score else -1)))
    headings = ["Task", "Candidate", "Score", "95% interval", "SD", "Tokens/s", "Attempts"]
    show_table(headings, map(_cells, ranked), numeric=headings[2:6])
    show_figures(ranked)
    if remarks := [*(_hints(ranked) if hints else ()), *_remarks(ranked)]:
        say("\n" + "\n".join(remarks))


def _cells(summary: Summary) -> list[str]:
    score, counts = summary.score, dict[str, int](summary.statuses)  # type: ignore[arg-type]
    statuses = ", ".join(f"{count} {status}" for status, count in sorted(counts.items(), key=lambda each: -each[1]))
    if grading := [f"{n} {how}" for how, n in (summary.opinions | {"ungraded": summary.ungraded}).items() if n]:
        statuses += f" ({', '.join(grading)})"
    if _is_partial(summary):
        statuses = f"partial, {summary.attempts} of {summary.planned}: {statuses}".removesuffix(": ")
    streams = f" ×{summary.concurrency}" if (summary.concurrency or 1) > 1 else ""
    return [
        f"{summary.task} (suite)" if summary.kind == "suite" else summary.task,
        (summary.display_name or summary.candidate) + (f" ({summary.provenance})" if summary.provenance else ""),
        percent(score.mean) if score else "–",
        f"{100 * score.low:.1f}–{100 * score.high:.1f}" if score else "–",
        "–" if summary.deviation is None else f"{100 * summary.deviation:.1f}",
        f"{summary.decode_tps:,.1f}{streams}" if summary.decode_tps else "–",
        statuses,
    ]


def _is_partial(summary: Summary) -> bool:
    return summary.attempts < (summary.planned or 0)


def _remarks(ranked: Sequence[Summary]) -> Iterator[str]:
    if any(each.decode_tps and (each.concurrency or 1) > 1 for each in ranked):
        yield "×N: the speed of each stream, with up to N running at once."
    for each in ranked:
        where = f"{each.candidate} on {each.task}"
        if each.reliable is not None and each.repeat_deviation is not None:
            word = "reliable" if each.reliable else "not reliable"
            yield f"{where}: {word}, with an SD of {100 * each.repeat_deviation:.1f} points between repeats."
        if each.outliers:
            names = ", ".join([*each.outliers][:_OUTLIERS_SHOWN]) + (
                ", ..." if len(each.outliers) > _OUTLIERS_SHOWN else ""
            )
            yield f"{where}: {counted(len(each.outliers), 'outlier')}, counted all the same: {names}"
        for status, count in each.statuses.items() if each.kind == "task" and not each.provenance else ():
            if status in _REMEDIES and count >= _MANY * each.attempts:
                yield f"{where}: {count} of {each.attempts} attempts {_REMEDIES[status]}."
    if any("error" in each.statuses and not each.provenance for each in ranked):
        yield "Errors are not scored. `tryouts failures` shows them, and the same command tries them again."


def _hints(ranked: Sequence[Summary]) -> Iterator[str]:
    unsure = False
    for task, rows in groupby((each for each in ranked if each.score), key=lambda each: each.task):
        first, *others = rows
        if others and first.score and others[0].score:
            if first.attempts != others[0].attempts:
                yield f"{task}: the leaders ran different numbers of cases, so their scores are not comparable."
            unsure |= first.score.low <= others[0].score.high
    if unsure:
        yield "Where intervals overlap, the gap may be noise. `tryouts compare A B` tells whether it is real."
