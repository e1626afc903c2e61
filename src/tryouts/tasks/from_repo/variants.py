"""Write variants of a test file: copies of its tests with other words and numbers, whose assertions only log."""

import re
from collections.abc import Iterator, Sequence
from random import Random
from string import ascii_lowercase

from tree_sitter import Node

from ...records import digest
from ...util.syntax import Edit, edited, parse, text_of, walk
from .assertions import with_assertions_logged
from .dialects import GO, JS, PY, dialect_of, first_in_body, indent_of
from .written_tests import WrittenTest, written_tests

_TEXTS = {"string_content", "string_fragment", "interpreted_string_literal_content", "raw_string_literal_content"}
_NUMBERS = {"integer", "float", "number", "int_literal", "float_literal", "integer_literal"}
_DECLARATIONS = {"assignment", "variable_declarator", "var_spec"}
# Other values here would not compile, or would keep the tests from being found.
_FIXED_PLACES = re.compile(r"\w*_type|field_declaration|attribute_item|\w*_case|\w*_pattern|index_expression|subscript")
_FIXED_CALLS = re.compile(r"(^|\.)(parametrize|usefixtures|patch|require|import|importorskip|mock|describe|it|test)$")
_TOKEN = re.compile(r"\\(?:[Nu]\{.*?\}|[xuU][0-9a-fA-F]+|\d+|.)|%\W{0,3}\d*\w|\{\w*(?::[^}]*)?\}|([A-Za-z]+|[0-9]+)")
_FIELDS = (("name", "left"), ("value", "right"))  # of a declaration, as one grammar or another calls them
_BOUNDS = (127, 255, 32767, 65535, 2**31 - 1, 2**32 - 1, 2**63 - 1, 2**64 - 1)  # a number must still fit its type
_GO_TEST = re.compile(r"func ?\w*\(\w+ \*testing\.T\) \{")
_GO_LEAVES_LOOP = re.compile(r"\b(return|break|goto|defer|continue \w+)\b")
_GO_RECOVER = "defer func() { recover() }();"
_SHARES = (0.3, 0.6, 1.0, 0.15)  # of the words and numbers that a variant changes


def variants_of(
    file: str, text: str, chosen: Sequence[WrittenTest], seeds: Sequence[int], sites: Iterator[int]
) -> dict[str, str]:
    """Return the file with a variant of the `chosen` tests for each seed, and any file that it needs.

    With none chosen, it is a file of helpers, of which only the assertions change.
    """
    dialect, root, starts = dialect_of(file), parse(file, text), {test.start for test in chosen}
    keeps_others = dialect is GO or not chosen  # Go refuses an import that is not used
    others = [] if keeps_others else [test for test in written_tests(file, text) if test.start not in starts]
    edits = [
        Edit(test.start, test.node.end_byte, "pass" * (dialect is PY)) for test in others if test.name or dialect is JS
    ]
    for test in chosen:
        copies = "".join(_copy(file, text, root, test, seed) for seed in seeds)
        edits.append(Edit(test.node.end_byte, test.node.end_byte, copies))
    text = edited(text, edits)
    if dialect is GO:
        text = edited(text, _recoveries(file, text))
    return ({file: text} if chosen else {}) | with_assertions_logged(file, text, sites)


def _recoveries(file: str, text: str) -> Iterator[Edit]:
    """Let a panic in Go end only its own test, and in a loop over a table only its own row.

    Tables are often maps, whose order is random, so the rows that came before a panic would differ from run to run.
    """
    for node in walk(parse(file, text)):
        if _GO_TEST.match(text_of(node)):
            yield from first_in_body(file, node, _GO_RECOVER)
        body = node.parent.child_by_field_name("body") if node.type == "range_clause" and node.parent else None
        if body and not _GO_LEAVES_LOOP.search(text_of(body)):  # the inner loop is there for `continue`
            yield Edit(body.start_byte, body.start_byte, f"{{ func() {{ {_GO_RECOVER} for range [1]int{{}} ")
            yield Edit(body.end_byte, body.end_byte, " }() }")


