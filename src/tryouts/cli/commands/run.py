"""The commands `run` and `pick`, which put cases to candidates."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import click

import tryouts

from ...errors import UsageError
from .. import completers, options, views
from ..candidates import KINDS, candidates_without, pop_candidates
from ..help import Heading, command, option

if TYPE_CHECKING:
    from ...dashboard.live import LivePage, Work

_shared_options = options.combine(
    options.tasks("A table, a log, a task folder, or an id from `tryouts tasks list`. Default: the suite `quick`."),
    options.limit("Take a sample of N cases from each task. A larger N extends the sample."),
    options.budget("Stop after so long, such as 8h or 1h30m."),
    click.option(
        "--judge",
        metavar="CANDIDATE",
        shell_complete=completers.candidates,
        help="A model that grades those replies to your own tasks which no check can.",
    ),
    click.option("--open", "in_browser", is_flag=True, help="Follow the work in a browser."),
    options.store,
    options.as_json,
    option(Heading.CASES, "--repeats", type=options.COUNT, metavar="N", help="How often each case is attempted."),
    option(
        Heading.CASES,
        "--concurrency",
        type=options.COUNT,
        metavar="N",
        help="How many cases run at once. Default: the server's slots.",
    ),
    options.seed,
    options.tasks_dir,
    option(
        Heading.CASES,
        "--chance",
        is_flag=True,
        help="Where the answer is a label, score the model's chance of the right one, and not a reply.",
    ),
    options.prompts,
    candidates_without("prompt"),
    options.fresh,
    options.note,
    options.keep_raw,
    options.cluster,
    options.sandbox,
)


def _live_page(in_browser: bool, arguments: dict[str, Any], work: "Work") -> AbstractContextManager["LivePage | None"]:
    if not in_browser:
        return nullcontext()
    from ...dashboard.live import LivePage

    return LivePage(arguments["store"], tryouts.TerminalProgress(), work, arguments["budget_s"])


@command(
    "run",
    "run q8.gguf q4.gguf --tasks questions.csv",
    "run http://127.0.0.1:8080/v1 --tasks gsm8k --limit 100",
    leads_with="--tasks --limit --budget --judge --open",
    epilog=KINDS,
)
@options.fail_under("Exit with 1 unless every score is shown to be at least this.")
@click.option("--dry-run", is_flag=True, help="Only show what would start, and how many calls are missing.")
@_shared_options
def run_command(
    dry_run: bool, in_browser: bool, as_json: bool, fail_under: float | None, tasks: tuple[str, ...], **arguments: Any
) -> None:
    """Score candidates on tasks.

    A CANDIDATE is a .gguf file, a server's URL, hf:org/repo[:quant], ollama:NAME, or another of the kinds that --help
    ends with. With none, it offers the models on this machine. Running it again goes on from the stored results.
    """
    candidates = pop_candidates(arguments, tasks)
    if dry_run:
        with views.printing_to_stderr():
            forecasts = tryouts.dry_run(candidates, tasks, **arguments)
        (views.show_json if as_json else views.show_forecasts)(forecasts)
        return
    # The public names would spend time on checking the types of arguments that click has already checked.
    from ...runner.run import run
    from ..views.progress import TerminalProgress

    with views.printing_to_stderr() if as_json else nullcontext(), _live_page(in_browser, arguments, "run") as page:
        result = run(candidates, tasks, fail_under=fail_under, progress=page or TerminalProgress(), **arguments)
        if page:
            page.conclude(" ".join(gate.answer for gate in result.gates), dict.fromkeys(result.failures, "it failed"))
    if as_json:
        views.show_json(result)
        views.show_errors(result.failures)
    else:
        views.show_run(result)
    sys.exit(0 if result.ok else 1)


@command(
    "pick",
    "pick small.gguf large.gguf --tasks questions.csv",
    "pick hf:org/repo --quants all --tasks questions.csv",
    leads_with="--tasks --quants --margin --prefer --max-memory --budget --open",
    epilog=KINDS,
)
@click.option(
    "--quants",
    metavar="LIST",
    help="Find the smallest quant that is no worse, of one hf:org/repo or unquantised .gguf file. "
    "Such as Q8_0,Q4_0, or all.",
)
@click.option("--delete-losers", is_flag=True, help="With --quants, delete the losers that it fetched, without asking.")
@options.margin
@options.fail_under("Choose the smallest that is shown to score at least this. Exit with 1 if none is.")
@click.option(
    "--prefer",
    type=click.Choice(["speed", "memory"]),
    help="Choose the fastest, or the smallest, of those within the margin of the best.",
)
@options.max_memory
@click.option(
    "--min-speed",
    "min_speed_tps",
    type=options.number("20"),
    metavar="TOKENS/S",
    help="Rule out what writes fewer tokens a second than this.",
)
@click.option("--max-calls", type=options.COUNT, metavar="N", help="Make at most N new calls to models.")
@_shared_options
def pick_command(
    as_json: bool, delete_losers: bool, in_browser: bool, tasks: tuple[str, ...], **arguments: Any
) -> None:
    """Race candidates, and stop as soon as the best is known.

    A CANDIDATE is a .gguf file, a server's URL, hf:org/repo[:quant], ollama:NAME, or another of the kinds that --help
    ends with. With none, it offers the models on this machine. Running it again goes on from the stored results.
    """
    if delete_losers and arguments["quants"] is None:
        raise UsageError("--delete-losers goes with --quants.")
    candidates = pop_candidates(arguments, tasks)
    from ...dashboard.choices import remember_choice

    work: Work = "search" if arguments["quants"] else "race"
    with views.printing_to_stderr(), _live_page(in_browser, arguments, work) as page:
        result = tryouts.pick(candidates, tasks, progress=page or tryouts.TerminalProgress(), **arguments)
        remember_choice(arguments["store"], result, verdict := views.pick_verdict(result))
        if page:
            page.conclude(verdict, result.dropped, result.choice)
    if as_json:
        views.show_json(result)
        views.show_errors(result.failures)
    else:
        views.show_pick(result, arguments["prompts"])
    if result.quants:
        views.offer_to_delete(result.quants, without_asking=delete_losers)
    sys.exit(0 if result.ok else 1)
