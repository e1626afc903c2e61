"""Options that several commands share."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import click
import msgspec
from msgspec import inspect

from ..config import parse_settings, read_config
from ..errors import UsageError
from ..records import Candidate, Settings
from ..text import key_values
from ._offer import offered
from ._refresh import refreshing_sites

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]

COUNT = click.IntRange(min=1)


def together(*decorators: Decorator) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


store = click.option(
    "--store",
    default=".tryouts",
    metavar="DIR",
    show_default=True,
    callback=refreshing_sites,
    help="Where results are kept.",
)
seed = click.option("--seed", default=0, type=click.IntRange(0, 2**63 - 1), metavar="N", help="Chooses the Cases.")
tasks_dir = click.option("--tasks-dir", metavar="DIR", help="A folder of your own Tasks, to name them by id.")
_no_sandbox = click.option(
    "--no-sandbox",
    is_flag=True,
    expose_value=False,
    callback=lambda _, __, given: given and os.environ.update(TRYOUTS_NO_SANDBOX="1"),
    help="Run code that models wrote with your own rights. Unsafe.",
)
_allow = click.option(
    "--allow",
    metavar="network,credentials",
    expose_value=False,
    callback=lambda _, __, given: given and os.environ.update(TRYOUTS_ALLOW=given),
    help="Grant what a one-shot build needs. It then runs with your own rights. Unsafe.",
)
no_sandbox = together(_no_sandbox, _allow)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
note = click.option("--note", default="", metavar="TEXT", help="Your own words, kept with the run.")
keep_raw = click.option("--keep-raw", is_flag=True, help="Also keep each request and response as sent.")
credentials = click.option(
    "--credentials",
    metavar="FILE",
    expose_value=False,
    callback=lambda _, __, given: given and os.environ.update(TRYOUTS_CREDENTIALS=given),
    help="The cluster's credentials. Default: the file that `tryouts cluster` makes.",
)
cluster = together(
    click.option("--cluster", metavar="ADDRESS", help="Have the workers of this scheduler do the work."),
    click.option("--machine", "machines", multiple=True, metavar="NAME", help="Use only this worker. Repeatable."),
    credentials,
)
row_format = click.option(
    "--format",
    type=click.Choice(["jsonl", "csv", "markdown"], case_sensitive=False),
    default="jsonl",
    show_default=True,
)
stored_tasks = click.option("--tasks", multiple=True, metavar="T", help="Only this Task or Suite. Repeatable.")
stored_results = together(click.argument("candidates", nargs=-1, metavar="[CANDIDATE]..."), stored_tasks, store)

cases = together(
    click.option(
        "--tasks", multiple=True, metavar="T", help="A Task, Suite, folder or table. Repeatable. Default: quick."
    ),
    click.option("--limit", type=COUNT, metavar="N", help="A seeded sample of each Task, which a larger N extends."),
    click.option("--repeats", type=COUNT, metavar="N", help="Attempts at each Case."),
    click.option("--concurrency", type=COUNT, metavar="N", help="Cases at once. Default: the server's slots."),
    seed,
    tasks_dir,
    no_sandbox,
    keep_raw,
    note,
)


def _setting_options() -> Iterator[Decorator]:
    settings = inspect.type_info(Settings)
    assert isinstance(settings, inspect.StructType)
    for field in settings.fields:
        assert isinstance(field.type, inspect.UnionType)
        described = next(each for each in field.type.types if isinstance(each, inspect.Metadata))
        flag, text = field.name.removesuffix("_s").replace("_", "-"), (described.extra_json_schema or {})["description"]
        shape: dict[str, Any]
        match described.type:
            case inspect.BoolType():
                yield click.option(f"--{flag}/--no-{flag}", field.name, default=None, help=text)
                continue
            case inspect.LiteralType(values):
                shape = {"type": click.Choice(values)}
            case inspect.DictType():
                shape = {"multiple": True, "metavar": "KEY=VALUE", "callback": lambda _, __, v: key_values(v) or None}
            case inspect.VarTupleType():
                shape = {"metavar": "'ARG ...'", "callback": split_words}
            case inspect.IntType():
                shape = {"type": int, "metavar": "N"}
            case inspect.FloatType():
                shape = {"type": float, "metavar": "SECONDS" if field.name.endswith("_s") else "X"}
            case _:
                shape = {}
        yield click.option(f"--{flag}", field.name, help=text, **shape)


def split_words(_: click.Context, __: click.Parameter, text: str | None) -> list[str] | None:
    try:
        return shlex.split(text) if text else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


candidates = together(
    click.argument("candidates", nargs=-1, metavar="CANDIDATE..."),
    *_setting_options(),
    click.option(
        "--vary", multiple=True, metavar="KEY=A,B", help="A Candidate for each value of a setting or flag. Repeatable."
    ),
    click.option("--system-file", metavar="FILE", help="Read the system prompt from a file."),
    click.option("--api-key-env", multiple=True, metavar="[NAME=]VAR", help="The variable with a Candidate's API key."),
    click.option("--hf-token", metavar="TOKEN", help="For gated repositories; never saved. Default: the Hub's own."),
    click.option("--script-dir", metavar="DIR", help="Where launch scripts are."),
    click.option("--backend", metavar="NAME", help="The kind of server, such as llama.cpp or vllm. Default: auto."),
    click.option("--server-url", metavar="URL", help="Where a script's server listens, if it cannot be found."),
)


def take_candidates(options: dict[str, Any], *, offer: bool = True) -> list[Candidate]:
    """Replace the options of `candidates` by `settings`, and return the Candidates."""
    from ..runtimes.candidates import parse_candidate
    from ..runtimes.matrix import is_given, parse_axes

    values = {name: options.pop(name) for name in (*Settings.__struct_fields__, "system_file")}
    options["settings"] = parse_settings({k: v for k, v in values.items() if v is not None}, "On the command line")
    given = {name: value for name in ("backend", "server_url") if (value := options.pop(name))}
    axes = parse_axes(options.pop("vary"))
    if both := [key for key in axes if is_given(key, options["settings"])]:
        raise UsageError(f"{both[0]} is both set and varied. Leave out one of the two.")
    if token := options.pop("hf_token"):
        os.environ["HF_TOKEN"] = token  # where the Hub's library looks first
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
            raise UsageError("Say whose key that is: name the Candidate as NAME=URL, and give --api-key-env NAME=VAR.")
        for n in owners:
            parsed[n] = msgspec.structs.replace(parsed[n], api_key_env=variable)
    return parsed
