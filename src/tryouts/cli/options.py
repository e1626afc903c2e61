"""Options that several commands share."""

import math
import os
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import click
import msgspec
from msgspec import inspect

from ..config import parse_settings, read_config
from ..errors import UsageError
from ..records import Candidate, Settings
from ..records.settings import AT_LOAD
from ..util.text import key_values, split_command
from . import shell_completion as _completion
from .help import Option
from .offer import offered
from .refresh import refreshing_sites

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]


def whole(least: int, most: float = math.inf) -> Callable[[str], int]:
    """The type of an option. Unlike click's own range, --help does not spell it out."""

    def number(text: str) -> int:
        with suppress(ValueError):
            if least <= int(text) <= most:
                return int(text)
        raise ValueError(f"give a whole number from {least}{f' to {most}' if most < math.inf else ' up'}, not {text}.")

    return number


COUNT = whole(1)


def together(*decorators: Decorator) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def under(heading: str, *flags: str, **more: Any) -> Decorator:
    """An option that a long --help lists under `heading`."""
    return click.option(*flags, cls=Option, heading=heading, **more)


def _exported(variable: str) -> dict[str, Any]:
    """The option only sets a variable, which reaches every grader and child process, and serves Python callers too."""

    def export(_: click.Context, __: click.Parameter, given: str | bool | None) -> None:
        if given:
            os.environ[variable] = "1" if given is True else given

    return {"expose_value": False, "callback": export}


PATH = click.Path(readable=False)  # for the Tab key; whoever opens it explains what is wrong with it
_CASES, _RECORD, _CLUSTER, _SANDBOX = "Cases", "What is kept", "Many machines", "The sandbox"
_REPLIES, _SERVERS, _WAITING, AGENTS = "Replies", "Servers", "Waiting and streaming", "Agents"

