"""Parse YAML 1.2 into JSON values. PyYAML by itself reads YAML 1.1, where `no` is false and `1:30` is 90."""

import re
from collections import Counter
from typing import Any

import yaml
from yaml.composer import Composer
from yaml.constructor import SafeConstructor
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.resolver import BaseResolver

_MAX_ALIASED_VALUES = 5_000_000
_TAG = "tag:yaml.org,2002:"
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+",
    "float": r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?",
    "merge": "<<",
}


# Python's composer comes first, since deep nesting overflows the stack of the one in C.
class _Loader(Composer, CParser, SafeConstructor, BaseResolver):
    def __init__(self, text: str) -> None:
        CParser.__init__(self, text)
        for base in (Composer, SafeConstructor, BaseResolver):
            base.__init__(self)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"]
        for key in keys:
            key.tag = f"{_TAG}str"
        if len({key.value for key in keys}) < len(keys):
            twice = Counter(key.value for key in keys).most_common(1)[0][0]
            raise yaml.MarkedYAMLError(problem=f"the key {twice} is there twice", problem_mark=node.start_mark)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError):
            problem = f"the value is not a valid {node.tag.removeprefix(_TAG)}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None

    def construct_whole_number(self, node: yaml.ScalarNode) -> int:
        text = self.construct_scalar(node)
        return int(text, 0 if text.startswith(("0o", "0x")) else 10)


for _name, _pattern in _SCALARS.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), None)
_Loader.yaml_constructors = {
    tag: construct
    for tag, construct in SafeConstructor.yaml_constructors.items()
    if tag is None or tag.removeprefix(_TAG) in (*_SCALARS, "str", "seq", "map")
} | {f"{_TAG}int": _Loader.construct_whole_number, f"{_TAG}merge": _Loader.construct_yaml_str}  # << as a value is text


def parse_yaml(text: str) -> Any:
    """Return the value of a YAML document. Raises ValueError."""
    try:
        loader = _Loader(text)
        if (node := loader.get_single_node()) is None:
            return None
        if "*" in text and _size(node, {}) > len(text) + _MAX_ALIASED_VALUES:
            raise ValueError(f"its aliases stand for more than {_MAX_ALIASED_VALUES:,} values")
        return loader.construct_document(node)
    except yaml.MarkedYAMLError as error:
        raise ValueError(f"line {error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}") from None
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _size(node: yaml.Node, known: dict[int, int]) -> int:
    """Count a node's values, with each alias written out."""
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in known:
        children = node.value if isinstance(node, yaml.SequenceNode) else [one for pair in node.value for one in pair]
        known[id(node)] = 1 + sum(_size(child, known) for child in children)
    return known[id(node)]
