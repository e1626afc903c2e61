"""The user's own Bash script that starts a server."""

import os
import re
import shlex
import shutil
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from ...errors import UsageError
from ...records import Candidate
from ..launch import without_secrets
from ..server import Server
from ..servers.llama_cpp import launch_environment, require_llama
from ..source import Source


class Script(Source):
    @classmethod
    def matches(cls, text: str) -> bool:
        if re.match(r"[a-z]{2,}:", text):
            return False
        path = Path(text).expanduser()
        if path.suffix in (".sh", ".bash"):
            return True
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return bool(re.match(rb"#!.*sh\b", file.readline(200)))

    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate)
        self.path = Path(candidate.source).expanduser().absolute()
        if not self.path.is_file():
            raise UsageError(f"There is no script {candidate.source}. Check the path, or give --script-dir.")
        if not shutil.which("bash"):
            raise UsageError("A launch script needs Bash, which is not on your PATH. Install it, or give a URL.")
        self.text = self.path.read_bytes()
        if b"\r\n" in self.text:
            raise UsageError(f"{candidate.source} has Windows line endings, which Bash cannot run. Save it with LF.")

    def default_name(self) -> str:
        return self.path.stem

    def describe(self) -> str:
        environment = launch_environment(self.candidate.settings)
        wishes = [f"{name}={value}" for name, value in environment.items() if name != "LLAMA_ARG_PORT"]
        words = [*wishes, "bash", self.path.name, *without_secrets(self.candidate.settings.server_args or ())]
        return f"cd {shlex.quote(str(self.path.parent))} && {shlex.join(words)}"

    def open(self) -> AbstractAsyncContextManager[Server]:
        # Our wishes go in the environment, where the script's own flags win over them.
        environment = launch_environment(self.candidate.settings)
        if re.search(rb"(?m)^[^#\n]*(?<![/\w])llama-server\b", self.text) and not shutil.which("llama-server"):
            ours = require_llama("llama-server")
            environment["PATH"] = f"{os.environ.get('PATH', '')}{os.pathsep}{ours.parent}"
        command = ["bash", str(self.path), *(self.candidate.settings.server_args or ())]
        return self.start(command, environment, self.path.parent)
