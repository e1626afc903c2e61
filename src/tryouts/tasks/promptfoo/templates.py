"""Fill in a configuration's templates, and keep the user's environment from them."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from ...errors import UsageError
from ...records import Json
from ...sandbox.unconfined import is_allowed
from ...util.javascript import as_string
from ...util.limits import MAX_CHARACTERS, MAX_SECONDS

_PLAIN = re.compile(r"\{\{\s*(?!(?:true|false|env)\b)([A-Za-z_]\w*)\s*\}\}")
_OPENING = re.compile(r"\{[{%#]")
_UNCLOSED = re.compile(r"\{%[^%\n]*$|\{\{[^}\n]*$|\{#[^#\n]*$", re.MULTILINE)
_ENVIRONMENT = re.compile(r"""\benv\s*(?:\.\s*|\[\s*["'])(\w+)""")
_MAX_DEPTH = 5  # of variables that hold other variables


class Templates(ExitStack):
    """`env` is the configuration's own. Leaving the block ends the process that fills in all but plain templates."""

    def __init__(self, name: str, env: Json) -> None:
        super().__init__()
        self._name, self._env = name, env

    def fill(self, text: str, variables: Json) -> str:
        """Raises ValueError for a template that cannot be filled in."""
        if not _OPENING.search(text):
            return text
        pieces = _PLAIN.split(text)
        if any(map(_OPENING.search, pieces[::2])) or any(piece.endswith("{") for piece in pieces[:-1:2]):
            return self._ask(text, {"env": self._environment(text, variables)} | variables)
        pieces[1::2] = ("" if (value := variables.get(name)) is None else as_string(value) for name in pieces[1::2])
        if sum(map(len, pieces)) > MAX_CHARACTERS:
            raise ValueError(f"a template makes more than {MAX_CHARACTERS:,} characters")
        return "".join(pieces)

    def fill_prompt(self, text: str, variables: Json) -> str:
        """As in promptfoo, a text with a tag that is open at the end of a line is no template."""
        return text if _UNCLOSED.search(text) and "endraw" not in text else self.fill(text, variables)

    def fill_all(self, value: Any, variables: Json) -> Any:
        """Fill in each text of a JSON value."""
        if isinstance(value, dict):
            return {key: self.fill_all(item, variables) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill_all(item, variables) for item in value]
        return self.fill(value, variables) if isinstance(value, str) else value

    def resolve(self, variables: Json) -> Json:
        """Fill in the variables that use others. One that names what is not there stays as it is."""
        variables = {name: v.removesuffix("\n") if isinstance(v, str) else v for name, v in variables.items()}
        for _ in range(_MAX_DEPTH):
            filled = {
                name: self.fill_prompt(value, variables)
                for name, value in variables.items()
                if isinstance(value, str) and _OPENING.search(value)
                if {*re.findall(r"\{\{\s*([A-Za-z_]\w*)", value)} <= {*variables, "env"}
            }
            if variables == (variables := variables | filled):
                break
        return variables

    def _environment(self, text: str, variables: Json) -> Json:
        """Return the environment variables that a template names, which are all that it gets."""
        names = () if "env" in variables else _ENVIRONMENT.findall(text)
        users = {name: os.environ[name] for name in names if name in os.environ and name not in self._env}
        if users and not is_allowed("credentials"):
            raise UsageError(
                f"{self._name} reads your environment variable {min(users)}, which could then be sent. "
                "If you trust the configuration, give --allow credentials."
            )
        return users | self._env

    def _ask(self, text: str, variables: Json) -> str:
        assert self._process.stdin and self._process.stdout
        print(json.dumps([text, variables]), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            raise UsageError(f"A template of {self._name} takes over {MAX_SECONDS} seconds to fill in. Simplify it.")
        if "fault" in (answer := json.loads(line)):
            raise ValueError(f"tryouts cannot fill in a template ({answer['fault']})")
        return str(answer["text"])

    @cached_property
    def _process(self) -> "subprocess.Popen[str]":
        command, pipe = [sys.executable, "-P", "-m", f"{__package__}.nunjucks"], subprocess.PIPE
        return self.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)
        )
