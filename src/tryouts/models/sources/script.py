"""The user's own Bash script that starts a server."""

import os
import re
import shlex
import shutil
from codecs import BOM_UTF8
from contextlib import AbstractAsyncContextManager
from urllib.parse import SplitResult

from ...errors import UsageError
from ...machine.slots import Demand
from ...records import Candidate
from ...util.text import read_bytes
from ..endpoint import Endpoint, checked_url
from ..launch import Launch, without_secrets
from ..llama.programs import install_llama
from ..server import Server
from ..servers.llama_cpp import MEASURING, launch_environment
from ..source import ServerSource, local_path

# A script that is sourced sees the arguments too.
_READS_ARGUMENTS = re.compile(rb"(?m)\$\{?[@*#1-9]|\bgetopts\b|\bsource\s|(?:^|[;&|])\s*\.\s")


class Script(ServerSource):
    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate)
        self.path = local_path(candidate.source)
        if not self.path.is_file():
            raise UsageError(f"There is no script {candidate.source}. Check the path, or give --script-dir.")
        if not (bash := shutil.which("bash")):
            raise UsageError("A launch script needs Bash, which is not on your PATH. Install it, or give a URL.")
        self.bash, self.text = bash, read_bytes(self.path)  # by its path, or Windows would start WSL's instead
        if re.search(rb"\r(?:\n|\Z)|\A[^\n]*[\r\0]", self.text) or self.text.startswith(BOM_UTF8):
            raise UsageError(
                f"Bash cannot read {candidate.source} as it is saved. "
                "Save it as UTF-8, with LF line endings and no byte-order mark."
            )
        self.address: SplitResult | None
        self.model: str | None
        self.address, self.model = checked_url(candidate.server_url) if candidate.server_url else (None, None)

    def default_name(self) -> str:
        return self.path.stem

    def describe(self) -> str:
        environment = {} if b"vllm serve" in self.text else launch_environment(self.candidate.settings)
        wishes = [f"{name}={value}" for name, value in environment.items() if name != "LLAMA_ARG_PORT"]
        words = [*wishes, "bash", self.path.name, *without_secrets(self.candidate.settings.server_args or ())]
        return f"cd {shlex.quote(str(self.path.parent))} && {shlex.join(words)}"

    def connect(self, demand: Demand | None = None) -> AbstractAsyncContextManager[Server]:
        """Its slots are left alone: with the script's own flags, ours could change the context of a request."""
        # Our wishes go in the environment, where the script's own flags win over them.
        environment = launch_environment(self.candidate.settings)
        if self.address and self.address.port:
            environment["LLAMA_ARG_PORT"] = str(self.address.port)
        if re.search(rb"(?m)^[^#\n]*(?<![/\w])llama-server\b", self.text) and not shutil.which("llama-server"):
            ours = install_llama("server")
            environment["PATH"] = f"{os.environ.get('PATH', '')}{os.pathsep}{ours.parent}"
        command = [self.bash, str(self.path), *(self.candidate.settings.server_args or ())]
        url = self.address.geturl() if self.address else None
        return self.start(command, environment, self.path.parent, self.model, url, MEASURING if demand else {})

    async def server_at(self, endpoint: Endpoint, model: str | None, launch: Launch | None = None) -> Server:
        assert launch
        launch.takes_arguments = bool(_READS_ARGUMENTS.search(self.text))
        return await super().server_at(endpoint, model, launch)
