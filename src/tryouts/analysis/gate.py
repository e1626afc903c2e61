"""Which candidates are shown to be good enough, and the words that say so. `gating.py` finds that out."""

from collections.abc import Iterator
from math import floor
from typing import Literal

import msgspec

from ..stats.descriptive import Spread, fewest_samples
from ..store.speed import Cost
from ..util.escaping import percent
from ..util.units import counted
from .ranking import grading_remedy

_MAX_USES_NAMED = 8


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """How a candidate stands against the bar, on all the cases or on those of one use."""

    name: str  # of the candidate, or of the use
    side: Literal["above", "below", "undecided", "yardstick"]  # of the bar; the first two are shown to be so
    mean: float | None  # None if too many of its attempts have no score
    least: float | None  # what its score is shown to exceed; with a yardstick, its lead over that
    cases: int
    more_cases: int | None  # about how many would put an undecided one above, if they went as these did


class Entrant(Finding, frozen=True, kw_only=True):
    """One candidate at a gate."""

    uses: list[Finding]  # of a log that has several
    ungraded: int  # open-ended cases that are left out, for want of a judge
    unsure: int
    reviews: int | None  # how many random reviews correct its scores
    cost: Cost
    latency_s: Spread | None  # of a whole reply
    first_token_s: Spread | None
    concurrency: int | None  # the most requests that ran at once while those were timed


class Gate(msgspec.Struct, frozen=True, kw_only=True):
    """Which candidates are shown to be good enough.

    Scores and the margin are shares from 0 to 1.
    """

    answer: str  # in words
    choice: str | None = None  # the smallest that is above the bar, or with `prefer="speed"` the fastest
    bar: float | None = None  # the score that the user set
    yardstick: Entrant | None = None  # without one: the logged model, which a candidate may trail by the margin
    margin: float | None = None
    entrants: list[Entrant] = []  # the smallest first
    is_agreement: bool = False  # the scores are agreement with a log

    @property
    def passed(self) -> bool:
        return self.choice is not None


def gate_sentences(gate: Gate, where: str, rank: str) -> Iterator[str]:
    """Yield the answer. `where` names the tasks, and `rank` is what puts the choice first, such as "smallest"."""
    entrants, is_log = gate.entrants, gate.is_agreement
    noun = "agreement" if is_log else "score"
    if gate.yardstick:
        aim = f"shown to be within {100 * (gate.margin or 0):g} points of {gate.yardstick.name} on {where}"
    else:
        aim = f"shown to {'agree with the log on' if is_log else 'score'} at least {100 * (gate.bar or 0):g}%"
        aim += f" {'of' if is_log else 'on'} {where}"
    if chosen := next((one for one in entrants if one.name == gate.choice), None):
        yield f"{chosen.name} is {f'the {rank} candidate that is ' * (len(entrants) > 1)}{aim}."
        yield from _figures(gate, chosen, f"Its {noun}")
        yield from _uses_and_latency(chosen, is_log)
        if earlier := [one.name for one in entrants[: entrants.index(chosen)] if one.side == "undecided"]:
            yield f"Still undecided: {', '.join(earlier)}."
        return
    closest = max(entrants, key=lambda one: (one.side != "below", one.mean or 0, one.least or 0))
    alone = len(entrants) == 1
    yield f"{closest.name} is not {aim}." if alone else f"No candidate is {aim}."
    if closest.cases:
        yield from _figures(gate, closest, f"Its {noun}" if alone else f"The closest is {closest.name}, whose {noun}")
    yield _remedy(gate, closest)


def _figures(gate: Gate, one: Entrant, subject: str) -> Iterator[str]:
    mean, least = "not known" if one.mean is None else percent(one.mean), floor(1000 * (one.least or 0)) / 10
    figure = f"{subject} is {mean} on {counted(one.cases, 'case')}"
    if not (yardstick := gate.yardstick):
        yield f"{figure}, and is shown to be at least {least:.1f}%."
    else:
        yield f"{figure}, and it is shown to be {f'at most {-least:.1f} points' if least < 0 else 'not at all'} behind."
        if yardstick.mean is not None:
            yield f"{yardstick.name} agrees with its own log on {percent(yardstick.mean)}."
    if one.ungraded:
        yield f"That leaves out {counted(one.ungraded, 'open-ended case')}, for want of --judge."


def _uses_and_latency(one: Entrant, is_log: bool) -> Iterator[str]:
    if lacking := [use.name for use in one.uses if use.side != "above"]:
        uses = ", ".join(lacking) if len(lacking) <= _MAX_USES_NAMED else f"{len(lacking)} uses"
        yield f"The same is not shown for: {uses}."
    elif one.uses:
        yield "The same is shown for every use."
    if is_log and (wait := one.latency_s):
        load = f", with up to {one.concurrency} at once" if (one.concurrency or 1) > 1 else ""
        yield f"A reply takes {wait.median:.2f} s at the median and {wait.p95:.2f} s at the 95th percentile{load}."


def _remedy(gate: Gate, one: Entrant) -> str:
    if not one.cases:
        return "There is no score to go by: `tryouts failures` shows errors, and open-ended cases need --judge."
    if one.side == "below":
        return "It is shown to fall short."
    if more := one.more_cases:
        return f"About {counted(more, 'more case')} like these would show it, which makes {one.cases + more:,} in all."
    if remedy := grading_remedy([one, *filter(None, [gate.yardstick])]):
        return f"To narrow that, {remedy}."
    if one.mean is None:
        return "Too many of its attempts failed or still wait for the judge. Running again goes on with them."
    fewest = fewest_samples(gate.bar) if gate.bar else 0
    too_few = f", and even full marks would take {fewest:,} cases" if one.cases < fewest else ""
    return f"More cases like these would not show it{too_few}."
