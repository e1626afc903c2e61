"""Read the `__expected` columns of promptfoo's tables, whose cells are assertions such as `icontains:oslo`."""

import re
from collections.abc import Sequence

from ...records import Json

_ASSERTION = re.compile(r"(not-)?([a-z][a-z0-9-]*)(?:\([\d.]+\))?(?::(.*))?", re.DOTALL)
_CONTAINS = re.compile(r"(i?)contains(?:-(all|any))?")
_RUBRICS = ("llm-rubric", "grade")
# The kinds that no check of ours can stand for. Any other word before a colon is part of a plain value.
_OTHERS = re.compile(
    r"javascript|fn|eval|python|ruby|file|webhook|similar|levenshtein|latency|cost|classifier|moderation|factuality"
    r"|bleu|gleu|meteor|g-eval|pi|perplexity(?:-score)?|answer-relevance|select-best|max-score|finish-reason|guardrails"
    r"|word-count|(?:rouge|model-graded|context|is|contains|trace|tool-call|conversation)-[a-z0-9-]+"
)
_ANY_JSON = {"type": ["object", "array", "string", "number", "boolean", "null"]}


def read_assertions(cells: Sequence[str]) -> Json:
    """Return the fields of a row that must pass all of these assertions. Raises ValueError for one that we lack."""
    parts = [_read_assertion(cell) for cell in cells]
    if len(parts) == 1:
        return parts[0]
    if all("rubric" in part for part in parts):
        return {"rubric": "\n".join(part["rubric"] for part in parts)}
    if any("rubric" in part for part in parts):
        raise ValueError("llm-rubric is beside another assertion, but a row has a judge or checks; keep one kind")
    checks = [part.get("check", {"kind": "exact"}) | {"expected": part.get("expected")} for part in parts]
    return {"check": {"kind": "composite", "partial": False, "parts": checks}}


def _read_assertion(cell: str) -> Json:
    negated, kind, value = found.groups() if (found := _ASSERTION.fullmatch(cell.strip())) else (None, "", None)
    value = (value or "").strip()
    if value and (patterns := _patterns(kind, value, bool(negated))):
        return {"check": {"kind": "regex", "forbidden" if negated else "required": patterns}}
    if value and kind == "equals":
        return {"expected": value, "check": {"kind": "exact", "case_sensitive": True}}
    if value and kind in _RUBRICS and not negated:
        return {"rubric": value}
    if kind in ("is-json", "contains-json") and not negated:
        schema = {"expected": value or _ANY_JSON}
        return schema | {"check": {"kind": "json-schema", "strict": kind == "is-json"}}
    if (_OTHERS.fullmatch(kind) and (value or "-" in kind)) or (negated and kind in _RUBRICS):
        raise ValueError(f"tryouts has no check for promptfoo's assertion {negated or ''}{kind}")
    return {"expected": cell}


def _patterns(kind: str, value: str, is_negated: bool) -> list[str]:
    """Return the patterns that an assertion about the reply's text looks for, or [] for another kind."""
    if contains := _CONTAINS.fullmatch(kind):
        flags, items = "(?i)" if contains[1] else "", value.split(",") if contains[2] else [value]
        words = [re.escape(item.strip()) for item in items if item.strip()]
        if contains[2] != "all":
            return [flags + "|".join(words)]
        every = r"(?s)\A" + "".join(f"(?=.*{word})" for word in words)
        return [flags + pattern for pattern in ([every] if is_negated else words)]
    if kind == "equals" and is_negated:
        return [rf"\A{re.escape(value)}\Z"]
    return {"regex": [value], "starts-with": [rf"\A{re.escape(value)}"]}.get(kind, [])
