"""Find the best of several candidates in as few paired scores as will prove it. docs/statistics.md has the proofs."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .betting import ALPHA, STAKES, Floats, log_gains, log_wealth

SHORTEST_ROUND = 8
# How fast the number of samples grows. A long round overshoots the verdict, but each round may cost a model reload.
GROWTH, GROWTH_WITH_RELOADS = 1.05, 1.4
_CLEAR_LEAD = 0.1  # a candidate that trails by this much runs until it is beaten, which takes few more samples
_PAIRS_SHARE = 0.2  # of the risk, for gamblers on single pairs, who do better where the lead keeps changing
_BATCH = 128  # samples at once, which bounds the memory


def round_ends(samples: int, growth: float, at_once: int = 1) -> Iterator[int]:
    """Yield the number of samples seen after each round. A round fills a server that takes `at_once` requests."""
    seen = 0
    while seen < samples:
        seen = min(samples, max(seen + SHORTEST_ROUND, seen + at_once, round(seen * growth)))
        yield seen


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
    """

    def __init__(self, size: int, margin: float, costs: Sequence[float] | None = None) -> None:
        self.size, self.margin, self.costs = size, margin, costs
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
        _rule_out(self.unbeaten, self._against.peak.diagonal(), spared=leader)
        _rule_out(self._near, self._too_far.peak, spared=leader)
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
        return bool(max(focused, by_pair) >= -np.log(ALPHA))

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
        return bool(is_clear and self._against.peak[candidate, candidate] < _log_threshold(2))


def _log_threshold(standing: int) -> float:
    """Return the log wealth that beats a candidate. By Holm's method it falls as the field shrinks, at a risk of α."""
    return float(np.log(max(2, standing) / ALPHA))


def _rule_out(standing: NDArray[np.bool_], peaks: Floats, spared: int) -> None:
    """Clear `standing` for each candidate, other than `spared`, whose gambler's peak wealth has beaten it."""
    others = standing & (np.arange(len(peaks)) != spared)
    # A false winner has to beat one of any two equals, however large the field.
    if (peaks[others] >= _log_threshold(2)).all():
        standing &= ~others
    while (out := others & standing & (peaks >= _log_threshold(standing.sum()))).any():
        standing &= ~out
