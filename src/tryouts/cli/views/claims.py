"""A ranking as Markdown that is safe to publish."""

import shlex

from msgspec.structs import replace

from ...analysis.compare import Ranking, settings_and_server_facts
from ...analysis.sharing import HIDDEN, Sharing
from ...util.escaping import for_markdown, markdown_code
from ...util.scrub import map_strings, renamer
from ...util.units import counted
from .verdicts import ranking_headings, ranking_remarks, sole_winner, standing_row


def ranking_markdown(ranking: Ranking) -> str:
    """Return a claim that can be published: the verdict, what was measured, and how to measure it again."""
    winner = sole_winner(ranking)
    command = winner and Sharing([one.candidate for one in ranking.standings]).command(winner.candidate)
    ranking = _for_sharing(ranking)
    lines = [[*ranking_headings(ranking), "Weights (SHA-256)"]]
    for standing in ranking.standings:
        served = standing.candidate.served
        lines.append([*standing_row(standing), (served and served.weights_sha256) or "not known"])
    table = [f"| {' | '.join(map(for_markdown, line))} |" for line in lines]
    table.insert(1, "|---" * len(lines[0]) + "|")
    parts = [
        f"**{for_markdown(ranking.answer)}**",
        "\n".join(table),
        "\n".join(f"- {for_markdown(remark)}" for remark in ranking_remarks(ranking)),
        "To reproduce:",
        markdown_code("\n".join(ranking.reproduce)),
        *(("To serve the winner:", markdown_code(shlex.join(command))) if command else ()),
    ]
    return "\n\n".join(parts) + "\n"


def _for_sharing(ranking: Ranking) -> Ranking:
    """Return the ranking with its candidates, names and differences as they may be shared."""
    sharing = Sharing([standing.candidate for standing in ranking.standings])
    names = sharing.labels({standing.name: standing.candidate for standing in ranking.standings})
    names |= dict.fromkeys(ranking.unranked, "Another candidate")
    names |= {task: sharing.name(task) for task in ranking.tasks}
    shared = [sharing.candidate(standing.candidate) for standing in ranking.standings]
    facts = [*map(settings_and_server_facts, shared)]
    differences: dict[str, list[object]] = {
        name: [None if value is None else own.get(name, HIDDEN) for value, own in zip(values, facts, strict=True)]
        for name, values in ranking.differences.items()
    }
    standings = [
        replace(one, name=names[one.name], candidate=candidate, cost=map_strings(one.cost, sharing.scrub.text))
        for one, candidate in zip(ranking.standings, shared, strict=True)
    ]
    renamed = map_strings(replace(ranking, standings=[], differences={}, reproduce=[], gate=None), renamer(names))
    others = [counted(len(ranking.unranked), "candidate")] if ranking.unranked else []  # their labels may be private
    return replace(renamed, standings=standings, unranked=others, differences=differences, reproduce=ranking.reproduce)
