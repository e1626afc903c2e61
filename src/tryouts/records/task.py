"""The problems that are put to candidates, and how their attempts are graded."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Literal

import msgspec

from .attempt import Attempt, Score
from .candidate import ServerInfo, digest
from .conversation import Continuation, Message
from .settings import Json, Settings

AGENT_DEADLINE_S = 900
# This parameter has a task scored by the chance of the right answer. It is part of the task's name, so the results
# are kept apart from those of its replies.
CHANCE = {"measure": "chance"}
_CHANCE_IN_NAME = re.compile(r"[:,]measure=chance\b")
# A task that `tryouts speed` times has a parameter such as timed=cold in its name, or timed=warm-4 for four streams.
TIMED_IN_NAME = re.compile(r"([:,])timed=(cold|warm)(?:-(\d{1,9}))?(,|$)")


def _kind(class_name: str) -> str:
    """Return a check's kind, which is its class name in kebab case."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", class_name.rpartition(".")[2]).lower()


def fold(text: str) -> str:
    """Return the text in lower case, with single spaces between its words."""
    return " ".join(text.casefold().split())


@lru_cache(maxsize=1024)
def label_key(label: str) -> str:
    """Return what the spellings of one label share: `card_arrival`, `Card arrival` and `card-arrival`."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", label.strip(" ?.")).casefold()


def is_chance(name: str) -> bool:
    """Return whether the task or suite of this name or source is scored by the chance of the right answer."""
    return bool(_CHANCE_IN_NAME.search(name))


def without_measure(name: str) -> str:
    """Return the name of the task as it is scored by its replies."""
    return _CHANCE_IN_NAME.sub("", name.replace(":measure=chance,", ":"))


def without_timing(name: str) -> str:
    """Return the name of the task whose prompts the task of this name or source times."""
    return TIMED_IN_NAME.sub(lambda how: how[4] and how[1], name)


class Check(msgspec.Struct, frozen=True, tag=_kind, tag_field="kind", forbid_unknown_fields=True, omit_defaults=True):
    """Grades a saved attempt. A subclass's fields are its options, and `class JsonSchema` is named `json-schema`."""

    quick: ClassVar[bool] = False  # takes microseconds, so it needs no thread of its own
    skips: ClassVar[bool] = False  # its `prepared` always skips the case, so no call is made
    expected_is_reply: ClassVar[bool] = True  # False where `expected` is a pattern, a schema or a count
    failure: ClassVar[str] = "other"  # the type of failure for a score that names none: see checks/grading.py

    def score(self, case: "Case", attempt: Attempt) -> Score:
        raise NotImplementedError

    def score_unfinished(self, case: "Case", attempt: Attempt) -> Score:
        """Grade an attempt that the output cap or the deadline ended."""
        return Score(0.0, attempt.detail)

    def validate(self, case: "Case") -> None:
        """Raise ValueError, before any call is made, if this check could never grade `case`."""

    def prepared(self, case: "Case") -> "Case":
        """Return the case with any costly workspace made, just before it is used. Raise `Unavailable` to skip it."""
        return case


