"""Find the code in a reply, in any language."""

import re
from collections.abc import Collection
from itertools import islice
from textwrap import dedent
from typing import NamedTuple

PYTHON = ("python", "py", "python3", "py3")
TYPESCRIPT = ("typescript", "ts", "tsx", "javascript", "js", "jsx")

_UNSPECIFIC = ("text", "plaintext", "code")
_MAX_BLOCKS = 50
_MAX_FENCES = 2000
_FENCE = re.compile(
    r"^(?:(?P<indent>[ \t]*+)|[^`\n]*+(?=```\w+[ \t]*$))(?P<fence>`{3,}+|~{3,}+)(?P<info>[^`\n]*+)$", re.M
)
_DEFINITION = re.compile(
    r"^(?:(?:export|default|declare|abstract|async) )*+"
    r"(?:(?:def|class|function\*?|const|let|var|interface|type|enum|fn|func) +(\w+)|(\w++)(?:: [^=\n]++| *+)=(?!=))",
    re.M,
)
_STUB = re.compile(r"\s*(?:def|function) [^\n]*\s+(?:\.\.\.|pass)\s*")
# Other ways in which models mark code, and fences that share their line with it or with prose.
_TAG = re.compile(r"^(?:\[/?PYTHON\]|</?code>)[ \t]*$", re.M)
_CROWDED_FENCE = re.compile(r"^(```(?:python|typescript|javascript)) (?=\w+ \w)|^(```) (?=[A-Z]\w* \w)", re.M)
_INLINE = re.compile(r"`([^`\n]{1,2000})`")
_IMPORT = re.compile(r"^(?:import\b|from \S+ import\b)[^\n]*", re.M)


class CodeBlock(NamedTuple):
    language: str  # in lower case; empty where the fence names none
    code: str


def blocks(reply: str) -> list[CodeBlock]:
    """Return the reply's fenced code blocks. A block that is never closed runs to the end."""
    if "```" not in reply and "~~~" not in reply:
        return []
    found, opening = [], None
    reply = _CROWDED_FENCE.sub(r"\1\2\n", reply.replace("\r\n", "\n"))
    for fence in islice(_FENCE.finditer(reply), _MAX_FENCES):
        if opening is None:
            opening = fence
        elif fence["fence"].startswith(opening["fence"]) and not fence["info"].strip():
            found.append(_make_block(opening, reply[opening.end() + 1 : fence.start()]))
            opening = None
    if opening:
        found.append(_make_block(opening, reply[opening.end() + 1 :].rstrip().removesuffix(opening["fence"])))
    return [block for block in found if block.code.strip()]


def _make_block(opening: re.Match[str], code: str) -> CodeBlock:
    language = re.match(r"[\w+#]*", opening["info"].strip(" {.").lower())
    if indent := opening["indent"]:  # the block is inside a list item
        code = "".join(line.removeprefix(indent) for line in code.splitlines(keepends=True))
    return CodeBlock(language[0] if language else "", code)


def _blocks_in_language(reply: str, languages: Collection[str]) -> list[str]:
    """Return the code of the blocks in one of `languages` or in none. A reply with no fence is all code."""
    if not (fenced := blocks(reply) or blocks(_TAG.sub("```", reply))):
        return [code] if (code := _FENCE.sub("", reply) if "```" in reply else reply).strip() else []
    return [block.code for block in fenced if block.language in (*languages, "")][-_MAX_BLOCKS:]


def defined_names(code: str) -> set[str]:
    """Return the names that the code defines at its top level."""
    return {keyworded or assigned for keyworded, assigned in _DEFINITION.findall(code)}


def extract_code(reply: str, languages: Collection[str], names: Collection[str] = ()) -> str:
    """Return the code in a reply that defines `names`, without usage examples. Empty if the reply has no code."""
    code = _assemble(_blocks_in_language(reply, languages), names)
    if names and defined_names(dedent(code)).isdisjoint(names):  # the code may be mislabelled, or inline
        others = [block.code for block in blocks(reply) if block.language in _UNSPECIFIC] or _INLINE.findall(reply)
        return _assemble([text for text in others[-_MAX_BLOCKS:] if defined_names(text) & {*names}], names) or code
    return code


def _assemble(pieces: list[str], names: Collection[str]) -> str:
    """Join the last piece that defines the most of `names` (or else the longest) with the pieces that it needs."""
    if not pieces:
        return ""
    defined = [defined_names(piece) for piece in pieces]
    hits = [len(own.intersection(names)) for own in defined]
    real = [len(piece) > 500 or not _STUB.fullmatch(piece) for piece in pieces]
    main = max(range(len(pieces)), key=lambda i: (hits[i], real[i], i if hits[i] else len(pieces[i])))
    chosen, have = {main}, set(defined[main])
    wanted = {*names, *re.findall(r"\w+", pieces[main])}
    # The latest version of a helper wins, and a helper may need another.
    while helpers := [i for i, own in enumerate(defined) if _is_helper(pieces[i], own, wanted, have)]:
        chosen.add(helper := helpers[-1])
        have |= defined[helper]
        wanted.update(re.findall(r"\w+", pieces[helper]))
    only_imports = [i for i in range(main) if not _IMPORT.sub("", pieces[i]).strip()]
    chosen.update(i for i in only_imports if pieces[i].strip() not in pieces[main])
    return "\n".join(pieces[index] for index in sorted(chosen))


def _is_helper(piece: str, defined: set[str], wanted: set[str], have: set[str]) -> bool:
    """Return whether the piece defines a wanted name, and is not a usage example that calls the chosen code."""
    if defined & have or not defined & wanted:
        return False
    top_level = "\n".join(line for line in piece.splitlines() if not line[:1].isspace())
    return have.isdisjoint(re.findall(r"\b(\w++)\(", top_level))
