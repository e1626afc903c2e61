"""Remote calls between the tests' process and the solution's. An object stays in its process, behind a `Remote`."""

import json
import operator
import os
from collections.abc import Callable, Mapping
from typing import IO, Any

from . import frames
from .values import decode, encode

Operations = Mapping[str, Callable[..., Any]]

# All that a solution can do with an object that the tests hand to it. Attributes would lead it to their source.
CALLBACKS: Operations = {"call": operator.call, "iter": iter, "next": next}
_QUERIES: Operations = {"getattr": getattr, "setattr": setattr, "len": len, "bool": bool, "str": str, "repr": repr}
_ITEMS: Operations = {name: getattr(operator, name) for name in ("getitem", "setitem", "delitem")}
_ARITHMETIC: Operations = {name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "or_", "and_")}
_ORDER: Operations = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")}
_FORWARDED: Operations = {**CALLBACKS, **_QUERIES, **_ITEMS, **_ARITHMETIC, **_ORDER}
# `Remote` has methods of its own for these, which do not take the answer on trust.
_CHECKED: Operations = {"eq": operator.eq, "hash": hash, "contains": operator.contains, "isinstance": isinstance}
ALL_OPERATIONS: Operations = {**_FORWARDED, **_CHECKED}
_MUTABLE = (list, set, dict, bytearray)


class Peer:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes], operations: Operations) -> None:
        self._incoming, self._outgoing, self._operations = incoming, outgoing, operations
        self._ours: dict[int, Any] = {}
        self._theirs: dict[int, Remote] = {}

    def ask(self, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Run an operation in the other process, and copy back its changes to list, set and dict arguments."""
        self._send(operation, [arguments, keywords])
        kind, (result, changed) = self.serve()
        for index, now in changed.items():
            _overwrite_in_place([*arguments, *keywords.values()][index], now)
        if kind == "returned":
            return result
        error = result[0](*result[1]) if isinstance(result[0], type) else None
        # A stray StopIteration would end a loop of the tests early, without an error.
        if not isinstance(error, Exception) or (isinstance(error, StopIteration) and operation != "next"):
            raise RuntimeError(f"it raised {result[0]!r}")
        raise error

    def serve(self) -> tuple[str, Any]:
        """Handle the other process's requests until it sends a reply. Return the reply's kind and value."""
        while True:
            kind, data = json.loads(frames.receive(self._incoming))
            if kind in ("returned", "raised"):
                return kind, decode(data, self._resolve_reference)
            (arguments, keywords), before = decode(data, self._resolve_reference), decode(data, self._resolve_reference)
            try:
                outcome, result = "returned", self._operations[kind](*arguments, **keywords)
            except Exception as error:
                is_plain = all(isinstance(argument, str | int) for argument in error.args)
                outcome, result = "raised", (type(error), error.args if is_plain else (str(error),))
            pairs = enumerate(zip([*arguments, *keywords.values()], [*before[0], *before[1].values()], strict=True))
            changed = {index: now for index, (now, was) in pairs if isinstance(now, _MUTABLE) and now != was}
            self._send(outcome, [result, changed])

    def _send(self, kind: str, value: Any) -> None:
        frames.send(self._outgoing, json.dumps([kind, encode(value, self._make_reference)]).encode())

    def _make_reference(self, value: Any) -> list[Any]:
        if isinstance(value, Remote):
            return ["yours", value._handle]
        self._ours[id(value)] = value
        return ["mine", id(value)]

    def _resolve_reference(self, owner: str, handle: int) -> Any:
        return self._ours[handle] if owner == "yours" else self._theirs.setdefault(handle, Remote(self, handle))


def _overwrite_in_place(target: Any, now: Any) -> None:
    if isinstance(target, list | bytearray):
        target[:] = now
    elif isinstance(target, set | dict):
        target.clear()
        target.update(now)


class Remote:
    """A proxy for an object in the other process. It is never compared with a plain value, since it could lie."""

    _peer: Peer
    _handle: int

    def __init__(self, peer: Peer, handle: int) -> None:
        vars(self).update(_peer=peer, _handle=handle)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Remote) and self._relation_holds("eq", other))

    def __hash__(self) -> int:
        return int(self._peer.ask("hash", self))

    def __contains__(self, item: object) -> bool:
        return self._relation_holds("contains", item)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, Remote) and self._peer.ask("isinstance", instance, self) is True

    def __enter__(self) -> Any:
        return self._peer.ask("getattr", self, "__enter__")()

    def __exit__(self, kind: Any, error: Any, _: Any) -> bool:
        swallowed = self._peer.ask("getattr", self, "__exit__")(kind, error, None)
        return bool(swallowed) and not isinstance(error, AssertionError)

    def _relation_holds(self, relation: str, other: object) -> bool:
        """Ask the remote object whether `==` or `in` holds for `other`. False if it says so of a random value too."""
        if self._peer.ask(relation, self, other) is not True:
            return False
        try:
            return self._peer.ask(relation, self, os.urandom(8).hex()) is not True
        except Exception:
            return True


def _forwarding_method(operation: str) -> Callable[..., Any]:
    def method(self: Remote, /, *arguments: Any, **keywords: Any) -> Any:
        if operation in _ORDER and not isinstance(arguments[0], Remote):
            return NotImplemented
        result = self._peer.ask(operation, self, *arguments, **keywords)
        # Else `abs(answer - 0.5) < 1e-6` would hold for an object whose every difference is 0.
        return NotImplemented if operation in _ARITHMETIC and not isinstance(result, Remote) else result

    return method


for _name in _FORWARDED:
    setattr(Remote, f"__{_name.rstrip('_')}__", _forwarding_method(_name))
