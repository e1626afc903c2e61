"""Start a new task folder."""

import re
from pathlib import Path

import msgspec

from ..errors import UsageError
from ..util.text import PathLike
from .folder import ID_PATTERN, MANIFEST, Manifest

_SCHEMA_FILE = "task.schema.json"
_MANIFEST = f"""\
#:schema {_SCHEMA_FILE}
title = {{title}}
version = "1"
cases = "cases.csv"

# check = "exact"                  # for rows that name none; otherwise chosen from each expected value
# system = "Answer briefly."
# response_schema = "reply.json"   # constrain replies to a JSON Schema
# repeats = 3

[defaults]
# max_tokens = 512
"""
_CASES = """\
id,prompt,expected,check
sum,What is 17 + 25?,42,number
capital,Name the capital of Norway. Reply with the name alone.,Oslo,exact
colours,Name the three primary colours of light.,"red, green, blue",keywords
"""


def make_empty_folder(folder: PathLike) -> Path:
    """Create an empty folder for a task. Raises UsageError if it is in use, or its name cannot be a task's id."""
    path = Path(folder)
    if not re.match(ID_PATTERN, path.name):
        raise UsageError(f"{path.name!r} cannot be a task's id. Use letters, digits, hyphens and underscores.")
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise UsageError(f"{path} already exists. Choose another name.")
    path.mkdir(parents=True, exist_ok=True)
    return path


def new_task(folder: PathLike, title: str | None = None) -> Path:
    """Make a task folder to fill in."""
    path = make_empty_folder(folder)
    quoted = msgspec.json.encode(title or path.name).decode()
    files = {MANIFEST: _MANIFEST.format(title=quoted), "cases.csv": _CASES, _SCHEMA_FILE: task_schema()}
    for name, text in files.items():
        (path / name).write_text(text, encoding="utf-8")
    return path


def task_schema() -> str:
    """Return the JSON Schema of `task.toml`."""
    return msgspec.json.format(msgspec.json.encode(msgspec.json.schema(Manifest)).decode()) + "\n"
