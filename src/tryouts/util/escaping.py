"""Keep what models and users wrote as text, wherever it is shown."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$@#!]|:(?=//)|(?<=www)\.")
_NUMBER = re.compile(r"-\d+(?:\.\d+)?")


def for_terminal(text: str) -> str:
    """Escape sequences are shown instead of obeyed."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def for_spreadsheet(text: str) -> str:
    """A leading apostrophe stops a cell from being run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def for_markdown(text: str) -> str:
    """One line in which nothing is read as markup, a link or HTML."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(for_terminal(text).split()))


def markdown_code(text: str, *, inline: bool = False) -> str:
    """Between more backticks than the text holds in a row."""
    fence = "`" * max(1 if inline else 3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return (" " if inline else "\n").join([fence, for_terminal(text), fence])


def percent(value: float) -> str:
    return f"{100 * value:.1f}%"
