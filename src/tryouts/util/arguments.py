"""Check what a caller passes against the type annotations, so that a wrong value is named before any work starts."""

import inspect
import io
import numbers
import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial, wraps
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TextIO, TypeVar, Union, get_args, get_origin, get_type_hints

import msgspec

from ..errors import UsageError
from ..records import Check, Row, Settings

T = TypeVar("T")

# The fields of these are not checked. Settings have their own parser, a check may be a user's class with any fields,
# and rows are made by tryouts, in large numbers.
_OPAQUE = (Settings, Check, Row)
_WITH_METHODS = ("Catalog", "CadreClient")  # the public classes that are used, as opposed to filled in or subclassed


class Mismatch(ValueError):
    """A value that is not of the type which its place asks for."""

    def __init__(self, value: object, wanted: str, place: str = "") -> None:
        self.value, self.wanted, self.place = value, wanted, place

    def __str__(self) -> str:
        return f"{self.place.lstrip('.')} must be {self.wanted}, not {reprlib.repr(self.value)}"


class _Rule(NamedTuple):
    wanted: str  # the type, in words
    conform: Callable[[Any], Any]  # returns the value as that type, or raises Mismatch or _WrongType


def with_checks(public: Any) -> Any:
    """Return a public function, or a class with methods to call, that raises UsageError for a bad argument."""
    if inspect.isfunction(public):
        checked = _checked(public)
        checked.__module__ = "tryouts"  # where pickle finds it
        return checked
    if public.__name__ in _WITH_METHODS:
        for name, method in vars(public).items():
            if inspect.isfunction(method) and (name == "__init__" or not name.startswith("_")):
                setattr(public, name, _checked(method))
    return public


def conform(value: T, kind: Any, place: str = "") -> T:
    """Return `value` as the type `kind`, or raise Mismatch. A generator becomes a list, and numpy's int an int."""
    return _apply(_rule(kind), value, place)  # type: ignore[no-any-return]


def _checked(function: Callable[..., T]) -> Callable[..., T]:
    signature, title = inspect.signature(function), function.__qualname__.removesuffix(".__init__")

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> T:
        try:
            bound = signature.bind(*arguments, **options)
        except TypeError as error:
            names = ", ".join(name for name in signature.parameters if name != "self")
            raise UsageError(f"In the call of {title}: {error}. It takes: {names or 'nothing'}.") from None
        try:
            for name, value in bound.arguments.items():
                bound.arguments[name] = _conform_argument(signature.parameters[name], value, title)
        except Mismatch as error:
            raise _refusal(title, error) from None
        return function(*bound.args, **bound.kwargs)

    return call


def _conform_argument(parameter: inspect.Parameter, value: Any, title: str) -> Any:
    kind, name = parameter.annotation, parameter.name
    if kind is parameter.empty:
        return value
    if parameter.kind == parameter.VAR_KEYWORD:  # an unpacked TypedDict, whose function names any key that it lacks
        kinds = _hints(get_args(kind)[0])
        return {key: conform(item, kinds.get(key, Any), key) for key, item in value.items()}
    if parameter.kind == parameter.VAR_POSITIONAL:
        return [conform(item, kind, name) for item in value]
    if get_origin(kind) is Iterable and isinstance(value, Iterator):
        return _conform_lazily(value, get_args(kind)[0], f"each of {name}", title)
    return conform(value, kind, name)


def _conform_lazily(values: Iterable[T], kind: Any, place: str, title: str) -> Iterable[T]:
    try:
        yield from map(partial(_apply, _rule(kind), place=place), values)
    except Mismatch as error:
        raise _refusal(title, error) from None


def _refusal(title: str, error: Mismatch) -> UsageError:
    return UsageError(f"In the call of {title}, {error}. Correct that argument.")


def _apply(rule: _Rule, value: object, place: str = "") -> Any:
    try:
        return rule.conform(value)
    except Mismatch as error:
        raise Mismatch(error.value, error.wanted, place + error.place) from None
    except _WrongType:
        raise Mismatch(value, rule.wanted, place) from None


class _WrongType(Exception):
    """The value itself is of another type, as opposed to something that it holds."""


def _require(is_right: object, value: T) -> T:
    if not is_right:
        raise _WrongType
    return value


_hints = cache(get_type_hints)


