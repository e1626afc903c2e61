"""The commands that run models: `demo`, `run`, `pick`, `speed` and `drift`."""

import shlex
import sys
from contextlib import nullcontext, redirect_stdout
from typing import TYPE_CHECKING, Any

import click

import tryouts

from ...util.text import split_command
from ...util.units import parse_bytes
from .. import completers, options, views

if TYPE_CHECKING:
    from ...dashboard.live import LivePage, Work

_open = click.option("--open", "follows", is_flag=True, help="Follow the work in a browser, as it goes.")
_judge = click.option(
    "--judge",
    metavar="CANDIDATE",
    shell_complete=completers.candidates,
    help="Grades the replies to your own tasks that no check can.",
)


@click.command("demo")
@options.store
def demo_command(store: str) -> None:
    """Compare two quants of a small model, installing what is needed."""
    from ...models.llama.programs import without_compiling

    progress = tryouts.TerminalProgress()
    models = tryouts.demo_models(progress)
    settings = tryouts.Settings(temperature=0, max_tokens=64)
    with without_compiling():
        result = tryouts.run(models, "capitals", settings=settings, store=store, progress=progress)
    views.show_summaries(result.summaries)
    views.show_reuse(result.reused, result.new)
    views.show_errors(result.failures)
    if result.ok:
        click.echo("\n" + tryouts.compare(models[0].stem, models[1].stem, store, tasks=["capitals"]).answer)
    where = "" if store == ".tryouts" else f" --store {shlex.quote(store)}"
    click.echo(f"\nRead what went wrong:\n  tryouts failures {models[-1].stem}{where}")
    click.echo("Then ask your own questions, from a table with the columns prompt and expected:")
    click.echo(f"  tryouts run {shlex.quote(str(models[0]))} --tasks questions.csv")
    sys.exit(0 if result.ok else 1)


def _fail_under(help: str) -> options.Decorator:
    return click.option("--fail-under", type=_percent, metavar="PERCENT", help=help)


def _percent(text: str) -> float:
    try:
        return float(text.removesuffix("%"))
    except ValueError:
        raise ValueError(f"{text!r} is not a percentage. Write it like 90 or 99.5.") from None


def _live_page(arguments: dict[str, Any], work: "Work") -> "LivePage":
    from ...dashboard.live import LivePage

    return LivePage(arguments["store"], tryouts.TerminalProgress(), work, arguments["budget_s"])


@click.command("run", cls=options.SectionedCommand)
@options.cases
@options.store
@options.budget
@_judge
@_fail_under("Exit 1 unless every score is shown to be at least this.")
@click.option("--dry-run", is_flag=True, help="Show what would start and how many calls are missing.")
@_open
@options.running
def run_command(
    dry_run: bool, follows: bool, fail_under: float | None, tasks: tuple[str, ...], **arguments: Any
) -> None:
    """Run candidates on tasks. Running again is resuming.

    A CANDIDATE is a URL (with #model where it serves several), a .gguf file, hf:org/repo[:quant], a launch script,
    ollama:NAME, mlx:NAME, transformers:NAME, cadre:SMALL,LARGE, FILE.py:FUNCTION[@MODEL], or a name from tryouts.toml.
    NAME=CANDIDATE names one. URLs joined by commas are replicas. With none, it offers the models on this machine.
    """
    candidates = options.pop_candidates(arguments, tasks)
    if dry_run:
        views.show_forecasts(tryouts.dry_run(candidates, tasks, **arguments))
        return
    from ...runner.run import run  # not by its public name, since click has checked the arguments' types
    from ..views.terminal import TerminalProgress

    with _live_page(arguments, "run") if follows else nullcontext() as page:
        result = run(candidates, tasks, fail_under=fail_under, progress=page or TerminalProgress(), **arguments)
        if page:
            page.conclude(" ".join(gate.answer for gate in result.gates), dict.fromkeys(result.failures, "it failed"))
    views.show_summaries(result.summaries)
    views.show_reuse(result.reused, result.new)
    views.show_gates(result.gates)
    views.show_errors(result.failures)
    sys.exit(0 if result.ok else 1)


