"""Escape text from models and users, so that no terminal, spreadsheet or Markdown viewer acts on it."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$@#!]|:(?=//)|(?<=www)\.")
_NUMBER = re.compile(r"-\d+(?:\.\d+)?")


def for_terminal(text: str) -> str:
    """Escape control characters, so that a terminal shows them instead of obeying them."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def quoted(text: str) -> str:
    """Put text in quotes, on one line, for a reader: with a sign for each line break, and no backslash doubled."""
    mark = '"' if "'" in text and '"' not in text else "'"
    line = for_terminal(text).replace("\n", " ↵ ").replace("\t", " ")
    return mark + line.encode(errors="replace").decode() + mark


def for_spreadsheet(text: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def for_markdown(text: str) -> str:
    """Return the text as one line in which nothing is read as markup, a link or HTML."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(for_terminal(text).split()))


def markdown_code(text: str, *, inline: bool = False) -> str:
    """Wrap text as Markdown code, in a fence longer than any run of backticks in it."""
    fence = "`" * max(1 if inline else 3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return (" " if inline else "\n").join([fence, for_terminal(text), fence])


def percent(value: float) -> str:
    return f"{100 * value:.1f}%"
