"""One end of the conversation between tests and solution. An object stays at its own end, behind a `Remote`."""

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
EVERYTHING: Operations = {
    **CALLBACKS,
    **_QUERIES,
    **_ITEMS,
    **_ARITHMETIC,
    **_ORDER,
    "eq": operator.eq,
    "hash": hash,
    "contains": operator.contains,
    "isinstance": isinstance,
}


class Peer:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes], operations: Operations) -> None:
        self._incoming, self._outgoing, self._operations = incoming, outgoing, operations
        self._ours: dict[int, Any] = {}
        self._theirs: dict[int, Remote] = {}

    def ask(self, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Have the other end do it. What it changes in the lists, sets and dicts given to it is changed here too."""
        self._send(operation, [arguments, keywords])
        kind, (result, changed) = self.serve()
        for index, now in changed.items():
            _overwrite([*arguments, *keywords.values()][index], now)
        if kind == "returned":
            return result
        error = result[0](*result[1]) if isinstance(result[0], type) else None
        # A stray StopIteration would end a loop of the tests early, and in silence.
        if not isinstance(error, Exception) or (isinstance(error, StopIteration) and operation != "next"):
            raise RuntimeError(f"it raised {result[0]!r}")
        raise error

    def serve(self) -> tuple[str, Any]:
        """Do what the other end asks, until it answers us."""
        while True:
            kind, data = json.loads(frames.receive(self._incoming))
            if kind in ("returned", "raised"):
                return kind, decode(data, self._resolve)
            (arguments, keywords), before = decode(data, self._resolve), decode(data, self._resolve)
            try:
                outcome, result = "returned", self._operations[kind](*arguments, **keywords)
            except Exception as error:
                is_plain = all(isinstance(each, str | int) for each in error.args)
                outcome, result = "raised", (type(error), error.args if is_plain else (str(error),))
            pairs = enumerate(zip([*arguments, *keywords.values()], [*before[0], *before[1].values()], strict=True))
            changed = {index: now for index, (now, was) in pairs if isinstance(now, _MUTABLE) and now != was}
            self._send(outcome, [result, changed])

    def _send(self, kind: str, value: Any) -> None:
        frames.send(self._outgoing, json.dumps([kind, encode(value, self._refer)]).encode())

    def _refer(self, value: Any) -> list[Any]:
        if isinstance(value, Remote):
            return ["yours", value._handle]
        self._ours[id(value)] = value
        return ["mine", id(value)]

    def _resolve(self, owner: str, handle: int) -> Any:
        return self._ours[handle] if owner == "yours" else self._theirs.setdefault(handle, Remote(self, handle))


_MUTABLE = (list, set, dict, bytearray)


def _overwrite(target: Any, now: Any) -> None:
    if isinstance(target, list | bytearray):
        target[:] = now
    elif isinstance(target, set | dict):
        target.clear()
        target.update(now)


class Remote:
    """An object at the other end. It is never asked how it compares with a plain value, since it could lie."""

    _peer: Peer
    _handle: int

    def __init__(self, peer: Peer, handle: int) -> None:
        vars(self).update(_peer=peer, _handle=handle)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Remote) and self._holds("eq", other))

    def __hash__(self) -> int:
        return int(self._peer.ask("hash", self))

    def __contains__(self, item: object) -> bool:
        return self._holds("contains", item)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, Remote) and self._peer.ask("isinstance", instance, self) is True

    def __enter__(self) -> Any:
        return self._peer.ask("getattr", self, "__enter__")()

    def __exit__(self, kind: Any, error: Any, _: Any) -> bool:
        swallowed = self._peer.ask("getattr", self, "__exit__")(kind, error, None)
        return bool(swallowed) and not isinstance(error, AssertionError)

    def _holds(self, relation: str, other: object) -> bool:
        """False also where it holds of anything at all."""
        if self._peer.ask(relation, self, other) is not True:
            return False
        try:
            return self._peer.ask(relation, self, os.urandom(8).hex()) is not True
        except Exception:
            return True


def _method(operation: str) -> Callable[..., Any]:
    def method(self: Remote, /, *arguments: Any, **keywords: Any) -> Any:
        if operation in _ORDER and not isinstance(arguments[0], Remote):
            return NotImplemented
        result = self._peer.ask(operation, self, *arguments, **keywords)
        # Else `abs(answer - 0.5) < 1e-6` would hold for an object whose every difference is 0.
        return NotImplemented if operation in _ARITHMETIC and not isinstance(result, Remote) else result

    return method


for _name in (*CALLBACKS, *_QUERIES, *_ITEMS, *_ARITHMETIC, *_ORDER):
    setattr(Remote, f"__{_name.rstrip('_')}__", _method(_name))
