"""Answer the Pi extension's questions, each a line of JSON. Pi waits, so each hook imports only what it needs."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import msgspec

from ...errors import ServerError, UsageError, unknown
from ...records import Json

if TYPE_CHECKING:
    from ..status import Status

PORT_VARIABLE = "TRYOUTS_CADRE_PORT"


def answers(hook: str, questions: Iterable[bytes]) -> Iterator[bytes]:
    hooks: dict[str, Callable[[bytes], Json]] = {"guard": _guard, "status": _status, "start": _start}
    if hook not in hooks:
        raise unknown("hook", hook, hooks)
    return (msgspec.json.encode(hooks[hook](question)) + b"\n" for question in questions)


def _guard(question: bytes) -> Json:
    from .guard import ToolUse, refusal

    try:
        reason = refusal(msgspec.json.decode(question, type=ToolUse))
    except (ValueError, OSError, RecursionError) as error:
        reason = f"Blocked: the paths in this call could not be checked ({error}). Write it more simply."
    return {"allowed": reason is None, "reason": reason}


def _start(question: bytes) -> Json:
    from .. import background

    return _state(background.join(msgspec.json.decode(question)["pid"], _port()))


def _status(_: bytes) -> Json:
    from .. import background
    from ..config import own_cadre
    from .provider import planned_provider

    try:
        return _state(background.status(_port()))
    except ServerError as error:
        lineup = msgspec.structs.replace(own_cadre(), port=background.meant(_port()))
        return {
            "provider": planned_provider(lineup),
            "healthy": False,
            "compacts": "compaction" in lineup.care,
            "text": str(error).replace("`tryouts serve --detach`", "/cadre-start"),
        }


def _state(found: "Status") -> Json:
    from ..status import MODEL
    from .provider import provider

    models = [member for member in found.members if member.role != "reranker"]
    return {
        "provider": provider(found.url, {MODEL: models[-1].context} | {each.name: each.context for each in models}),
        "healthy": found.healthy,
        "compacts": "compaction" in found.care,
        "text": found.describe(),
    }


def _port() -> int | None:
    if (text := os.environ.get(PORT_VARIABLE)) and not (text.isdecimal() and int(text) < 1 << 16):
        raise UsageError(f"{PORT_VARIABLE} holds no port number. Correct or unset it.")
    return int(text) if text else None
