"""The results as text: a Markdown summary, and a Hugging Face dataset card with its CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, get_args

from msgspec.structs import astuple

from ..analysis.summary import figure_notes, figure_text
from ..records import Figure, Json, Status
from ..util.escaping import for_markdown, for_spreadsheet, for_terminal, percent
from .records import Board, Cell, Entry, Profile, Site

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
    "and all the ranges of a table hold together with 95% confidence. A mean with a task missing is not ranked."
)
_FIGURES_CONFIG = "  - config_name: figures\n    data_files: figures.csv\n"
_UNEVEN = "These did not all run the same cases, so their means are not comparable. Trust the ranks."
_MOST_FIGURES = 12  # as the columns of a table
COLUMNS: Json = {
    **dict.fromkeys(("candidate", "task", "score", "low", "high", "best_rank", "worst_rank", "attempts")),
    **dict.fromkeys(get_args(Status), 0),
    **dict.fromkeys(("deadline_scored", "seconds_an_attempt", "decode_tps", "task_decode_tps", "peak_bytes", "source")),
    **dict.fromkeys(("model", "runtime", "quant", "temperature", "thinking", "reasoning_budget", "max_tokens")),
    **dict.fromkeys(("deadline_s", "agent_profile", "version", "fingerprint")),
}


class Standing(NamedTuple):
    profile: Profile
    entry: Entry
    rank: tuple[int, int] | None

    @property
    def is_tied(self) -> bool:
        """Whether no other candidate is shown to be better."""
        return bool(self.rank and self.rank[0] == 1)


def standings(site: Site, board: Board) -> list[Standing]:
    """Those that are ranked come first."""
    profiles = {each.id: each for each in site.candidates}
    found = [Standing(profiles[each.candidate], each, board.rank(each.candidate)) for each in board.entries]
    return sorted(found, key=lambda each: (not each.rank, bool(each.profile.tool)))


def answer(site: Site) -> str:
    if not site.boards or not (tied := [each for each in standings(site, site.boards[0]) if each.is_tied]):
        return "There is nothing to rank yet."
    board, most = site.boards[0], max(each.entry.attempts for each in tied)
    first, *others = (each for each in tied if 2 * each.entry.attempts >= most)
    others = [each for each in others if not _is_far_behind(each.entry, first.entry)]
    short = [each for each in tied if each is not first and each not in others]
    score = percent(first.entry.score.mean if first.entry.score else 0)
    if len(board.beats) == 1:
        return f"{first.profile.name} scores {score} {board.where}."
    lead = f"{first.profile.name} leads {board.where} with {score}" + f", tied with {_names(others)}" * bool(others)
    doubts = [f"Too few cases were run to rule out {_names(short)}."] * bool(short)
    return " ".join(
        [f"{lead}.", *doubts, *["They did not all run the same cases."] * (not doubts and _is_uneven(site, board))]
    )


def _is_far_behind(entry: Entry, leader: Entry) -> bool:
    """And so unbeaten only for having run less."""
    return (
        bool(entry.score and leader.score and entry.score.high < leader.score.low) and entry.attempts < leader.attempts
    )


def _is_uneven(site: Site, board: Board) -> bool:
    tasks = dict(board.shares)
    ran = {(cell.task, cell.cases) for cell in site.cells if cell.task in tasks and cell.candidate in board.beats}
    return len(ran) > len(dict(ran))


def _names(rows: Sequence[Standing]) -> str:
    return ", ".join(each.profile.name for each in rows) if len(rows) < 4 else f"{len(rows)} others"


def summary(site: Site, images: Iterable[str], folder: str = "") -> str:
    parts = ["# Results", f"**{for_markdown(answer(site))}**", *(f"![{n}]({folder}{n}.png)" for n in images), _METHOD]
    cells = _cells(site)
    for board in sorted(site.boards, key=lambda each: ("suite", "shared", "task", "earlier").index(each.kind)):
        if board.kind != "shared":
            note, rows = " (retired, or an older version)" * (board.kind == "earlier"), standings(site, board)
            parts += [f"## {for_markdown(board.name)}{note}", "\n".join(_table(rows))]
            parts += [_UNEVEN] * _is_uneven(site, board)
            own = [(row.profile, cell) for row in rows if (cell := cells.get((row.profile.id, board.id)))]
            parts += filter(None, ["\n".join(_figures_table(own))])
    return "\n\n".join(parts) + "\n"


def card(site: Site, images: Iterable[str]) -> str:
    about = "\n`results.csv` has a row for each candidate on each suite and task, as measured by `tryouts`.\n"
    return _CARD.format(_FIGURES_CONFIG * has_figures(site)) + summary(site, images) + about


def has_figures(site: Site) -> bool:
    return any(cell.figures for cell in site.cells)


def _cells(site: Site) -> dict[tuple[int, str], Cell]:
    return {(cell.candidate, cell.task): cell for cell in site.cells}


def _figures_table(rows: Sequence[tuple[Profile, Cell]]) -> Iterator[str]:
    if names := [*dict.fromkeys(each.name for _, cell in rows for each in cell.figures)][:_MOST_FIGURES]:
        yield f"| Candidate | {' | '.join(map(for_markdown, names))} |"
        yield "|---|" + "--:|" * len(names)
        for profile, cell in rows:
            texts = {each.name: figure_text(each) for each in cell.figures if each.name in names}
            yield f"| {' | '.join(map(for_markdown, [profile.name, *(texts.get(name, '–') for name in names)]))} |"
        for note in figure_notes({profile.name: cell.figures for profile, cell in rows if cell.figures}):
            yield "\n" + for_markdown(note)


def _table(rows: Sequence[Standing]) -> Iterator[str]:
    yield "| Rank | Candidate | Score | 95% interval | Tokens/s | Memory | Attempts | Runs as |"
    yield "|--:|---|--:|--:|--:|--:|---|---|"
    for profile, entry, rank in rows:
        cells = [
            "–".join(map(str, dict.fromkeys(rank))) if rank else "–",
            for_markdown(profile.name),
            percent(entry.score.mean) if entry.score else "–",
            f"{100 * entry.score.low:.1f}–{100 * entry.score.high:.1f}" if entry.score else "–",
            f"{profile.cost.decode_tps:,.1f}" if profile.cost.decode_tps else "–",
            f"{profile.peak_bytes / 1e9:.2f} GB" if profile.peak_bytes else "–",
            ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in entry.statuses.items()),
            for_markdown(", ".join(profile.badges)),
        ]
        yield f"| {' | '.join(cells)} |"


def results_csv(site: Site) -> str:
    cells, lines = _cells(site), []
    for board in site.boards:
        for profile, entry, rank in standings(site, board) if board.kind != "shared" else ():
            line = COLUMNS | {"task": board.name, "attempts": entry.attempts, "seconds_an_attempt": entry.seconds}
            line |= {**profile.columns, **{str(status): count for status, count in entry.statuses.items()}}
            if score := entry.score:
                line |= {"score": score.mean, "low": score.low, "high": score.high}
            if rank:
                line |= {"best_rank": rank[0], "worst_rank": rank[1]}
            if cell := cells.get((profile.id, board.id)):
                line |= cell.columns
            lines.append(line.values())
    return _csv(COLUMNS, lines)


def figures_csv(site: Site) -> str:
    labels = {each.id: each.label for each in site.candidates}
    lines = ((labels[cell.candidate], cell.task, *astuple(each)) for cell in site.cells for each in cell.figures)
    return _csv(("candidate", "task", *Figure.__struct_fields__), lines)


def _csv(columns: Iterable[str], lines: Iterable[Iterable[object]]) -> str:
    writer = csv.writer(out := io.StringIO(), lineterminator="\n")
    writer.writerow(columns)
    for line in lines:
        writer.writerow(for_spreadsheet(for_terminal(each)) if isinstance(each, str) else each for each in line)
    return out.getvalue()
