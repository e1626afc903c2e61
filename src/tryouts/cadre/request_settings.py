"""Combine a request's settings with its model's own and with our thinking level. What the request sets comes first."""

from msgspec.structs import replace

from ..records import Json, Settings
from .thinking import AUTO_LEVEL, ThinkingLevel, level_named, thinking_settings

# The fields by which servers and chat templates control thinking, other than `reasoning_effort`.
_THINKING_FIELDS = {"enable_thinking", "thinking", "think", "reasoning", "thinking_budget", "thinking_token_budget"}
_THINKING_FIELDS |= {"thinking_budget_tokens", "reasoning_budget_tokens"}
_ALL_THINKING_FIELDS = _THINKING_FIELDS | {"reasoning_effort"}
_TEMPLATE = "chat_template_kwargs"


def merged(first: Json, second: Json) -> Json:
    """Return the fields of `first`, and those of `second` that it lacks, also among those for the chat template."""
    fields = dict(first)
    for name, other in second.items():
        value = fields.get(name)
        if name == _TEMPLATE and isinstance(value, dict) and isinstance(other, dict):
            fields[name] = other | value
        elif value is None:
            fields[name] = other
    return fields


def layered(first: Settings, second: Settings) -> Settings:
    return replace(first.over(second), extra=merged(first.extra or {}, second.extra or {}) or None)


def with_thinking(
    asked: Settings, own: Settings, level: ThinkingLevel | None, limit: int, *, budgets: bool, takes_template: bool
) -> Settings:
    """Return the settings for a model that thinks.

    A `level` wins over the request's settings, those over the model's own, and those over our default. `budgets` says
    that context care limits thinking. `takes_template` says that the server passes fields to the chat template.
    """

    def at(level: ThinkingLevel, *, names_effort: bool = takes_template) -> Settings:
        ours = thinking_settings(level, limit, effort=names_effort)
        return ours if budgets else replace(ours, reasoning_budget=None)

    if level:
        return layered(at(level), _without_thinking(layered(asked, own)))
    extra = asked.extra or {}
    template = found if isinstance(found := extra.get(_TEMPLATE), dict) else {}
    if asked.thinking is False or _THINKING_FIELDS & extra.keys() or _ALL_THINKING_FIELDS & template.keys():
        return layered(asked, own)
    if "reasoning_effort" in extra:  # most templates ignore it, so a known level also sets the switch and the budget
        effort = level_named(extra["reasoning_effort"])
        return layered(layered(asked, at(effort, names_effort=False)) if effort else asked, _without_thinking(own))
    settings = layered(asked, own)
    return layered(settings, at("off" if settings.thinking is False else AUTO_LEVEL)) if budgets else settings


def _without_thinking(settings: Settings) -> Settings:
    def kept(fields: Json) -> Json:
        return {name: value for name, value in fields.items() if name not in _ALL_THINKING_FIELDS}

    extra = kept(settings.extra or {})
    if isinstance(template := extra.get(_TEMPLATE), dict):
        extra[_TEMPLATE] = kept(template)
    return replace(settings, thinking=None, reasoning_budget=None, extra=extra or None)