store = click.option(
    "--store",
    type=PATH,
    default=".tryouts",
    metavar="DIR",
    show_default=True,
    callback=refreshing_sites,
    help="Where results are kept.",
)
seed = under(_CASES, "--seed", default=0, type=whole(0, 2**63 - 1), metavar="N", help="Chooses the cases.")
tasks_dir = under(
    _CASES, "--tasks-dir", type=PATH, metavar="DIR", help="A folder of your own tasks, to name them by id."
)
no_sandbox = together(
    under(
        _SANDBOX,
        "--no-sandbox",
        is_flag=True,
        help="Run code that models wrote with your own rights. Unsafe.",
        **_exported("TRYOUTS_NO_SANDBOX"),
    ),
    under(
        _SANDBOX,
        "--allow",
        metavar="network,credentials",
        help="Grant what a one-shot build needs. It then runs with your own rights. Unsafe.",
        **_exported("TRYOUTS_ALLOW"),
    ),
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
note = under(_RECORD, "--note", default="", metavar="TEXT", help="Your own words, kept with the run.")
keep_raw = under(_RECORD, "--keep-raw", is_flag=True, help="Also keep each request and response as sent.")
credentials = under(
    _CLUSTER,
    "--credentials",
    type=PATH,
    metavar="FILE",
    help="The cluster's credentials. Default: the file that `tryouts cluster` makes.",
    **_exported("TRYOUTS_CREDENTIALS"),
)
cluster = together(
    under(_CLUSTER, "--cluster", metavar="ADDRESS", help="Have the workers of this scheduler do the work."),
    under(_CLUSTER, "--machine", "machines", multiple=True, metavar="NAME", help="Use only this worker. Repeatable."),
    credentials,
)
row_format = click.option(
    "--format",
    type=click.Choice(["jsonl", "csv", "markdown"], case_sensitive=False),
    default="jsonl",
    show_default=True,
    help="Markdown is a transcript.",
)
stored_tasks = click.option(
    "--tasks",
    multiple=True,
    metavar="T",
    shell_complete=_completion.stored_tasks,
    help="Only this task or suite. Repeatable.",
)
stored_results = together(
    click.argument("candidates", nargs=-1, metavar="[CANDIDATE]...", shell_complete=_completion.stored_candidates),
    stored_tasks,
    store,
)

cases = together(
    under(
        _CASES,
        "--tasks",
        multiple=True,
        metavar="T",
        shell_complete=_completion.tasks,
        help="A task, suite, folder or table. Repeatable. Default: quick.",
    ),
    under(_CASES, "--limit", type=COUNT, metavar="N", help="A seeded sample of each task, which a larger N extends."),
    under(_CASES, "--repeats", type=COUNT, metavar="N", help="Attempts at each case."),
    under(_CASES, "--concurrency", type=COUNT, metavar="N", help="Cases at once. Default: the server's slots."),
    seed,
    tasks_dir,
)


def _heading(setting: str) -> str:
    if setting.startswith(("agent", "solver")):
        return AGENTS
    if setting.endswith("_s") or setting.startswith("stream"):
        return _WAITING
    return _SERVERS if setting in AT_LOAD else _REPLIES


def _setting_options(without: Container[str]) -> Iterator[Decorator]:
    settings = inspect.type_info(Settings)
    assert isinstance(settings, inspect.StructType)
    for field in settings.fields:
        if field.name in without or (heading := _heading(field.name)) in without:
            continue
        assert isinstance(field.type, inspect.UnionType)
        described = next(each for each in field.type.types if isinstance(each, inspect.Metadata))
        flag, text = field.name.removesuffix("_s").replace("_", "-"), (described.extra_json_schema or {})["description"]
        shape: dict[str, Any]
        match described.type:
            case inspect.BoolType():
                yield under(heading, f"--{flag}/--no-{flag}", field.name, default=None, help=text)
                continue
            case inspect.LiteralType(values):
                shape = {"type": click.Choice(values)}
            case inspect.DictType():
                shape = {"multiple": True, "metavar": "KEY=VALUE", "callback": lambda _, __, v: key_values(v) or None}
            case inspect.VarTupleType():
                shape = {"metavar": "'ARG ...'"}
            case inspect.IntType():
                shape = {"metavar": "N"}
            case inspect.FloatType():
                shape = {"metavar": "TIME" if field.name.endswith("_s") else "X"}
            case _:
                shape = {}
        yield under(heading, f"--{flag}", field.name, help=text, **shape)


def split_words(_: click.Context, __: click.Parameter, text: str | None) -> list[str] | None:
    try:
        return split_command(text) if text else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def candidates_without(*without: str) -> Decorator:
    """Candidates and their settings, less the settings and headings that mean nothing to the command."""
    vary = under(
        _REPLIES,
        "--vary",
        multiple=True,
        metavar="KEY=A,B",
        help="A candidate for each value of a setting or flag. Repeatable.",
    )
    return together(
        click.argument("candidates", nargs=-1, metavar="[CANDIDATE]...", shell_complete=_completion.candidates),
        *_setting_options(without),
        under(_REPLIES, "--system-file", type=PATH, metavar="FILE", help="Read the system prompt from a file."),
        *([] if "vary" in without else [vary]),
        under(
            _SERVERS,
            "--api-key-env",
            multiple=True,
            metavar="[NAME=]VAR",
            help="The variable with a candidate's API key.",
        ),
        under(
            _SERVERS,
            "--hf-token",
            metavar="TOKEN",
            help="For gated repositories; never saved. Default: the Hub's own.",
            **_exported("HF_TOKEN"),
        ),
        under(_SERVERS, "--script-dir", type=PATH, metavar="DIR", help="Where launch scripts are."),
        under(
            _SERVERS, "--backend", metavar="NAME", help="The kind of server, such as llama.cpp or vllm. Default: auto."
        ),
        under(_SERVERS, "--server-url", metavar="URL", help="Where a script's server listens, if it cannot be found."),
    )


candidates = candidates_without()


def take_candidates(options: dict[str, Any], *, offer: bool = True) -> list[Candidate]:
    """Replace the options of `candidates` by `settings`, and return the candidates."""
    from ..models.candidates import parse_candidate
    from ..models.matrix import is_given, parse_axes

    values = {name: options.pop(name, None) for name in (*Settings.__struct_fields__, "system_file")}
    options["settings"] = parse_settings({k: v for k, v in values.items() if v is not None}, "On the command line")
    given = {name: value for name in ("backend", "server_url") if (value := options.pop(name))}
    axes = parse_axes(options.pop("vary", ()))
    if both := [key for key in axes if is_given(key, options["settings"])]:
        raise UsageError(f"{both[0]} is both set and varied. Leave out one of the two.")
    config = read_config()
    parsed = [parse_candidate(text, config) for text in options.pop("candidates") or (offered() if offer else ())]
    parsed = [msgspec.structs.replace(each, vary=each.vary | axes, **given) for each in parsed]
    return _with_keys(parsed, options.pop("api_key_env"))


def _with_keys(parsed: list[Candidate], keys: Sequence[str]) -> list[Candidate]:
    for key in keys:
        name, _, variable = key.rpartition("=")
        urls = [n for n, each in enumerate(parsed) if "://" in each.source and not each.api_key_env]
        owners = [n for n, each in enumerate(parsed) if each.name == name] if name else urls or range(len(parsed))
        # A key goes to one server alone.
        if len({parsed[n].source.partition("#")[0] for n in owners}) != 1:
            raise UsageError("Say whose key that is: name the candidate as NAME=URL, and give --api-key-env NAME=VAR.")
        for n in owners:
            parsed[n] = msgspec.structs.replace(parsed[n], api_key_env=variable)
    return parsed
