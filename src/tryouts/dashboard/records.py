"""What the page and the documents are made from."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean
from typing import Literal, NamedTuple

import msgspec

from ..analysis.gate import Gate
from ..analysis.lead import Lead
from ..analysis.ranking import Leaderboard, Placing
from ..records import Figure, Json, Status
from ..store.speed import Cost

# "earlier" is a retired task or an older version; "shared" is a suite cut down to the tasks that everyone ran.
BoardKind = Literal["suite", "task", "earlier", "shared"]


class Needle(NamedTuple):
    """One square of the needle view."""

    length: int
    position: int  # in percent
    mean: float | None
    case_ids: list[int]


class ShownFigure(Figure, frozen=True):
    kind: Literal["tag", "confusion", "label", "other"] = "other"
    labels: tuple[str, ...] = ()  # the expected one and the given one; for a precision, only the given one
    texts: tuple[str, str] = ("", "")  # its value and its interval, as the terminal has them


class Cell(msgspec.Struct, frozen=True, kw_only=True):
    """What one candidate's attempts at one task show beside their mean."""

    candidate: int
    task: str = ""  # the id of its board
    task_id: int  # of the stored version that it ran
    version: str
    shard: str  # the file, in the folder of texts, that lists its attempts
    case_shard: str
    weight: float  # of its scored cases together
    graded_weight: float  # the same, with the cases whose attempts failed
    has_figures: bool  # False if errors would flatter them
    statuses: dict[Status, int]
    ungraded: int
    planned: int | None
    opinions: list[str]  # "model-judged" and "user-reviewed", if it has such scores
    seconds: float | None  # per attempt
    best: float | None  # the mean of each case's best repeat
    repeats: int
    failures: dict[str, int]  # of the attempts that lost points
    remedies: list[str]
    caps: list[int]  # the values of max_tokens that cut attempts off
    machines: list[str]
    ended_at: float
    needles: list[Needle]
    columns: Json  # its part of a CSV line
    figures: tuple[ShownFigure, ...] = ()

    @property
    def attempts(self) -> int:
        return sum(self.statuses.values())

    @property
    def is_answered(self) -> bool:
        return bool(self.weight or self.statuses.get("unsure"))


class Pick(msgspec.Struct, frozen=True):
    """A candidate that the answer recommends."""

    candidate: int
    roles: list[str]  # such as "Fastest"
    claim: str = ""  # what is shown of its score


class Answer(msgspec.Struct, frozen=True, kw_only=True):
    headline: str = ""
    certainty: str = ""
    is_certain: bool = False
    detail: str = ""
    picks: list[Pick] = []
    notes: list[str] = []


class Tradeoff(msgspec.Struct, frozen=True):
    """How a board's candidates stand on score and one kind of cost."""

    front: list[int]  # the Pareto front: the best, and then each one that clearly costs less than the last
    unlike: dict[int, str]  # those whose cost was measured otherwise than most, and how


class Board(msgspec.Struct, frozen=True, kw_only=True):
    """The leaderboard of a task or a suite."""

    id: str
    name: str
    where: str  # ends a sentence: "on core"
    title: str
    kind: BoardKind
    tasks: list[str]  # those of its tasks that have results
    shares: list[tuple[str, float]]  # the weight of each task that a mean needs
    leaderboard: Leaderboard
    lead: Lead
    measure: str = "Score"  # or "Agreement", where all its tasks are logs, or "Chance"
    answer: Answer
    gate: Gate | None  # where a log's own model is among the candidates
    tradeoffs: dict[str, Tradeoff]  # by "speed", "time" and "memory"


class Usage(msgspec.Struct, frozen=True):
    """How to use a candidate."""

    caption: str
    command: str  # or an address
    left_to_requests: list[str]  # the settings that the command does not carry
    saved_as: str | None = None  # the name by which `tryouts serve` takes it


class Profile(msgspec.Struct, frozen=True, kw_only=True):
    """What the page says of a candidate."""

    id: int
    name: str
    label: str  # what the command line calls it, without any folders
    short: str = ""  # the part of its name that sets it apart
    address: str  # in links; it still means this candidate once its label has passed to a later run
    tool: str | None  # the other tool that measured it; such results are never ranked
    cost: Cost
    peak_bytes: int | None
    usage: Usage | None = None
    wording: str | None  # its system prompt and template, each as a word or a hash
    badges: list[str]
    facets: dict[str, list[str]]  # what it can be filtered by
    facts: list[tuple[str, str]]
    columns: Json  # its part of a CSV line


class Timing(msgspec.Struct, frozen=True, kw_only=True):
    """The medians of a `Measurement`."""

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
    task: str  # whose prompt was timed; empty for those of `tryouts speed` itself
    hardware: str | None


class ShownTuning(msgspec.Struct, frozen=True, kw_only=True):
    """A `Tuning`, as it may be shared."""

    model: str
    sentence: str
    speedup: float
    usage: Usage
    request_s: float | None
    peak_bytes: int | None
    notes: list[str]
    hardware: str
    tried: list[tuple[str, float | None, str]]  # flags, and their rough speed-up or why they were dropped


class BoardRow(NamedTuple):
    profile: Profile
    placing: Placing
    cells: list[Cell]

    @property
    def statuses(self) -> Counter[Status]:
        return sum((Counter(cell.statuses) for cell in self.cells), Counter[Status]())

    @property
    def seconds(self) -> float | None:
        """The mean time of an attempt."""
        timed = [(cell.seconds, cell.attempts) for cell in self.cells if cell.seconds and cell.attempts]
        return fmean(*zip(*timed, strict=True)) if timed else None


class Site(msgspec.Struct, frozen=True, kw_only=True):
    candidates: dict[int, Profile]
    boards: list[Board]  # the page opens on the first
    cells: dict[str, dict[int, Cell]]  # by task and candidate
    timings: list[Timing]
    tunings: list[ShownTuning]
    has_texts: bool
    store: str | None  # the name of its folder, by which the page knows that it lies in it
    stamp: str  # changes when the results do

    def rows(self, board: Board) -> Iterator[BoardRow]:
        """Yield the board's rows in order, each with its candidate's profile and cells."""
        for placing in board.leaderboard.placings:
            cells = [cell for task in board.tasks if (cell := self.cells[task].get(placing.candidate))]
            yield BoardRow(self.candidates[placing.candidate], placing, cells)
