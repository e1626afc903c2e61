"""Answer the Pi extension. Each question starts a process, so each hook imports only what it needs."""

import os
from collections.abc import Callable
from contextlib import chdir, suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from ...errors import ServerError, UsageError, unknown
from ...records import Json

if TYPE_CHECKING:
    from ..endpoint import Status

PORT_VARIABLE = "TRYOUTS_CADRE_PORT"


def answer(hook: str, question: bytes) -> bytes:
    hooks: dict[str, Callable[[], Json]] = {
        "guard": lambda: _guard(question),
        "status": _state,
        "start": lambda: _state(start(_port())),
    }
    if hook not in hooks:
        raise unknown("hook", hook, hooks)
    return msgspec.json.encode(hooks[hook]())


def start(port: int | None = None) -> "Status":
    """The cadre that runs, or else the user's own, which then keeps running."""
    from .. import lasting
    from ..config import state_dir
    from ..serving import line_up, sources_of

    lost: list[str] = []
    with suppress(ServerError):
        found = lasting.status(port)
        port = urlsplit(found.url).port
        # A server without a log was not started by us.
        if not (
            lost := [each.name.removesuffix(f"-{each.role}") for each in found.members if each.log and not each.healthy]
        ):
            return found
    with chdir(state_dir()):  # or a project's tryouts.toml would choose the command to start
        lineup = line_up(port=port)
        if set(lost) - {each.candidate.name or each.default_name() for each in sources_of(lineup).values()}:
            raise ServerError(
                f"{lost[0]} has ended, and is not of your own cadre. Repeat your `tryouts serve` command."
            )
        lasting.detach(lineup)
    return lasting.status(lineup.port)


def _guard(question: bytes) -> Json:
    from .guard import ToolUse, refusal

    try:
        reason = refusal(msgspec.json.decode(question, type=ToolUse))
    except (ValueError, KeyError, OSError) as error:
        reason = f"Blocked: the paths in this call could not be checked ({error}). Write it more simply."
    return {"allowed": reason is None, "reason": reason}


def _state(found: "Status | None" = None) -> Json:
    from .. import lasting
    from ..config import read_cadre_config
    from ..display import describe
    from ..endpoint import MODEL
    from .launch import provider

    try:
        found = found or lasting.status(_port())
    except ServerError as error:
        config = read_cadre_config()
        config = msgspec.structs.replace(config, port=_port() or config.port)
        return {
            "provider": provider(config.url, {MODEL: config.context}),
            "healthy": False,
            "compacts": "compaction" not in config.without and "care" not in config.without,
            "text": str(error).replace("`tryouts serve --detach`", "/cadre-start"),
        }
    models = [member for member in found.members if member.role != "reranker"]
    return {
        "provider": provider(found.url, {MODEL: models[-1].context} | {each.name: each.context for each in models}),
        "healthy": all(member.healthy for member in found.members),
        "compacts": "compaction" in found.care,
        "text": describe(found),
    }


def _port() -> int | None:
    if (text := os.environ.get(PORT_VARIABLE)) and not text.isdecimal():
        raise UsageError(f"{PORT_VARIABLE} holds no port number. Correct or unset it.")
    return int(text) if text else None
