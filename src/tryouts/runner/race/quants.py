"""Race a model's quants against its reference, one at a time, to find the smallest or fastest that is no worse.

The search assumes that larger is better. The verdict does not: the choice has passed its own tests, and the risk is
divided among all the quants that might have been tried.
"""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from ...analysis.gate import Gate
from ...analysis.gating import Bar
from ...analysis.quants import QuantFinding, QuantSearch, choice_sentences
from ...errors import UsageError
from ...models.files.ladder import ladder_of
from ...models.sources.gguf import GgufFile, HubGguf
from ...stats.betting import ALPHA
from ...stats.ladder import most_fetched, next_rung
from ...store.speed import cost_of
from ...store.tasks import SWEEP
from ...util.escaping import percent
from ...util.text import Names, listed
from ...util.units import counted
from ..candidate_run import CandidateRun
from .bar import bar_over, race_to_bar
from .requirements import Terms, measure_costs, time_once
from .schedule import Ending, Outcome, RaceSchedule

_PLAIN = ("Q4_0", "Q8_0")  # llama.cpp's fastest kernels are for these, so they may outrun smaller quants
_WHY_OUT = {"below": "it is shown to fall short", "above": "it is good enough, but the choice costs less"}


def _parse_quants(quants: Names) -> list[str]:
    """Return the quants that are named, in a list or with commas. For "all", return none."""
    names = [name for text in listed(quants) for name in text.replace(",", " ").split()]
    is_all = [name.lower() == "all" for name in names]
    if not names or (any(is_all) and len(names) > 1):
        raise UsageError("--quants takes names such as Q8_0,Q4_K_M, or the one word all.")
    return [] if any(is_all) else names


