"""The results as Markdown: a summary, and a Hugging Face dataset card."""

from collections.abc import Iterator, Sequence

from ..analysis.figures import figure_notes, figure_text
from ..analysis.lead import NOTHING_TO_RANK
from ..analysis.ranking import bounds_text, rank_text
from ..util.escaping import for_markdown, percent
from ..util.units import gigabytes
from .csv_files import figures_csv
from .records import BoardRow, Site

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
_ABOUT_THE_CSV = "\n`results.csv` has a row for each candidate on each suite and task, as measured by `tryouts`.\n"
_UNEVEN = "These did not all run the same cases, so their means are not comparable. Trust the ranks."
_BOARD_ORDER = ("shared", "suite", "task", "earlier")
_NOTES = {"earlier": " (retired, or an older version)", "shared": " (the tasks that all ran)"}
_MAX_FIGURE_COLUMNS = 12


def answer(site: Site) -> str:
    """Say who leads the first board."""
    return site.boards[0].lead.answer if site.boards else NOTHING_TO_RANK


def documents(site: Site, images: Sequence[str]) -> dict[str, str]:
    """Return summary.md, the dataset card and figures.csv by file name. `images` names the pictures to link to."""
    opening = ["# Results", f"**{for_markdown(answer(site))}**", *_advice(site)]
    sections = [_METHOD, *_board_sections(site)]

    def results(image_folder: str) -> str:
        links = [f"![{name}]({image_folder}{name}.png)" for name in images]
        return "\n\n".join(filter(None, [*opening, *links, *sections])) + "\n"

    figures = figures_csv(site)
    card = _CARD.format(_FIGURES_CONFIG if figures else "") + results("") + _ABOUT_THE_CSV
    files = {"summary.md": results("dataset/"), "dataset/README.md": card}
    return files | {"dataset/figures.csv": figures} if figures else files


def _advice(site: Site) -> Iterator[str]:
    """Yield the paragraphs that follow the answer, which are also about the first board."""
    for board in site.boards[:1]:
        yield for_markdown(f"{board.lead.advice} {board.lead.bargains}")
        if board.gate:
            yield for_markdown(board.gate.answer)


def _board_sections(site: Site) -> Iterator[str]:
    """Yield the heading and the tables of each board. A board of shared tasks is left out unless it is the first."""
    boards = [board for board in site.boards if board.kind != "shared" or board is site.boards[0]]
    for board in sorted(boards, key=lambda board: _BOARD_ORDER.index(board.kind)):
        rows = list(site.rows(board))
        yield f"## {for_markdown(board.name)}{_NOTES.get(board.kind, '')}"
        yield "\n".join(_leaderboard_table(rows, board.measure))
        if board.leaderboard.uneven:
            yield _UNEVEN
        if board.kind in ("task", "earlier"):
            yield "\n".join(_figures_table(rows))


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
            gigabytes(profile.peak_bytes),
            ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in row.statuses.items()),
            for_markdown(", ".join(profile.badges)),
        ]
        yield f"| {' | '.join(cells)} |"
