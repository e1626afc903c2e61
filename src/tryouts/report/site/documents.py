"""The results as text: a Markdown summary, and a Hugging Face dataset card with its CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..plain import for_markdown, for_spreadsheet, for_terminal, percent
from .records import Board, Entry, Profile, Site

_CARD = """---
pretty_name: tryouts results
tags:
  - benchmark
  - evaluation
configs:
  - config_name: default
    data_files: results.csv
---

"""
_METHOD = (
    "Scores are means with 95% intervals. A range of ranks is a tie: each pair is tested on the Cases that both ran, "
    "and all the ranges of a table hold together with 95% confidence. A mean with a Task missing is not ranked."
)
_COLUMNS = ("candidate", "task", "score", "low", "high", "best_rank", "worst_rank", "attempts", "completed")
_COSTS = ("seconds_an_attempt", "decode_tps", "peak_bytes", "source")


class Standing(NamedTuple):
    profile: Profile
    entry: Entry
    rank: tuple[int, int] | None

    @property
    def is_tied(self) -> bool:
        """Whether no other Candidate is shown to be better."""
        return bool(self.rank and self.rank[0] == 1)


def standings(site: Site, board: Board) -> list[Standing]:
    """Those that are ranked come first."""
    profiles = {each.id: each for each in site.candidates}
    found = [Standing(profiles[each.candidate], each, board.rank(each.candidate)) for each in board.entries]
    return sorted(found, key=lambda each: (not each.rank, bool(each.profile.tool)))


def answer(site: Site) -> str:
    if not site.boards or not (tied := [each for each in standings(site, site.boards[0]) if each.is_tied]):
        return "There is nothing to rank yet."
    board, (first, *unbeaten) = site.boards[0], tied
    score = percent(first.entry.score.mean if first.entry.score else 0)
    short = [each for each in unbeaten if _is_short_of(each.entry, first.entry)]
    others = [each for each in unbeaten if each not in short]
    if len(board.beats) == 1:
        return f"{first.profile.name} scores {score} {board.where}."
    lead = f"{first.profile.name} leads {board.where} with {score}" + f", tied with {_names(others)}" * bool(others)
    return f"{lead}." + f" Too few Cases were run to rule out {_names(short)}." * bool(short)


def _is_short_of(entry: Entry, leader: Entry) -> bool:
    """Far behind, and unbeaten only for having run less."""
    behind = entry.score and leader.score and entry.score.high < leader.score.low
    return bool(behind) and sum(entry.statuses.values()) < sum(leader.statuses.values())


def _names(rows: Sequence[Standing]) -> str:
    return ", ".join(each.profile.name for each in rows) if len(rows) < 4 else f"{len(rows)} others"


def summary(site: Site, figures: Iterable[str], folder: str = "") -> str:
    parts = ["# Results", f"**{for_markdown(answer(site))}**", *(f"![{n}]({folder}{n}.png)" for n in figures), _METHOD]
    for board in sorted(site.boards, key=lambda each: ("suite", "shared", "task", "earlier").index(each.kind)):
        if board.kind != "shared":
            note = " (retired, or an older version)" * (board.kind == "earlier")
            parts += [f"## {for_markdown(board.name)}{note}", "\n".join(_table(standings(site, board)))]
    return "\n\n".join(parts) + "\n"


def card(site: Site, figures: Iterable[str]) -> str:
    about = "\n`results.csv` has a row for each Candidate on each Suite and Task, as measured by `tryouts`.\n"
    return _CARD + summary(site, figures) + about


def _table(rows: Sequence[Standing]) -> Iterator[str]:
    yield "| Rank | Candidate | Score | 95% interval | Tokens/s | Memory | Attempts |"
    yield "|--:|---|--:|--:|--:|--:|---|"
    for profile, entry, rank in rows:
        cells = [
            "–".join(map(str, dict.fromkeys(rank))) if rank else "–",
            for_markdown(profile.name + f" (from {profile.tool})" * bool(profile.tool)),
            percent(entry.score.mean) if entry.score else "–",
            f"{100 * entry.score.low:.1f}–{100 * entry.score.high:.1f}" if entry.score else "–",
            f"{profile.cost.decode_tps:,.1f}" if profile.cost.decode_tps else "–",
            f"{profile.peak_bytes / 1e9:.2f} GB" if profile.peak_bytes else "–",
            ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in entry.statuses.items()),
        ]
        yield f"| {' | '.join(cells)} |"


def table(site: Site) -> str:
    writer = csv.writer(out := io.StringIO(), lineterminator="\n")
    writer.writerow([*_COLUMNS, *_COSTS])
    for board in site.boards:
        for profile, entry, rank in standings(site, board) if board.kind != "shared" else ():
            score = (entry.score.mean, entry.score.low, entry.score.high) if entry.score else (None,) * 3
            counts = sum(entry.statuses.values()), entry.statuses.get("completed", 0)
            costs = entry.seconds, profile.cost.decode_tps, profile.peak_bytes, profile.facets["source"][0]
            row = profile.label, board.name, *score, *(rank or (None, None)), *counts, *costs
            writer.writerow(for_spreadsheet(for_terminal(each)) if isinstance(each, str) else each for each in row)
    return out.getvalue()