@cache
def _rule(kind: Any) -> _Rule:
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin in _PLAIN:
        return _PLAIN[origin]
    if origin is Annotated:
        return _rule(parts[0])
    if origin in (Union, UnionType):
        rules = [*map(_rule, parts)]
        narrowest_first = sorted(rules, key=lambda rule: rule not in (_PLAIN[NoneType], _PLAIN[os.PathLike]))
        return _Rule(" or ".join(dict.fromkeys(rule.wanted for rule in rules)), partial(_as_any_of, narrowest_first))
    if origin is Literal:
        wanted = " or ".join(map(repr, parts))
        return _Rule(wanted, lambda value: _require(isinstance(value, str | int) and value in parts, value))
    if origin is tuple and parts[-1:] != (...,):
        return _Rule(f"a tuple of {len(parts)}", partial(_as_tuple, [*map(_rule, parts)]))
    if origin in (Sequence, Iterable, list, tuple):
        return _Rule("a list", partial(_as_sequence, origin, _rule(parts[0])))
    if origin in (Mapping, dict):
        return _Rule("a dict", partial(_as_mapping, *map(_rule, parts)))
    if origin is Callable and parts[0] is ...:
        return _Rule("a function", lambda value: _require(callable(value) and not isinstance(value, type), value))
    if origin is Callable:
        return _Rule("a function of one argument", _as_function)
    if not isinstance(origin, type):
        return _PLAIN[Any]
    is_foreign = "Protocol" in (base.__name__ for base in origin.__bases__)  # another library's type
    return _Rule(str(origin.__doc__) if is_foreign else f"a tryouts.{origin.__name__}", partial(_as_instance, origin))


def _as_any_of(rules: Sequence[_Rule], value: object) -> Any:
    for rule in rules:
        with suppress(_WrongType):
            return rule.conform(value)
    raise _WrongType


def _as_tuple(rules: Sequence[_Rule], value: Any) -> tuple[Any, ...]:
    _require(isinstance(value, tuple | list) and len(value) == len(rules), value)
    return tuple(_apply(rule, item, f"[{index}]") for index, (rule, item) in enumerate(zip(rules, value, strict=True)))


def _as_sequence(origin: type, rule: _Rule, value: Any) -> Sequence[Any]:
    if isinstance(value, str) and origin is Sequence and rule is _PLAIN[str]:
        return [value]
    _require(isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1), value)
    _require(not (origin is tuple and isinstance(value, Mapping)), value)
    items = [_apply(rule, item, f"[{index}]") for index, item in enumerate(value)]
    return tuple(items) if origin is tuple or isinstance(value, tuple) else items


def _as_mapping(keys: _Rule, items: _Rule, value: Any) -> dict[Any, Any]:
    pairs = _require(isinstance(value, Mapping), value).items()
    return {_apply(keys, key, "'s keys"): _apply(items, item, f"[{key!r}]") for key, item in pairs}


def _as_function(value: Any) -> Any:
    _require(callable(value), value)
    with suppress(ValueError):  # some built-in functions have no signature
        try:
            inspect.signature(value).bind(None)
        except TypeError:
            raise _WrongType from None
    return value


def _as_instance(kind: type, value: Any) -> Any:
    _require(isinstance(value, kind), value)
    if not isinstance(value, msgspec.Struct) or isinstance(value, _OPAQUE):
        return value
    changed = {}
    for name, rule, default in _fields(type(value)):
        if (given := getattr(value, name)) is not default and (item := _apply(rule, given, f".{name}")) is not given:
            changed[name] = item
    return msgspec.structs.replace(value, **changed) if changed else value


@cache
def _fields(kind: type[msgspec.Struct]) -> list[tuple[str, _Rule, object]]:
    return [(field.name, _rule(field.type), field.default) for field in msgspec.structs.fields(kind)]


def _as_text(value: Any) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    return _require(isinstance(text, str), text)  # type: ignore[no-any-return]


def _as_path(value: Any) -> str:
    if "\0" in (path := _as_text(value)):
        raise Mismatch(value, "free of null characters")
    return path


def _as_int(value: Any) -> int:
    """Accept any whole number, and a size such as 7.3 * 2**30, whose fraction means nothing."""
    is_whole = isinstance(value, numbers.Real) and (value % 1 == 0 or 2**20 < float(value) < float("inf"))
    return int(_require(is_whole, value))


def _as_float(value: Any) -> float:
    return value if type(value) is int else float(_require(isinstance(value, numbers.Real), value))


def _as_bool(value: Any) -> bool:
    is_numpy_bool = type(value).__name__ in ("bool", "bool_")
    return bool(_require(value is None or isinstance(value, numbers.Integral) or is_numpy_bool, value))


def _as_text_file(value: Any) -> Any:
    return _require(hasattr(value, "write") and not isinstance(value, io.RawIOBase | io.BufferedIOBase | type), value)


_PLAIN: dict[Any, _Rule] = {
    Any: _Rule("anything", lambda value: value),
    NoneType: _Rule("None", lambda value: _require(value is None, value)),
    str: _Rule("text", _as_text),
    os.PathLike: _Rule("a path", _as_path),
    Path: _Rule("a path", lambda value: Path(_as_path(value))),
    int: _Rule("a whole number", _as_int),
    float: _Rule("a number", _as_float),
    bool: _Rule("True or False", _as_bool),
    TextIO: _Rule("a file that is open for writing text", _as_text_file),
}
