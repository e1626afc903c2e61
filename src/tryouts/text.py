"""Read the text that users write, however it was saved."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from .errors import UsageError

T = TypeVar("T")

MAX_FILE_BYTES = 512 << 20


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB. Split it into smaller files.")
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_text(path: Path) -> str:
    import chardet

    data = read_bytes(path)
    detected = chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=True)
    try:
        text = data.decode(detected["encoding"] or "utf-8")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not a text file. Save it as UTF-8 text.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path, shape: type[T]) -> T:
    try:
        return msgspec.convert(tomllib.loads(read_text(path)), shape, strict=False)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        raise UsageError(f"{path}: {error}. Correct the file and run again.") from None


def key_values(pairs: Iterable[str]) -> dict[str, Any]:
    """Read KEY=VALUE pairs. A value is JSON where it parses as that, and text otherwise."""
    values = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not key or not equals:
            raise UsageError(f"{pair!r} is not of the form KEY=VALUE. Write it like top_k=20.")
        try:
            values[key] = msgspec.json.decode(text)
        except msgspec.DecodeError:
            values[key] = text
    return values


def parse_seconds(text: str) -> float:
    """Such as 8h, 1h30m or 90s."""
    units = {"d": 86400, "h": 3600, "m": 60, "s": 1}
    part = r"(\d+(?:\.\d+)?) ?(d|h|m|s)(?:ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)? ?"
    if not re.fullmatch(f"(?:{part})+", text.lower()):
        raise ValueError(f"{text!r} is not a length of time. Write it like 8h, 1h30m or 90s.")
    return sum(float(number) * units[unit] for number, unit in re.findall(part, text.lower()))


def parse_bytes(text: str) -> int:
    """Such as 16GB, 7.5 GiB or 500M."""
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt])(i)?b?", text.lower())):
        raise ValueError(f"{text!r} is not a size. Write it like 16GB or 500MB.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** (1 + "kmgt".index(match[2])))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
