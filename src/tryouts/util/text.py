"""Read the text that users write, however it was saved."""

import datetime
import json
import re
import shlex
import sys
import tomllib
from collections.abc import Iterable
from io import BufferedIOBase, BytesIO
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ..errors import UsageError, unknown

T = TypeVar("T")

MAX_FILE_BYTES = 512 << 20
_MOST_KEY_PARTS = 100
_TYPE_NAMES = {"str": "text", "int": "a whole number", "float": "a number", "bool": "true or false"}
_TYPE_NAMES |= {"array": "a list", "object": "a table"}
_TOML_HINTS = {
    "Invalid hex value|Unescaped": "; put a path or a pattern with backslashes in 'single quotes'",
    "Invalid value": '; text needs straight quotes, as in name = "text", and true and false are in lower case',
    "Cannot overwrite|Cannot declare": "; that key or table is given twice",
}


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return read_within_limit(file, path, path.stat().st_size)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_within_limit(file: BufferedIOBase, path: Path, known_bytes: int = 0) -> bytes:
    """In pieces, since a pipe or a compressed file does not tell its size."""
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
    try:
        return decode(read_bytes(path)).replace("\r\n", "\n").replace("\r", "\n")
    except ValueError:
        raise UsageError(f"{path} is not a text file. Save it as UTF-8 text.") from None


def read_toml(path: Path, shape: type[T]) -> T:
    try:
        return convert(parse_toml(read_text(path)), shape)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}. Correct the file and run again.".replace("?.", "?")) from None


def parse_toml(text: str) -> dict[str, Any]:
    # The reader's time and memory grow with the square of a key's length.
    part = r"""[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\."""
    if re.search(rf"(?m)(?:^\[*+|[{{,])(?:{part}){{{_MOST_KEY_PARTS}}}", text):
        raise ValueError(f"a key has more than {_MOST_KEY_PARTS} parts")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        hint = next((hint for fault, hint in _TOML_HINTS.items() if re.match(fault, str(error))), "")
        raise ValueError(f"{error}{hint}") from None


def convert(value: object, shape: type[T]) -> T:
    """What a user wrote, as a record. Raises ValueError in plain words."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        fault, _, path = str(error).partition(" - at `$")
    path = path.removesuffix("`")
    where = re.sub(r"\[(\d+)\]", lambda index: f" (number {int(index[1]) + 1})", path.replace("[...]", "")).lstrip(".")
    if key := re.fullmatch(r"Object contains unknown field `(.*)`", fault, re.DOTALL):
        keys = _keys(msgspec.inspect.type_info(shape), re.findall(r"\.(\w+)", path))
        fault = str(unknown("key", key[1], keys)).removesuffix(".")
    else:
        fault = re.sub(r"`([\w |]+)`", _in_plain_words, fault).replace(", got", ", but found")
        fault = fault.replace("Object missing required field", "Missing the key").replace("enum value", "value")
    fault = fault[0].lower() + fault[1:]
    raise ValueError(f"in {where}, {fault}" if where else fault)


def _in_plain_words(types: re.Match[str]) -> str:
    return (
        " or ".join(_TYPE_NAMES.get(name, repr(name)) for name in types[1].split(" | ") if name != "null") or "nothing"
    )


def _keys(kind: Any, path: list[str]) -> list[str]:
    """Those of the record that lies at `path`, through any lists, tables and unions on the way."""
    if isinstance(kind, msgspec.inspect.StructType):
        fields = {field.encode_name: field.type for field in kind.fields}
        return _keys(fields.get(path[0]), path[1:]) if path else list(fields)
    inner = [getattr(kind, name) for name in ("type", "item_type", "value_type") if hasattr(kind, name)]
    return [key for each in getattr(kind, "types", inner) for key in _keys(each, path)]


def split_command(text: str) -> list[str]:
    """As a shell would, but on Windows a backslash is part of a path. Raises ValueError for an open quote."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if sys.platform == "win32" else "\\"
    return list(lexer)


def key_values(pairs: Iterable[str]) -> dict[str, Any]:
    """Read KEY=VALUE pairs. A value is JSON where it parses as that, and text otherwise."""
    values = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not key or not equals:
            raise UsageError(f"{pair!r} is not of the form KEY=VALUE. Write it like top_k=20.")
        try:
            values[key] = msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError):
            values[key] = text
    return values


def is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def as_text(value: object) -> str:
    """The reverse of how `key_values` reads one."""
    return str(value) if isinstance(value, str | datetime.date | datetime.time) else msgspec.json.encode(value).decode()


def without_middle(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return f"{text[: most // 2]} [… {len(text) - most:,} characters …] {text[-most // 2 :]}"
