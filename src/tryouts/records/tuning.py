"""What `tryouts tune` timed, and what it found."""

from typing import Literal

import msgspec

Flags = tuple[str, ...]  # arguments of llama-server, added to the candidate's own
# "no_gain": the search found nothing faster. "unconfirmed": what it found did not keep its lead in fresh runs.
Ending = Literal["faster", "no_gain", "unconfirmed", "time_budget"]


class ReplyTime(msgspec.Struct, frozen=True, array_like=True):
    """How long one reply took."""

    first_token_s: float
    rest_s: float
    rest_tokens: int  # those after the first
    prompt_tokens: int = 0  # those that were not cached
    opening: int = 0  # a checksum of its first few characters


class Trial(msgspec.Struct, frozen=True, omit_defaults=True):
    """One start of the server, in which each of a few cases is asked once."""

    flags: Flags
    replies: tuple[ReplyTime | None, ...] = ()  # None for a case that could not be timed; fewer if it was stopped
    failure: str = ""  # why these flags cannot be used
    peak_bytes: int | None = None
    was_disturbed: bool = False  # other programs used much of the CPU
    seconds: float = 0  # with loading


class Tried(msgspec.Struct, frozen=True):
    """Flags that the search timed."""

    flags: Flags
    speedup: float | None  # over the defaults, in the search's few runs: a rough figure. None if it failed
    failure: str = ""


class Tuning(msgspec.Struct, frozen=True, kw_only=True):
    """The fastest flags that were confirmed for one model, on some tasks and on one machine."""

    command: list[str]  # it holds paths
    speedup: float  # the median over `pairs`; exactly 1 where the defaults hold
    flags: Flags = ()  # what `command` adds to the defaults; a draft model's path may be among them
    ending: Ending
    pairs: list[float] = []  # the speed-up in each fresh pair of runs
    model: str
    tasks: list[str] = []  # none if it was timed on the medium prompt of `speed`
    saved_as: str | None = None  # the name by which `run`, `serve` and `setup` take it
    left_to_requests: list[str] = []  # the settings for which `command` has no flag
    request_s: float | None = None  # the mean time of a request under `command`
    peak_bytes: int | None = None
    tried: list[Tried] = []
    notes: list[str] = []
    hardware: str = ""
    seconds: float = 0  # of all its trials, those of earlier commands included
    ended_at: float = 0
