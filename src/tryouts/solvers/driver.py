"""What the agent solver needs to know of one kind of agent."""

from typing import ClassVar, NamedTuple

from ..records import Attempt, Case, Repository, ServerInfo, Settings, Status, Task
from ..sandbox.environments import toolchains_for, tools_of
from ..sandbox.run import ProcessResult, Sandbox
from ..sandbox.toolchains import Toolchain


class Start(NamedTuple):
    command: list[str]
    env: dict[str, str]
    stdin: bytes = b""  # closed after this, or the agent might wait for more


class Driver:
    wants_live_tokens: ClassVar[bool] = True
    last_event: ClassVar[bytes | None] = None  # how the line begins after which it has nothing more to do

    def __init__(self, task: Task, case: Case, settings: Settings, info: ServerInfo) -> None:
        self.task, self.case, self.settings, self.info = task, case, settings, info
        self.model = info.model.rpartition("/")[2] or "model"  # a path would put the user's folders in the prompt
        self.prompt = "\n\n".join(message.text for message in case.messages if message.role != "system")

    @classmethod
    def skip_reason(cls, task: Task, info: ServerInfo, settings: Settings) -> str | None:
        return None

    def toolchains(self) -> list[Toolchain]:
        return toolchains_for(tools_of(self.case.workspace))

    def prepare(self, sandbox: Sandbox, url: str) -> Start:
        """Write its configuration into the sandbox. `url` is the gateway's."""
        raise NotImplementedError

    def completed(self, attempt: Attempt, sandbox: Sandbox, result: ProcessResult) -> Attempt:
        """Add what only the agent could tell."""
        raise NotImplementedError

    def fault(self, attempt: Attempt, result: ProcessResult, refused: str | None) -> str | None:
        """A failure of the agent's own, which says nothing of the model. `refused` is why the gateway did not pass on
        its last request."""
        raise NotImplementedError

    def ending(self, result: ProcessResult) -> tuple[Status, str]:
        """For an agent that ended by itself, where the gateway saw nothing amiss."""
        return "completed", ""


def edits_sources(case: Case) -> bool:
    return bool(case.workspace and case.workspace.editable)


def profile_of(task: Task, case: Case, settings: Settings) -> str:
    """The help that Pi gets."""
    chosen = (each.agent_profile for each in (settings, task.defaults))
    usual = "editable-v1" if edits_sources(case) else "workflow-v1"
    return next((name for name in chosen if name and name != "auto"), usual)


def profiles_of(task: Task, given: Settings) -> list[str]:
    """Those that the task's cases would get. None where Pi has no part in it."""
    if given.over(task.defaults).agent:
        return []
    cases = (
        case
        for case in task.cases
        if (case.workspace.goes_to_agent(given) if isinstance(case.workspace, Repository) else task.solver == "agent")
    )
    return sorted({profile_of(task, case, given) for case in cases})


def exit_of(result: ProcessResult) -> str:
    return f"exited with {result.exit_code}: {result.stderr.strip()[-600:] or 'it gave no reason'}"
