"""A driver configures one kind of agent for the agent solver, and interprets how it ended."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from ..errors import UsageError
from ..records import Attempt, Case, Repository, ServerInfo, Settings, Status, Task
from ..records.settings import DEFAULT_CONTEXT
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
    def needs_tools(cls, settings: Settings) -> bool:
        return False  # an agent may ask for actions in plain text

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


def is_pi(settings: Settings) -> bool:
    return not settings.agent or list(settings.agent) == ["pi"]


def pi_profile(task: Task, case: Case, settings: Settings) -> str:
    """Return the profile, or level of help, that Pi gets: the user's choice, else the task's, else the case's."""
    chosen = (name for name in (settings.agent_profile, task.defaults.agent_profile) if name and name != "auto")
    return next(chosen, "editable-v1" if edits_sources(case) else "workflow-v1")


def pi_profiles(task: Task, given: Settings) -> list[str]:
    """Return the profiles that Pi would get on the task's cases. Empty if Pi would solve none of them."""
    if not is_pi(given.over(task.defaults)):
        return []
    is_agent, profiles = solver_for(task).is_sandboxed_agent, set()
    for case in task.cases:
        if case.workspace.goes_to_agent(given) if isinstance(case.workspace, Repository) else is_agent:
            profiles.add(pi_profile(task, case, given))
    return sorted(profiles)


def refuse_misuse(task: Task, settings: Settings, shown: Sequence[Path]) -> None:
    """Raise UsageError if an agent other than Pi has a profile, or is `shown` a folder that holds the task."""
    if settings.agent_profile not in (None, "auto"):
        raise UsageError("Profiles are Pi's, so --agent-profile cannot go with another agent. Give one or the other.")
    task_folder = Path(task.source)
    for folder in shown if task_folder.is_absolute() else ():
        if task_folder.resolve().is_relative_to(folder.resolve()):
            raise UsageError(
                f"The agent could read {folder}, and so the answers of {task.id}. "
                "Keep its code in a folder of its own, and give that to --agent-folders."
            )


def describe_small_context(agent: str, needed: int, info: ServerInfo) -> str | None:
    if not info.context or info.context >= needed:
        return None
    return (
        f"{agent} needs a context of at least {needed} tokens a request, and the server gives {info.context}. "
        f"Raise the context ({max(needed, DEFAULT_CONTEXT)} suits these tasks), or use fewer slots."
    )


def describe_exit(result: ProcessResult) -> str:
    return f"exited with {result.exit_code}: {result.stderr.strip()[-600:] or 'it gave no reason'}"
