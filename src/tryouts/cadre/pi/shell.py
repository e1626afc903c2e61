"""Find the paths in a shell command.

It reads tokens and builds no syntax tree, so that a malformed or PowerShell command still shows all its paths.
"""

import glob
import os
import re
import shlex
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

_TOKEN = re.compile(
    r"""\#[^\n]*|(?P<end>[;|()`\n]|&(?!>))|(?P<redirect>[\d&]?>[>|&]?|<+)"""
    r"""|(?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*+"|\\.|[^\s;&|()<>`])++)""",
    re.DOTALL,
)
_HERE_DOCUMENT = re.compile(
    r"""^(?P<line>[^\n]*?(?<!<)<<-? *["'\\]?(?P<mark>\w+)[^\n]*)\n(?P<body>.*?)^\t*(?P=mark)$""", re.DOTALL | re.M
)
_INTERPRETER = re.compile(r"(?<![\w.])(?:(?:ba|z)?sh|python[\d.]*|node|perl|ruby)\b")
_SHELL = re.compile(r"(?:\S*/)?(?:ba|z)?sh -\w*c")
_INNER_PATH = re.compile(
    r"""(?:^-[a-zA-Z]|file://|(?<![\w./~$}*:)\]-]))((?:/|~/|\.\./|\$\{?\w+\}?/)[^\s'"`;|&()<>,:]*)"""
)
_DEVICE = re.compile(r"/dev/(?:null|zero|u?random|tty|std(?:in|out|err)|fd/\d+)")
_KEYWORDS = {"if", "then", "else", "elif", "while", "until", "do", "!", "{", "time", "sudo", "command", "env"}
_TAKES_SLASH = {"echo", "printf", "tr", "cut", "awk", "sort", "expr"}  # to these, "/" is a character and not the root
_CREATES_PATHS = {"mkdir", "touch", "cp", "mv", "ln", "tee"}
_MAX_MATCHES, _MAX_PATTERN_CHARS = 1000, 256


class Mention(NamedTuple):
    text: str  # the path as the tool call spells it
    path: Path
    is_written: bool = False


def paths_in(command: str, folder: Path) -> Iterator[Mention]:
    """Yield each path that the command names. Relative paths take account of any `cd` before them."""
    command = _HERE_DOCUMENT.sub(_inline_here_document, command)
    folders, previous, words, redirect = [folder], folder, list[str](), ""
    for token in _TOKEN.finditer(re.sub(r"\$\(pwd\)|`pwd`", "$PWD", command.replace("\\\n", "")) + "\n"):
        here = folders[-1]
        if token["word"] and redirect:
            if ">" in redirect and not _DEVICE.fullmatch(target := _unquote(token["word"])):
                yield Mention(target, here / _expand_variables(target, here), is_written=True)
            else:
                yield from _paths_in_word("", _unquote(token["word"]), here)
        elif token["word"] and (words or token["word"] not in _KEYWORDS):
            words.append(word := _unquote(token["word"]))
            is_script = _SHELL.fullmatch(" ".join(words[-3:-1]))
            yield from paths_in(word, here) if is_script else _paths_in_word(words[0], word, here)
        elif token["end"]:
            if words[:1] in (["cd"], ["pushd"], ["popd"]):
                default = "-" if words[0] == "popd" else "~"
                target = next((word for word in words[1:] if not re.match("-.", word)), default)
                folders[-1], previous = previous if target == "-" else here / _expand_variables(target, here), here
                yield Mention(target, folders[-1])
            if token["end"] == "(":
                folders.append(folders[-1])
            elif token["end"] == ")" and folders[1:]:
                folders.pop()
            words = []
        redirect = token["redirect"] or ""


def _inline_here_document(found: re.Match[str]) -> str:
    """Drop a here-document's body, which is only data, or make it an argument if an interpreter will run it."""
    return found["line"] + (f" {shlex.quote(found['body'])}" if _INTERPRETER.search(found["line"]) else "")


def _paths_in_word(program: str, word: str, folder: Path) -> Iterator[Mention]:
    """Yield the word as a path, and any paths inside it, as in `--out=../x` or an inline script."""
    inner = [text for text in _INNER_PATH.findall(word) if text.strip("/")]
    for text in dict.fromkeys([word, *re.findall(r"^[\w-]+=(\S+)$", word), *inner]):
        if _DEVICE.fullmatch(text) or text == "//" or (text == "/" and program in _TAKES_SLASH):
            continue
        for path in _expand_wildcards(_expand_variables(text, folder), folder):
            # A pattern such as /api/ or /^x/d only looks like a path.
            if program in _CREATES_PATHS or os.path.lexists(Path(*path.parts[:2])):
                yield Mention(text, _skip_program_link(path, folder))


def _expand_wildcards(pattern: str, folder: Path) -> list[Path]:
    """Return the paths that a wildcard pattern matches. The part after its last wildcard need not exist."""
    if len(pattern) > _MAX_PATTERN_CHARS or not (wild := re.fullmatch(r"(.*[*?[][^/]*)/*(.*)", pattern)):
        return [folder / pattern]
    found = islice(glob.iglob(wild[1], root_dir=folder), _MAX_MATCHES)  # noqa: PTH207 (it may be absolute)
    return [folder / match / wild[2] for match in found] or [folder / pattern]


def _skip_program_link(path: Path, folder: Path) -> Path:
    """Return the `bin` folder in place of a linked program in it, as a virtual environment's links lead outside."""
    is_program = path.parent.name in ("bin", ".bin") and os.path.islink(path) and os.access(path, os.X_OK)  # noqa: PTH114 (it never raises)
    return path.parent if is_program and path.is_file() and path.is_relative_to(folder) else path


def _expand_variables(text: str, folder: Path) -> str:
    """Expand `~`, and the variables that hold one absolute path."""

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        known = str(folder) if name == "PWD" else os.environ.get(name, "")
        return known if Path(known).is_absolute() and os.pathsep not in known else found[0]

    text = os.path.expanduser(re.sub(r"\$(?:env:)?(\w+)|\$\{(\w+)\}", value, text))  # noqa: PTH111 (it never raises)
    return re.sub(r"^/([a-zA-Z])(?:/|$)", r"\1:/", text) if sys.platform == "win32" else text


def _unquote(word: str) -> str:
    try:
        return "".join(shlex.split(word))
    except ValueError:
        return word.strip("\"'")
