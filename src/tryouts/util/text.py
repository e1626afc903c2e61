"""Read the text that users write, however it was saved."""

import datetime
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from io import BufferedIOBase, BytesIO
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ..errors import UsageError, unknown

T = TypeVar("T")
PathLike = str | os.PathLike[str]
Names = PathLike | Sequence[PathLike]  # where the API takes several, one will do

MAX_FILE_BYTES = 512 << 20


def user_path(path: PathLike) -> Path:
    """Return a path with ~ expanded. As in a shell, ~NAME stays if there is no such user, where pathlib would raise."""
    with suppress(ValueError):  # a name with a null character
        path = os.path.expanduser(path)  # noqa: PTH111
    return Path(path)


def read_bytes(path: Path) -> bytes:
    if "\0" in str(path):
        raise UsageError(f"Cannot read {str(path)!r}: no file's name holds a null character. Check the path.")
    try:
        with path.open("rb") as file:
            return read_within_limit(file, path, path.stat().st_size)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_within_limit(file: BufferedIOBase, path: Path, known_bytes: int = 0) -> bytes:
    """Read to the end, or raise UsageError past MAX_FILE_BYTES. A pipe or gzip file has no size to check first."""
    data = BytesIO()
    while max(known_bytes, data.tell()) <= MAX_FILE_BYTES:
        if not data.write(file.read(1 << 20)):
            return data.getvalue()
    raise UsageError(f"{path} holds more than {MAX_FILE_BYTES >> 20} MB. Split it into smaller files.")


def decode(data: bytes) -> str:
    """Turn a user's bytes into text, whatever their encoding. Raises ValueError for binary data."""
    import chardet  # takes 0.1 s to start, so callers read this package's own files as UTF-8

    encoding = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        prefer_superset=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=("koi8-r", "koi8-u"),  # or the × of Windows-1252 is read as a Cyrillic letter
    )["encoding"]
    if not encoding:
        raise ValueError("it is not a text file")
    return data.decode(encoding)


def read_text(path: Path) -> str:
    """Read a user's text file, with its line endings as \\n."""
    return to_text(read_bytes(path), path)


def to_text(data: bytes, path: Path) -> str:
    try:
        return decode(data).replace("\r\n", "\n").replace("\r", "\n")
    except ValueError as error:
        raise UsageError(f"{path} cannot be read: {error}. Save it as UTF-8 text.") from None


def read_toml(path: Path, shape: type[T], encoding: str | None = None) -> T:
    """Read a user's TOML file as the type `shape`. Giving its `encoding` spares the time to detect that."""
    try:
        return convert(parse_toml(read_bytes(path).decode(encoding) if encoding else read_text(path)), shape)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}. Correct the file and run again.") from None


def parse_toml(text: str) -> dict[str, Any]:
    """Parse TOML. Raises ValueError with the place of the fault and the usual remedies."""
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        rules = """text needs "straight quotes", a backslash needs 'single quotes', and each key is given once"""
        raise ValueError(f"{error}. In TOML, {rules}") from None


def convert(value: object, shape: type[T]) -> T:
    """Convert parsed TOML, JSON or cells to the type `shape`. Raises ValueError with the place of the fault."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        _reject_unknown_keys(value, msgspec.inspect.type_info(shape))
        raise ValueError(str(error)) from None


def _reject_unknown_keys(value: object, kind: Any, place: str = "") -> None:
    """Raise ValueError, listing the valid keys, if `value` holds a key that its struct does not allow."""
    if isinstance(value, dict) and isinstance(kind, msgspec.inspect.StructType):
        fields = {field.encode_name: field.type for field in kind.fields}
        for key, item in value.items():
            if key not in fields and kind.forbid_unknown_fields:
                fault = str(unknown("key", key, fields)).removesuffix(".")
                raise ValueError(f"in {place[1:]}: {fault}" if place else fault)
            _reject_unknown_keys(item, fields.get(key), f"{place}.{key}")
    elif isinstance(value, dict) and hasattr(kind, "value_type"):
        for key, item in value.items():
            _reject_unknown_keys(item, kind.value_type, f"{place}.{key}")
    elif isinstance(value, list) and hasattr(kind, "item_type"):
        for number, item in enumerate(value, 1):
            _reject_unknown_keys(item, kind.item_type, f"{place} (number {number})")
    elif isinstance(kind, msgspec.inspect.UnionType | msgspec.inspect.Metadata):
        for member in getattr(kind, "types", None) or [kind.type]:  # type: ignore[union-attr]
            _reject_unknown_keys(value, member, place)


def listed(names: Names) -> list[str]:
    return [os.fspath(names)] if isinstance(names, str | os.PathLike) else [os.fspath(name) for name in names]


def split_parameters(task: str) -> tuple[str, str]:
    """Split NAME:key=value,... into the name and the parameters. A path may hold colons, and so may a value."""
    found = None if os.path.lexists(task) else re.fullmatch(r"(.+?):(\w+=.*)", task, re.DOTALL)
    return (found[1], found[2]) if found else (task, "")


def with_parameters(task: str, parameters: Mapping[str, str]) -> str:
    """Return a task's name with more parameters, which win over those that it has."""
    pairs = ",".join(f"{key}={value}" for key, value in parameters.items())
    return f"{task}{',' if split_parameters(task)[1] else ':'}{pairs}" if pairs else task


def split_command(text: str) -> list[str]:
    """Split a command as a shell does, keeping backslashes on Windows. Raises ValueError for an open quote."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if sys.platform == "win32" else "\\"
    return list(lexer)


def join_command(words: Sequence[str]) -> str:
    """Return a command as it is typed into this system's shell."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def json_or_text(text: str) -> Any:
    """Return the JSON value that `text` spells, or else the text itself."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text


def key_values(pairs: Iterable[str]) -> dict[str, Any]:
    """Parse KEY=VALUE pairs. A value is JSON where it parses as that, and text otherwise."""
    values = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not key or not equals:
            raise UsageError(f"{pair!r} is not of the form KEY=VALUE. Write it like top_k=20.")
        values[key] = json_or_text(text)
    return values


def is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def as_text(value: object) -> str:
    """Return text, a date or a time as it is written, and any other value as JSON."""
    return str(value) if isinstance(value, str | datetime.date | datetime.time) else msgspec.json.encode(value).decode()


def without_middle(text: str, limit: int) -> str:
    """Shorten text to about `limit` characters by leaving out its middle."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} [… {len(text) - limit:,} characters …] {text[-limit // 2 :]}"
