"""Give llama-server the slots that suit a run, with no change to what a request may use."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from ...machine.slots import Demand, Slots, extra_slots_that_fit, max_slots
from ...records import Settings
from ...records.settings import DEFAULT_CONTEXT
from ..memory import estimate_memory
from .limits import Command, llama_output

_LLAMA_DEFAULT_SLOTS = 4
_COUNT, _UNIFIED = "LLAMA_ARG_N_PARALLEL", "LLAMA_ARG_KV_UNIFIED"
# The flags and variables with which the user chooses the slots, or the size of the cache that they share.
_USERS_CHOICE = re.compile(
    r"(?i)(?:-np|-c|-kvu|-no-kvu|--ctx-size)\b|(?:--|LLAMA_ARG_)(?:n.|no.)?(?:parallel|kv.unified)"
)
_NO_FLASH_ATTENTION = re.compile(r"flash_attn += disabled|Flash Attention (?:was auto|not supported), set to disabled")
_CHECKPOINTS = 3  # copies of a slot's state that the server keeps in the course of an ordinary request


def llama_slots(server: Command, weights: Path, settings: Settings, demand: Demand) -> Slots | None:
    """Choose llama-server's slots, or return None if the user has chosen or an old build would split the context.

    The slots share one KV cache, which any of them may fill. So for most models they cost no memory.
    """
    if settings.slots or any(map(_USERS_CHOICE.match, [*(settings.server_args or ()), *os.environ])):
        return None
    if _UNIFIED not in llama_output(*server, "--help"):
        return None
    count, context = max_slots(demand), settings.context or DEFAULT_CONTEXT
    if count <= _LLAMA_DEFAULT_SLOTS:
        return Slots(count, context)
    one = estimate_memory(weights, replace(settings, slots=1), server)
    if state_bytes := _CHECKPOINTS * one.slot_state_bytes:
        count = min(count, _LLAMA_DEFAULT_SLOTS + extra_slots_that_fit(one.total_bytes, state_bytes))
    return Slots(count, context, take_memory=bool(state_bytes) and count > _LLAMA_DEFAULT_SLOTS and not demand.timed)


def slot_variables(slots: Slots | None) -> dict[str, str]:
    """Return the environment variables that give llama-server these slots."""
    return {_COUNT: str(slots.count), _UNIFIED: "1"} if slots else {}


def usable_slots(slots: Slots, log: str) -> Slots:
    """Cap the slots if the log shows flash attention is off: each then scans the whole cache, so many are slow."""
    return replace(slots, count=min(slots.count, _LLAMA_DEFAULT_SLOTS)) if _NO_FLASH_ATTENTION.search(log) else slots
