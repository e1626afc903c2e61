"""What the page and the documents are made from."""

from typing import Literal

import msgspec

from ..records import Figure, Json, Status
from ..stats.descriptive import Estimate
from ..store.speed import Cost


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """One candidate on one Board."""

    candidate: int
    score: Estimate | None  # None where nothing was graded, or a task is missing
    statuses: dict[Status, int]
    ungraded: int
    planned: int | None
    opinions: dict[str, int]
    seconds: float | None  # of an attempt, on average

    @property
    def attempts(self) -> int:
        return sum(self.statuses.values())


class Cell(msgspec.Struct, frozen=True, kw_only=True):
    """What one candidate's attempts at one task show beside their mean."""

    candidate: int
    task: str  # its Board
    version: str
    shard: str  # where, in the folder of texts, its attempts are listed
    case_shard: str
    cases: str  # a digest of which cases it ran
    weight: float  # of its cases together
    seconds: float | None
    best: float | None  # the mean of each case's best repeat
    repeats: int
    failures: dict[str, int]
    caps: list[int]  # the output caps that cut attempts off
    machines: list[str]
    ended_at: float
    needles: list[tuple[int, int, float | None]]  # length, position in percent, and mean
    columns: Json  # of its line in a CSV file
    figures: tuple[Figure, ...] = ()


class Board(msgspec.Struct, frozen=True, kw_only=True):
    """A leaderboard. "shared" is a suite cut down to the tasks that all its candidates ran."""

    id: str
    name: str
    where: str  # ends a sentence: "on core"
    title: str
    kind: Literal["suite", "task", "earlier", "shared"]
    shares: list[tuple[str, float]]  # by task
    entries: list[Entry]  # the best first
    beats: dict[int, list[int]]  # by candidate that is ranked

    def rank(self, candidate: int) -> tuple[int, int] | None:
        """The best and the worst that it may have."""
        if candidate not in self.beats:
            return None
        return 1 + sum(candidate in each for each in self.beats.values()), len(self.beats) - len(self.beats[candidate])


class Profile(msgspec.Struct, frozen=True, kw_only=True):
    id: int
    name: str
    label: str  # what the command line calls it, less any folders
    tool: str | None  # the other tool that measured it; such results are never ranked
    cost: Cost
    peak_bytes: int | None
    badges: list[str]
    facets: dict[str, list[str]]  # what it can be filtered by
    facts: list[tuple[str, str]]
    columns: Json  # of its lines in a CSV file


class Timing(msgspec.Struct, frozen=True, kw_only=True):
    """The medians of a Measurement."""

    candidate: int
    condition: str
    prompt: str
    cache: str
    depth: int
    streams: int
    context: float | None  # tokens of the whole prompt
    first_token_ms: float | None
    prefill_tps: float | None  # None where candidates did not do the same work
    prefill_estimated: bool
    decode_tps: float | None
    throughput_tps: float | None
    parity: str | None
    flags: tuple[str, ...]


class Site(msgspec.Struct, frozen=True, kw_only=True):
    candidates: list[Profile]
    boards: list[Board]  # the page opens on the first
    cells: list[Cell]
    timings: list[Timing]
    specs: dict[str, Json]
    columns: Json  # of a CSV file, in order, with what each holds by default
