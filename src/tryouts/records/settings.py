"""What is asked of a Candidate. Each field is also a command-line option and a key of `tryouts.toml`."""

from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta

from .digests import Json

# Left out of fingerprints: these decide how long we wait or how we listen, never what the model writes.
NEUTRAL = frozenset(
    {"agent_folders", "max_tokens", "deadline_s", "silence_s", "load_timeout_s", "stream", "stream_usage"}
)
# Fixed when the model is loaded, so that a server which is already running may have no way to take them.
AT_LOAD = frozenset({"context", "slots", "kv_cache", "device", "dtype", "server_args"})


class Settings(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What is asked of a Candidate.

    None leaves the choice to the next in line: command line, `tryouts.toml`, the Task, the server.
    """

    temperature: Annotated[float, Meta(ge=0, description="Sampling temperature.")] | None = None
    top_p: Annotated[float, Meta(gt=0, le=1, description="Nucleus sampling threshold.")] | None = None
    max_tokens: (
        Annotated[int, Meta(ge=1, description="Output cap, reasoning included. Default: 8192; 32768 if it thinks.")]
        | None
    ) = None
    thinking: Annotated[bool, Meta(description="Turn the model's reasoning on or off.")] | None = None
    reasoning_budget: (
        Annotated[int, Meta(ge=-1, description="Most reasoning tokens in a reply: -1 unlimited, 0 none.")] | None
    ) = None
    reasoning_budget_message: (
        Annotated[str, Meta(description="Text that ends the reasoning when its budget is spent.")] | None
    ) = None
    system: Annotated[str, Meta(description="A system prompt, put before the Case's own.")] | None = None
    extra: Annotated[Json, Meta(description="More request fields, as KEY=VALUE.")] | None = None
    exact: Annotated[bool, Meta(description="One Case at a time with the prompt cache off.")] | None = None
    context: Annotated[int, Meta(ge=1, description="Context size of one request. Default: 32768.")] | None = None
    slots: (
        Annotated[int, Meta(ge=1, description="Requests that a server which tryouts starts runs at once.")] | None
    ) = None
    kv_cache: Annotated[str, Meta(description="KV cache type, such as f16, q8_0 or q4_0.")] | None = None
    device: Annotated[str, Meta(description="For Transformers: cpu, cuda, cuda:1, mps or auto.")] | None = None
    dtype: Annotated[str, Meta(description="For Transformers: float32, float16, bfloat16 or auto.")] | None = None
    server_args: (
        Annotated[tuple[str, ...], Meta(description="More arguments for a server that tryouts starts.")] | None
    ) = None
    deadline_s: Annotated[float, Meta(gt=0, description="Seconds that one Attempt may take.")] | None = None
    silence_s: (
        Annotated[float, Meta(gt=0, description="Seconds without a token before a request is sent again.")] | None
    ) = None
    load_timeout_s: Annotated[float, Meta(gt=0, description="Seconds that a model may take to load.")] | None = None
    stream: Annotated[bool, Meta(description="Stream replies (the default), which times the first token.")] | None = (
        None
    )
    stream_usage: (
        Annotated[Literal["include", "omit"], Meta(description="Whether to ask for token counts in a stream.")] | None
    ) = None
    solver: (
        Annotated[
            Literal["reply", "agent"],
            Meta(description="How a repository Task is solved: by one reply, or by an agent (Pi, or --agent)."),
        ]
        | None
    ) = None
    agent_profile: (
        Annotated[
            Literal["auto", "baseline", "workflow-v1", "editable-v1"],
            Meta(description="The help that Pi gets. Default: editable-v1 for source edits, else workflow-v1."),
        ]
        | None
    ) = None
    agent: Annotated[tuple[str, ...], Meta(description="The command of another agent, in place of Pi.")] | None = None
    agent_folders: (
        Annotated[tuple[str, ...], Meta(description="Folders that this agent needs to read inside the sandbox.")] | None
    ) = None
    agent_version: (
        Annotated[str, Meta(description="Keeps its builds apart. Default: a hash of the files that its command names.")]
        | None
    ) = None

    def given(self) -> Json:
        return {name: value for name, value in msgspec.structs.asdict(self).items() if value is not None}

    def decisive(self) -> Json:
        """The settings that can change a reply."""
        given = self.given()
        if self.agent_profile == "auto":
            del given["agent_profile"]
        return {name: value for name, value in given.items() if name not in NEUTRAL}

    def over(self, defaults: Self) -> Self:
        extra = (defaults.extra or {}) | (self.extra or {})
        return msgspec.structs.replace(defaults, **self.given() | {"extra": extra or None})
