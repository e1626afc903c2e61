"""The results as text: a Markdown summary, and a Hugging Face dataset card with its CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from statistics import fmean
from typing import get_args

from msgspec.structs import asdict, astuple

from ..analysis.figures import figure_notes, figure_text
from ..analysis.lead import NOTHING_TO_RANK
from ..analysis.ranking import bounds_text, rank_text
from ..records import Figure, Json, Status
from ..util.escaping import for_markdown, for_spreadsheet, for_terminal, percent
from .records import Board, BoardRow, Site, Timing

_CARD = """---
pretty_name: tryouts results
tags:
  - benchmark
  - evaluation
configs:
  - config_name: default
    data_files: results.csv
{}---

"""
_METHOD = (
    "Scores are means with 95% intervals. A range of ranks is a tie: each pair is tested on the cases that both ran, "
    "and all the ranges of a table hold together with 95% confidence. A mean with a task missing is not ranked. "
    "A candidate with over 5% of its attempts failed or unsure has no mean, and is ranked however those would score."
)
_FIGURES_CONFIG = "  - config_name: figures\n    data_files: figures.csv\n"
_UNEVEN = "These did not all run the same cases, so their means are not comparable. Trust the ranks."
_NOTES = {"earlier": " (retired, or an older version)", "shared": " (the tasks that all ran)"}
_MAX_FIGURE_COLUMNS = 12
_FIGURE_FIELDS = len(Figure.__struct_fields__)
_COLUMNS: Json = {  # of results.csv, with their defaults
    **dict.fromkeys(("candidate", "task", "score", "low", "high", "best_rank", "worst_rank", "attempts")),
    **dict.fromkeys(get_args(Status), 0),
    **dict.fromkeys(("deadline_scored", "seconds_an_attempt", "decode_tps", "task_decode_tps", "peak_bytes", "source")),
    **dict.fromkeys(("model", "runtime", "quant", "temperature", "thinking", "reasoning_budget", "max_tokens")),
    **dict.fromkeys(("deadline_s", "agent_profile", "version", "fingerprint")),
}


def answer(site: Site) -> str:
    """Say who leads the first board."""
    return site.boards[0].lead.answer if site.boards else NOTHING_TO_RANK


def documents(site: Site, images: Sequence[str]) -> dict[str, str]:
    """Return summary.md, the dataset card and figures.csv by file name. `images` names the pictures to link to."""
    parts = [_METHOD]
    for kind in ("shared", "suite", "task", "earlier"):
        for board in (board for board in site.boards[: 1 if kind == "shared" else None] if board.kind == kind):
            note, rows = _NOTES.get(kind, ""), list(site.rows(board))
            parts += [f"## {for_markdown(board.name)}{note}", "\n".join(_leaderboard_table(rows, board.measure))]
            if board.leaderboard.uneven:
                parts.append(_UNEVEN)
            if kind in ("task", "earlier"):
                parts.append("\n".join(_figures_table(rows)))

    advice = [for_markdown(f"{board.lead.advice} {board.lead.bargains}") for board in site.boards[:1]]
    advice += [for_markdown(board.gate.answer) for board in site.boards[:1] if board.gate]

    def results(folder: str) -> str:
        links = [f"![{name}]({folder}{name}.png)" for name in images]
        return (
            "\n\n".join(
                ["# Results", f"**{for_markdown(answer(site))}**", *filter(None, advice), *links, *filter(None, parts)]
            )
            + "\n"
        )

    about = "\n`results.csv` has a row for each candidate on each suite and task, as measured by `tryouts`.\n"
    cells = [cell for found in site.cells.values() for cell in found.values()]
    figures = [
        (site.candidates[c.candidate].label, c.task, *astuple(figure)[:_FIGURE_FIELDS])
        for c in cells
        for figure in c.figures
    ]
    card = _CARD.format(_FIGURES_CONFIG if figures else "") + results("") + about
    files = {"summary.md": results("dataset/"), "dataset/README.md": card}
    if figures:
        header = "candidate", "task", *Figure.__struct_fields__
        files["dataset/figures.csv"] = "".join(f"{_csv_line(row)}\n" for row in [header, *figures])
    return files


def _figures_table(rows: Sequence[BoardRow]) -> Iterator[str]:
    """Yield the Markdown lines of one task's figures, if it has any."""
    figures = [(row.profile.name, row.cells[0].figures) for row in rows]
    if names := [*dict.fromkeys(figure.name for _, own in figures for figure in own)][:_MAX_FIGURE_COLUMNS]:
        yield f"| Candidate | {' | '.join(map(for_markdown, names))} |"
        yield "|---|" + "--:|" * len(names)
        for candidate, own in figures:
            texts = {figure.name: figure_text(figure) for figure in own if figure.name in names}
            yield f"| {' | '.join(map(for_markdown, [candidate, *(texts.get(name, '–') for name in names)]))} |"
        for note in figure_notes({candidate: own for candidate, own in figures if own}):
            yield "\n" + for_markdown(note)


