"""The CANDIDATE arguments, and an option for each of their settings."""

from collections.abc import Container, Iterator, Sequence
from typing import Any

import click
from msgspec import inspect
from msgspec.structs import replace

from ..config import parse_settings, read_config
from ..errors import UsageError
from ..records import Candidate, Settings
from ..records.settings import AT_LOAD
from ..util.text import key_values
from . import completers, options, views
from .help import Decorator, Heading, option

KINDS = """\b
A CANDIDATE is one of these. NAME=CANDIDATE gives it a name.
  model.gguf                a file, which llama.cpp serves
  hf:org/repo[:quant]       a GGUF repository on Hugging Face
  URL[#model]               a running OpenAI-compatible server
  URL,URL                   replicas of one model
  ollama:NAME               and likewise mlx:NAME and transformers:NAME
  launch.sh                 a script that starts a server
  FILE.py:FUNCTION[@MODEL]  a Python function, with a model for it to call
  cadre:SMALL,LARGE         two models, as `tryouts serve` routes them
  NAME                      a candidate of tryouts.toml
"""
_METAVARS = {"kv_cache": "TYPE", "device": "NAME", "dtype": "TYPE", "agent": "AGENT", "agent_folders": "DIRS"}


def _heading_of(setting: str) -> Heading:
    if setting.startswith(("agent", "solver")):
        return Heading.AGENTS
    if setting in ("prompt", "shots", "replace_system"):
        return Heading.PROMPTS
    if setting.endswith("_s") or setting.startswith("stream"):
        return Heading.WAITING
    return Heading.SERVERS if setting in AT_LOAD else Heading.REPLIES


def _setting_options(without: Container[str]) -> Iterator[Decorator]:
    """Yield an option for each field of `Settings`, except the fields and the headings named in `without`."""
    settings = inspect.type_info(Settings)
    assert isinstance(settings, inspect.StructType)
    for field in settings.fields:
        if field.name in without or (heading := _heading_of(field.name)) in without:
            continue
        assert isinstance(field.type, inspect.UnionType)
        described = next(member for member in field.type.types if isinstance(member, inspect.Metadata))
        flag, text = field.name.removesuffix("_s").replace("_", "-"), (described.extra_json_schema or {})["description"]
        shape: dict[str, Any]
        match described.type:
            case inspect.BoolType():
                yield option(heading, f"--{flag}/--no-{flag}", field.name, default=None, help=text)
                continue
            case inspect.LiteralType(values):
                shape = {"type": click.Choice(values)}
            case inspect.DictType():
                shape = {"multiple": True, "metavar": "KEY=VALUE", "callback": lambda _, __, v: key_values(v) or None}
            case inspect.IntType():
                shape = {"metavar": "N"}
            case inspect.FloatType():
                shape = {"metavar": "TIME" if field.name.endswith("_s") else "X"}
            case inspect.VarTupleType():
                shape = {"metavar": _METAVARS.get(field.name, "ARGS")}
            case _:
                shape = {"metavar": _METAVARS.get(field.name, "TEXT")}
        yield option(heading, f"--{flag}", field.name, help=text, **shape)
        if field.name == "system":
            yield option(heading, "--system-file", type=options.PATH, metavar="FILE", help="Read --system from a file.")


def settings_only(*names: str) -> Decorator:
    """Declare the options for these settings. `pop_settings` reads them."""
    return options.combine(*_setting_options(set(Settings.__struct_fields__) - set(names)))


def candidates_without(*without: str, metavar: str = "[CANDIDATE]...") -> Decorator:
    """Declare the candidates and their settings, but for the settings and the headings named in `without`.

    `pop_candidates` reads them.
    """
    vary = option(
        Heading.REPLIES,
        "--vary",
        multiple=True,
        metavar="KEY=A,B",
        help="Make a candidate for each value of a setting or a server's flag, such as temperature=0,1. Repeatable.",
    )
    return options.combine(
        click.argument("candidates", nargs=-1, metavar=metavar, shell_complete=completers.candidates),
        *_setting_options(without),
        *([] if "vary" in without else [vary]),
        option(
            Heading.SERVERS,
            "--api-key-env",
            multiple=True,
            metavar="[NAME=]VAR",
            help="The environment variable that holds the API key of a candidate.",
        ),
        options.hf_token,
        option(
            Heading.SERVERS,
            "--script-dir",
            type=options.PATH,
            metavar="DIR",
            help="A folder of launch scripts, to name them without their path.",
        ),
        option(
            Heading.SERVERS,
            "--backend",
            metavar="NAME",
            help="The kind of server, such as llama.cpp or vllm. Default: it is detected.",
        ),
        option(
            Heading.SERVERS,
            "--server-url",
            metavar="URL",
            help="Where a script's server listens, if it cannot be found.",
        ),
    )


def pop_settings(arguments: dict[str, Any]) -> Settings:
    """Remove the settings from a command's arguments and return them, parsed."""
    values = {name: arguments.pop(name, None) for name in (*Settings.__struct_fields__, "system_file")}
    return parse_settings({name: value for name, value in values.items() if value is not None}, "On the command line")


def pop_candidates(arguments: dict[str, Any], tasks: Sequence[str] = (), *, offer: bool = True) -> list[Candidate]:
    """Remove the candidates from a command's arguments and return them, parsed.

    The options for settings are replaced by one entry, `settings`. If no candidate is named, take the providers of a
    promptfoo configuration in `tasks`, or with `offer` ask the user.
    """
    from ..models.candidates import parse_candidate
    from ..models.matrix import is_given, parse_axes
    from ..tasks.catalog import promptfoo_configuration

    arguments["settings"] = pop_settings(arguments)
    overrides = {name: value for name in ("backend", "server_url") if (value := arguments.pop(name))}
    axes = parse_axes(varied) if (varied := arguments.pop("vary", ())) else {}
    given = replace(arguments["settings"], prompt=next(iter(arguments.get("prompts", ())), None))
    if both := [key for key in axes if is_given(key, given)]:
        raise UsageError(f"{both[0]} is both set and varied. Leave out one of the two.")
    config = read_config()
    if not (texts := arguments.pop("candidates")) and (promptfoo := promptfoo_configuration(*tasks)):
        parsed = promptfoo.candidates()
    else:
        parsed = [parse_candidate(text, config) for text in texts or (views.ask_for_candidates() if offer else ())]
    parsed = [replace(candidate, vary=candidate.vary | axes, **overrides) for candidate in parsed]
    for key in arguments.pop("api_key_env"):
        _assign_api_key(parsed, key)
    return parsed


def _assign_api_key(parsed: list[Candidate], key: str) -> None:
    """Apply one `--api-key-env [NAME=]VAR` in place. Raise if the key would be sent to more than one server."""
    name, _, variable = key.rpartition("=")
    urls = [n for n, candidate in enumerate(parsed) if "://" in candidate.source and not candidate.api_key_env]
    owners = [n for n, candidate in enumerate(parsed) if candidate.name == name] if name else urls or range(len(parsed))
    if len({parsed[n].source.partition("#")[0] for n in owners}) != 1:
        raise UsageError("Say whose key that is: name the candidate as NAME=URL, and give --api-key-env NAME=VAR.")
    for n in owners:
        parsed[n] = replace(parsed[n], api_key_env=variable)
