"""An agent that a preset describes, installed once and given a fresh home folder for each attempt."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from msgspec.structs import replace

from ..agents.presets import Preset, agent_version, endpoint_values, fill, find_preset
from ..errors import Unavailable
from ..progress import notify
from ..records import Attempt, Case, ServerInfo, Settings, Task, digest
from ..records.settings import DEFAULT_CONTEXT
from ..sandbox.files import write_files
from ..sandbox.packages import python_environment
from ..sandbox.programs import agent_folders, resolve_agent_command
from ..sandbox.run import ProcessResult, Sandbox
from ..sandbox.toolchains import Toolchain, npm
from ..util.install import build_once, cache_dir, conda_prefix
from .driver import AgentCommand, Driver, describe_exit, describe_small_context, refuse_misuse

# A one-shot build has no sandbox, and would otherwise inherit the user's.
_OWN_HOME = {
    "HOME": "{{home}}",
    "XDG_CONFIG_HOME": "{{home}}/.config",
    "XDG_CACHE_HOME": "{{home}}/.cache",
    "XDG_DATA_HOME": "{{home}}/.local/share",
    "XDG_STATE_HOME": "{{home}}/.local/state",
}


class PresetAgent(Driver):
    def __init__(self, task: Task, case: Case, settings: Settings, info: ServerInfo) -> None:
        super().__init__(task, case, settings, info)
        self._name, self._preset = _name_and_preset(settings)

    @classmethod
    def needs_tools(cls, settings: Settings) -> bool:
        return _name_and_preset(settings)[1].tools

    @classmethod
    def skip_reason(cls, task: Task, info: ServerInfo, settings: Settings) -> str | None:
        name, preset = _name_and_preset(settings)
        own = () if preset.version else resolve_agent_command(preset.connect.command, ())[1].folders
        refuse_misuse(task, settings, (*own, *agent_folders(settings.agent_folders or ())))
        if settings.agent_version not in (None, agent_version(settings.agent or (), settings.agent_version)):
            return f"the preset {name} is not the one that the run began with. Give each machine the same file."
        return describe_small_context(name, preset.min_context, info)

    def toolchains(self) -> list[Toolchain]:
        shown = Toolchain(folders=agent_folders(self.settings.agent_folders or ()))
        return [*super().toolchains(), install(self._preset)[1], shown]

    def prepare(self, sandbox: Sandbox, url: str) -> AgentCommand:
        connect, run = self._preset.connect, self._preset.run
        values = endpoint_values(url, self.model, self.info.context or self.settings.context or DEFAULT_CONTEXT)
        workspace = str(sandbox.root / "workspace")
        values |= {"home": str(sandbox.root / "tmp"), "folder": quote(workspace), "prompt": self.prompt}
        write_files(sandbox.tmp, connect.file_texts(values) | run.file_texts(values))
        command = [*map(str, fill([*install(self._preset)[0], *run.command], values)), *(self.settings.agent or ())[1:]]
        if run.before:
            command = ["sh", "-c", 'sh -c "$0" </dev/null && exec "$@"', run.before, *command]
        env = {name: str(value) for name, value in fill(_OWN_HOME | connect.env | run.env, values).items()}
        return AgentCommand(command, env | {"PWD": workspace}, str(fill(run.stdin, values)).encode(errors="replace"))

    def add_details(self, attempt: Attempt, sandbox: Sandbox, result: ProcessResult) -> Attempt:
        record = {"agent": self._name, "version": self._preset.version, "exit_code": result.exit_code}
        return replace(attempt, solver=record | attempt.solver)

    def find_fault(self, attempt: Attempt, result: ProcessResult, refusal: str | None) -> str | None:
        if refusal and (attempt.status != "timeout" or not attempt.calls):  # some exit with 0 whatever happens
            return f"the gateway refused {self._name}'s last request. {refusal}"
        if attempt.status == "context_overflow" and len(attempt.calls) == 1 and not self.info.context:
            raise Unavailable(f"{self._name}'s first request does not fit the server's context. Raise the context.")
        said = replace(result, stderr=result.stderr.strip() or result.stdout)
        return None if attempt.calls else f"{self._name} made no call and {describe_exit(said)}"


def install(preset: Preset) -> tuple[list[str], Toolchain]:
    """Install what an agent needs, once. Return its `connect` command, with the program's path, and its toolchain."""
    helpers = (conda_prefix(*preset.conda),) if preset.conda else ()
    if preset.version:
        name, *arguments = preset.connect.command
        folders = (
            _install_from_npm(preset.npm) if preset.npm else python_environment(preset.pip, preset.python, {}).folders
        )
        pattern = preset.program or f"{'.bin' if preset.npm else 'bin'}/{name}"
        if not (found := sorted(map(str, folders[0].glob(pattern)), key=len)):  # longer names are special builds
            raise Unavailable(f"The agent's packages hold no program {pattern} for this system. Correct its preset.")
        command = [found[0], *arguments]
    else:
        command, own = resolve_agent_command(preset.connect.command, ())
        folders = own.folders
    # Its own packages stay off PATH, so that the model's commands get the task's Python and Node.
    return command, Toolchain(folders=(*folders, *helpers), path=tuple(prefix / "bin" for prefix in helpers))


def _name_and_preset(settings: Settings) -> tuple[str, Preset]:
    word = (settings.agent or ("",))[0]
    preset = find_preset(word)
    assert preset
    return Path(word).stem, preset


def _install_from_npm(packages: Sequence[str]) -> tuple[Path, ...]:
    prefix = cache_dir("npm").resolve() / digest(packages)
    with build_once(prefix) as needed:
        if needed:
            notify(f"Installing {', '.join(packages)} (once) ...")
            npm(prefix, "install", "--prefix", str(prefix), *packages)
    return (prefix / "node_modules",)