class LadderRace:
    """Rungs go by their index in the ladder. `runs` holds those that were tried, and the job's sources are theirs."""

    def __init__(self, schedule: RaceSchedule, quants: Names, terms: Terms) -> None:
        names = _parse_quants(quants)
        self._schedule, self._db, self._job = schedule, schedule.db, schedule.job
        if len(self._job.sources) > 1 or self._job.hosts.side_by_side:
            raise UsageError("--quants takes one model, on this machine, with no --vary and at most one --prompt.")
        self._model, self._is_named = self._job.sources.pop(), bool(names)
        self._margin, self._score, self._requirements, self._max_calls = terms
        self._ladder = ladder_of(self._model, names, sees=self._job.has_images)
        self._findings = [QuantFinding(quant=rung.quant, size_bytes=rung.size) for rung in self._ladder.rungs]
        self._reference = len(self._findings) - 1
        self._tries = self._reference  # the tests among which the risk is divided: one for each smaller quant
        self._guessing = schedule.guessing_score()
        self._floor = max(terms.score or 0, bar_over(self._guessing))  # the score that every quant must beat
        self.runs: list[CandidateRun] = []
        self._run_of: dict[int, CandidateRun] = {}
        self._unmet: dict[int, str | None] = {}  # of those that were measured: why each is ruled out
        self._stop: Ending | None = None

    async def run(self) -> tuple[Outcome, QuantSearch]:
        if not self._light_rungs():
            answer = f"No quant qualifies: the weights of even {self._findings[0].quant} are over the limit of memory."
            return self._outcome("none_qualifies"), self._search(answer)
        at_hand = {index for index, rung in enumerate(self._ladder.rungs) if self._ladder.path(rung)}
        self._reserve_disk(at_hand)
        self._note_few_cases()
        gate = await self._find_reference()
        if self._findings[self._reference].side != "reference":
            return self._without_reference(gate)
        descends: dict[int, bool] = {}  # of each rung that was tried: whether the search goes on below it
        while not self._stop and (index := next_rung(self._light_rungs(), descends, at_hand)) is not None:
            descends[index] = await self._try(index) in ("above", "ruled_out")
        if self._requirements.prefer == "speed" or (self._requirements.min_speed_tps and not self._has_good_rung):
            lowest = min((index for index, down in descends.items() if down), default=self._reference)
            await self._try_faster(range(lowest + 1, self._light_rungs()), at_hand)
        return await self._conclude()

    @property
    def _has_good_rung(self) -> bool:
        return any(one.side == "above" for one in self._findings)

    def _light_rungs(self) -> int:
        """Count the rungs below the reference whose weights alone are not over the limit of memory."""
        limit = self._requirements.max_memory_bytes or math.inf
        return sum(rung.size <= limit for rung in self._ladder.rungs[: self._reference])

    def _reserve_disk(self, at_hand: set[int]) -> None:
        """Check that the disk holds all that the search may fetch: its worst path, or else every named quant."""
        rungs = self._ladder.rungs
        sizes = [rung.size * (index not in at_hand) for index, rung in enumerate(rungs)]
        searched = most_fetched(sizes[: self._light_rungs()], at_hand) + sizes[-1]
        plain = sum(size for size, rung in zip(sizes[:-1], rungs, strict=False) if rung.quant in _PLAIN)
        most = math.inf if self._is_named else searched + plain * self._requirements.needs_speed
        self._ladder.reserve(int(min(most, sum(sizes))))

    def _note_few_cases(self) -> None:
        """Warn if even a quant that ties on every case could not be shown to be within the margin."""
        samples = len(self._schedule.order)
        least = 1 - (ALPHA / 2 / self._tries) ** (1 / max(1, samples))
        if self._score is None and least > self._margin:
            self._job.progress.note(
                f"On {counted(samples, 'case')}, a quant that scores just as the reference does is shown only to be "
                f"within about {100 * least:.0f} points of it. Add cases, or give a wider --margin."
            )

    async def _find_reference(self) -> Gate | None:
        """Race the largest rung, which is the reference if it is shown to beat guessing, and return its gate.

        Where the user named the quants, each smaller one may take its place, and those share a risk of their own.
        Any of them might then have been held against any other, so those tests divide their risk by that square.
        """
        top, first = self._reference, None
        for index in range(top, -1 if self._is_named else top - 1, -1):
            if not self._get(index):
                break
            gate = await self._race(index, Bar(self._floor, tries=1 if index == top else top))
            first = first or gate
            if self._findings[index].side == "above":
                self._reference, self._tries = index, top if index == top else top * top
                self._update(index, side="reference")
                break
            if self._findings[index].side == "failed":
                self._stop = "error"
        return first

    async def _try(self, index: int) -> str:
        """Race a rung until it is known whether it will do, and return its side."""
        if self._findings[index].side == "untried" and self._get(index) and await self._qualifies(index):
            if self._score is None:
                await self._race(index, Bar(yardstick=1, margin=self._margin, tries=self._tries))
            # A wide margin may reach down to guessing, so the rung has to beat that too.
            if self._score is not None or self._findings[index].side == "above":
                await self._race(index, Bar(self._floor, tries=self._tries))
        return self._findings[index].side

    async def _try_faster(self, skipped: Sequence[int], at_hand: set[int]) -> None:
        """Time the larger rungs that may be faster, as speed does not follow size, and try them in order of cost."""
        for index in skipped:
            is_wanted = self._is_named or index in at_hand or self._findings[index].quant in _PLAIN
            if is_wanted and self._get(index):
                await self._qualifies(index)
        if not self._stop:
            await self._qualifies(self._reference)
        for index in self._in_order_of_cost():
            if self._stop or await self._try(index) in ("above", "reference"):
                break

    def _get(self, index: int) -> bool:
        """Put a rung on the disk and among the runs. Return False if the race has to stop."""
        if not self._stop and self._job.seconds_left() <= 0:
            self._stop = "time_budget"
        if not self._stop and index not in self._run_of:
            rung, given = self._ladder.rungs[index], self._model.candidate
            self._ladder.get(rung)
            is_given = rung.source == given.source
            name = given.name if is_given or not given.name else f"{given.name}-{rung.quant}"
            candidate = replace(given, source=rung.source, name=name, display_name=None)
            source = self._model if is_given else (HubGguf if rung.source.startswith("hf:") else GgufFile)(candidate)
            self._job.sources.append(source)
            self._run_of[index] = CandidateRun(self._db, self._job, source, self.runs)
            self.runs.append(self._run_of[index])
        return not self._stop

    async def _qualifies(self, index: int) -> bool:
        """Measure a rung once, if the requirements need it, and return whether it meets them."""
        run, wanted = self._run_of[index], self._requirements
        if index not in self._unmet:
            # The smallest file takes the least memory, so that preference needs no measuring.
            wanted = wanted._replace(prefer=None) if wanted.prefer == "memory" else wanted
            cost = (await measure_costs(self._db, self._job, [run], wanted)).get(run)
            self._unmet[index] = "it failed" if run.is_out else wanted.unmet_by(cost) if cost else None
            if cost:
                self._update(index, name=run.name, decode_tps=cost.decode_tps, peak_bytes=cost.peak_bytes)
            if self._unmet[index] and index != self._reference:
                self._update(index, side="failed" if run.is_out else "ruled_out")
        return not self._unmet[index]

    async def _race(self, index: int, bar: Bar) -> Gate | None:
        """Race a rung to a bar, and record how it stands. Its own failure does not stop the search."""
        run = self._run_of[index]
        racers = [run] if bar.yardstick is None else [run, self._run_of[self._reference]]
        outcome = await race_to_bar(self._schedule, racers, self.runs, self._max_calls, bar, as_log=False)
        self._update(index, name=run.name, side="undecided")
        if gate := outcome.gate:
            [found] = gate.entrants
            self._update(index, side=found.side, mean=found.mean, cases=found.cases, more_cases=found.more_cases)
            if gate.yardstick:
                self._update(index, behind=max(0.0, -(found.least or 0)))
                self._update(self._reference, mean=gate.yardstick.mean, cases=gate.yardstick.cases)
        if run.failures:
            self._update(index, side="failed")
        elif run.id and run.id in (other.id for other in racers[1:]):  # the reference's own weights save nothing
            self._update(index, side="ruled_out")
        elif outcome.ending in ("time_budget", "call_budget", "error"):
            self._stop = outcome.ending
        return gate

    def _update(self, index: int, **fields: object) -> None:
        self._findings[index] = replace(self._findings[index], **fields)

    def _in_order_of_cost(self) -> list[int]:
        """Return the rungs that were got and are not ruled out: the smallest first, or else the fastest."""
        left = sorted(index for index in self._run_of if not self._unmet.get(index) and index <= self._reference)
        by_speed = self._requirements.prefer == "speed"
        return sorted(left, key=lambda index: -(self._findings[index].decode_tps or 0)) if by_speed else left

    async def _conclude(self) -> tuple[Outcome, QuantSearch]:
        """Choose the cheapest rung that is shown to be good enough, or else the reference."""
        findings, wanted = self._findings, self._requirements
        if not self._stop and not self._has_good_rung:
            await self._qualifies(self._reference)
        has_limits = wanted.max_memory_bytes or wanted.min_speed_tps  # which the reference must be measured against
        good = ("above",) if has_limits and self._reference not in self._unmet else ("above", "reference")
        order = [index for index in self._in_order_of_cost() if not self._run_of[index].failures]
        choice = next((index for index in order if findings[index].side in good), None)
        cheaper = order if choice is None else order[: order.index(choice)]
        undecided = [index for index in cheaper if findings[index].side == "undecided"]
        ending: Ending = "none_qualifies" if choice is None else "winner"
        if undecided:
            ending = "out_of_cases" if choice in (None, self._reference) else "safe_choice"
        losers = {}
        if choice is not None and not self._stop:
            await self._promise_speed(choice)
            beaten = (rung for index, rung in enumerate(self._ladder.rungs) if index not in (choice, *undecided))
            losers = {str(path): rung.size for rung in beaten if (path := self._ladder.spare_path(rung))}
        aim = f"be within {100 * self._margin:g} points of {findings[self._reference].quant}"
        aim = aim if self._score is None else f"score at least {100 * self._floor:g}%"
        chosen, rivals = None if choice is None else findings[choice], [findings[index] for index in undecided]
        answer = " ".join(choice_sentences(rivals, chosen, aim, by_speed=wanted.prefer == "speed"))
        contenders = undecided if choice is None else [choice, *undecided]
        return self._outcome(self._stop or ending, choice, contenders), self._search(answer, losers)

    async def _promise_speed(self, index: int) -> None:
        """Time the choice on one stream, unless the store has that, its build is slow, or a budget is in the way."""
        run = self._run_of[index]
        assert run.id is not None
        is_timed = (cost_of(self._db, run.id).timed_on or "").startswith(SWEEP)
        may_exceed_budget = self._max_calls is not None or self._job.seconds_left() <= 0
        if not (is_timed or run.candidate.handicap or may_exceed_budget):
            await time_once(self._db, self._job, [run], needs_speed=True)
        if ((cost := cost_of(self._db, run.id)).timed_on or "").startswith(SWEEP):
            self._update(index, decode_tps=cost.decode_tps, peak_bytes=cost.peak_bytes)

    def _without_reference(self, gate: Gate | None) -> tuple[Outcome, QuantSearch]:
        if self._stop or not gate:
            return self._outcome(self._stop or "error"), self._search("No quant is chosen yet.")
        if self._floor == self._score:
            return self._outcome("none_qualifies"), self._search(gate.answer)
        answer = (
            f"No quant is chosen: guessing scores {percent(self._guessing)}, and a task on which the model does no "
            f"better says nothing about its quants. {gate.answer}"
        )
        return self._outcome("guessing"), self._search(answer)

    def _outcome(self, ending: Ending, choice: int | None = None, contenders: Sequence[int] = ()) -> Outcome:
        """Make the outcome, which numbers the racers by their place in `runs` and not in the ladder."""
        place = {index: self.runs.index(run) for index, run in self._run_of.items()}
        reasons = {index: self._unmet.get(index) or _WHY_OUT.get(self._findings[index].side) for index in place}
        return Outcome(
            ending,
            choice=None if choice is None else place[choice],
            contenders=[place[index] for index in contenders],
            dropped={place[index]: why for index, why in reasons.items() if why and index != choice},
            samples=self._schedule.count_stored([run for run in self.runs if run.id]) if self.runs else (),
        )

    def _search(self, answer: str, losers: dict[str, int] | None = None) -> QuantSearch:
        for index in range(self._light_rungs(), self._reference):
            self._update(index, side="ruled_out")
        reference = self._findings[self._reference].quant
        return QuantSearch(
            answer=answer, reference=reference, guessing=self._guessing, quants=self._findings, losers=losers or {}
        )