def _leaderboard_table(rows: Sequence[BoardRow], measure: str) -> Iterator[str]:
    yield f"| Rank | Candidate | {measure} | 95% interval | Tokens/s | Memory | Attempts | Runs as |"
    yield "|--:|---|--:|--:|--:|--:|---|---|"
    for row in rows:
        profile, score = row.profile, row.placing.score
        cells = [
            rank_text(row.placing.rank),
            for_markdown(profile.name),
            percent(score.mean) if score else bounds_text(row.placing.bounds) if row.placing.unsure else "–",
            f"{100 * score.low:.1f}–{100 * score.high:.1f}" if score else "–",
            f"{profile.cost.decode_tps:,.1f}" if profile.cost.decode_tps else "–",
            f"{profile.peak_bytes / 1e9:.2f} GB" if profile.peak_bytes else "–",
            ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in row.statuses.items()),
            for_markdown(", ".join(profile.badges)),
        ]
        yield f"| {' | '.join(cells)} |"


def csv_files(site: Site) -> tuple[str, Json]:
    """Return results.csv, and the ready lines from which the page's export selects by board and candidate."""
    results = [header := _csv_line(_COLUMNS)]
    means: dict[str, dict[int, str]] = {}
    bests: dict[str, dict[int, str]] = {}
    has_repeats = any(cell.repeats > 1 for found in site.cells.values() for cell in found.values())
    for board in site.boards:
        scope = ", shared tasks" if board.kind == "shared" else ""
        mean, best = (_csv_line(["", method + scope]) for method in ("mean", "best of repeats"))
        for row in site.rows(board):
            line = _csv_line((columns := _result_columns(board, row)).values())
            if board.kind != "shared":
                results.append(line)
            means.setdefault(board.id, {})[row.profile.id] = line + mean
            if has_repeats:
                columns |= dict.fromkeys(("low", "high", "best_rank", "worst_rank")) | {"score": _best_of(board, row)}
                bests.setdefault(board.id, {})[row.profile.id] = _csv_line(columns.values()) + best
    timings = []
    for timing in site.timings:
        texts = {"candidate": site.candidates[timing.candidate].label, "flags": " ".join(timing.flags)}
        timings.append((timing.candidate, _csv_line((asdict(timing) | texts).values())))
    scores = {"header": f"{header},method", "mean": means, "best": bests or means}
    return "\n".join(results) + "\n", scores | {"timingHeader": _csv_line(Timing.__struct_fields__), "timings": timings}


def _result_columns(board: Board, row: BoardRow) -> Json:
    statuses = row.statuses
    columns = _COLUMNS | {"task": board.name, "attempts": statuses.total(), "seconds_an_attempt": row.seconds}
    columns |= row.profile.columns | {str(status): count for status, count in statuses.items()}
    if score := row.placing.score:
        columns |= {"score": score.mean, "low": score.low, "high": score.high}
    if rank := row.placing.rank:
        columns |= {"best_rank": rank[0], "worst_rank": rank[1]}
    return columns if board.kind in ("suite", "shared") else columns | row.cells[0].columns


def _best_of(board: Board, row: BoardRow) -> float | None:
    """Return the row's mean where each case counts by its best repeat."""
    best, shares = {cell.task: cell.best or 0 for cell in row.cells}, dict(board.shares)
    return fmean([best[task] for task in shares], list(shares.values())) if row.placing.score else None


def _csv_line(values: Iterable[object]) -> str:
    """Format one CSV line, without its line end, in which no text can act as a formula or an escape sequence."""
    safe = [_spreadsheet_text(value) if isinstance(value, str) else value for value in values]
    csv.writer(out := io.StringIO(), lineterminator="\n").writerow(safe)
    return out.getvalue()[:-1]


@lru_cache(1024)
def _spreadsheet_text(text: str) -> str:
    return for_spreadsheet(for_terminal(text))
