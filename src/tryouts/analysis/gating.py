"""Hold candidates against a bar: a score that the user sets, or that of the app's own model less the margin.

`run --fail-under`, `pick` and `compare` all take their gate from here.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cached_property
from math import inf
from typing import NamedTuple

from msgspec.structs import asdict, replace

from ..records import Candidate
from ..stats.bars import BarTest
from ..stats.descriptive import spread
from ..stats.paired import TaskScores, count_cases
from ..stats.reviews import corrected_means
from ..store.candidates import StoredCandidate
from ..store.database import Database
from ..store.logged import LoggedCase, logged_cases, read_waits
from ..store.speed import Cost, cost_of
from .gate import Entrant, Finding, Gate, gate_sentences


class Bar(NamedTuple):
    """What is good enough: `score`, or else that of the candidate with the index `yardstick`, less the `margin`."""

    score: float | None = None
    yardstick: int | None = None
    margin: float = 0.0
    prefers_speed: bool = False
    tries: int = 0  # how many candidates share the risk, if more than those of one gate

    @property
    def line(self) -> float:
        """What a candidate's score, or its lead over the yardstick, must be shown to exceed."""
        return -self.margin if self.score is None else self.score


def find_yardstick(candidates: Sequence[Candidate], logged: Iterable[LoggedCase]) -> int | None:
    """Return the index of the candidate that is a logged model: by its name, or as the only one that serves it."""
    for model, _ in Counter(case.model.lower() for case in logged if case.model).most_common():
        named = [index for index, one in enumerate(candidates) if one.name.lower() == model]
        if len(found := named or [index for index, one in enumerate(candidates) if model in _models(one)]) == 1:
            return found[0]
    return None


def gate_of_log(
    db: Database,
    candidates: Sequence[StoredCandidate],
    tasks: Mapping[int, TaskScores],
    shares: Sequence[float] | None,
    where: str,
    margin: float,
    *,
    by_use: bool = True,
) -> Gate | None:
    """Hold the other candidates against the one that wrote the log, if there is such a one."""
    logged = {id: case if by_use else case._replace(use=None) for id, case in logged_cases(db, tasks).items()}
    index = find_yardstick([stored.candidate for stored in candidates], logged.values())
    if index is None or len(candidates) < 2:
        return None
    return Gating(db, candidates, tasks, shares, logged, Bar(yardstick=index, margin=margin)).gate(where)


def _models(candidate: Candidate) -> set[str]:
    """Return the names by which an app may have asked for the candidate's model."""
    names = candidate.name, candidate.served.model if candidate.served else ""
    return {form for name in map(str.lower, names) for form in (name, name.removesuffix(":latest"))}


