"""The llama-server command that serves a candidate as it was measured, for the user to run by hand."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from ...records import Settings
from ...records.settings import DEFAULT_CONTEXT
from ..arguments import SECRET_FLAG, without_flags
from ..server import wants_thinking
from .limits import Command, llama_output

# The request fields that a flag of the same name gives a default.
_SAMPLERS = (
    *("top_k", "min_p", "seed", "repeat_penalty", "repeat_last_n", "presence_penalty", "frequency_penalty"),
    *("dry_multiplier", "dry_base", "dry_allowed_length", "xtc_probability", "xtc_threshold", "mirostat"),
)
_TEMPLATE_FIELD = "chat_template_kwargs"
_LEFT_OUT = re.compile(rf"{SECRET_FLAG.pattern}|--host$")
_HELP_ENTRY = re.compile(r"(?m)^((?:-[\w.-]+,\s+)*-[\w.-]+)( \S)?(?:.|\n(?!-))*?\(env: (\w+)\)")


def llama_command(program: Command, weights: Path, settings: Settings, projector: Path | None = None) -> list[str]:
    """Return the command, which works in any folder, listens only on loopback and holds no key.

    Of a flag that comes twice the last counts. So they come in the order in which they won when it was measured:
    the user's variables, the settings that were given as variables, server arguments, and the fields of requests.
    """
    loading = {
        "--mmproj": projector,
        "--ctx-size": (settings.context or DEFAULT_CONTEXT) * (settings.slots or 1),
        "--parallel": settings.slots,
        "--cache-type-k": settings.kv_cache,
        "--cache-type-v": settings.kv_cache,
        "--reasoning-budget": settings.reasoning_budget,
        "--reasoning-budget-message": settings.reasoning_budget_message,
    }
    extra, thinking = settings.extra or {}, wants_thinking(settings)
    template = ({} if thinking is None else {"enable_thinking": thinking}) | _template_arguments(settings)
    asking = {"--temp": settings.temperature, "--top-p": settings.top_p}
    asking |= {f"--{name.replace('_', '-')}": extra.get(name) for name in _SAMPLERS}
    return [
        *(*program, "-m", str(weights), "--host", "127.0.0.1"),
        *_portable([*_inherited_flags(program)]),
        *_as_flags(loading),
        *_portable(settings.server_args or ()),
        *_as_flags(asking),
        *(("--chat-template-kwargs", msgspec.json.encode(template).decode()) if template else ()),
        *(("--no-cache-prompt",) if settings.exact else ()),
    ]


def left_to_requests(settings: Settings) -> list[str]:
    """Return the names of the settings and request fields that no flag can stand for."""
    fields = [name for name in settings.extra or () if name not in (*_SAMPLERS, _TEMPLATE_FIELD)]
    return [*(name for name in ("system", "prompt", "shots") if getattr(settings, name)), *fields]


def _template_arguments(settings: Settings) -> dict[str, object]:
    return given if isinstance(given := (settings.extra or {}).get(_TEMPLATE_FIELD), dict) else {}


def _as_flags(values: Mapping[str, object]) -> Iterator[str]:
    for flag, value in values.items():
        if value is not None:
            yield from (flag, str(value).removesuffix(".0") if isinstance(value, float) else str(value))


def _portable(words: Sequence[str]) -> Iterator[str]:
    """Yield the arguments with files as absolute paths, and without keys and the host."""
    for word in without_flags(_LEFT_OUT, words):
        yield str(Path(word).absolute()) if os.path.isfile(word) else word  # noqa: PTH113 (it never raises)


def _inherited_flags(program: Command) -> Iterator[str]:
    """Yield the flags that the user's LLAMA_ARG_ variables stand for, as this build's help pairs them."""
    if not any(name.startswith("LLAMA_ARG_") for name in os.environ):
        return
    for spellings, takes_value, variable in _HELP_ENTRY.findall(llama_output(*program, "--help")):
        flags, value = spellings.replace(",", " ").split(), os.environ.get(variable)
        is_off = variable.replace("_ARG_", "_ARG_NO_") in os.environ or value in ("0", "off", "false", "disabled")
        if not variable.startswith("LLAMA_ARG_") or variable in ("LLAMA_ARG_PORT", "LLAMA_ARG_MODEL"):
            continue
        if takes_value:
            yield from () if value is None else (flags[-1], value)
        elif is_off:
            yield from [flag for flag in flags[1:] if flag.startswith("--no-")][:1]
        elif value is not None:
            yield flags[0]
