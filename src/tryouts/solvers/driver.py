"""A driver configures one kind of agent for the agent solver, and interprets how it ended."""

from typing import ClassVar, NamedTuple

from ..records import Attempt, Case, Repository, ServerInfo, Settings, Status, Task
from ..sandbox.environments import toolchains_of
from ..sandbox.run import ProcessResult, Sandbox
from ..sandbox.toolchains import Toolchain
from .solver import solver_for


class AgentCommand(NamedTuple):
    command: list[str]
    env: dict[str, str]
    stdin: bytes = b""  # standard input is then closed, or the agent might wait for more


class Driver:
    wants_live_tokens: ClassVar[bool] = True
    last_event: ClassVar[bytes | None] = None  # the start of the output line that says the agent has finished

    def __init__(self, task: Task, case: Case, settings: Settings, info: ServerInfo) -> None:
        self.task, self.case, self.settings, self.info = task, case, settings, info
        self.model = info.model.rpartition("/")[2] or "model"  # a path would put the user's folders in the prompt
        self.prompt = "\n\n".join(message.text for message in case.messages if message.role != "system")

    @classmethod
    def skip_reason(cls, task: Task, info: ServerInfo, settings: Settings) -> str | None:
        """Return why the agent cannot run this task on this model, or None if it can."""

    def toolchains(self) -> list[Toolchain]:
        return toolchains_of(self.case.workspace)

    def prepare(self, sandbox: Sandbox, url: str) -> AgentCommand:
        """Write the agent's configuration into the sandbox, and return its command. `url` is the gateway's."""
        raise NotImplementedError

    def add_details(self, attempt: Attempt, sandbox: Sandbox, result: ProcessResult) -> Attempt:
        """Return the attempt with what the gateway could not see, such as the agent's version and its own log."""
        raise NotImplementedError

    def find_fault(self, attempt: Attempt, result: ProcessResult, refusal: str | None) -> str | None:
        """Describe a failure that is the agent's and not the model's, if any. `refusal` is the gateway's last."""
        raise NotImplementedError

    def status_at_exit(self, result: ProcessResult) -> tuple[Status, str]:
        """Return the attempt's status and detail, for an agent that ended by itself after calls that went well."""
        return "completed", ""


def edits_sources(case: Case) -> bool:
    return bool(case.workspace and case.workspace.editable)


def pi_profile(task: Task, case: Case, settings: Settings) -> str:
    """Return the profile, or level of help, that Pi gets: the user's choice, else the task's, else the case's."""
    chosen = (name for name in (settings.agent_profile, task.defaults.agent_profile) if name and name != "auto")
    return next(chosen, "editable-v1" if edits_sources(case) else "workflow-v1")


def pi_profiles(task: Task, given: Settings) -> list[str]:
    """Return the profiles that Pi would get on the task's cases. Empty if Pi would solve none of them."""
    if given.over(task.defaults).agent:
        return []
    is_agent, profiles = solver_for(task).is_sandboxed_agent, set()
    for case in task.cases:
        if case.workspace.goes_to_agent(given) if isinstance(case.workspace, Repository) else is_agent:
            profiles.add(pi_profile(task, case, given))
    return sorted(profiles)


def describe_exit(result: ProcessResult) -> str:
    return f"exited with {result.exit_code}: {result.stderr.strip()[-600:] or 'it gave no reason'}"
