"""Find the fastest flags in few starts of a server.

A grid grows with the product of the knobs' values, and this search with their sum. It changes one knob at a time, in
heats of a few steps between two runs of the fastest flags so far, so that drift shows. A step that seems faster must
be so again before it is taken. What the search finds is only a guess: `duel.py` tests it.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from ..records.tuning import Flags, ReplyTime, Trial

_HEAT = 4  # steps
WORTH_TAKING = 1.02
_WORTH_RETRYING = 0.7  # a step that lost by less may have met a stall, or may suit the steps that are taken later

# Times some flags, beside the trial that they have to beat. Returns None once there is no time for it.
RunTrial = Callable[[Flags, Trial | None], Trial | None]


class Step(NamedTuple):
    """A value to try for one knob, in place of the value that it has."""

    knob: str
    flags: Flags
    if_taken: tuple["Step", ...] = ()
    if_it_runs: tuple["Step", ...] = ()
    if_it_fails: tuple["Step", ...] = ()


class Found(NamedTuple):
    flags: Flags
    is_complete: bool  # False if time ran out


def speedup(base: Trial, rival: Trial) -> float:
    """Return how many times as fast the rival was, on the cases that both were asked. It is 0 if it failed on one.

    Rounding can send two replies to one prompt different ways, so the longer counts only for the length of the shorter.
    """
    asked = [*zip(base.replies, rival.replies, strict=False)]
    pairs = [(ours, theirs) for ours, theirs in asked if ours and theirs]
    if rival.failure or not pairs or any(ours and not theirs for ours, theirs in asked):
        return 0
    return sum(_seconds(ours, theirs) for ours, theirs in pairs) / sum(_seconds(theirs, ours) for ours, theirs in pairs)


def _seconds(reply: ReplyTime, other: ReplyTime) -> float:
    return reply.first_token_s + reply.rest_s * min(1, (other.rest_tokens + 1) / (reply.rest_tokens + 1))


def search(steps: Sequence[Step], run: RunTrial, start: Flags = ()) -> Found:
    """Return `start` with the fastest value of each knob. The steps that may gain most should come first."""
    taken, queue, retries, heats = {"": start}, [*steps], list[Step](), Counter[Step]()
    pace = run(start, None)
    while pace and (heat := [*queue, *retries][:_HEAT]):
        queue, retries = ([step for step in waiting if step not in heat] for waiting in (queue, retries))
        trials = {step: trial for step in heat if (trial := run(_flags(taken, step), pace))}
        after = run(_flags(taken), None) if len(trials) == len(heat) else None
        paces = [pace, after] if after and not after.failure else [pace]
        gains = {step: _gain(paces, trial) for step, trial in trials.items()}
        hopeful = sorted((step for step in gains if gains[step] > WORTH_TAKING), key=lambda step: -gains[step])
        if not after:
            return Found(_flags(taken, *hopeful[:1]), is_complete=False)
        winners: dict[str, Step] = {}
        for step in (step for step in hopeful if step.knob not in winners):
            if not (again := run(_flags(taken, step), paces[-1])):
                return Found(_flags(taken, step), is_complete=False)
            if _gain(paces, again) > WORTH_TAKING:
                taken[step.knob], winners[step.knob], paces = step.flags, step, [again]
        pace = paces[-1]
        heats.update(heat)
        for step in heat:
            if heats[step] == 1:
                queue += step.if_it_fails if trials[step].failure else step.if_it_runs
            if step in winners.values():
                queue[:0] = step.if_taken
            elif gains[step] > _WORTH_RETRYING and heats[step] < 2 + (step in hopeful):
                retries.append(step)
    return Found(_flags(taken), is_complete=pace is not None)


def _flags(taken: Mapping[str, Flags], *steps: Step) -> Flags:
    return tuple(chain.from_iterable({**taken, **{step.knob: step.flags for step in steps}}.values()))


def _gain(paces: Sequence[Trial], trial: Trial) -> float:
    """Return the speed-up over the fastest of the paces, since a stall makes a run slower and never faster."""
    return min(speedup(pace, trial) for pace in paces)
