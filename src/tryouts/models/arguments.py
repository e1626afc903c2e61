"""Turn a running server's arguments into those of its fingerprint: no keys, and nothing that is new at each start."""

# ruff: noqa: PTH110, PTH112, PTH113 (pathlib raises for words that cannot be a file's name)

import hashlib
import os
import re
import tempfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..machine.weights import file_sha256
from ..records import digest

FlagValues = Sequence[tuple[str, str]]

SECRET_FLAG = re.compile(r"(?:--|LLAMA_ARG_|LLAMA_)(?:api.key|hf.token)|-hft$", re.IGNORECASE)
# A server's address and name do not affect its replies. The weights are recorded by their hash.
_LOCATION_FLAG = re.compile(
    r"(?:--|LLAMA_ARG_)(?:port|host|alias|model|log.file|served.model.name)$|-[ma]$", re.IGNORECASE
)
_ADDRESS_FLAG = re.compile(r"^$|^-[pl]$|(?<![a-z])(?:port|listen|bind|addr|http)", re.IGNORECASE)
_PID_FLAG = re.compile(r"^$|(?<![a-z])(?:p?p?id|name|tag|label|instance|parent)(?![a-z])", re.IGNORECASE)
_SETTING_FLAG = re.compile(r"^-[bcns]$|seed|ctx|context|token|size|len|batch|max|predict|budget|base", re.IGNORECASE)
_OUTPUT_FLAG = re.compile(
    r"(?i)^(?!.*conf).*(?<![a-z])(?:log(?!it)|pid|lock|sock|out(?:put)?(?![a-z])|save|cache|scratch)"
)
_NUMBER = re.compile(r"(?<!\d)(?<!\d\.)\d{3,}(?!\.?\d)")
_MAX_CONFIG_BYTES = 1 << 20


def pair_flags_with_values(words: Iterable[str]) -> list[tuple[str, str]]:
    """Pair each flag or variable with its value. Words before the first flag get the flag ""."""
    flags: list[tuple[str, str]] = []
    for word in words:
        if re.match(r"--?[a-zA-Z]|LLAMA_A\w+=", word):
            flag, _, value = word.partition("=")
            flags.append((flag, value))
        elif flags and flags[-1][0].startswith("-"):
            flags[-1] = (flags[-1][0], f"{flags[-1][1]} {word}".strip())
        else:
            flags.append(("", word))
    return flags


def without_flags(flags: re.Pattern[str], words: Sequence[str]) -> tuple[str, ...]:
    """Return the arguments without these flags, each of which takes one value."""
    pairs = zip(["", *words], words, strict=False)
    return tuple(word for before, word in pairs if not flags.match(word) and ("=" in before or not flags.match(before)))


class Start(NamedTuple):
    """One start of a server, with the ports, process ids and files that differ at the next start.

    A number or a name that `written` spells out is the same at each start, so it stays in the fingerprint.
    """

    written: str  # the command, and the text of its script
    folder: Path
    began: float  # by the clock that dates files
    ports: Collection[str]
    pids: Collection[str]

    def lasting_arguments(self, flags: FlagValues) -> tuple[str, ...]:
        """Return each flag that can change a reply, with its value."""
        settings = [pair for pair in flags if self._is_setting(*pair, flags)]
        # A port counts as spelt out only if the script has it more often than settings that equal it by chance.
        numbers = _NUMBER.findall(self.written)
        fixed = {number for number in numbers if numbers.count(number) > sum(number == value for _, value in settings)}
        start = self._replace(ports={*self.ports} - fixed, pids={*self.pids} - fixed)
        return tuple(
            f"{flag} {start._lasting_value(flag, value, (flag, value) in settings)}".strip()
            for flag, value in flags
            if not SECRET_FLAG.match(flag) and not _LOCATION_FLAG.match(flag)
        )

    def _is_setting(self, flag: str, value: str, flags: FlagValues) -> bool:
        """Return whether a flag's whole value equals a port or a process id only by chance."""
        if value not in self.ports:
            return value in self.pids and not _PID_FLAG.search(flag)
        is_given_elsewhere = any(
            value in _NUMBER.findall(text) and (text != value or _ADDRESS_FLAG.search(other))
            for other, text in flags
            if other != "LLAMA_ARG_PORT"  # every script gets it, whether its server reads it or not
        )
        return not _ADDRESS_FLAG.search(flag) and bool(is_given_elsewhere or _SETTING_FLAG.search(flag))

    def _lasting_value(self, flag: str, value: str, is_setting: bool) -> str:
        words = [value] if os.path.exists(self.folder / value) else value.split()
        return value if is_setting else " ".join(self._lasting_word(flag, word) for word in words)

    def _lasting_word(self, flag: str, word: str) -> str:
        """Replace a file by its hash, a temporary path by what it holds, and another absolute path by its last part."""
        path, is_output = self.folder / word, bool(_OUTPUT_FLAG.search(flag))
        if os.path.isfile(path):
            return f"sha256:{self._hash(path, is_output)[:12]}"
        if "/" in word and "://" not in word and self._is_temporary(word, is_output):
            files = [] if is_output else [file for file in path.rglob("*") if file.is_file()]
            return f"temporary:{digest(sorted(self._hash(file, False) for file in files))[:12]}"
        return self._without_own_numbers(path.name if Path(word).is_absolute() else word)

    def _is_temporary(self, word: str, is_output: bool) -> bool:
        """Return whether a path that is no file has a name which was made up for this start."""
        path = self.folder / word
        if re.search(rf"(?<![\w.-]){re.escape(path.name)}(?![\w.-])", self.written):
            return False
        if os.path.isdir(path):
            return all(map(self._is_new, (path, *path.iterdir())))
        return is_output or any(map(Path(word).is_relative_to, (tempfile.gettempdir(), "/tmp")))

    def _hash(self, file: Path, is_output: bool) -> str:
        """Hash a file. If this start wrote it, a log counts as empty, and a config loses its ports and pids."""
        if not self._is_new(file) or (file.stat().st_size > _MAX_CONFIG_BYTES and not is_output):
            return file_sha256(file)
        text = "" if is_output else self._without_own_numbers(file.read_bytes().decode("latin-1"))
        return hashlib.sha256(text.encode("latin-1")).hexdigest()

    def _is_new(self, path: Path) -> bool:
        return path.lstat().st_mtime >= self.began

    def _without_own_numbers(self, text: str) -> str:
        names = dict.fromkeys(self.pids, "PID") | dict.fromkeys(self.ports, "PORT")
        return _NUMBER.sub(lambda number: names.get(number[0], number[0]), text)


def without_secrets(arguments: Sequence[str]) -> tuple[str, ...]:
    """Return a server's arguments with the values of API keys and Hub tokens hidden."""
    hidden = (word.partition("=")[0] if SECRET_FLAG.match(word) else word for word in arguments)
    before = ["", *arguments]
    return tuple(
        "[hidden]" if SECRET_FLAG.match(flag) and "=" not in flag else word
        for flag, word in zip(before, hidden, strict=False)
    )