def _copy(file: str, text: str, root: Node, test: WrittenTest, seed: int) -> str:
    """Return a variant of the test, after variants of the tables at the top of the file that it names."""
    dialect, suffix = dialect_of(file), f"_{test.start}_{seed}"
    used = {text_of(node) for node in walk(test.node) if node.type == "identifier"}
    tables = {name: node for node in root.named_children if (name := _table_name(node)) in used}

    def varied(node: Node, start: int) -> str:
        renamed = (each for each in walk(node) if each == test.name or _names(each, tables))
        edits = [*(Edit(each.end_byte, each.end_byte, suffix) for each in renamed), *_other_values(node, seed)]
        piece = text.encode()[start : node.end_byte].decode()
        return edited(piece, (Edit(edit.start - start, edit.end - start, edit.text) for edit in edits))

    pieces = [*(varied(node, node.start_byte) for node in tables.values()), varied(test.node, test.start)]
    if dialect is PY:  # a table may be refused as it is built, such as one with a 13th month
        indent = indent_of(test.node)
        inner = "\t" if "\t" in indent or "\n\t" in pieces[-1] else "    "
        body = "".join(f"\n{indent}{piece}" for piece in pieces).replace("\n", f"\n{inner}")
        return f"\n{indent}try:{body}\n{indent}except Exception:\n{indent}{inner}pass"
    return "".join(f"\n{piece}{';' * (dialect is JS)}" for piece in pieces)


def _names(node: Node, tables: dict[str, Node]) -> bool:
    return node.type == "identifier" and text_of(node) in tables


def _table_name(statement: Node) -> str:
    """Return the name of the variable that a statement sets to a list or the like, or else ""."""
    parts = statement.named_children
    if len(parts) != 1 or parts[0].type not in _DECLARATIONS:
        return ""
    name, value = (parts[0].child_by_field_name(one) or parts[0].child_by_field_name(other) for one, other in _FIELDS)
    return text_of(name) if name and value and re.match(r"[\[({]|map\[", text_of(value)) else ""


def _other_values(top: Node, seed: int) -> Iterator[Edit]:
    literals = [node for node in walk(top) if node.type in _TEXTS | _NUMBERS and not _is_fixed(node, top)]
    keys = {text_of(node) for node in literals if _is_go_key(node)}
    for node in literals:
        other = (_other_text if node.type in _TEXTS else _other_number)(text_of(node), seed)
        if _is_go_key(node):
            if other in keys:  # a map with one key twice does not compile
                continue
            keys.add(other)
        yield Edit(node.start_byte, node.end_byte, other)


def _is_go_key(node: Node) -> bool:
    literal = node.parent if node.type in _TEXTS and node.parent else node
    element = literal.parent
    return bool(element and element.parent and element.parent.type == "keyed_element" and not element.prev_sibling)


def _is_fixed(node: Node, top: Node) -> bool:
    literal = node.parent if node.type in _TEXTS and node.parent else node
    before, around = literal.prev_sibling, literal.parent
    if before and before.type in (".", ";"):  # a tuple's field, or an array's length
        return True
    while around and around != top:
        if _FIXED_PLACES.fullmatch(around.type) or (
            around.type == "decorator" and "parametrize" not in text_of(around)
        ):
            return True
        callee = around.parent.child_by_field_name("function") if around.parent else None
        if callee and around != callee and literal == around.named_child(0) and _FIXED_CALLS.search(text_of(callee)):
            return True
        if around.type in ("list", "tuple") and not around.prev_named_sibling:
            literal = around  # the names of a test's parameters may be a list
        around = around.parent
    return False


def _chance(value: str, seed: int) -> Random | None:
    """Return the source of a value's change, or None if it stays. It changes alike in a test's input and its result."""
    random = Random(digest(seed, value))
    return random if random.random() < _SHARES[seed % len(_SHARES)] else None


def _other_text(text: str, seed: int) -> str:
    def other(found: re.Match[str]) -> str:
        if not (word := found[1]) or not (random := _chance(word, seed)):
            return found[0]
        if word.isdigit():
            return _other_number(str(int(word[:30])), seed).zfill(len(word) * word.startswith("0"))
        at, letter = random.randrange(len(word)), random.choice(ascii_lowercase)
        letter = letter.upper() if word[at].isupper() else letter
        return random.choice([word[:at] + letter + word[at + 1 :], word[: at + 1] + letter + word[at + 1 :]])

    return _TOKEN.sub(other, text)


def _other_number(text: str, seed: int) -> str:
    found = re.fullmatch(r"(\d[\d_]{0,40}?)(\.\d+)?(_?[iuf]\d+|_?[iu]size|n)?", text)
    if not found or re.match(r"0\d", text) or not (random := _chance(text, seed)):
        return text
    whole, unit = int(found[1].replace("_", "")), found[3] or ""
    if found[2]:
        near_by = float(f"{whole}{found[2]}") * random.uniform(0.5, 1.5) + random.choice([0, 0.1])
        return f"{near_by:.{len(found[2])}f}{unit}"
    near = whole + random.choice([-2, -1, 1, 2, 3, max(1, whole // 10), -(whole // 10), whole // 2 + 1, whole + 1])
    bound = next((bound for bound in _BOUNDS if whole <= bound), near)
    return f"{min(max(near, 1), bound)}{unit}"
