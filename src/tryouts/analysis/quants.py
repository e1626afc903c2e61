"""What a search among a model's quants found, and the words that say so. `runner/race/quants.py` does the search."""

from collections.abc import Iterator
from math import ceil
from pathlib import Path
from typing import Literal

import msgspec

from ..util.units import counted, gigabytes

# The first three are of the bar. One that is "ruled_out" takes too much memory or is too slow.
QuantSide = Literal["above", "below", "undecided", "reference", "ruled_out", "failed", "untried"]


class QuantFinding(msgspec.Struct, frozen=True, kw_only=True):
    """How one quant stands against the reference."""

    quant: str
    size_bytes: int
    side: QuantSide = "untried"  # of one that is untried, nothing is claimed
    name: str | None = None  # in the store
    mean: float | None = None  # on its own cases
    cases: int = 0
    behind: float | None = None  # the most that it can trail the reference by
    more_cases: int | None = None  # about how many would put an undecided one above, if they went as these did
    decode_tps: float | None = None  # of one stream, where it was timed
    peak_bytes: int | None = None


class QuantSearch(msgspec.Struct, frozen=True, kw_only=True):
    """What `pick` found among a model's quants.

    Scores are shares from 0 to 1.
    """

    answer: str  # in words
    reference: str  # a quant
    guessing: float  # the score that takes no reading of the questions
    quants: list[QuantFinding]  # the smallest first
    losers: dict[str, int] = {}  # the files that tryouts made or downloaded and never chose, with their sizes

    def delete_losers(self) -> None:
        from ..models.files.spares import delete_spare

        for path in self.losers:
            delete_spare(Path(path))


def choice_sentences(
    findings: list[QuantFinding], chosen: QuantFinding | None, aim: str, *, by_speed: bool
) -> Iterator[str]:
    """Yield the answer. `aim` is what a quant must be shown to do, such as "be within 2 points of F16"."""
    if not chosen:
        yield f"No quant that meets your limits is shown to {aim}."
    elif chosen.side == "reference":
        yield f"Keep {chosen.quant}: no {'faster' if by_speed else 'smaller'} quant is shown to {aim}."
    else:
        yield f"{chosen.quant} is the {'fastest' if by_speed else 'smallest'} of those tried that is shown to {aim}."
    if chosen and chosen.decode_tps:
        memory = f", in {gigabytes(chosen.peak_bytes)} of memory" if chosen.peak_bytes else ""
        yield f"It writes {chosen.decode_tps:,.1f} tokens/s on one stream{memory}."
    if undecided := [one for one in findings if one.side == "undecided"]:
        yield f"Still undecided: {', '.join(one.quant for one in undecided)}."
        closest = min(undecided, key=lambda one: 1 if one.behind is None else one.behind)
        if closest.behind is not None and closest.behind < 1:
            yield f"{closest.quant} is at most {ceil(1000 * closest.behind) / 10:g} points behind."
        if more := closest.more_cases:
            total = closest.cases + more
            yield f"About {counted(more, 'more case')} like these would decide it, which makes {total:,} in all."
