"""Text and regular expressions as JavaScript understands them."""

import json
import re
from decimal import Decimal
from typing import Any

SPACES = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_CLASSES = {
    "d": "0-9",
    "D": r"\x00-/:-\uffff",
    "w": "0-9A-Z_a-z",
    "W": r"\x00-/:-@\[-\^`{-\uffff",
    "s": SPACES,
    "S": r"\x00-\x08\x0e-\x1f!-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e\u2060-\u2fff"
    r"\u3001-\ufefe\uff00-\uffff",
}
_ESCAPE = r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|c[a-zA-Z]|0[0-7]{0,2}|.)"
_TOKEN = re.compile(
    r"(?P<set>\[(?:\\.|[^\]\\])*+\])|\\k<(?P<name>\w+)>|\\(?P<number>[1-9][0-9]*)"
    rf"|(?P<repeat>(?:[*+?]|\{{[0-9]+(?:,[0-9]*)?\}})\??)|(?P<group>\((?:\?(?:[:=!]|<[=!]|<\w+>))?)|{_ESCAPE}|.",
    re.DOTALL,
)
_MEMBER = re.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", re.DOTALL)
_SYNTAX = {".": r"[^\n\r\u2028\u2029]", "^": r"\A", "$": r"\Z", "|": "|", ")": ")", r"\b": r"\b", r"\B": r"(?!\b)"}


def as_string(value: Any) -> str:
    """Return what `String(value)` gives for a JSON value."""
    if isinstance(value, list):
        return ",".join("" if item is None else as_string(item) for item in value)
    if isinstance(value, dict):
        return "[object Object]"
    if isinstance(value, float) and (not value or 1e-6 <= abs(value) < 1e21):
        return format(Decimal(repr(value + 0.0)).normalize(), "f")
    return json.dumps(value) if value is None or isinstance(value, bool | float) else str(value)


def stringify(value: Any, indent: int | None = None) -> str:
    """Return what `JSON.stringify(value, null, indent)` gives."""
    plain = json.loads(json.dumps(value), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)
    return json.dumps(plain, ensure_ascii=False, indent=indent or None, separators=(",", ": " if indent else ":"))


def parse(text: str) -> Any:
    """Return what `JSON.parse(text)` gives. Raises ValueError."""
    try:
        return json.loads(text, parse_constant=int)  # which refuses NaN and Infinity
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def code_units(text: str) -> str:
    """Return the text with one character for each of its UTF-16 units, which is how JavaScript counts."""
    return re.sub(
        "[\U00010000-\U0010ffff]", lambda c: chr(0xD7C0 + (ord(c[0]) >> 10)) + chr(0xDC00 + ord(c[0]) % 1024), text
    )


def python_pattern(pattern: str) -> str:
    """Translate `new RegExp(pattern)` for the package regex, to search `code_units` with. Raises ValueError."""
    parts, may_repeat = ["(?a)"], False
    for token in _TOKEN.finditer(code_units(pattern)):
        text = token[0]
        if (token["repeat"] and not may_repeat) or text in ("[", "\\"):
            raise ValueError(f"JavaScript allows no {text} at position {token.start() + 1}")
        may_repeat = not (token["repeat"] or token["group"] or text in ("^", "$", "|", r"\b", r"\B"))
        if token["set"]:
            parts.append(_set(text[1:-1]))
        elif group := token["name"] or token["number"]:
            parts.append(rf"(?({group})\g<{group}>)")  # a group that took no part matches nothing
        else:
            parts.append(token["repeat"] or token["group"] or _SYNTAX.get(text) or f"[{_member(text)}]")
    return "".join(parts)


def _set(inside: str) -> str:
    members = ""
    for first, last in _MEMBER.findall(inside.removeprefix("^")):
        between = r"\-" if first[1:] in _CLASSES or last[1:] in _CLASSES else "-"
        members += _member(first) + (between + _member(last) if last else "")
    if not members:
        return "(?s:.)" if inside else "(?:(?!))"
    return f"[{'^' * inside.startswith('^')}{members}]"


def _member(text: str) -> str:
    """Return a character or an escape as it is written inside a set. An unknown escape is its own letter."""
    if (escaped := text[1:]) in _CLASSES:
        return _CLASSES[escaped]
    if escaped[1:] and escaped[0] == "c":
        return rf"\x{ord(escaped[1]) % 32:02x}"
    return text if escaped[1:] or escaped in [*"01234567bfnrtv"] else rf"\u{ord(text[-1]):04x}"
