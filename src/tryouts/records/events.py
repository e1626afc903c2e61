"""What happens during a run, as `Progress.on_event` is told of it."""

from msgspec import Struct

from .attempt import Attempt


class Note(Struct, frozen=True):
    """An event: there is something that the user should read."""

    text: str


class RoundStarted(Struct, frozen=True):
    """An event, where a job has several candidates: these now take a turn each. In a race, the others have stopped."""

    candidates: tuple[str, ...]


class StepStarted(Struct, frozen=True):
    """An event: a step has started, such as one candidate's turn. `total` is the number of its attempts, if known."""

    label: str
    total: int | None


class StepAdvanced(Struct, frozen=True):
    """An event: one more of the step's attempts has ended."""


class StepEnded(Struct, frozen=True):
    """An event: the step has ended."""


class TokensWritten(Struct, frozen=True):
    """An event, sent every second while a model works: about `count` more tokens have arrived."""

    count: int


class AttemptSaved(Struct, frozen=True):
    """An event: an attempt has been graded and stored. `score` is None where nothing could be graded."""

    candidate: str
    task: str
    case: str
    repeat: int
    attempt: Attempt
    score: float | None


Event = Note | RoundStarted | StepStarted | StepAdvanced | StepEnded | TokensWritten | AttemptSaved
