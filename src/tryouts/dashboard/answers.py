"""Put a board's verdict as the page opens with it: what to use, and how sure that is."""

from collections.abc import Mapping

from ..analysis.cheapest import Price, cheapest, measured_alike, memory_price, speed_price
from ..analysis.gate import Gate
from ..analysis.lead import Lead
from ..analysis.ranking import Leaderboard
from .records import Answer, BoardRow, Pick

_MEANINGS = {
    "Agreement": "Agreement is with the replies in the log, which may be wrong. It is not accuracy.",
    "Chance": "The score is the chance of the right answer, not accuracy.",
}


def prices_of(rows: list[BoardRow]) -> dict[str, dict[int, Price | None]]:
    """Return each candidate's price on each axis of the trade-offs."""
    return {
        "speed": {row.profile.id: speed_price(row.profile.cost) for row in rows},
        "time": {row.profile.id: _time_price(row) for row in rows},
        "memory": {row.profile.id: memory_price(row.profile.cost) for row in rows},
    }


def _time_price(row: BoardRow) -> Price | None:
    machines = sorted({machine for cell in row.cells for machine in cell.machines})
    return Price(row.seconds, " and ".join(machines)) if row.placing.rank and row.seconds else None


def unlike_the_rest(prices: Mapping[int, Price | None]) -> dict[int, str]:
    """Say how each candidate was measured whose price cannot be compared with most of the others'."""
    alike = measured_alike([*prices], prices)
    return {
        id: f"Not comparable: timed on {price.basis or 'another machine'}"
        for id, price in prices.items()
        if price and id not in alike
    }


def answer_of(
    leaderboard: Leaderboard, lead: Lead, measure: str, times: Mapping[int, Price | None], advice: str
) -> Answer:
    """`times` name the quickest where no speeds can be compared. `advice` is for a lead that is not proven."""
    quickest = None if lead.fastest else cheapest(leaderboard.close, times)
    holders = {"Fastest": lead.fastest, "Quickest": quickest and quickest.candidate, "Smallest": lead.smallest}
    leader, is_alone = next(iter(lead.tied), None), len(leaderboard.ranked) == 1
    holders = {"The only one that is ranked" if is_alone else "Best score": leader} | holders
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


def answer_at_gate(gate: Gate, choice: int | None, plain: Answer) -> Answer:
    """Open with what could replace a log's own model, which matters more than who agrees with the log most."""
    headline, _, detail = gate.answer.partition(". ")
    is_open = any(one.side == "undecided" for one in gate.entrants)
    return Answer(
        headline=headline,
        certainty="Good enough" if gate.passed else "Not proven" if is_open else "All fall short",
        is_certain=gate.passed,
        detail=detail,
        picks=[Pick(choice, ["Use this"])] if choice else [],
        notes=plain.notes[-1:] if gate.is_agreement else [],
    )
