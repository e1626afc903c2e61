"""Match a tool call's arguments against BFCL's answer key, by the rules of BFCL's own checker."""

from typing import Any

Accepted = dict[str, list[Any]]  # the right values of each argument

OMITTED = ""  # among the accepted values, it makes the argument optional

_TYPES = {"integer": int, "float": float, "boolean": bool, "array": list, "tuple": list, "dict": dict}
_IGNORED = str.maketrans("'", '"', " ,./-_*^")


def argument_fault(arguments: dict[str, Any], parameters: dict[str, Any], accepted: Accepted) -> str | None:
    """Describe the first wrong, missing or unexpected argument, or return None if all are right."""
    needed = [*parameters.get("required", ()), *(name for name, values in accepted.items() if OMITTED not in values)]
    if missing := [name for name in needed if name not in arguments]:
        return f"{missing[0]} is missing"
    for name, value in arguments.items():
        if name not in accepted or name not in parameters["properties"]:
            return f"{name:.60} is not expected"
        if not _value_is_accepted(value, parameters["properties"][name], accepted[name]):
            return f"{name} is {value!r:.80}, not one of {accepted[name]!r:.200}"
    return None


def _value_is_accepted(value: Any, schema: dict[str, Any], accepted: list[Any]) -> bool:
    declared = _TYPES.get(schema["type"], str)
    found = float if declared is float and type(value) is int else type(value)
    if (written := _type_of_first(accepted) or declared) is not declared:
        # The answer key overrules the schema, as with a variable's name for a number. Then only equality will do.
        return found in (declared, written) and value in accepted
    if found is not declared:
        return False
    if declared is dict:
        return any(_object_matches(value, option) for option in accepted)
    if declared is not list:
        return _normalize(value) in map(_normalize, accepted)
    item_type = _TYPES.get(schema["items"]["type"], str)
    if not any(_has_item_type(value, item_type, option) for option in accepted):
        return False
    if item_type is dict:
        return any(len(value) == len(option) and all(map(_object_matches, value, option)) for option in accepted)
    return any(list(map(_normalize, value)) == list(map(_normalize, option)) for option in accepted)


def _type_of_first(accepted: list[Any]) -> type | None:
    return next((type(value) for value in accepted if value != OMITTED), None)


def _has_item_type(items: list[Any], declared: type, accepted: Any) -> bool:
    """Return whether all items have the declared type or the key's. In a list, an int is not a float."""
    return not isinstance(accepted, list) or all(type(item) in (declared, _type_of_first(accepted)) for item in items)


def _object_matches(value: Any, accepted: Any) -> bool:
    """Return whether `value` is a dict in which each key has one of its accepted values."""
    return (
        isinstance(value, dict)
        and isinstance(accepted, dict)
        and value.keys() <= accepted.keys()
        and all(_normalize(value.get(key, OMITTED)) in map(_normalize, values) for key, values in accepted.items())
    )


def _normalize(value: Any) -> Any:
    """Lower-case a string and drop the punctuation that BFCL ignores."""
    return value.translate(_IGNORED).lower() if isinstance(value, str) else value


def right_arguments(accepted: Accepted) -> dict[str, Any]:
    """Return correct arguments, taking the first accepted value of each from the answer key."""
    given = {name: [value for value in values if value != OMITTED] for name, values in accepted.items()}
    return {name: _resolve_nested_options(values[0]) for name, values in given.items() if values}


def _resolve_nested_options(value: Any) -> Any:
    if isinstance(value, dict) and all(isinstance(options, list) for options in value.values()):
        return right_arguments(value)
    return list(map(_resolve_nested_options, value)) if isinstance(value, list) else value
