import sys
from typing import Any

import click

import tryouts

from .. import completers, options, views


@click.command("run", cls=options.SectionedCommand)
@options.cases
@options.store
@options.budget
@click.option(
    "--judge",
    metavar="CANDIDATE",
    shell_complete=completers.candidates,
    help="Grades your open-ended cases, after the others have run.",
)
@click.option("--dry-run", is_flag=True, help="Show what would start and how many calls are missing.")
@options.running
def command(dry_run: bool, tasks: tuple[str, ...], **arguments: Any) -> None:
    """Run candidates on tasks. Running again is resuming.

    A CANDIDATE is a URL (with #model where it serves several), a .gguf file, hf:org/repo[:quant], a launch script,
    ollama:NAME, mlx:NAME, transformers:NAME, cadre:SMALL,LARGE, or a name from tryouts.toml. NAME=CANDIDATE names one.
    URLs joined by commas are replicas. With none, it offers the models that are on this machine.
    """
    candidates = options.pop_candidates(arguments)
    if dry_run:
        views.show_forecasts(tryouts.dry_run(candidates, tasks, **arguments))
        return
    result = tryouts.run(candidates, tasks, progress=tryouts.TerminalProgress(), **arguments)
    views.show_summaries(result.summaries)
    views.show_errors(result.failures)
    sys.exit(0 if result.ok else 1)