@click.command("pick", cls=options.SectionedCommand)
@options.cases
@options.store
@options.as_json
@click.option(
    "--quants",
    metavar="LIST",
    help="Of one hf:org/repo or unquantised .gguf: find the smallest that is no worse. Such as Q8_0,Q4_0, or all.",
)
@click.option("--delete-losers", is_flag=True, help="With --quants: delete those that it fetched, without asking.")
@options.margin
@_fail_under("The smallest that is shown to score this wins. Exit 1 if none is.")
@click.option(
    "--prefer", type=click.Choice(["speed", "memory"]), help="The fastest or smallest within the margin wins."
)
@click.option(
    "--max-memory", "max_memory_bytes", type=parse_bytes, metavar="SIZE", help="Rule out what takes more, such as 16GB."
)
@click.option("--min-speed", "min_speed_tps", type=float, metavar="TOKENS/S", help="Rule out what is slower.")
@options.budget
@_judge
@click.option("--max-calls", type=options.COUNT, metavar="N", help="Stop before more new calls than this.")
@_open
@options.running
def pick_command(as_json: bool, delete_losers: bool, follows: bool, tasks: tuple[str, ...], **arguments: Any) -> None:
    """Race candidates, and stop as soon as the best is known."""
    if delete_losers and arguments["quants"] is None:
        raise click.UsageError("--delete-losers goes with --quants.")
    candidates = options.pop_candidates(arguments, tasks)
    from ...dashboard.choices import remember_choice

    work: Work = "search" if arguments["quants"] else "race"
    # What a function prints must not spoil the JSON.
    with redirect_stdout(sys.stderr), _live_page(arguments, work) if follows else nullcontext() as page:
        result = tryouts.pick(candidates, tasks, progress=page or tryouts.TerminalProgress(), **arguments)
        remember_choice(arguments["store"], result, verdict := views.pick_verdict(result))
        if page:
            page.conclude(verdict, result.dropped, result.choice)
    if as_json:
        views.show_json(result)
        views.show_errors(result.failures)
    else:
        views.show_pick(result, arguments.get("prompts", ()))
    if result.quants:
        views.offer_to_delete(result.quants, has_yes=delete_losers)
    sys.exit(0 if result.ok else 1)


def _list_option(flag: str, kind: Any, default: str, help: str) -> options.Decorator:
    """Declare an option that takes several values, separated by commas or given by repeating it."""

    def parse_list(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[Any]:
        return [kind.convert(part.strip(), option, context) for text in texts for part in text.split(",")]

    return click.option(
        flag, multiple=True, default=[default], show_default=True, callback=parse_list, metavar="LIST", help=help
    )


@click.command("speed", cls=options.SectionedCommand)
@options.timed_cases("Time the prompts of this task, suite, pack or table. Repeatable.")
@click.option("--limit", type=options.COUNT, metavar="N", help="How many cases of each task. Default: 10.")
@_list_option("--prompts", click.STRING, "short,medium,long", "Of about 64, 512 and 2048 tokens.")
@_list_option("--depth", click.INT, "0", "Tokens of conversation before the prompt, such as 0,8192.")
@_list_option("--cache", click.STRING, "cold", "The state of the prefix cache: cold, warm or cold,warm.")
@_list_option("--concurrency", click.INT, "1", "Requests that start together, such as 1,4,8,16.")
@click.option(
    "--repeats", type=options.COUNT, metavar="N", help="Timed requests of each stream. Default: 5; of a task, 3."
)
@click.option("--stored", is_flag=True, help="Time nothing: show the latest stored figures, of all or the named.")
@options.note
@options.keep_raw
@options.store
@options.as_json
@options.cluster
@options.candidates_without(options.AGENTS, options.PROMPTS)
def speed_command(stored: bool, as_json: bool, **arguments: Any) -> None:
    """Time candidates, and measure their memory. It always measures afresh.

    Without --tasks, replies are 128 tokens long unless --max-tokens says otherwise. CANDIDATE is as for `tryouts run`.
    """
    if stored:
        chosen = {name: arguments[name] for name in ("store", "candidates", "tasks")}
        result = tryouts.SpeedResult(tryouts.measurements(**chosen), {})
        if not result.measurements:
            raise tryouts.UsageError("The store holds no such timings. Use `tryouts speed CANDIDATE` first.")
    else:
        candidates = options.pop_candidates(arguments, arguments["tasks"])
        result = tryouts.speed(candidates, progress=tryouts.TerminalProgress(), **arguments)
    if as_json:
        views.show_json(result)
    else:
        views.show_speed(result.measurements)
    views.show_errors(result.failures)
    sys.exit(0 if stored or result.ok else 1)


@click.command("drift")
@click.argument("reference", shell_complete=completers.candidates)
@click.argument("quants", nargs=-1, metavar="[QUANT]...", shell_complete=completers.candidates)
@click.option("--text", required=True, type=options.PATH, metavar="FILE", help="Text like your own work.")
@click.option(
    "--kv-cache", "kv_caches", multiple=True, default=["f16"], metavar="TYPE", help="Such as q8_0. Repeatable."
)
@click.option(
    "--context", type=options.whole_number(32), default=512, metavar="N", show_default=True, help="Tokens a chunk."
)
@click.option("--chunks", type=options.COUNT, default=16, metavar="N", show_default=True, help="The most to read.")
@click.option("--server-args", type=split_command, default="", metavar="'ARG ...'", help="More for llama-perplexity.")
@options.as_json
def drift_command(as_json: bool, **arguments: Any) -> None:
    """Rank quants and KV cache types by how far they stray, without generating.

    REFERENCE and each QUANT are .gguf files or hf:org/repo:quant.
    """
    show = views.show_json if as_json else views.show_drifts
    show(tryouts.drift(progress=tryouts.TerminalProgress(), **arguments))
