"""Options that several commands share."""

import math
import os
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from msgspec import inspect
from msgspec.structs import replace

from ..config import parse_settings, read_config
from ..dashboard import SITES
from ..errors import UsageError
from ..records import Candidate, Settings
from ..records.settings import AT_LOAD
from ..util.text import key_values
from ..util.units import DEFAULT_MARGIN, parse_seconds
from . import completers
from .offer import ask_for_candidates
from .refresh import refresh_reports_on_close

Decorator = Callable[[Any], Any]


class _SectionOption(click.Option):
    def __init__(self, *arguments: Any, heading: str, **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        self.heading = heading


class SectionedCommand(click.Command):
    """A command whose --help lists its own options first, and then the shared ones under their headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "heading", "Options"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def whole_number(low: int, high: float = math.inf) -> Callable[[str], int]:
    """Return an option type for integers from `low` to `high`. Unlike `click.IntRange`, it adds nothing to --help."""

    def parse(text: str) -> int:
        with suppress(ValueError):
            if low <= int(text) <= high:
                return int(text)
        raise ValueError(f"give a whole number from {low}{f' to {high}' if high < math.inf else ' up'}, not {text}.")

    return parse


def _combine(*decorators: Decorator) -> Decorator:
    """Return one decorator that has the effect of stacking `decorators` in this order."""

    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _option(heading: str, *flags: str, **attributes: Any) -> Decorator:
    """Declare an option that a `SectionedCommand` lists under `heading`."""
    return click.option(*flags, cls=_SectionOption, heading=heading, **attributes)


def _environment_option(heading: str, flag: str, variable: str, **attributes: Any) -> Decorator:
    """Declare an option that sets an environment variable, so that graders and child processes see it too."""

    def set_variable(_: click.Context, __: click.Parameter, value: str | bool | None) -> None:
        if value:
            os.environ[variable] = "1" if value is True else value

    return _option(heading, flag, expose_value=False, callback=set_variable, **attributes)


def _keep_reports_fresh(context: click.Context, _: click.Parameter, store: str) -> str:
    """Handle --store: if a dashboard was ever written from this store, refresh it when the command ends."""
    if Path(store, SITES).expanduser().is_file() and context.command.name != "report":
        refresh_reports_on_close(context, store)
    return store


COUNT = whole_number(1)
PATH = click.Path(readable=False)  # only for shell completion: the code that opens a path reports its faults
_CASES, _RECORD, _CLUSTER, _SANDBOX = "Cases", "What is kept", "Many machines", "The sandbox"
_REPLIES, _SERVERS, _WAITING, AGENTS = "Replies", "Servers", "Waiting and streaming", "Agents"
PROMPTS = "Prompts"

store = click.option(
    "--store",
    type=PATH,
    default=".tryouts",
    metavar="DIR",
    show_default=True,
    callback=_keep_reports_fresh,
    help="Where results are kept.",
)
seed = _option(_CASES, "--seed", default=0, type=whole_number(0, 2**63 - 1), metavar="N", help="Chooses the cases.")
tasks_dir = _option(
    _CASES, "--tasks-dir", type=PATH, metavar="DIR", help="A folder of your own tasks, to name them by id."
)
no_sandbox = _combine(
    _environment_option(
        _SANDBOX,
        "--no-sandbox",
        "TRYOUTS_NO_SANDBOX",
        is_flag=True,
        help="Run code that models wrote with your own rights. Unsafe.",
    ),
    _environment_option(
        _SANDBOX,
        "--allow",
        "TRYOUTS_ALLOW",
        metavar="LIST",
        help="Grant network,credentials to a one-shot build, which then runs with your own rights (unsafe); "
        "or scripts, files, network or credentials to a promptfoo configuration.",
    ),
)
task_loading = _combine(seed, tasks_dir, no_sandbox)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
note = _option(_RECORD, "--note", default="", metavar="TEXT", help="Your own words, kept with the run.")
keep_raw = _option(_RECORD, "--keep-raw", is_flag=True, help="Also keep each request and response as sent.")
fresh = _option(_RECORD, "--fresh", is_flag=True, help="Ask everything again. Stored results are kept apart.")
hf_token = _environment_option(
    _SERVERS,
    "--hf-token",
    "HF_TOKEN",
    metavar="TOKEN",
    help="For gated repositories; never saved. Default: the Hub's own.",
)
credentials = _combine(
    _environment_option(
        _CLUSTER,
        "--credentials",
        "TRYOUTS_CREDENTIALS",
        type=PATH,
        metavar="FILE",
        help="The cluster's credentials. Default: the file that `tryouts cluster` makes.",
    ),
    _environment_option(
        _CLUSTER,
        "--no-tls",
        "TRYOUTS_NO_TLS",
        is_flag=True,
        help="Allow a tcp:// scheduler on another machine. Unsafe.",
    ),
)
cluster = _combine(
    _option(_CLUSTER, "--cluster", metavar="ADDRESS", help="Have the workers of this scheduler do the work."),
    _option(_CLUSTER, "--machine", "machines", multiple=True, metavar="NAME", help="Use only this worker. Repeatable."),
    credentials,
)
row_format = click.option(
    "--format",
    type=click.Choice(["jsonl", "csv", "markdown"], case_sensitive=False),
    default="jsonl",
    show_default=True,
    help="Markdown is a transcript.",
)
margin = click.option(
    "--margin",
    default=DEFAULT_MARGIN,
    metavar="POINTS",
    show_default=True,
    help="A gap between two that is too small to matter.",
)
budget = click.option(
    "--budget", "budget_s", type=parse_seconds, metavar="TIME", help="Stop after so long, such as 8h or 1h30m."
)
stored_tasks = click.option(
    "--tasks",
    multiple=True,
    metavar="T",
    shell_complete=completers.stored_tasks,
    help="Only this task or suite. Repeatable.",
)
stored_results = _combine(
    click.argument("candidates", nargs=-1, metavar="[CANDIDATE]...", shell_complete=completers.stored_candidates),
    stored_tasks,
    store,
)

cases = _combine(
    _option(
        _CASES,
        "--tasks",
        multiple=True,
        metavar="T",
        shell_complete=completers.tasks,
        help="A task, suite, folder or table. Repeatable. Default: quick.",
    ),
    _option(_CASES, "--limit", type=COUNT, metavar="N", help="A seeded sample of each task, which a larger N extends."),
    _option(_CASES, "--repeats", type=COUNT, metavar="N", help="Attempts at each case."),
    _option(_CASES, "--concurrency", type=COUNT, metavar="N", help="Cases at once. Default: the server's slots."),
    seed,
    tasks_dir,
)


def timed_cases(help: str) -> Decorator:
    """Declare --tasks for a command that times their prompts."""
    tasks = click.option("--tasks", multiple=True, metavar="T", shell_complete=completers.tasks, help=help)
    return _combine(tasks, seed, tasks_dir)


chance = _option(_CASES, "--chance", is_flag=True, help="For labels: score the chance of the right one, not a reply.")
prompts = _combine(
    _option(
        PROMPTS,
        "--prompt",
        "prompts",
        multiple=True,
        metavar="TEMPLATE",
        help="Such as 'Intent of: {{text}}', or @FILE. Repeatable: each makes a candidate.",
    ),
    _option(PROMPTS, "--expected", metavar="COLUMN", help="The column of a table that holds the answers."),
    _option(PROMPTS, "--labels", metavar="A,B", help="Words for its values 0, 1, ..., or like 1=poor,2=good."),
)
shots = _option(PROMPTS, "--shots", type=whole_number(0, 1000), metavar="N", help="Solved examples to show first.")


def port(help: str, *, lowest: int = 1, default: int | None = None) -> Decorator:
    """Declare --port. With `lowest=0`, the user may give 0 for any free port."""
    return click.option("--port", type=whole_number(lowest, 65535), default=default, metavar="N", help=help)


def _help_heading_of(setting: str) -> str:
    if setting.startswith(("agent", "solver")):
        return AGENTS
    if setting in ("prompt", "shots", "replace_system"):
        return PROMPTS
    if setting.endswith("_s") or setting.startswith("stream"):
        return _WAITING
    return _SERVERS if setting in AT_LOAD else _REPLIES


def _setting_options(without: Container[str]) -> Iterator[Decorator]:
    """Yield an option for each field of `Settings`, except the fields and help headings named in `without`."""
    settings = inspect.type_info(Settings)
    assert isinstance(settings, inspect.StructType)
    for field in settings.fields:
        if field.name in without or (heading := _help_heading_of(field.name)) in without:
            continue
        assert isinstance(field.type, inspect.UnionType)
        described = next(member for member in field.type.types if isinstance(member, inspect.Metadata))
        flag, text = field.name.removesuffix("_s").replace("_", "-"), (described.extra_json_schema or {})["description"]
        shape: dict[str, Any]
        match described.type:
            case inspect.BoolType():
                yield _option(heading, f"--{flag}/--no-{flag}", field.name, default=None, help=text)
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
        yield _option(heading, f"--{flag}", field.name, help=text, **shape)


def settings_only(*names: str) -> Decorator:
    """Declare the options for these settings."""
    return _combine(*_setting_options(set(Settings.__struct_fields__) - set(names)))


def pop_settings(options: dict[str, Any]) -> Settings:
    """Remove the settings from a command's parsed options and return them, parsed."""
    values = {name: options.pop(name, None) for name in (*Settings.__struct_fields__, "system_file")}
    return parse_settings({k: v for k, v in values.items() if v is not None}, "On the command line")


def candidates_without(*without: str) -> Decorator:
    """Declare the CANDIDATE arguments and their settings, except the settings and help headings named in `without`."""
    vary = _option(
        _REPLIES,
        "--vary",
        multiple=True,
        metavar="KEY=A,B",
        help="A candidate for each value of a setting or flag. Repeatable.",
    )
    return _combine(
        click.argument("candidates", nargs=-1, metavar="[CANDIDATE]...", shell_complete=completers.candidates),
        *_setting_options(without),
        _option(_REPLIES, "--system-file", type=PATH, metavar="FILE", help="Read the system prompt from a file."),
        *([] if "vary" in without else [vary]),
        _option(
            _SERVERS,
            "--api-key-env",
            multiple=True,
            metavar="[NAME=]VAR",
            help="The variable with a candidate's API key.",
        ),
        hf_token,
        _option(_SERVERS, "--script-dir", type=PATH, metavar="DIR", help="Where launch scripts are."),
        _option(
            _SERVERS, "--backend", metavar="NAME", help="The kind of server, such as llama.cpp or vllm. Default: auto."
        ),
        _option(
            _SERVERS, "--server-url", metavar="URL", help="Where a script's server listens, if it cannot be found."
        ),
    )


# What `run` and `pick` share.
running = _combine(chance, prompts, candidates_without("prompt"), fresh, note, keep_raw, cluster, no_sandbox)


def pop_candidates(options: dict[str, Any], tasks: Sequence[str] = (), *, offer: bool = True) -> list[Candidate]:
    """Remove the candidates from a command's parsed options and return them, parsed.

    The options for settings are replaced by one entry, `settings`. If none is named, take the providers of a
    promptfoo configuration in `tasks`, or with `offer` ask the user.
    """
    from ..models.candidates import parse_candidate
    from ..models.matrix import is_given, parse_axes
    from ..tasks.catalog import promptfoo_configuration

    options["settings"] = pop_settings(options)
    overrides = {name: value for name in ("backend", "server_url") if (value := options.pop(name))}
    axes = parse_axes(varied) if (varied := options.pop("vary", ())) else {}
    given = replace(options["settings"], prompt=next(iter(options.get("prompts", ())), None))
    if both := [key for key in axes if is_given(key, given)]:
        raise UsageError(f"{both[0]} is both set and varied. Leave out one of the two.")
    config = read_config()
    if not (texts := options.pop("candidates")) and (promptfoo := promptfoo_configuration(*tasks)):
        parsed = promptfoo.candidates()
    else:
        parsed = [parse_candidate(text, config) for text in texts or (ask_for_candidates() if offer else ())]
    parsed = [replace(candidate, vary=candidate.vary | axes, **overrides) for candidate in parsed]
    for key in options.pop("api_key_env"):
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
