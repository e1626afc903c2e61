"""Find the code in a reply, in any language."""

import re
from collections.abc import Collection
from itertools import islice
from textwrap import dedent
from typing import NamedTuple

PYTHON = ("python", "py", "python3", "py3")
TYPESCRIPT = ("typescript", "ts", "tsx", "javascript", "js", "jsx")

_UNSPECIFIC = ("text", "plaintext", "code")
_MOST_BLOCKS = 50
_MOST_FENCES = 2000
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


class Block(NamedTuple):
    language: str  # in lower case; empty where the fence names none
    code: str


def blocks(reply: str) -> list[Block]:
    """The reply's fenced blocks. One that is never closed runs to the end."""
    if "```" not in reply and "~~~" not in reply:
        return []
    found, opening = [], None
    reply = _CROWDED_FENCE.sub(r"\1\2\n", reply.replace("\r\n", "\n"))
    for fence in islice(_FENCE.finditer(reply), _MOST_FENCES):
        if opening is None:
            opening = fence
        elif fence["fence"].startswith(opening["fence"]) and not fence["info"].strip():
            found.append(_block(opening, reply[opening.end() + 1 : fence.start()]))
            opening = None
    if opening:
        found.append(_block(opening, reply[opening.end() + 1 :].rstrip().removesuffix(opening["fence"])))
    return [block for block in found if block.code.strip()]


def _block(opening: re.Match[str], code: str) -> Block:
    language = re.match(r"[\w+#]*", opening["info"].strip(" {.").lower())
    if indent := opening["indent"]:  # as in a list item
        code = "".join(line.removeprefix(indent) for line in code.splitlines(keepends=True))
    return Block(language[0] if language else "", code)


def code_blocks(reply: str, languages: Collection[str]) -> list[str]:
    """The blocks that are in one of `languages` or name none. A reply with no fence is taken to be all code."""
    if not (fenced := blocks(reply) or blocks(_TAG.sub("```", reply))):
        return [code] if (code := _FENCE.sub("", reply) if "```" in reply else reply).strip() else []
    return [block.code for block in fenced if block.language in (*languages, "")][-_MOST_BLOCKS:]


def defined_names(code: str) -> set[str]:
    """What the code defines at its top level."""
    return {keyworded or assigned for keyworded, assigned in _DEFINITION.findall(code)}


def extract_code(reply: str, languages: Collection[str], names: Collection[str] = ()) -> str:
    """The reply's solution, without the blocks that only show its use. Empty where the reply holds no code."""
    code = assemble(code_blocks(reply, languages), names)
    if names and defined_names(dedent(code)).isdisjoint(names):  # it may be mislabelled, or stand in a sentence
        others = [block.code for block in blocks(reply) if block.language in _UNSPECIFIC] or _INLINE.findall(reply)
        return assemble([each for each in others[-_MOST_BLOCKS:] if defined_names(each) & {*names}], names) or code
    return code


def assemble(pieces: list[str], names: Collection[str] = ()) -> str:
    """The last piece that defines the most of `names` (else the longest), and the pieces that it relies on."""
    if not pieces:
        return ""
    defined = [defined_names(piece) for piece in pieces]
    hits = [len(each.intersection(names)) for each in defined]
    real = [len(piece) > 500 or not _STUB.fullmatch(piece) for piece in pieces]
    main = max(range(len(pieces)), key=lambda i: (hits[i], real[i], i if hits[i] else len(pieces[i])))
    chosen, have = {main}, set(defined[main])
    wanted = {*names, *re.findall(r"\w+", pieces[main])}
    # The latest version of a helper wins, and a helper may need another.
    while helpers := [i for i, each in enumerate(defined) if _is_helper(pieces[i], each, wanted, have)]:
        chosen.add(helper := helpers[-1])
        have |= defined[helper]
        wanted.update(re.findall(r"\w+", pieces[helper]))
    chosen.update(
        index
        for index, piece in enumerate(pieces[:main])
        if not _IMPORT.sub("", piece).strip() and piece.strip() not in pieces[main]
    )
    return "\n".join(pieces[index] for index in sorted(chosen))


def _is_helper(piece: str, defined: set[str], wanted: set[str], have: set[str]) -> bool:
    """A usage example also defines names, such as `result`, but it calls what we have at its top level."""
    if defined & have or not defined & wanted:
        return False
    top_level = "\n".join(line for line in piece.splitlines() if not line[:1].isspace())
    return have.isdisjoint(re.findall(r"\b(\w++)\(", top_level))
