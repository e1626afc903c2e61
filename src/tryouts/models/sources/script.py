"""The user's own Bash script that starts a server."""

import os
import re
import shlex
import shutil
from codecs import BOM_UTF8
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from ...errors import UsageError
from ...machine.slots import Demand
from ...records import Candidate
from ...util.stopping import in_thread
from ...util.text import read_bytes
from ..arguments import without_secrets
from ..endpoint import Endpoint, parse_url
from ..launch import Launch
from ..llama.programs import install_llama
from ..server import Server
from ..servers.llama_cpp import MEASURING_VARIABLES, launch_environment
from ..source import ServerSource, local_path

# Matches a script that may use its arguments, either itself or in another script that it sources.
_READS_ARGUMENTS = re.compile(rb"(?m)\$\{?[@*#1-9]|\bgetopts\b|\bsource\s|(?:^|[;&|])\s*\.\s")
_SOURCED = re.compile(r"(?m)^\s*(?:source|\.)\s+[\"']?(?:\$\(dirname [^)]*\)[\"']?/)?([^\s\"';]+)")


class Script(ServerSource):
    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate)
        self.path = local_path(candidate.source)
        if not self.path.is_file():
            raise UsageError(f"There is no script {candidate.source}. Check the path, or give --script-dir.")
        if not (bash := shutil.which("bash")):
            raise UsageError("A launch script needs Bash, which is not on your PATH. Install it, or give a URL.")
        self.bash, self.text = bash, read_bytes(self.path)  # without its full path, Windows would start WSL's Bash
        if re.search(rb"\r(?:\n|\Z)|\A[^\n]*[\r\0]", self.text) or self.text.startswith(BOM_UTF8):
            raise UsageError(
                f"Bash cannot read {candidate.source} as it is saved. "
                "Save it as UTF-8, with LF line endings and no byte-order mark."
            )
        self.script = _with_sourced_files(self.text.decode(errors="replace"), self.path.parent)
        self.address = parse_url(candidate.server_url) if candidate.server_url else None

    def default_name(self) -> str:
        return self.path.stem

    def describe(self) -> str:
        environment = {} if b"vllm serve" in self.text else launch_environment(self.candidate.settings)
        variables = [f"{name}={value}" for name, value in environment.items() if name != "LLAMA_ARG_PORT"]
        words = [*variables, "bash", self.path.name, *without_secrets(self.candidate.settings.server_args or ())]
        return f"cd {shlex.quote(str(self.path.parent))} && {shlex.join(words)}"

    @asynccontextmanager
    async def connect(self, demand: Demand | None = None) -> AsyncIterator[Server]:
        """Run the script. We choose no slots, since beside its own flags that could change a request's context."""
        # The settings go in the environment, so that the script's own flags override them.
        environment = launch_environment(self.candidate.settings)
        url, model = self.address or (None, None)
        if url and url.port:
            environment["LLAMA_ARG_PORT"] = str(url.port)
        if re.search(rb"(?m)^[^#\n]*(?<![/\w])llama-server\b", self.text) and not shutil.which("llama-server"):
            program = await in_thread(install_llama, "server")
            environment["PATH"] = f"{os.environ.get('PATH', '')}{os.pathsep}{program.parent}"
        command = [self.bash, str(self.path), *(self.candidate.settings.server_args or ())]
        tuning = MEASURING_VARIABLES if demand else {}
        async with self.start(command, environment, self.path.parent, model, url and url.geturl(), tuning) as server:
            yield server

    async def server_at(self, endpoint: Endpoint, model: str | None, launch: Launch | None = None) -> Server:
        assert launch
        launch.takes_arguments = bool(_READS_ARGUMENTS.search(self.text))
        return await super().server_at(endpoint, model, launch)


def _with_sourced_files(script: str, folder: Path) -> str:
    """Return a script's text, followed by that of the files which it sources."""
    paths = (folder / os.path.expandvars(os.path.expanduser(name)) for name in _SOURCED.findall(script))  # noqa: PTH111
    readable = (path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK))  # noqa: PTH113
    return "\n".join([script, *(path.read_text("utf-8", "replace") for path in readable)])
