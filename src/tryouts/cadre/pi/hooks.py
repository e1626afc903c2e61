"""Answer the Pi extension's questions, each a line of JSON. Pi waits, so each hook imports only what it needs."""

from collections.abc import Iterable, Iterator
from importlib import import_module

import msgspec

from ...errors import unknown

_MODULES = {"guard": ".guard", "status": ".provider", "start": ".provider"}  # each defines NAME_hook


def answers(hook: str, questions: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the hook's answer to each question, as a line of JSON."""
    if hook not in _MODULES:
        raise unknown("hook", hook, _MODULES)
    answer = getattr(import_module(_MODULES[hook], __package__), f"{hook}_hook")
    return (msgspec.json.encode(answer(question)) + b"\n" for question in questions)
