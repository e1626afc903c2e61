"""The command `tune`."""

from typing import Any

import click

import tryouts

from ...util.units import parse_bytes, parse_seconds
from .. import completers, options, views


@click.command("tune", cls=options.SectionedCommand)
@options.timed_cases("Tune for the prompts of this task, suite, pack or table. Repeatable.")
@click.option("--budget", "budget_s", type=parse_seconds, metavar="TIME", help="Stop after so long. Default: 15m.")
@click.option(
    "--max-memory", "max_memory_bytes", type=parse_bytes, metavar="SIZE", help="Rule out what takes more, such as 16GB."
)
@click.option(
    "--draft",
    "drafts",
    multiple=True,
    metavar="MODEL",
    shell_complete=completers.candidates,
    help="A small model with the same tokenizer, to try for speculation. Repeatable.",
)
@options.margin
@options.store
@options.as_json
@options.prompts
@options.candidates_without(options.AGENTS, "prompt", "vary", "device", "dtype")
@options.fresh
@options.no_sandbox
def tune_command(as_json: bool, tasks: tuple[str, ...], **arguments: Any) -> None:
    """Find llama-server's fastest flags for a model and your prompts.

    CANDIDATE is one .gguf file or hf:org/repo[:quant]. What --server-args sets stays. Running again is resuming.
    """
    if len(models := options.pop_candidates(arguments)) != 1:
        raise click.UsageError("Name one model. To choose among several, use `tryouts pick`.")
    del arguments["script_dir"]
    show = views.show_json if as_json else views.show_tuning
    show(tryouts.tune(models[0], tasks, progress=tryouts.TerminalProgress(), **arguments))