class Gating:
    """Candidates held against a bar. `tasks` has their scores, in their order and by stored task, with its `shares`."""

    def __init__(
        self,
        db: Database,
        candidates: Sequence[StoredCandidate],
        tasks: Mapping[int, TaskScores],
        shares: Sequence[float] | None,
        logged: Mapping[int, LoggedCase],
        bar: Bar,
    ) -> None:
        self._db, self._candidates, self._tasks, self._shares, self._bar = db, candidates, tasks, shares, bar
        self.yardstick = bar.yardstick
        self._logged, self._rows = logged, [row for row in range(len(candidates)) if row != self.yardstick]
        self._parts = list(tasks.values())
        if self.yardstick is not None:  # what another model logged is no measure of it
            models = _models(candidates[self.yardstick].candidate)
            others = {id for id, case in logged.items() if case.model and case.model.lower() not in models}
            self._parts = [part.among({*part.case_ids.tolist()} - others) for part in self._parts]
        self.sides = {row: self._test(row).side for row in self._rows}

    @cached_property
    def _costs(self) -> list[Cost]:
        return [cost_of(self._db, stored.id, stored.timed_with) for stored in self._candidates]

    def _price(self, row: int) -> float:
        return self._costs[row].price(by_speed=self._bar.prefers_speed)

    @property
    def order(self) -> list[int]:
        """The candidates but the yardstick, smallest first. Those of unknown size come last, as they were given."""
        return sorted(self._rows, key=self._price)

    @property
    def choice(self) -> int | None:
        return next((row for row in self.order if self.sides[row] == "above"), None)

    @cached_property
    def _uses(self) -> dict[str, list[TaskScores]]:
        members = defaultdict[str, set[int]](set)
        for id, case in self._logged.items():
            members[case.use or ""].add(id)
        uses = sorted(members, key=lambda use: -len(members[use])) if len(members) > 1 else []
        return {use: [part.among(members[use]) for part in self._parts] for use in uses if use}

    def _test(self, row: int, use: str | None = None) -> BarTest:
        if use is not None:
            return BarTest(self._uses[use], None, row, self.yardstick, self._bar.line)
        return self._overall_test(row, self._parts)

    def _overall_test(self, row: int, parts: Sequence[TaskScores]) -> BarTest:
        return BarTest(parts, self._shares, row, self.yardstick, self._bar.line, self._bar.tries or len(self._rows))

    def is_futile(self, row: int, drawn: Container[int]) -> bool:
        """Return whether the cases `drawn` so far leave little hope that the rest will decide this candidate."""
        _, samples = count_cases(self._parts, [part.weights > 0 for part in self._parts])
        return self._overall_test(row, [part.among(drawn) for part in self._parts]).is_futile(int(samples))

    def has_open_use(self, row: int) -> bool:
        """Return whether more of the cases that were asked for could decide a use for this candidate."""
        unfinished = (use for use, parts in self._uses.items() if not all(p.attempts[row].all() for p in parts))
        return any(self._test(row, use).side == "undecided" for use in unfinished)

    def gate(self, where: str, left_out: int = 0) -> Gate:
        """Give the whole answer. `where` names the tasks, of which `left_out` open-ended cases were not asked."""
        entrants, choice = [self._entrant(row, left_out) for row in self.order], self.choice
        gate = Gate(
            answer="",
            choice=None if choice is None else self._candidates[choice].label,
            bar=self._bar.score,
            yardstick=None if self.yardstick is None else self._entrant(self.yardstick, left_out),
            margin=None if self.yardstick is None else self._bar.margin,
            entrants=entrants,
            is_agreement=bool(self._logged),
        )
        prices = [self._price(row) for row in self.order if self.sides[row] != "below"]
        rank = "first" if inf in prices else "fastest" if self._bar.prefers_speed else "smallest"
        return replace(gate, answer=" ".join(gate_sentences(gate, where, rank)))

    def _entrant(self, row: int, left_out: int) -> Entrant:
        stored, cost = self._candidates[row], self._costs[row]
        timed = zip(self._tasks, self._parts, strict=True) if not cost.handicap else ()
        waits = [wait for id, part in timed for wait in read_waits(self._db, stored.id, id, {*part.case_ids.tolist()})]
        own = [part.of_candidates([stored.id]) for part in self._parts]
        ungraded = [(part.attempts[0] > 0) & ~part.graded[0] for part in own]
        return Entrant(
            **asdict(self._finding(row)),
            uses=[self._finding(row, use) for use in self._uses],
            ungraded=left_out + int(count_cases(own, ungraded)[0]),
            unsure=sum(int(part.unsure.sum()) for part in own),
            reviews=next(corrected_means(own, self._shares)).reviews,
            cost=cost,
            latency_s=spread(wait.wall_s for wait in waits),
            first_token_s=spread(wait.first_token_s for wait in waits),
            concurrency=max((wait.concurrency or 1 for wait in waits), default=None),
        )

    def _finding(self, row: int, use: str | None = None) -> Finding:
        stored, test = self._candidates[row], None if row == self.yardstick else self._test(row, use)
        own = [part.of_candidates([stored.id]) for part in (self._parts if use is None else self._uses[use])]
        graded = [part for part in own if part.graded.any()] if use is not None or not self._shares else own
        mean = next(corrected_means(graded, self._shares if use is None else None)).estimate if graded else None
        return Finding(
            name=stored.label if use is None else use,
            side=test.side if test else "yardstick",
            mean=mean.mean if mean else None,
            least=test.least() if test else None,
            cases=int(count_cases(own, [part.graded[0] for part in own])[0]),
            more_cases=test.more_cases() if test else None,
        )
