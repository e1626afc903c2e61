"""What each candidate of a board costs, and which of those costs can be set against each other."""

from collections.abc import Mapping, Sequence

from ..analysis.cheapest import Price, cheapest, measured_alike, memory_price, speed_price
from .records import BoardRow, Tradeoff


def prices_of(rows: Sequence[BoardRow]) -> dict[str, dict[int, Price | None]]:
    """Return each candidate's price on each axis of the trade-offs."""
    return {
        "speed": {row.profile.id: speed_price(row.profile.cost) for row in rows},
        "time": {row.profile.id: _time_price(row) for row in rows},
        "memory": {row.profile.id: memory_price(row.profile.cost) for row in rows},
    }


def _time_price(row: BoardRow) -> Price | None:
    machines = sorted({machine for cell in row.cells for machine in cell.machines})
    return Price(row.seconds, " and ".join(machines)) if row.placing.rank and row.seconds else None


def tradeoff_of(rows: Sequence[BoardRow], prices: Mapping[int, Price | None]) -> Tradeoff:
    alike = measured_alike([*prices], prices)
    means = {row.profile.id: row.placing.score.mean for row in rows if row.placing.rank and row.placing.score}
    front: list[int] = []
    for id in sorted((id for id in means if id in alike), key=lambda id: (-means[id], alike[id])):
        if (bargain := cheapest([*front[-1:], id], prices)) is None or bargain.candidate == id:
            front.append(id)
    unlike = {
        id: f"Not comparable: timed on {price.basis or 'another machine'}"
        for id, price in prices.items()
        if price and id not in alike
    }
    return Tradeoff(front, unlike)
