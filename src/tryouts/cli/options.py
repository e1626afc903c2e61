"""Options that several commands share, so that each has one name, unit and description."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from ..dashboard import SITES
from ..util.text import user_path
from ..util.units import DEFAULT_MARGIN, parse_bytes, parse_seconds
from . import completers
from .help import Decorator, Heading, option
from .refresh import refresh_reports_on_close


def whole_number(low: int, high: float = math.inf) -> Callable[[str], int]:
    """Return an option type for integers from `low` to `high`. Unlike `click.IntRange`, it adds nothing to --help."""

    def parse(text: str) -> int:
        with suppress(ValueError):
            if low <= int(text) <= high:
                return int(text)
        raise ValueError(f"give a whole number from {low}{f' to {high}' if high < math.inf else ' up'}, not {text}.")

    return parse


def number(example: str, *, sign: str = "") -> Callable[[str], float]:
    """Return an option type for a number, which may end in `sign`. Its error shows the example."""

    def parse(text: str) -> float:
        with suppress(ValueError):
            if math.isfinite(value := float(str(text).removesuffix(sign))):
                return value
        raise ValueError(f"{text!r} is not a number. Write it like {example}.")

    return parse


def combine(*decorators: Decorator) -> Decorator:
    """Return one decorator that has the effect of stacking `decorators` in this order."""

    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _environment_option(heading: Heading, flag: str, variable: str, **attributes: Any) -> Decorator:
    """Declare an option that sets an environment variable, so that graders and child processes see it too."""

    def set_variable(_: click.Context, __: click.Parameter, value: str | bool | None) -> None:
        if value:
            os.environ[variable] = "1" if value is True else value

    return option(heading, flag, expose_value=False, callback=set_variable, **attributes)


def _keep_reports_fresh(context: click.Context, _: click.Parameter, store: str) -> str:
    """Handle --store: if a dashboard was ever written from this store, refresh it when the command ends."""
    if (user_path(store) / SITES).is_file() and context.command.name != "report":
        refresh_reports_on_close(context, store)
    return store


COUNT = whole_number(1)
PATH = click.Path(readable=False)  # only for shell completion: the code that opens a path reports its faults
STORE = ".tryouts"  # as in `store.database`, which is too slow to import for --help


# Options that commands describe in their own words.


def tasks(help: str) -> Decorator:
    return click.option(
        "--tasks", multiple=True, metavar="TASK", shell_complete=completers.tasks, help=f"{help} Repeatable."
    )


def limit(help: str, *, default: int | None = None) -> Decorator:
    return click.option("--limit", type=COUNT, default=default, metavar="N", help=help)


def budget(help: str, *, default: str | None = None) -> Decorator:
    return click.option("--budget", "budget_s", type=parse_seconds, default=default, metavar="TIME", help=help)


def fail_under(help: str) -> Decorator:
    return click.option("--fail-under", type=number("90 or 99.5", sign="%"), metavar="PERCENT", help=help)


def port(help: str, *, lowest: int = 1, default: int | None = None) -> Decorator:
    """Declare --port. With `lowest=0`, the user may give 0 for any free port."""
    return click.option("--port", type=whole_number(lowest, 65535), default=default, metavar="N", help=help)


# Results

store = click.option(
    "--store",
    type=PATH,
    default=STORE,
    metavar="DIR",
    callback=_keep_reports_fresh,
    help=f"The folder that holds the results. Default: {STORE}.",
)
stored_tasks = click.option(
    "--tasks",
    multiple=True,
    metavar="TASK",
    shell_complete=completers.stored_tasks,
    help="Only the results of this task or suite. Repeatable.",
)
stored_results = combine(
    click.argument("candidates", nargs=-1, metavar="[CANDIDATE]...", shell_complete=completers.stored_candidates),
    stored_tasks,
    store,
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
row_format = click.option(
    "--format",
    type=click.Choice(["jsonl", "csv", "markdown"], case_sensitive=False),
    default="jsonl",
    metavar="FORMAT",
    help="jsonl, csv, or markdown for a transcript. Default: jsonl.",
)
margin = click.option(
    "--margin",
    type=number("2 or 0.5", sign="%"),
    default=DEFAULT_MARGIN,
    metavar="POINTS",
    help=f"A gap in score, out of 100, that is too small to matter. Default: {DEFAULT_MARGIN:g}.",
)
max_memory = click.option(
    "--max-memory",
    "max_memory_bytes",
    type=parse_bytes,
    metavar="SIZE",
    help="Rule out what takes more memory than this, such as 16GB.",
)
note = option(Heading.STORE, "--note", default="", metavar="TEXT", help="A note of your own, kept with the run.")
keep_raw = option(Heading.STORE, "--keep-raw", is_flag=True, help="Also keep each request and response as sent.")
fresh = option(Heading.STORE, "--fresh", is_flag=True, help="Ask everything again. Stored results are kept apart.")

# Cases and prompts

seed = option(
    Heading.CASES,
    "--seed",
    default=0,
    type=whole_number(0, 2**63 - 1),
    metavar="N",
    help="The seed by which cases are drawn or made. Default: 0.",
)
tasks_dir = option(
    Heading.CASES, "--tasks-dir", type=PATH, metavar="DIR", help="A folder of your own tasks, to name them by id."
)
prompts = combine(
    option(
        Heading.PROMPTS,
        "--prompt",
        "prompts",
        multiple=True,
        metavar="TEMPLATE",
        help="A template over a table's columns, such as 'Intent of: {{text}}', or @FILE. "
        "Repeatable: each makes a candidate.",
    ),
    option(Heading.PROMPTS, "--expected", metavar="COLUMN", help="The column of a table that holds the right answers."),
    option(
        Heading.PROMPTS,
        "--labels",
        metavar="A,B",
        help="Words for the answers 0, 1 and so on, such as poor,good or 1=poor,2=good.",
    ),
)

# Permissions

hf_token = _environment_option(
    Heading.SERVERS,
    "--hf-token",
    "HF_TOKEN",
    metavar="TOKEN",
    help="A token for gated repositories, which is never saved. Default: that of your Hugging Face login.",
)
sandbox = combine(
    _environment_option(
        Heading.SANDBOX,
        "--no-sandbox",
        "TRYOUTS_NO_SANDBOX",
        is_flag=True,
        help="Run code that models wrote with your own rights. Unsafe.",
    ),
    _environment_option(
        Heading.SANDBOX,
        "--allow",
        "TRYOUTS_ALLOW",
        metavar="LIST",
        help="Grant network,credentials to a one-shot build, which then runs with your own rights (unsafe); "
        "or scripts, files, network or credentials to a promptfoo configuration.",
    ),
)
task_loading = combine(seed, tasks_dir, sandbox)

# Many machines

credentials = combine(
    _environment_option(
        Heading.CLUSTER,
        "--credentials",
        "TRYOUTS_CREDENTIALS",
        type=PATH,
        metavar="FILE",
        help="The cluster's credentials. Default: the file that `tryouts cluster` makes.",
    ),
    _environment_option(
        Heading.CLUSTER,
        "--no-tls",
        "TRYOUTS_NO_TLS",
        is_flag=True,
        help="Allow a tcp:// scheduler on another machine. Unsafe.",
    ),
)
cluster = combine(
    option(Heading.CLUSTER, "--cluster", metavar="ADDRESS", help="Have the workers of this cluster do the work."),
    option(
        Heading.CLUSTER,
        "--machine",
        "machines",
        multiple=True,
        metavar="NAME",
        help="Use only this worker. Repeatable.",
    ),
    credentials,
)