class Workspace(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The folder that an agent starts in."""

    files: dict[str, str] = {}  # text by relative path, laid over `base`
    base: str | None = None  # a folder on this machine, for trees too large to hold as text
    base_digest: str | None = None  # replaces `base` in the case's hash
    editable: tuple[str, ...] = ()  # paths or globs of the files that are graded; none where the reply is the answer

    def is_editable(self, path: str) -> bool:
        """Return whether `path` matches an entry of `editable`. In a glob, `*` also matches across folders."""
        return any(path == glob or fnmatchcase(path, glob.replace("**/", "*")) for glob in self.editable)


class Tools(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a repository needs to run, besides Python and Node. Its agent and its check get the same."""

    python: str | None = None  # such as "3.9", from conda-forge; by default, the one that runs tryouts
    packages: tuple[str, ...] = ()  # pip's arguments: pinned requirements
    # Where a package comes from, by its name or else by "*": the first of these places that has it. A place is an
    # index's URL, "links:URL" for a page or folder of files, "default" for pip's own settings, or "provided" for a
    # package that is there without being installed.
    sources: dict[str, tuple[str, ...]] = {}
    npm: dict[str, str] = {}  # a package.json and its package-lock.json by name, whose packages are installed once
    node_modules: str | None = None  # or else an installed folder, which the workspace links to
    languages: tuple[str, ...] = ()  # more toolchains, such as "go" and "rust", with the workspace's dependencies
    folders: tuple[str, ...] = ()  # more folders that the sandbox may read, each with its `bin` on PATH
    env: dict[str, str] = {}


class Repository(Workspace, frozen=True, kw_only=True):
    """A workspace that one reply or an agent may change. An attempt holds only the files that changed."""

    editable: tuple[str, ...] = ("*",)
    # The files that are added to a chat's prompt, as PATH or PATH:FIRST-LAST. None leaves the prompt as it is.
    shown: tuple[str, ...] | None = ()
    tools: Tools = Tools()
    solver: Literal["chat", "agent"] = "chat"  # unless the user chooses
    deadline_s: float = AGENT_DEADLINE_S  # of an agent

    def goes_to_agent(self, given: Settings) -> bool:
        return (given.solver or ("agent" if given.agent or given.agent_profile else self.solver)) == "agent"


def split_shown(entry: str) -> tuple[str, tuple[int, int] | None]:
    """Split an entry of `Repository.shown` into its path and, if it has them, its first and last line."""
    part = re.fullmatch(r"(.+):(\d+)-(\d+)", entry)
    return (part[1], (int(part[2]), int(part[3]))) if part else (entry, None)


class Example(msgspec.Struct, frozen=True):
    """An attempt whose score must lie between `low` and `high`, with which a task tests its check."""

    name: str
    attempt: Attempt
    low: float = 0.0
    high: float = 0.0


class Logged(msgspec.Struct, frozen=True, omit_defaults=True):
    """Says that a case's `expected` and `reference` are what a model once replied, which may be wrong."""

    model: str | None = None  # as the app asked for it; None where the log does not say


class Case(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """One problem: what the model sees, and how its attempt is graded."""

    id: str

    # What the model sees.
    messages: tuple[Message, ...]  # of a long logged case, a `History`, which reads like a tuple
    follow_ups: tuple[str, ...] = ()  # user turns sent one by one after each reply; the last reply is graded
    continuations: tuple[Continuation, ...] = ()  # for the likelihood solver, which asks for these and no reply
    tools: tuple[Json, ...] = ()
    response_schema: Json | None = None
    workspace: Workspace | None = None
    settings: Settings | None = None  # over the task's defaults, such as the `tool_choice` of a logged request
    variables: Json | None = None  # for prompt templates, by name; never the expected value
    max_tokens: int | None = None
    min_context: int | None = None  # a candidate with a smaller window skips the case, instead of scoring 0

    # What only the check and the reader see.
    check: Check | None = None  # None for an open-ended case
    expected: str | None = None
    rubric: str | None = None  # what a judge or the user grades an open-ended reply by
    data: Any = None  # anything else that the check needs, as JSON values or Structs
    reference: Attempt | None = None  # scores 1; by default, `expected` given as the reply
    logged: Logged | None = None  # where it is set, the score is agreement with a log, and not accuracy
    tags: tuple[str, ...] = ()
    weight: float = 1.0
    group: str | None = None  # cases of one group, such as variants of one bug, are not independent samples
    origin: str | None = None  # the public data set that it comes from, as REPO@REVISION

    @property
    def prompt(self) -> str:
        """The user's last turn. In a log, it may be a tool's result."""
        return self.follow_ups[-1] if self.follow_ups else self.messages[-1].text

    @property
    def has_rules(self) -> bool:
        """Whether a reply can fail with no judge: by its check, or by calling a tool where the log replied in text."""
        return self.check is not None or bool(self.logged and self.tools)

    @property
    def expects_calls(self) -> bool:
        return bool(self.reference and self.reference.tool_calls)

    @property
    def images(self) -> list[str]:
        """The URL of each image in the conversation."""
        if not getattr(self.messages, "has_images", True):  # a `History` knows without being read
            return []
        return [url for message in self.messages if not isinstance(message.content, str) for url in message.images]

    def with_images(self, change: Callable[[str], str]) -> "Case":
        """Return the case with `change` applied to the URL of each image."""
        if not self.images:
            return self
        return msgspec.structs.replace(self, messages=tuple(message.with_images(change) for message in self.messages))

    @property
    def wording(self) -> tuple[Message, ...]:
        """The messages without their images, as an attempt keeps them."""
        return tuple(msgspec.structs.replace(message, content=message.text) for message in self.messages)

    def as_sent(self, attempt: Attempt) -> "Case":
        """Return the case as it was worded for this attempt."""
        if not attempt.messages:
            return self
        *earlier, last = attempt.messages
        return msgspec.structs.replace(self, messages=(*earlier, self.messages[-1].with_text(last.text)))

    def fits_context(self, served: ServerInfo) -> bool:
        return not (self.min_context and served.context and served.context < self.min_context)

    def content_hash(self, defaults: Settings) -> str:
        """Hash all that the model sees, and the task's default settings that can change a reply."""
        workspace = self.workspace and msgspec.structs.replace(self.workspace, base=None)
        settings = (self.settings.over(defaults) if self.settings else defaults).fingerprint_fields()
        hashed, messages = self._to_hash()
        return digest(messages, self.follow_ups, self.tools, self.response_schema, workspace, settings, *hashed)

    def question_hash(self) -> str | None:
        """Hash the question and its expected value, ignoring letter case and spacing. None if it has a workspace."""
        if self.workspace:
            return None
        hashed, messages = self._to_hash()
        texts = (*(message.text for message in messages), *self.follow_ups, self.expected or "")
        others = (part for message in messages for part in (*message.images, *map(str, message.tool_calls)))
        return digest([fold(text) for text in texts], self.tools, *others, *hashed)

    def _to_hash(self) -> tuple[list[str], Sequence[Message]]:
        """Return the digests that stand for parts of the case, and the messages that are still to be hashed.

        A logged case's earlier turns have a digest already, so a long log is not hashed again for each of its cases.
        """
        if not self.logged or len(self.messages) <= 2:
            return [digest(self.continuations)] if self.continuations else [], self.messages
        from .history import History

        history = History.of(self.messages)
        return [history.earlier.key] if history.earlier else [], [history.last]


class Task(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    """A versioned set of cases, with their solver and default settings."""

    id: str
    version: str = "1"
    title: str = ""
    description: str = ""
    source: str  # a built-in id or an absolute path, from which it can be loaded again
    cases: Sequence[Case]
    seed: int | None = None  # None where the cases do not depend on one
    parameters: Json = {}  # given to its generator
    needs_prompt: bool = False  # its cases' messages only list their variables, so a template must word them
    # For each prompt that it fills in by rules of its own: the messages, by case id.
    wordings: dict[str, dict[str, tuple[Message, ...]]] = {}
    held_out: frozenset[str] = frozenset()  # the ids of cases that a job keeps for examples, and never tests
    solver: str = "chat"
    needs: tuple[str, ...] = ()  # permissions, such as the network, that the user must grant with --allow
    defaults: Settings = Settings()
    warmups: int = 0
    is_timed: bool = False  # its purpose is speed, so its cases run one at a time and are shown as timings
    repeats: int = 1
    floor: float = 0.0  # the most that no answer, or an off-topic one, may score, as a mean
    code_digest: str = ""  # of the code that grades it, so that an edit there regrades
    examples: Callable[[Case], Sequence[Example]] | None = None
    figures: Callable[[Sequence[Any]], Sequence[Any]] | None = None  # makes `Figure`s of a candidate's `Row`s
    notes: tuple[str, ...] = ()  # for the user: what was assumed while loading it

    @cached_property
    def has_images(self) -> bool:
        return any(case.images for case in self.cases)

    def tries(self, case: Case, given: Settings) -> int:
        """Return how many tries a case gets. It takes a check, and a conversation that can go on, to get several."""
        can_retry = case.check and not case.follow_ups and self.solver in ("chat", "repository", "agent")
        return (can_retry and (given.tries or (case.settings and case.settings.tries) or self.defaults.tries)) or 1

    def most_calls(self, case: Case, given: Settings) -> int:
        """Return the most calls that an attempt takes, with an agent's session counted as one."""
        return len(case.follow_ups) + self.tries(case, given)

    def settings_for(self, case: Case, given: Settings, served: ServerInfo) -> Settings:
        """Return the user's settings over the task's. A task's or case's `max_tokens` gets room added for thinking."""
        settings = given.over(case.settings.over(self.defaults) if case.settings else self.defaults)
        if settings.temperature == 0 and given.temperature is None and served.reasoning_tokens(settings):
            settings = msgspec.structs.replace(settings, temperature=None)  # greedy decoding sends reasoning in circles
        if isinstance(case.workspace, Repository) and case.workspace.goes_to_agent(given):
            deadline_s = settings.deadline_s or case.workspace.deadline_s
            return msgspec.structs.replace(settings, max_tokens=given.max_tokens, deadline_s=deadline_s)
        if not given.max_tokens and (cap := case.max_tokens or settings.max_tokens):
            return msgspec.structs.replace(settings, max_tokens=cap + served.reasoning_tokens(settings))
        return settings


class Suite(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A weighted list of tasks and other suites."""

    id: str = ""
    title: str = ""
    tasks: dict[str, float]  # weights, by task or by another suite
    limits: dict[str, int] = {}  # by task: the size of its seeded sample, where the user gives no limit
