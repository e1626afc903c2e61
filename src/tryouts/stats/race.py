"""Find the best of several candidates in as few paired scores as will prove it. docs/statistics.md has the proofs."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .betting import ALPHA, STAKES, Floats, log_gains, log_wealth

_FIRST_ROUND = 8  # fewer samples can decide nothing
_CLEAR_LEAD = 0.1  # a candidate that trails by this much runs until it is beaten, which takes few more samples
_PAIRS_SHARE = 0.2  # of the risk, for gamblers on single pairs, who do better where the lead keeps changing
_BATCH = 128  # samples at once, which bounds the memory


class Pace(NamedTuple):
    """How fast the number of samples grows. A long round overshoots the verdict, but each may cost a model reload."""

    growth: float
    shortest: int  # samples in a round

    def round_end(self, seen: int, samples: int) -> int:
        """Return how many of the `samples` have been seen after one more round."""
        return min(samples, max(_FIRST_ROUND, seen + self.shortest, round(seen * self.growth)))

    def round_ends(self, samples: int) -> Iterator[int]:
        seen = 0
        while seen < samples:
            yield (seen := self.round_end(seen, samples))


PACE, PACE_WITH_RELOADS = Pace(1.02, 4), Pace(1.25, 8)


class Finish(NamedTuple):
    """How a race stands, in terms that the tests of each pair bear out."""

    contenders: list[int]  # the leader, then those that it has not beaten
    choice: int | None  # shown to be within the margin of the best
    is_settled: bool
    lagging: list[int]  # the rivals that must run more samples, beside the leader, to settle it


class _Gamblers:
    """An array of gamblers: the logarithm of what each holds now, and of the most that it ever held."""

    def __init__(self, *shape: int) -> None:
        self._gains = np.zeros((*shape, len(STAKES)))
        self.wealth, self.peak = np.zeros(shape), np.zeros(shape)

    def play(self, who: tuple[NDArray[np.intp], ...], gains: Floats) -> None:
        """Add the log gains of a run of samples to the gamblers at the indices `who`."""
        paths = self._gains[who][..., None, :] + gains.cumsum(axis=-2)
        wealth = log_wealth(paths)
        self._gains[who], self.wealth[who] = paths[..., -1, :], wealth[..., -1]
        self.peak[who] = np.maximum(self.peak[who], wealth.max(axis=-1))


class Race:
    """Candidates are numbered from 0. Feed it rounds of scores for those `running`, until it is `settled`.

    Each candidate has one gambler, who bets against "it is the best" by backing whichever rival led before the sample.
    That gambler's wealth beats it. Counted with the margin on the samples where one rival was backed, the same wealth
    shows that rival to be within the margin of it, so most of the risk is not divided among pairs.

    With `costs`, the answer is the cheapest candidate within the margin of the best, which need never lead.
    `alpha` is the risk, less any that a planned look takes.
    """

    def __init__(self, size: int, margin: float, costs: Sequence[float] | None = None, alpha: float = ALPHA) -> None:
        self.size, self.margin, self.costs, self.alpha = size, margin, costs, alpha
        self.running = list(range(size))
        self.samples = np.zeros(size, dtype=int)
        self.unbeaten = np.ones(size, dtype=bool)
        self._near = np.ones(size, dtype=bool)  # not shown to trail by more than the margin
        self._points, self._weight = np.zeros(size), 0.0
        self._against = _Gamblers(size, size)  # by candidate and by the rival given the margin; the diagonal gives none
        self._pairs, self._too_far = _Gamblers(size, size), _Gamblers(size)

    def feed(self, scores: Floats, weights: Floats) -> None:
        """Take a round of scores, as low and high × running candidates × samples, and decide who keeps running."""
        for start in range(0, len(weights) if len(self.running) > 1 else 0, _BATCH):
            self._place_bets(scores[..., start : start + _BATCH], weights[start : start + _BATCH])
        self.samples[self.running] += len(weights)
        leader = self.ranked()[0]
        self._rule_out(self.unbeaten, self._against.peak.diagonal(), spared=leader)
        self._rule_out(self._near, self._too_far.peak, spared=leader)
        self.running = [index for index in range(self.size) if self._must_keep_running(index, leader)]

    def _place_bets(self, scores: Floats, weights: Floats) -> None:
        (low, high), who = scores, np.array(self.running)
        earned = low * weights
        before = self._points[who, None] + earned.cumsum(axis=1) - earned
        rival = np.where(np.eye(len(who), dtype=bool)[..., None], -np.inf, before).argmax(axis=1)
        deficit = np.take_along_axis(low, rival, axis=0) - high
        backed = who[rival][:, None, :, None] == np.arange(self.size)[:, None, None]
        with_margin, without = (log_gains(deficit, weights, line)[:, None] for line in (-self.margin, 0))
        self._against.play((who,), np.where(backed, with_margin, without))
        self._pairs.play(np.ix_(who, who), log_gains(low - high[:, None], weights, -self.margin))
        if self.costs is not None:
            self._too_far.play((who,), log_gains(deficit, weights, self.margin))
        # A paused candidate keeps its distance from the leader, in case it is needed again.
        gains = np.full(self.size, earned[before[:, 0].argmax()].sum())
        gains[who] = earned.sum(axis=1)
        self._points += gains
        self._weight += weights.sum()

    def order_by(self, means: Sequence[float]) -> None:
        """Rank the candidates of a race that is never fed, and so leaves every verdict to `finish`."""
        self._points = np.array(means)

    def ranked(self) -> list[int]:
        """Return the unbeaten candidates, best first."""
        unbeaten = np.flatnonzero(self.unbeaten).tolist()
        return sorted(unbeaten, key=lambda index: (index not in self.running, -self._points[index]))

    def _keeps_up(self, candidate: int, other: int) -> bool:
        """Return whether `other`, should it be the best, is shown to lead `candidate` by less than the margin."""
        if candidate == other or not self.unbeaten[other]:
            return True
        focused = self._against.peak[other, candidate] + np.log(1 - _PAIRS_SHARE)
        by_pair = self._pairs.peak[other, candidate] + np.log(_PAIRS_SHARE / (self.size - 1))
        return bool(max(focused, by_pair) >= -np.log(self.alpha))

    @property
    def choice(self) -> int | None:
        """The best candidate, or with `costs` the cheapest, of those shown to be within the margin of the best."""
        order = self.ranked() if self.costs is None else sorted(range(self.size), key=self.costs.__getitem__)
        return next((index for index in order if all(self._keeps_up(index, other) for other in range(self.size))), None)

    @property
    def settled(self) -> bool:
        return len(self.running) == 1 and self.choice is not None

    def _must_keep_running(self, candidate: int, leader: int) -> bool:
        """Return whether more of this candidate's scores could still change the answer."""
        if candidate == leader:
            return True
        if self.costs is not None:
            choice, near = self.choice, np.flatnonzero(self._near).tolist()
            undercuts = [index for index in near if choice is None or self.costs[index] < self.costs[choice]]
            return candidate in undercuts or bool(undercuts and self.unbeaten[candidate])
        if not self.unbeaten[candidate] or not self._keeps_up(leader, candidate):
            return bool(self.unbeaten[candidate])
        is_clear = self._points[leader] - self._points[candidate] >= _CLEAR_LEAD * self._weight
        return bool(is_clear and self._against.peak[candidate, candidate] < self._log_threshold(2))

    def _log_threshold(self, standing: int) -> float:
        """Return the log wealth that beats a candidate. By Holm's method it falls as the field shrinks."""
        return float(np.log(max(2, standing) / self.alpha))

    def _rule_out(self, standing: NDArray[np.bool_], peaks: Floats, spared: int) -> None:
        """Clear `standing` for each candidate, other than `spared`, whose gambler's peak wealth has beaten it."""
        others = standing & (np.arange(len(peaks)) != spared)
        # A false winner has to beat one of any two equals, however large the field.
        if (peaks[others] >= self._log_threshold(2)).all():
            standing &= ~others
        while (out := others & standing & (peaks >= self._log_threshold(standing.sum()))).any():
            standing &= ~out

    def finish(self, shows: Callable[[int, int, float], bool]) -> Finish:
        """Hold the race's answer against `shows(a, b, line)`: whether a leads b by over `line` on all that both ran.

        That is what `compare` will say, so it has the last word. It may know more than the race, by a planned look or
        from earlier runs, or less, since the race beats a candidate with whichever rival led at the time.
        """
        order = list(dict.fromkeys([*self.ranked(), *range(self.size)]))
        leader = next(
            (one for one in order if not any(shows(other, one, 0) for other in order if other != one)), order[0]
        )
        rivals = [other for other in order if other != leader and not shows(leader, other, 0)]

        def keeps_up(one: int) -> bool:
            others = [other for other in order if other != one]
            if one == self.choice:
                return all(shows(one, other, -self.margin) for other in others if shows(other, one, 0))
            return all(shows(one, other, -self.margin) for other in others)

        if self.costs is not None:
            choice = next(filter(keeps_up, sorted(order, key=self.costs.__getitem__)), None)
            is_cheapest = choice is not None and all(
                self.costs[one] >= self.costs[choice] or not self._near[one] or shows(leader, one, self.margin)
                for one in order
            )
            is_settled = is_cheapest or (self.settled and choice == self.choice)
            # A race that was fed has itself run all that it could.
            lagging = [] if is_settled or self._weight else [other for other in order if other != leader]
            return Finish([leader, *rivals], choice, is_settled, lagging)
        is_own = self.settled and leader == self.choice
        lagging = [
            other
            for other in rivals
            if not (is_own and self.unbeaten[other])
            and not (shows(leader, other, -self.margin) and shows(other, leader, -self.margin))
        ]
        is_safe = all(
            (leader == self.choice and self.unbeaten[other]) or shows(leader, other, -self.margin) for other in rivals
        )
        return Finish([leader, *rivals], leader if is_safe else None, not lagging, lagging)

    def catch_up(self, finish: Finish, samples: int, pace: Pace) -> tuple[list[int], int] | None:
        """Return who runs next to settle a finish, and up to which of the `samples`. None if they have run them all."""
        if not finish.lagging:
            return None
        leader = finish.contenders[0]
        shared = np.minimum(self.samples[finish.lagging], self.samples[leader])
        if (seen := int(shared.min())) >= samples:
            return None
        behind = [one for one, count in zip(finish.lagging, shared, strict=True) if count == seen]
        return [leader, *behind], pace.round_end(seen, samples)
