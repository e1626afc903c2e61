"""Read the files that a configuration names. It may be a stranger's, so it reaches only those of its own project."""

import glob
import json
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ...checks.promptfoo.assertion import Script
from ...errors import UsageError
from ...sandbox.unconfined import is_allowed
from ...util.secret import is_secret_file
from ...util.text import read_text
from ...util.yaml_text import parse_yaml

FILE = "file://"
DATA_SUFFIXES = (".json", ".yaml", ".yml")
_SCRIPT = re.compile(r"(.+\.(?:(py)|[cm]?js))(?::([\w.]+))?")
_OTHER_SCRIPT = re.compile(r"package:.*|.+\.(?:[cm]?ts|rb|sh|go)(?::[\w.]+)?")
_MAX_REFERRED_VALUES = 5_000_000

_parse_yaml = lru_cache(4)(parse_yaml)  # a command asks for a configuration's providers, prompts and tests in turn


class Files:
    """The files of the configuration at `path`. Its project is its Git repository, or else its folder."""

    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, path.parent
        repositories = (folder for folder in path.parents if (folder / ".git").exists())
        self.project = next((folder for folder in repositories if not Path.home().is_relative_to(folder)), self.folder)
        self.scripts: set[Path] = set()
        self._texts, self._referred = dict[Path, str](), 0

    def find(self, written: str, folder: Path | None = None) -> list[Path]:
        """Return the files that a path or a glob names."""
        name, folder = written.removeprefix(FILE), folder or self.folder
        if re.match(r"\w+://|[/\\]{2}", name):
            raise UsageError(f"{self.path.name} names {name:.80}, which is no local file. Save it, and give its path.")
        self._check(folder / re.split(r"[*?\[]", name)[0], written)  # before a search of the whole disk
        names = [name] if os.path.isfile(folder / name) else glob.glob(name, root_dir=folder, recursive=True)  # noqa: PTH113, PTH207
        if not (paths := [folder / each for each in sorted(names) if (folder / each).is_file()]):
            raise UsageError(f"{self.path.name} names {name:.200}, but {folder} has no such file. Correct the path.")
        return [self._check(path, written) for path in paths]

    def text(self, path: Path) -> str:
        if path not in self._texts:
            self._texts[path] = read_text(path)
        return self._texts[path]

    def data(self, path: Path) -> Any:
        """Return the value of a file of JSON or YAML, with each `$ref` replaced by what it points to."""
        whole = self._parse(path)
        try:
            return self._resolve(whole, whole, path) if "$ref" in self.text(path) else whole
        except RecursionError:
            raise UsageError(f"{path} has a $ref that leads back to itself. Correct the file.") from None

    def value(self, given: Any) -> Any:
        """Return the content of the file that a value names, or else the value. Raises ValueError for a script."""
        if not (isinstance(given, str) and given.startswith(FILE)):
            return given
        if is_script(given):
            raise ValueError(f"tryouts takes no value from the script {given}")
        path = self.find(given)[0]
        return self._parse(path) if path.suffix in DATA_SUFFIXES else self.text(path).strip()

    def filled(self, given: Any) -> Any:
        """Return a value with the content of each file that it names, at any depth."""
        if isinstance(given, dict):
            return {key: self.filled(value) for key, value in given.items()}
        return [*map(self.filled, given)] if isinstance(given, list) else self.value(given)

    def script(self, written: str, python_function: str = "", language: str = "javascript") -> Script:
        """Return the script that is given as a file, or else as code in `language`."""
        if not written.startswith((FILE, "package:")):
            return Script("python" if language == "python" else "javascript", str(self.project), code=written)
        if not (found := _SCRIPT.fullmatch(written)):
            raise ValueError(f"tryouts runs files of JavaScript and Python, and not {written}")
        self.scripts.add(path := self.find(found[1])[0])
        function = found[3] or (python_function if found[2] else "")
        return Script("python" if found[2] else "javascript", str(self.project), file=str(path), function=function)

    def _check(self, path: Path, written: str) -> Path:
        real = Path(os.path.realpath(path))
        inner = real.relative_to(self.project) if real.is_relative_to(self.project) else None
        own = real.relative_to(self.folder) if real.is_relative_to(self.folder) else inner
        is_private = own is None or any(part[0] == "." for part in own.parts) or is_secret_file(own.as_posix(), real)
        if is_private and not is_allowed("files"):
            raise UsageError(
                f"{self.path.name} names {written:.200}, which is hidden, secret or outside {self.project}, and would "
                "be sent to the model. If you trust the configuration, give --allow files."
            )
        return real

    def _parse(self, path: Path) -> Any:
        try:
            return (json.loads if path.suffix == ".json" else _parse_yaml)(self.text(path))
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path} cannot be read: {error}. Correct the file and run again.") from None

    def _resolve(self, value: Any, whole: Any, path: Path) -> Any:
        self._referred += 1
        if self._referred > _MAX_REFERRED_VALUES:
            raise UsageError(f"{path} holds more than {_MAX_REFERRED_VALUES:,} values. Split it into smaller files.")
        if isinstance(value, list):
            return [self._resolve(item, whole, path) for item in value]
        if not isinstance(value, dict) or (value is not whole and {"$defs", "definitions"} & value.keys()):
            return value  # a JSON Schema keeps its own references
        rest = {key: self._resolve(item, whole, path) for key, item in value.items() if key != "$ref"}
        if "$ref" not in value:
            return rest
        file, _, pointer = str(value["$ref"]).partition("#")
        path = self.find(file, path.parent)[0] if file else path
        target = whole = self._parse(path) if file else whole
        try:
            for key in unquote(pointer).split("/")[1:]:
                target = target[int(key) if isinstance(target, list) else key.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            raise UsageError(f"{path} has nothing at the $ref {value['$ref']}. Correct the file.") from None
        target = self._resolve(target, whole, path)
        return target | rest if isinstance(target, dict) else target


def is_script(written: str) -> bool:
    """Return whether a path is that of code, in any language."""
    return bool(_SCRIPT.fullmatch(written) or _OTHER_SCRIPT.fullmatch(written))


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
