"""Whether a call's arguments are among those that BFCL accepts, by the rules of its own checker."""

from typing import Any

from ...records import Json

Accepted = dict[str, list[Any]]  # the right values of each argument

OMITTED = ""  # among the accepted values, it makes the argument optional

_TYPES = {"integer": int, "float": float, "boolean": bool, "array": list, "tuple": list, "dict": dict}
_IGNORED = str.maketrans("'", '"', " ,./-_*^")


def fault(arguments: Json, parameters: Json, accepted: Accepted) -> str | None:
    """The first thing that is wrong with the arguments, if anything is."""
    needed = [*parameters.get("required", ()), *(name for name, values in accepted.items() if OMITTED not in values)]
    if missing := [name for name in needed if name not in arguments]:
        return f"{missing[0]} is missing"
    for name, value in arguments.items():
        if name not in accepted or name not in parameters["properties"]:
            return f"{name:.60} is not expected"
        if not _is_accepted(value, parameters["properties"][name], accepted[name]):
            return f"{name} is {value!r:.80}, not one of {accepted[name]!r:.200}"
    return None


def _is_accepted(value: Any, schema: Json, accepted: list[Any]) -> bool:
    declared = _TYPES.get(schema["type"], str)
    found = float if declared is float and type(value) is int else type(value)
    if (written := _type_among(accepted) or declared) is not declared:
        # The answer key overrules the schema, as with a variable's name for a number. Then only equality will do.
        return found in (declared, written) and value in accepted
    if found is not declared:
        return False
    if declared is dict:
        return any(_fits(value, each) for each in accepted)
    if declared is not list:
        return _loose(value) in map(_loose, accepted)
    item_type = _TYPES.get(schema["items"]["type"], str)
    if not any(_has_items_of(value, item_type, each) for each in accepted):
        return False
    if item_type is dict:
        return any(len(value) == len(each) and all(map(_fits, value, each)) for each in accepted)
    return any(list(map(_loose, value)) == list(map(_loose, each)) for each in accepted)


def _type_among(accepted: list[Any]) -> type | None:
    return next((type(each) for each in accepted if each != OMITTED), None)


def _has_items_of(items: list[Any], declared: type, accepted: Any) -> bool:
    """Inside a list, a whole number does not pass for a float."""
    return not isinstance(accepted, list) or all(type(item) in (declared, _type_among(accepted)) for item in items)


def _fits(value: Any, accepted: Any) -> bool:
    """An object against the accepted values of each of its keys."""
    return (
        isinstance(value, dict)
        and isinstance(accepted, dict)
        and value.keys() <= accepted.keys()
        and all(_loose(value.get(key, OMITTED)) in map(_loose, values) for key, values in accepted.items())
    )


def _loose(value: Any) -> Any:
    return value.translate(_IGNORED).lower() if isinstance(value, str) else value


def right_arguments(accepted: Accepted) -> Json:
    """Arguments from the answer key: the first accepted value of each."""
    given = {name: [each for each in values if each != OMITTED] for name, values in accepted.items()}
    return {name: _right_value(values[0]) for name, values in given.items() if values}


def _right_value(value: Any) -> Any:
    if isinstance(value, dict) and all(isinstance(each, list) for each in value.values()):
        return right_arguments(value)
    return list(map(_right_value, value)) if isinstance(value, list) else value
