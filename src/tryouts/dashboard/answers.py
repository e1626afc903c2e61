"""Word the answer at the top of the page from a board's verdict: what to use, and how sure that is."""

from collections.abc import Mapping

from msgspec.structs import replace

from ..analysis.cheapest import Price, cheapest
from ..analysis.gate import Gate
from ..analysis.lead import Lead
from ..analysis.ranking import Leaderboard
from .choices import Choice
from .records import Answer, Pick

_MEANINGS = {
    "Agreement": "Agreement is with the replies in the log, which may be wrong. It is not accuracy.",
    "Chance": "The score is the chance of the right answer, not accuracy.",
}


def _notes_on(measure: str) -> list[str]:
    return [_MEANINGS[measure]] if measure in _MEANINGS else []


def answer_of(
    leaderboard: Leaderboard, lead: Lead, measure: str, times: Mapping[int, Price | None], advice: str
) -> Answer:
    """Recommend the leader, and the fastest and the smallest of those that are close to it.

    Where speeds cannot be compared, `times` decide who is the quickest. `advice` says how to settle an unproven lead.
    """
    quickest = None if lead.fastest else cheapest(leaderboard.close, times)
    holders = {"Fastest": lead.fastest, "Quickest": quickest and quickest.candidate, "Smallest": lead.smallest}
    leader, is_alone = next(iter(lead.tied), None), len(leaderboard.ranked) == 1
    holders = {"The only one that is ranked" if is_alone else "Leader": leader} | holders
    picks = []
    for id in filter(None, dict.fromkeys(holders.values())):
        roles = [role for role, holder in holders.items() if holder == id]
        picks.append(Pick(id, roles, "" if id == leader else f"Shown to be {lead.closeness}"))
    none_close = len(lead.tied) > 1 and len(leaderboard.close) == 1
    notes = [f"No other candidate is shown to be {lead.closeness}."] if none_close else []
    return Answer(
        headline=lead.headline,
        certainty=lead.certainty,
        is_certain=lead.is_certain,
        detail=f"{lead.detail} {advice}".strip(),
        picks=picks,
        notes=notes + _notes_on(measure),
    )


def answer_at_gate(gate: Gate, choice: int | None) -> Answer:
    """Open with what could replace a log's own model, which matters more than who agrees with the log most."""
    headline, _, detail = gate.answer.partition(". ")
    is_open = any(one.side == "undecided" for one in gate.entrants)
    return Answer(
        headline=headline,
        certainty="Good enough" if gate.passed else "Not proven" if is_open else "Not good enough",
        is_certain=gate.passed,
        detail=detail,
        picks=[Pick(choice, ["Good enough"])] if choice else [],
        notes=_notes_on("Agreement") if gate.is_agreement else [],
    )


def answer_with_choice(plain: Answer, choice: Choice, leaderboard: Leaderboard, headline: str, measure: str) -> Answer:
    """Open with what `pick` chose. If the board ranks others that did not race, only add it to the answer."""
    roles = [
        "Chosen by pick",
        *(role for one in plain.picks if one.candidate == choice.candidate for role in one.roles),
    ]
    if any(placing.candidate not in choice.racers.values() for placing in leaderboard.ranked):
        chosen = Pick(choice.candidate, roles, f"Of the {len(choice.racers)} that it raced. {choice.verdict}")
        return replace(plain, picks=[*{one.candidate: one for one in (*plain.picks, chosen)}.values()])
    others = [one for one in plain.picks if one.candidate != choice.candidate]
    return Answer(
        headline=headline,
        detail=choice.verdict,
        picks=[Pick(choice.candidate, roles), *others],
        notes=_notes_on(measure),
    )
