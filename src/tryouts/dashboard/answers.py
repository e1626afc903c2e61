"""Put a board's verdict as the page opens with it: what to use, and how sure that is."""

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


def answer_of(
    leaderboard: Leaderboard, lead: Lead, measure: str, times: Mapping[int, Price | None], advice: str
) -> Answer:
    """`times` name the quickest where no speeds can be compared. `advice` is for a lead that is not proven."""
    quickest = None if lead.fastest else cheapest(leaderboard.close, times)
    holders = {"Fastest": lead.fastest, "Quickest": quickest and quickest.candidate, "Smallest": lead.smallest}
    leader, is_alone = next(iter(lead.tied), None), len(leaderboard.ranked) == 1
    holders = {"The only one that is ranked" if is_alone else "Leader": leader} | holders
    picks = [
        Pick(id, [role for role in holders if holders[role] == id], f"Shown to be {lead.closeness}" * (id != leader))
        for id in dict.fromkeys(holders.values())
        if id
    ]
    none_close = len(lead.tied) > 1 and len(leaderboard.close) == 1
    notes = [f"No other candidate is shown to be {lead.closeness}." * none_close, _MEANINGS.get(measure)]
    return Answer(
        headline=lead.headline,
        certainty=lead.certainty,
        is_certain=lead.is_certain,
        detail=f"{lead.detail} {advice}".strip(),
        picks=picks,
        notes=list(filter(None, notes)),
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
        notes=[_MEANINGS["Agreement"]] * gate.is_agreement,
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
        notes=[_MEANINGS[measure]] if measure in _MEANINGS else [],
    )
