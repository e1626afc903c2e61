"""Comparisons and rankings, in words that can be acted on."""

from collections.abc import Iterator
from itertools import starmap

from ...analysis.compare import Comparison, Ranking, Standing
from ...util.escaping import for_markdown, markdown_code, percent
from ...util.units import counted, gigabytes
from .terminal import say, show_table

_FLIPS_SHOWN = 5


def sentence(comparison: Comparison) -> str:
    a, b = (each.name for each in comparison.standings)
    gap, low, high, margin = (
        100 * each for each in (comparison.difference, comparison.low, comparison.high, comparison.margin)
    )
    if comparison.verdict in ("a", "b"):
        if comparison.verdict == "b":
            a, b, gap, low, high = b, a, -gap, -high, -low
        slight = f" That is within the margin of {margin:g}, so either will do." if high < margin else ""
        return f"{a} is better than {b}, by {gap:.1f} points (95% interval {low:.1f} to {high:.1f}).{slight}"
    figures = f"{gap:+.1f} points for {a} (95% interval {low:+.1f} to {high:+.1f})"
    if comparison.verdict == "same":
        return f"{a} and {b} are the same to within {margin:g} points: {figures}. Choose on speed or memory."
    more = comparison.more_cases
    advice = (
        f"About {float(f'{more:.2g}'):,.0f} more cases would settle it."
        if more
        else "More cases alone may not settle it."
    )
    return f"Undecided between {a} and {b}: {figures}. {advice}"


def gate_sentence(comparison: Comparison) -> str:
    a, b = (each.name for each in comparison.standings)
    outcome = "passed: {} is" if comparison.a_keeps_up else "failed: {} is not"
    return f"Gate {outcome.format(a)} shown to be at most {100 * comparison.margin:g} points behind {b}."


def show_ranking(ranking: Ranking) -> None:
    if isinstance(ranking, Comparison):
        say(sentence(ranking) + "\n", "bold")
    headings, rows = _table(ranking)
    show_table(headings, rows, numeric=headings[2:])
    say("\n" + "\n".join(_remarks(ranking)))
    if isinstance(ranking, Comparison):
        for standing, flips in zip(ranking.standings, ranking.flips, strict=True):
            if flips.count:
                such_as = ", such as" * (flips.count > _FLIPS_SHOWN)
                say(f"\n{standing.name} did better on {flips.count:,}{such_as}:")
                for flip in flips.cases[:_FLIPS_SHOWN]:
                    name = f"{flip.task}/{flip.case}" if ranking.tasks != [flip.task] else flip.case
                    say(f"  {name}  {flip.prompt if len(flip.prompt) <= 60 else flip.prompt[:59] + '…'}")


def ranking_markdown(ranking: Ranking) -> str:
    """A claim that can be published: the verdict, what was measured, and how to measure it again."""
    from ...exchange.scrub import Scrubber

    scrubbed = Scrubber((), (), ()).known
    headings, rows = _table(ranking)
    hashes = [
        (served and served.weights_sha256) or "not known" for served in (s.candidate.served for s in ranking.standings)
    ]
    lines = [[*headings, "Weights (SHA-256)"], *([*row, sha256] for row, sha256 in zip(rows, hashes, strict=True))]
    table = [f"| {' | '.join(map(for_markdown, line))} |" for line in lines]
    table.insert(1, "|---" * len(lines[0]) + "|")
    parts = [
        *([f"**{for_markdown(sentence(ranking))}**"] if isinstance(ranking, Comparison) else []),
        "\n".join(table),
        "\n".join(f"- {for_markdown(scrubbed(remark))}" for remark in _remarks(ranking)),
        "To reproduce:",
        markdown_code(scrubbed("\n".join(ranking.reproduce))),
    ]
    return "\n\n".join(parts) + "\n"


def _table(ranking: Ranking) -> tuple[list[str], list[list[str]]]:
    return ["Rank", "Candidate", "Score", "Tokens/s", "Memory"], [_cells(each) for each in ranking.standings]


def _cells(standing: Standing) -> list[str]:
    (best, worst), cost = standing.rank, standing.cost
    return [
        str(best) if best == worst else f"{best}–{worst}",
        standing.name,
        "–" if standing.mean is None else percent(standing.mean),
        f"{cost.decode_tps:,.1f}" if cost.decode_tps else "–",
        gigabytes(cost.peak_bytes),
    ]


def _remarks(ranking: Ranking) -> Iterator[str]:
    groups = f", in {ranking.samples:,} independent groups" if ranking.samples != ranking.cases else ""
    left_out = f" {ranking.unshared:,} more, which not all ran, are left out." if ranking.unshared else ""
    yield f"Paired on {counted(ranking.cases, 'Case')} of {', '.join(ranking.tasks)}{groups}.{left_out}"
    if len(ranking.standings) > 2:
        yield "A range of ranks is a tie. All the ranges hold together with 95% confidence."
    for each in ranking.standings:
        for how, count in each.opinions.items():
            yield f"{each.name} has {counted(count, f'{how} score')}."
        if each.unscored:
            yield f"{each.name} has no score on {each.unscored:,} of them; the verdict holds however those would go."
    if slowed := [each for each in ranking.standings if each.cost.handicap]:
        yield f"No speed is shown for {', '.join(each.name for each in slowed)}, since {slowed[0].cost.handicap}."
    elif not all(each.cost.decode_tps for each in ranking.standings):
        yield "Speed is shown only where one stream ran alone; `tryouts speed` measures it."
    elif len({each.cost.timed_on for each in ranking.standings}) > 1:
        yield "The speeds are from different tasks; `tryouts speed` times all on the same work."
    yield from starmap(_difference, ranking.differences.items())


def _difference(name: str, values: list[object]) -> str:
    texts = [" ".join(map(str, value)) if isinstance(value, list | tuple) else str(value) for value in values]
    shown = ("not set" if text == "None" else text[:12] if name.endswith("sha256") else text[:200] for text in texts)
    return f"They differ in {name.removesuffix('_sha256')}: {' / '.join(shown)}"
