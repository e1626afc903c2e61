"""Python values as JSON. Decoding builds built-in types only, so nothing that arrives can bring its own `==`."""

import builtins
from collections import Counter, deque
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, list, set, frozenset, deque, bytes, bytearray)}
_MAPPINGS: dict[str, Any] = {"Counter": Counter, "dict": dict}
# Types that are sent as their `str`, with the method that parses it; None for the constructor.
_TEXTUAL = {
    "builtins.complex": None,
    "decimal.Decimal": None,
    "fractions.Fraction": None,
    "datetime.date": "fromisoformat",
    "datetime.time": "fromisoformat",
    "datetime.datetime": "fromisoformat",
}


def encode(value: Any, refer: Callable[[Any], Any]) -> Any:
    """Convert a value to JSON data. An object that is not a plain value is replaced by `refer(object)`."""
    if value is None or isinstance(value, bool | float | str):
        return value
    if isinstance(value, int):
        return value if value.bit_length() < 64 else ["int", hex(value)]
    if (name := f"{type(value).__module__}.{type(value).__name__}") in _TEXTUAL:
        return [name, str(value)]
    if name == "datetime.timedelta":
        return [name, [value.days, value.seconds, value.microseconds]]
    if isinstance(value, range | slice):
        return [type(value).__name__, [value.start, value.stop, value.step]]
    if isinstance(value, type) and issubclass(value, Exception):
        return ["exception", [base.__name__ for base in value.__mro__ if issubclass(base, Exception)]]
    for name, kind in _MAPPINGS.items():
        if isinstance(value, kind):
            return [name, [[encode(key, refer), encode(item, refer)] for key, item in value.items()]]
    for name, kind in _COLLECTIONS.items():
        if isinstance(value, kind):
            return [name, [encode(item, refer) for item in value]]
    return refer(value)


def decode(data: Any, resolve: Callable[[str, Any], Any]) -> Any:
    """Rebuild a value from `encode`'s data. `resolve` turns a reference back into an object."""
    if not isinstance(data, list):
        return data
    name, content = data
    if name in _COLLECTIONS:
        return _COLLECTIONS[name]([decode(item, resolve) for item in content])
    if name in _MAPPINGS:
        return _MAPPINGS[name]({decode(key, resolve): decode(item, resolve) for key, item in content})
    if name == "int":
        return int(content, 16)
    if name == "exception":
        return _exception_class(*content)
    if name in (*_TEXTUAL, "datetime.timedelta"):
        module, _, attribute = name.partition(".")
        kind = getattr(import_module(module), attribute)
        if name not in _TEXTUAL:
            return kind(*content)
        return (getattr(kind, reader) if (reader := _TEXTUAL[name]) else kind)(content)
    if name in ("range", "slice"):
        return getattr(builtins, name)(*content)
    return resolve(name, content)


@cache
def _exception_class(name: str = "Exception", *bases: str) -> type[Exception]:
    """Return the built-in exception of that name, or a stand-in class derived from the named bases."""
    known = getattr(builtins, name, None)
    needs_special_arguments = (UnicodeError, ExceptionGroup)
    if isinstance(known, type) and issubclass(known, Exception) and not issubclass(known, needs_special_arguments):
        return known
    return type(name, (_exception_class(*bases),), {})
