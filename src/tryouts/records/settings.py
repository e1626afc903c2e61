"""What is asked of a candidate. Each field is also a command-line option and a key of `tryouts.toml`."""

from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta

Json = dict[str, Any]

# Given to every runtime, since each would otherwise choose its own size, some according to the free memory.
DEFAULT_CONTEXT = 32768
# Left out of fingerprints: these decide how long we wait or how we listen, never what the model writes.
NEUTRAL = frozenset(
    {"agent_folders", "max_tokens", "stop_loops", "deadline_s", "silence_s", "load_timeout_s", "stream", "stream_usage"}
)
# Fixed when the model is loaded, so that a server which is already running may have no way to take them.
AT_LOAD = frozenset({"context", "slots", "kv_cache", "device", "dtype", "server_args"})

_Count = Annotated[int, Meta(ge=1, le=10**9)]
_Shots = Annotated[int, Meta(ge=0, le=1000)]
_Tries = Annotated[int, Meta(ge=1, le=20)]
_Budget = Annotated[int, Meta(ge=-1, le=10**9)]
_Seconds = Annotated[float, Meta(gt=0, le=10**9)]
_Words = tuple[str, ...]
_Usage = Literal["include", "omit"]
_Solver = Literal["chat", "agent"]
_Profile = Literal["auto", "baseline", "workflow-v1", "editable-v1"]


def _help(text: str) -> Meta:
    return Meta(description=text)


class Settings(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What is asked of a candidate.

    A value comes from the first of these that is not None: command line, `tryouts.toml`, the task, the server.
    """

    temperature: Annotated[float, Meta(ge=0, le=100), _help("Sampling temperature.")] | None = None
    top_p: Annotated[float, Meta(gt=0, le=1), _help("Nucleus sampling threshold.")] | None = None
    max_tokens: Annotated[_Count, _help("Output cap, with reasoning. Default: 8192; 32768 if it thinks.")] | None = None
    stop_loops: Annotated[bool, _help("End a reply that is going round in a loop (the default).")] | None = None
    thinking: Annotated[bool, _help("Turn the model's reasoning on or off.")] | None = None
    reasoning_budget: Annotated[_Budget, _help("Most reasoning tokens in a reply: -1 unlimited, 0 none.")] | None = None
    reasoning_budget_message: Annotated[str, _help("Ends the reasoning when its budget is spent.")] | None = None
    system: Annotated[str, _help("A system prompt, put before the case's own.")] | None = None
    replace_system: Annotated[bool, _help("Leave out the case's own system prompt.")] | None = None
    prompt: Annotated[str, _help("A Jinja template over a table's columns, or @FILE.")] | None = None
    shots: Annotated[_Shots, _help("Solved examples to show first, from cases that are then not tested.")] | None = None
    tries: Annotated[_Tries, _help("Tries at a case. One that fails is told so, with its test output.")] | None = None
    extra: Annotated[Json, _help("More request fields, as KEY=VALUE.")] | None = None
    exact: Annotated[bool, _help("One case at a time with the prompt cache off.")] | None = None

    context: Annotated[_Count, _help("Context size of one request. Default: 32768.")] | None = None
    slots: Annotated[_Count, _help("Requests that a server which tryouts starts runs at once.")] | None = None
    kv_cache: Annotated[str, _help("KV cache type, such as f16, q8_0 or q4_0.")] | None = None
    device: Annotated[str, _help("For Transformers: cpu, cuda, cuda:1, mps or auto.")] | None = None
    dtype: Annotated[str, _help("For Transformers: float32, float16, bfloat16 or auto.")] | None = None
    server_args: Annotated[_Words, _help("More arguments for a server that tryouts starts.")] | None = None

    deadline_s: Annotated[_Seconds, _help("How long one attempt may take: seconds, or such as 15m.")] | None = None
    silence_s: Annotated[_Seconds, _help("How long without a token before a request is sent again.")] | None = None
    load_timeout_s: Annotated[_Seconds, _help("How long a model may take to load.")] | None = None
    stream: Annotated[bool, _help("Stream replies (the default), which times the first token.")] | None = None
    stream_usage: Annotated[_Usage, _help("Whether to ask for token counts in a stream.")] | None = None

    solver: Annotated[_Solver, _help("Solve a repository task by one chat reply, or by an agent.")] | None = None
    agent_profile: Annotated[_Profile, _help("The help that Pi gets. Default: what suits the task.")] | None = None
    agent: (
        Annotated[_Words, _help("pi, opencode, codex, claude, aider, mini-swe-agent, a preset's file, or a command.")]
        | None
    ) = None
    agent_folders: Annotated[_Words, _help("Folders that this agent needs to read inside the sandbox.")] | None = None
    agent_version: Annotated[str, _help("Keeps its builds apart. Default: a hash of its files.")] | None = None

    @property
    def rewords_cases(self) -> bool:
        return bool(self.prompt or self.shots or self.replace_system)

    def given(self) -> Json:
        """Return the settings that are not None, by name."""
        return {name: value for name, value in msgspec.structs.asdict(self).items() if value is not None}

    def fingerprint_fields(self) -> Json:
        """Return the given settings that can change a reply."""
        given = self.given()
        if self.agent_profile == "auto":
            del given["agent_profile"]
        return {name: value for name, value in given.items() if name not in NEUTRAL}

    def over(self, defaults: Self) -> Self:
        """Return these settings, with `defaults` filling in those that are None. The `extra` fields are merged."""
        extra = (defaults.extra or {}) | (self.extra or {})
        return msgspec.structs.replace(defaults, **self.given() | {"extra": extra or None})
