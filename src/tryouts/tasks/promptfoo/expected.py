"""Read assertions: as a configuration lists them, and as cells of an `__expected` column such as `icontains:oslo`."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from ...checks.promptfoo.assertion import LANGUAGES, RUBRICS, SET, Assertion
from ...checks.promptfoo.matching import MATCHERS
from ...records import Json
from ...util.text import convert

if TYPE_CHECKING:
    from .files import Files
    from .templates import Templates

_ALIASES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
# The kinds that we lack. Any other word before a colon is part of a plain value.
_OTHERS = (
    r"ruby|webhook|similar|cost|classifier|moderation|bleu|gleu|meteor|g-eval|pi|perplexity(?:-score)?|guardrails"
    r"|(?:answer|conversation)-relevance|(?:agent|search)-rubric|context-(?:faithfulness|recall|relevance)|rouge-[lns]"
    r"|(?:is|contains)-(?:html|sql|xml)|is-refusal|is-valid-[a-z-]+|tool-call-f1|skill-used|trajectory|trace-[a-z-]+"
)
_KINDS = "|".join((*MATCHERS, *RUBRICS, *LANGUAGES, *_ALIASES, _OTHERS))
_CELL = re.compile(rf"(not-)?({_KINDS})(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_CELL_THRESHOLD = 0.75  # of a distance or a latency


def parse_cell(cell: str) -> Json:
    """Return the assertion that a cell spells, as a configuration would list it."""
    if script := re.fullmatch(r"file://.+\.(?:(py)|[cm]?[jt]s)(?::[\w.]+)?", cell := cell.strip()):
        return {"type": "python" if script[1] else "javascript", "value": cell}
    if not (found := _CELL.fullmatch(cell)) or (found[2] in _ALIASES and found[4] is None):
        return {"type": "equals", "value": cell}
    negated, kind, threshold, value = found.groups()
    threshold = float(threshold) if threshold else _CELL_THRESHOLD if kind in ("levenshtein", "latency") else None
    return {
        "type": (negated or "") + _ALIASES.get(kind, kind),
        "value": value and value.strip(),
        "threshold": threshold,
    }


def read_assertions(cells: Sequence[str]) -> Json:
    """Return the fields of a table's row that must pass all of these assertions. Raises ValueError."""
    assertions = [_plain(parse_cell(cell)) for cell in cells]
    for each in assertions:
        if each.type in LANGUAGES or re.search(r"^file://|\{[{%]", each.value or ""):
            raise ValueError(f"the assertion {each!s:.80} needs its configuration; give that to --tasks")
    check = {"kind": "promptfoo", "assertions": msgspec.to_builtins(assertions)}
    return {"expected": "; ".join(map(str, assertions)), "check": check}


def read_assertion(given: Any, variables: Json, files: "Files", templates: "Templates") -> Assertion:
    """Return an assertion of a configuration for the test with these variables. Raises ValueError."""
    assertion, value = _plain(given), given.get("value")
    changes: Json = {"metric": templates.fill(assertion.metric, variables)}
    if transform := given.get("transform"):
        changes["transform"] = files.script(str(transform), "get_transform")

    def fill(item: Any) -> Any:
        is_template = isinstance(item, str) and not item.startswith("file://")
        return templates.fill(item, variables) if is_template else files.value(item)

    if assertion.type == SET:
        parts = convert(given.get("assert"), list[Json])
        changes["parts"] = tuple(read_assertion(part, variables, files, templates) for part in parts)
    elif assertion.type in LANGUAGES and isinstance(value, str):
        code = templates.fill(value, variables)
        code = code.rstrip() if assertion.type == "javascript" else code
        changes |= {"value": None, "script": files.script(code, "get_assert", assertion.type)}
    else:
        changes["value"] = [*map(fill, value)] if isinstance(value, list) else fill(value)
    return msgspec.structs.replace(assertion, **changes)


def kind_of(given: Json) -> str:
    return str(given.get("type")).removeprefix("not-")


def _plain(given: Any) -> Assertion:
    """Return an assertion with what needs neither files nor variables."""
    if not (isinstance(given, dict) and isinstance(kind := given.get("type"), str)):
        raise ValueError("an assertion has no type")
    fields = {key: given[key] for key in ("value", "threshold", "weight", "metric", "config") if key in given}
    return convert(fields | {"type": kind_of(given), "negated": kind.startswith("not-")}, Assertion)
