"""An agent that is started by a command. It is called as llm-benchpacks does, so its agents run unchanged."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from ..records import Attempt, Json, ServerInfo, Settings, Task
from ..sandbox.files import read_regular_file, write_files
from ..sandbox.programs import resolve_agent_command
from ..sandbox.run import ProcessResult, Sandbox
from ..sandbox.toolchains import Toolchain
from .driver import AgentCommand, Driver, describe_exit, refuse_misuse

_OUTPUT, _REPLY, _TELEMETRY = "agent", "reply.txt", "model-calls.jsonl"
_MAX_BYTES = 4 << 20  # of each file that the agent reports in

_Word = Annotated[str, Meta(max_length=200, pattern=r"^[^\x00-\x1f\x7f-\x9f]*\Z")]
_Count = Annotated[int, Meta(ge=0)]


class _Telemetry(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """An agent's own record of one call. Only these fields are allowed, so that no prompt or key is stored."""

    schema_version: Literal[1]
    sequence: Annotated[int, Meta(ge=1)]
    model: _Word
    ok: bool
    started_at: _Word | None = None
    ended_at: _Word | None = None
    duration_s: Annotated[float, Meta(ge=0)] | None = None
    adapter: _Word | None = None
    endpoint: _Word | None = None
    response_format: _Word | None = None
    token_budget_field: _Word | None = None
    finish_reason: _Word | None = None
    prompt_tokens: _Count | None = None
    output_tokens: _Count | None = None
    cached_prompt_tokens: _Count | None = None
    error: _Word | None = None

    def __post_init__(self) -> None:
        if any(mark in (self.endpoint or "") for mark in ("://", "?", "@")):
            raise ValueError("an endpoint is a label, since a URL may hold a key")


class ExternalAgent(Driver):
    @classmethod
    def skip_reason(cls, task: Task, info: ServerInfo, settings: Settings) -> str | None:
        refuse_misuse(task, settings, _command_and_toolchain(settings)[1].folders)
        return None

    def toolchains(self) -> list[Toolchain]:
        return [*super().toolchains(), _command_and_toolchain(self.settings)[1]]

    def prepare(self, sandbox: Sandbox, url: str) -> AgentCommand:
        workspace, output = sandbox.root / "workspace", sandbox.root / "tmp" / _OUTPUT
        sampling = {name: getattr(self.settings, name) for name in ("temperature", "top_p", "max_tokens")}
        context = {
            "version": 1,
            "pack": {"id": self.task.id, "version": self.task.version, "description": self.task.description},
            "case": {
                "id": self.case.id,
                "kind": "repo-task",
                "prompt": self.prompt,
                "fixture_refs": [],
                "harness": {"id": "external-agent", "timeout_s": self.settings.deadline_s},
                "editable": self.case.workspace.editable if self.case.workspace else (),
            },
            "workspace": {"path": str(workspace), "source_fixture_id": "workspace", "source_path": "."},
            "run": {
                "output_dir": str(output),
                "repetition": 1,  # each attempt has an output folder of its own
                "task_stdout_path": str(output / "stdout.log"),
                "task_stderr_path": str(output / "stderr.log"),
                "run_metadata_path": None,
                "model_call_log_path": str(output / _TELEMETRY),
                "reply_path": str(output / _REPLY),
            },
            "adapter": {
                "id": "openai-chat",
                "model": self.model,
                "endpoint": url,
                "defaults": {name: value for name, value in sampling.items() if value is not None},
            },
            "fixtures": [],
        }
        write_files(sandbox.tmp / _OUTPUT, {"context.json": msgspec.json.encode(context)})
        command = [*_command_and_toolchain(self.settings)[0], "--workspace", str(workspace), "--case", self.case.id]
        command += ["--output-dir", str(output), "--repetition", "1", "--context", str(output / "context.json")]
        return AgentCommand(command, {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none", "OPENAI_MODEL": self.model})

    def add_details(self, attempt: Attempt, sandbox: Sandbox, result: ProcessResult) -> Attempt:
        reply, log = (read_regular_file(sandbox.tmp, f"{_OUTPUT}/{name}", _MAX_BYTES) for name in (_REPLY, _TELEMETRY))
        record = {"agent": self.settings.agent, "version": self.settings.agent_version, "exit_code": result.exit_code}
        record |= attempt.solver | ({} if log is None else _parse_telemetry(log))
        return msgspec.structs.replace(attempt, reply=attempt.reply if reply is None else reply, solver=record)

    def find_fault(self, attempt: Attempt, result: ProcessResult, refusal: str | None) -> str | None:
        failed, exited = result.exit_code and attempt.status != "timeout", describe_exit(result)
        if refusal and (failed or not attempt.calls):
            return f"the gateway refused the agent's last request. {refusal}"
        did_work = attempt.reply or attempt.artifacts.get("diff")  # a script may stand in for an agent
        if not attempt.calls and (failed or not did_work):
            return f"the agent made no call. If it misses its own files, give --agent-folders. It {exited}"
        return None


def _command_and_toolchain(settings: Settings) -> tuple[list[str], Toolchain]:
    return resolve_agent_command(settings.agent or (), settings.agent_folders or ())


def _parse_telemetry(log: str) -> Json:
    valid, invalid = [], 0
    for line in filter(str.strip, log.split("\n")):
        try:
            valid.append(msgspec.to_builtins(msgspec.json.decode(line, type=_Telemetry)))
        except (ValueError, RecursionError):
            invalid += 1
    return {"telemetry": valid, "invalid_telemetry_lines": invalid}
