"""Comparisons and rankings, in words that can be acted on."""

from collections.abc import Iterator

from ...analysis.compare import Comparison, Ranking, Standing
from ...analysis.ranking import bounds_text, correction_text, measure_name, rank_text
from ...util.escaping import percent
from ...util.text import join_command
from ...util.units import counted, gigabytes
from .gates import show_entrants
from .terminal import say, show_table

_FLIPS_SHOWN = 5


def gate_sentence(comparison: Comparison) -> str:
    a, b = (standing.name for standing in comparison.standings)
    outcome = f"passed: {a} is" if comparison.a_keeps_up else f"failed: {a} is not"
    return f"Gate {outcome} shown to be at most {100 * comparison.margin:g} points behind {b}."


def show_ranking(ranking: Ranking) -> None:
    say(f"{ranking.answer} {ranking.advice}".strip() + "\n", "bold")
    headings = ranking_headings(ranking)
    show_table(headings, [standing_row(standing) for standing in ranking.standings], numeric=headings[2:])
    say("\n" + "\n".join(ranking_remarks(ranking)))
    if ranking.gate:
        say()
        show_entrants(ranking.gate)
        say(ranking.gate.answer, "bold")
    if isinstance(ranking, Comparison):
        for standing, flips in zip(ranking.standings, ranking.flips, strict=True):
            if flips.count:
                such_as = ", such as" if flips.count > _FLIPS_SHOWN else ""
                say(f"\n{standing.name} did better on {flips.count:,}{such_as}:")
                for flip in flips.cases[:_FLIPS_SHOWN]:
                    name = f"{flip.task}/{flip.case}" if ranking.tasks != [flip.task] else flip.case
                    say(f"  {name}  {flip.prompt if len(flip.prompt) <= 60 else flip.prompt[:59] + '…'}")
    if (winner := sole_winner(ranking)) and winner.candidate.command and not winner.candidate.provenance:
        say(f"\nTo serve {winner.name}:\n  {join_command(winner.candidate.command)}")


def sole_winner(ranking: Ranking) -> Standing | None:
    return next((standing for standing in ranking.standings if standing.rank == (1, 1)), None)


def ranking_headings(ranking: Ranking) -> list[str]:
    measure = measure_name(is_agreement=ranking.is_agreement, is_chance=ranking.is_chance)
    return ["Rank", "Candidate", measure, "Tokens/s", "Memory"]


def standing_row(standing: Standing) -> list[str]:
    no_mean = bounds_text(standing.bounds) if standing.unsure else "–"
    mean = no_mean if standing.mean is None else percent(standing.mean)
    speed = f"{standing.cost.decode_tps:,.1f}" if standing.cost.decode_tps else "–"
    return [rank_text(standing.rank), standing.name, mean, speed, gigabytes(standing.cost.peak_bytes)]


def ranking_remarks(ranking: Ranking) -> Iterator[str]:
    """Yield the lines under the table: what was compared, what to be wary of, and how the candidates differ."""
    standings = ranking.standings
    groups = f", in {ranking.samples:,} independent groups" if ranking.samples != ranking.cases else ""
    paired = f"{counted(ranking.cases, 'case')} of {', '.join(ranking.tasks)}{groups}"
    if not ranking.unshared:
        yield f"Paired on {paired}."
    elif isinstance(ranking, Comparison):
        yield f"Paired on {paired}. {ranking.unshared:,} more, which not all ran, are left out."
    else:
        yield f"All ran {paired}, and only some ran {ranking.unshared:,} more."
        yield "On the tasks named here, each pair is tested on the cases that both ran, and each mean is over its own."
    if ranking.unranked:
        yield f"Not ranked, for want of a score on every one of these tasks: {', '.join(ranking.unranked)}."
    if len(standings) > 2:
        yield "A range of ranks is a tie. All the ranges hold together with 95% confidence."
    for one in standings:
        for how, count in one.opinions.items():
            yield f"{one.name} has {counted(count, f'{how} score')}."
        if one.reviews is not None:
            yield f"{one.name} {correction_text(one.reviews)}"
        lacks = f"{one.name} has no score on {one.unscored:,} of them"
        lacks += f" ({one.unsure:,} unsure)" if one.unsure else ""
        if one.mean is None:
            least, most = map(percent, one.bounds)
            yield f"{lacks}, so its mean is between {least} and {most}."
        elif one.unscored and one.reviews is None:
            yield f"{lacks}; the verdict holds however those would go."
    if any(one.presumed for one in standings):
        yield (
            "Where one called a tool and the log did not, another's prose is taken to agree as often as its graded "
            "replies do. --judge grades it."
        )
    if slowed := [standing for standing in standings if standing.cost.handicap]:
        yield f"No speed is shown for {', '.join(one.name for one in slowed)}, since {slowed[0].cost.handicap}."
    elif not all(standing.cost.decode_tps for standing in standings):
        yield "Speed is shown only where one stream ran alone; `tryouts speed` measures it."
    elif len({(standing.cost.timed_on, standing.cost.hardware) for standing in standings}) > 1:
        yield "The speeds are from different tasks or machines; `tryouts speed` times all on the same work."
    for name, values in ranking.differences.items():
        yield f"They differ in {name.removesuffix('_sha256')}: {' / '.join(_fact_text(name, v) for v in values)}"


def _fact_text(name: str, value: object) -> str:
    """Format a setting or a fact of the server briefly."""
    if value is None:
        return "not set"
    text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return text[:12] if name.endswith("sha256") else text[:200]
