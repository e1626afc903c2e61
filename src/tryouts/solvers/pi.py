"""The Pi coding agent, at a pinned version, with a fresh configuration for each attempt."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ..records import Attempt, Json, ServerInfo, Settings, Status, Task
from ..sandbox.files import write_files
from ..sandbox.run import ProcessResult, Sandbox
from ..sandbox.toolchains import Toolchain, npm_packages
from ..util.install import conda_prefix
from .driver import AgentCommand, Driver, describe_exit, describe_small_context, edits_sources, pi_profile

KIT = Path(__file__).parent / "pi_kit"
_PACKAGE = "@earendil-works/pi-coding-agent"
_MIN_CONTEXT = 8192  # its prompt and tools take a sixth of that, before any file is read
FLAGS = (
    *("--mode", "json", "--offline", "--no-session", "--no-approve"),
    *("--no-extensions", "--no-skills", "--no-prompt-templates", "--no-themes", "--no-context-files"),
)
# Pi needs no retries or timeouts, as the gateway has both. Compaction would hide a context overflow.
_SETTINGS = {"retry": {"enabled": False}, "compaction": {"enabled": False}, "httpIdleTimeoutMs": 0}

_WORKFLOW = """\
How to work:
- {tools}
- Nobody will answer a question. A tool call that you have made before tells you nothing new, and if you keep \
repeating calls the tools are taken away.
- {submission}
- The time is limited{limit}. You will be told when little is left."""
_EDITING = {
    "tools": "Look at files with read, change them with edit or write, and search or run them with bash.",
    "submission": "What counts is the files as you save them. When they are done, reply briefly and call no tool.",
}
_INSPECTING = {
    "tools": "List files with ls or find, search them with grep, and look at them with read. Nothing can be run.",
    "submission": "To submit, reply with your whole answer in the form that was asked for, and call no tool.",
}


class Pi(Driver):
    wants_live_tokens = False  # it acts only on whole replies
    last_event = b'{"type":"agent_settled"'

    @classmethod
    def needs_tools(cls, settings: Settings) -> bool:
        return True

    @classmethod
    def skip_reason(cls, task: Task, info: ServerInfo, settings: Settings) -> str | None:
        return describe_small_context("Pi", _MIN_CONTEXT, info)

    @property
    def profile(self) -> str:
        return pi_profile(self.task, self.case, self.settings)

    def toolchains(self) -> list[Toolchain]:
        search = conda_prefix("ripgrep", "fd-find")  # Pi would download them, and its prompt recommends rg
        return [*super().toolchains(), npm_packages(KIT), Toolchain(folders=(search,), path=(search / "bin",))]

    def prepare(self, sandbox: Sandbox, url: str) -> AgentCommand:
        home, package = sandbox.root / "tmp/.pi", npm_packages(KIT).folders[0] / _PACKAGE
        model = {"id": self.model, "contextWindow": self.info.context or 1 << 20}
        provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": [model]}
        files = {"models.json": {"providers": {"local": provider}}, "settings.json": _SETTINGS}
        write_files(sandbox.tmp / ".pi", {name: msgspec.json.encode(value) for name, value in files.items()})
        # Pi's prompt names its package folder, so link that to a path that is the same on every machine.
        (sandbox.tmp / ".pi/package").symlink_to(package)
        command = ["node", str(package / "dist/bundle/cli.js"), *FLAGS, "--provider", "local", "--model", self.model]
        # With a shell, a question about what code does could be answered by running it.
        edits = edits_sources(self.case) or self.profile == "editable-v1"
        command += [] if edits else ["--tools", "read,grep,find,ls"]
        env = {"PI_CODING_AGENT_DIR": str(home), "PI_PACKAGE_DIR": str(home / "package")}
        if self.profile == "workflow-v1":
            write_files(sandbox.tmp / ".pi", {"progress.js": (KIT / "progress.js").read_bytes()})
            limit = f" to {self.settings.deadline_s:g} seconds" if self.settings.deadline_s else ""
            guidance = _WORKFLOW.format(**_EDITING if edits else _INSPECTING, limit=limit)
            command += ["--extension", str(home / "progress.js"), "--append-system-prompt", guidance]
            env |= {"TRYOUTS_CLOCK": f"{url}/clock", "TRYOUTS_DEADLINE_S": str(self.settings.deadline_s or 0)}
        return AgentCommand(command, env, self.prompt.encode())

    def add_details(self, attempt: Attempt, sandbox: Sandbox, result: ProcessResult) -> Attempt:
        entries = (event.entry for event in _parse_events(result, "entry_appended"))
        audit = [entry.data for entry in entries if entry.custom_type == "tryouts-progress"]
        extension = hashlib.sha256((KIT / "progress.js").read_bytes()).hexdigest()
        record = {
            "agent": "pi",
            "version": msgspec.json.decode((KIT / "package.json").read_bytes())["dependencies"][_PACKAGE],
            "profile": self.profile,
            "extension_sha256": extension if self.profile == "workflow-v1" else None,
            "interventions": dict(Counter(str(entry.get("kind")) for entry in audit)),
            "audit": audit,
        }
        return msgspec.structs.replace(attempt, solver=record | attempt.solver)

    def find_fault(self, attempt: Attempt, result: ProcessResult, refusal: str | None) -> str | None:
        return None if attempt.calls else _last_reply_error(result) or f"Pi made no call and {describe_exit(result)}"

    def status_at_exit(self, result: ProcessResult) -> tuple[Status, str]:
        if error := _last_reply_error(result):
            return "error", error
        if any(_parse_events(result, "agent_settled")):
            return "completed", ""
        started, ended = (len(list(_parse_events(result, f"tool_execution_{edge}"))) for edge in ("start", "end"))
        if started > ended:  # not an error, or a model could avoid a zero by killing its own agent
            return "invalid_answer", "a command that the model ran ended Pi"
        return "error", f"Pi {describe_exit(result)}"


class _PiMessage(msgspec.Struct, rename="camel"):
    stop_reason: str = ""
    error_message: str = ""


class _PiEntry(msgspec.Struct, rename="camel"):
    custom_type: str = ""
    data: Json = {}


class _PiEvent(msgspec.Struct):
    message: _PiMessage = msgspec.field(default_factory=_PiMessage)
    entry: _PiEntry = msgspec.field(default_factory=_PiEntry)


def _parse_events(result: ProcessResult, kind: str) -> Iterator[_PiEvent]:
    for line in result.stdout.split("\n"):
        if line.startswith(f'{{"type":"{kind}"'):
            with suppress(ValueError, RecursionError):  # the last line may be half written
                yield msgspec.json.decode(line, type=_PiEvent)


def _last_reply_error(result: ProcessResult) -> str | None:
    replies = [event.message for event in _parse_events(result, "message_end") if event.message.stop_reason]
    return f"Pi failed: {replies[-1].error_message}" if replies and replies[-1].stop_reason == "error" else None
