"""A model, the runtime that serves it, and the settings sent to it."""

import hashlib
from typing import Literal

import msgspec

from .settings import Json, Settings

Tool = Literal["tryouts", "llm-benchpacks", "lm-eval", "inspect", "llama-bench"]
Claim = Literal["self-reported", "operator-curated", "independently-reproduced"]
Confirmation = Literal["confirmed", "partly confirmed", "unconfirmed", "disputed"]
# What a probe found. "plain": the server or the model's first tokens show that it thinks. "hidden": it thinks, though
# neither shows that. "none": it does not think.
Thinking = Literal["plain", "hidden", "none"]

DEFAULT_MAX_TOKENS, THINKING_MAX_TOKENS = 8192, 32768
PYTHON = "python"  # the runtime of a function; that of a function which calls a model starts with this
ELSEWHERE = "elsewhere"  # the runtime of replies that `score` has stored
HANDICAP = "this llama.cpp build"  # the start of every note that says a build cannot use the hardware

_encode = msgspec.json.Encoder(order="deterministic", enc_hook=tuple).encode  # the hook is for a `History`


def digest(*values: object) -> str:
    """Return a short hash of JSON values or records that is the same on every machine. Fingerprints are made of it."""
    return hashlib.sha256(_encode(values)).hexdigest()[:16]


class ServerInfo(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the server and its weights say of themselves, as opposed to what was asked for."""

    runtime: str
    model: str
    build: str | None = None
    weights: str | None = None  # a file name, never a path
    weights_sha256: str | None = None
    weights_bytes: int | None = None
    quant: str | None = None
    context: int | None = None  # of one request
    template_sha256: str | None = None
    sampling: Json = {}  # the server's own defaults
    arguments: tuple[str, ...] | None = None  # without ports, paths and keys; None unless we started the server
    slots: int | None = None
    thinks: bool | None = None  # as its server says, or its template suggests
    thinking: Thinking | None = None  # as a probe has found, which overrules `thinks`
    tools: bool | None = None  # False if the server would silently drop a request's tools
    sees: bool | None = None  # whether it takes images; None if it does not say
    projector_sha256: str | None = None  # of one that tryouts chose for it
    notes: tuple[str, ...] = ()  # what a reader of its figures should know

    @property
    def handicap(self) -> str | None:
        """The note that the server's build cannot make full use of the CPU or GPU, which voids its timings."""
        return next((note for note in self.notes if note.startswith(HANDICAP)), None)

    def fingerprint_fields(self) -> "ServerInfo":
        """Return a copy with only the fields that can change any reply. A projector changes only those to images."""
        served = msgspec.structs.replace(self, slots=None, thinking=None, sees=None, projector_sha256=None, notes=())
        # A renamed file is the same model.
        return msgspec.structs.replace(served, model="", weights=None, quant=None) if self.weights_sha256 else served

    def compared_fields(self) -> Json:
        return msgspec.structs.asdict(self.fingerprint_fields()) | {"projector_sha256": self.projector_sha256}

    def differences(self, wanted: "ServerInfo") -> str:
        """Describe, in words, each fingerprint field that differs from `wanted`. Empty if none does."""
        ours, theirs = self.compared_fields(), wanted.compared_fields()
        return "; ".join(f"its {key} is {ours[key]}, not {theirs[key]}" for key in ours if ours[key] != theirs[key])

    def max_tokens(self, settings: Settings) -> int:
        """Return the output cap of a request with these settings."""
        cap = settings.max_tokens or self.reasoning_tokens(settings) or DEFAULT_MAX_TOKENS
        return min(cap, self.context or cap)

    def reasoning_tokens(self, settings: Settings) -> int:
        """Return the tokens that the model gets for thinking unless the user sets a cap: 0 if it will not think."""
        thinks = (self.thinking != "none" or settings.thinking) if self.thinking else self.thinks
        is_off = settings.thinking is False or settings.reasoning_budget == 0
        return THINKING_MAX_TOKENS if thinks and not is_off else 0

    def overruled(self, settings: Settings) -> Json:
        """Return a field for the fingerprint if the probe contradicts the visible signs of whether the model thinks.

        That decides whether a task's temperature of 0 is used, so it matters only if the user gave no temperature.
        """
        suggested = msgspec.structs.replace(self, thinks=self.thinks or self.thinking == "plain", thinking=None)
        room = self.reasoning_tokens(settings)
        is_overruled = settings.temperature is None and room != suggested.reasoning_tokens(settings)
        return {"thinks": bool(room)} if is_overruled else {}


UNKNOWN = ServerInfo(runtime="", model="")  # for planning, before a server has answered


class Provenance(msgspec.Struct, frozen=True, kw_only=True):
    """Where an imported result came from, and how far it is confirmed."""

    tool: Tool = "tryouts"  # another tool's results have tasks of their own, and are never ranked with ours
    claim: Claim = "self-reported"  # as the sender states it
    confirmation: Confirmation = "unconfirmed"  # by regrading its replies here; each score's marks hold its own
    provider: str | None = None  # this and the next two describe a hosted agent
    agent: str | None = None
    thinking: str | None = None

    def __str__(self) -> str:
        return f"imported, {self.confirmation}" if self.tool == "tryouts" else f"from {self.tool}"


class Candidate(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A model, the runtime that serves it, and the settings sent to it."""

    source: str  # a URL, a .gguf file, a launch script, hf:org/repo[:quant], ...
    name: str = ""  # empty until the user or the server gives one
    display_name: str | None = None
    family: str | None = None
    api_key_env: str | None = None  # the variable's name: the key itself is never kept
    backend: str | None = None
    server_url: str | None = None
    settings: Settings = Settings()
    vary: Json = {}  # lists of values, by setting or server flag; each combination becomes a candidate
    variant: str = ""  # the suffix of its name that says which combination it is
    served: ServerInfo | None = None  # known once its server has answered
    command: tuple[str, ...] | None = None  # the llama-server line that it last ran as; it holds paths
    provenance: Provenance | None = None  # None unless its results were imported

    @property
    def handicap(self) -> str | None:
        return self.served.handicap if self.served else None

    def fingerprint(self, origin: str | None = None) -> str:
        """Hash all that can change a reply. `origin` separates servers that we did not start, as they hide flags."""
        assert self.served is not None
        settings = self.settings.fingerprint_fields() | self.served.overruled(self.settings)
        return digest(self.served.fingerprint_fields(), settings, origin)

    def differences(self, other: "Candidate") -> list[str]:
        """Return the names of the fingerprint fields and settings in which the two candidates differ."""
        ours, theirs = (
            served.compared_fields() | one.settings.fingerprint_fields() | served.overruled(one.settings)
            for one, served in ((self, self.served or UNKNOWN), (other, other.served or UNKNOWN))
        )
        return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
