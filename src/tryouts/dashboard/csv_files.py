"""The results as CSV: the dataset's files, and the lines that the page exports."""

import csv
import io
from collections.abc import Iterable
from functools import lru_cache
from statistics import fmean
from typing import get_args

from msgspec.structs import asdict

from ..records import Figure, Json, Status
from ..util.escaping import for_spreadsheet, for_terminal
from .records import Board, BoardRow, Site, Timing

_COLUMNS: Json = {  # of results.csv, with their defaults
    **dict.fromkeys(("candidate", "task", "score", "low", "high", "best_rank", "worst_rank", "attempts")),
    **dict.fromkeys(get_args(Status), 0),
    **dict.fromkeys(("deadline_scored", "seconds_an_attempt", "decode_tps", "task_decode_tps", "peak_bytes", "source")),
    **dict.fromkeys(("model", "runtime", "quant", "temperature", "thinking", "reasoning_budget", "max_tokens")),
    **dict.fromkeys(("deadline_s", "agent_profile", "version", "fingerprint")),
}


def figures_csv(site: Site) -> str | None:
    """Return figures.csv, or None if no task has figures."""
    fields = Figure.__struct_fields__
    rows = [
        (site.candidates[cell.candidate].label, cell.task, *(getattr(figure, field) for field in fields))
        for found in site.cells.values()
        for cell in found.values()
        for figure in cell.figures
    ]
    return "".join(f"{_csv_line(row)}\n" for row in [("candidate", "task", *fields), *rows]) if rows else None


def results_csv_and_export(site: Site) -> tuple[str, Json]:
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
