import sys
from typing import Any

import click

import tryouts

from .. import help as _help
from .. import options as _options
from .. import shell_completion as _completion
from .. import verdict_options as _verdict_options


@click.command("run", cls=_help.Command)
@_options.cases
@_options.store
@_verdict_options.budget
@click.option(
    "--judge",
    metavar="CANDIDATE",
    shell_complete=_completion.candidates,
    help="Grades your open-ended cases, after the others have run.",
)
@click.option("--dry-run", is_flag=True, help="Show what would start and how many calls are missing.")
@_options.candidates
@_options.note
@_options.keep_raw
@_options.cluster
@_options.no_sandbox
def command(dry_run: bool, tasks: tuple[str, ...], **options: Any) -> None:
    """Run candidates on tasks. Running again is resuming.

    A CANDIDATE is a URL (with #model where it serves several), a .gguf file, hf:org/repo[:quant], a launch script,
    ollama:NAME, mlx:NAME, transformers:NAME, cadre:SMALL,LARGE, or a name from tryouts.toml. NAME=CANDIDATE names one.
    URLs joined by commas are replicas. With none, it offers the models that are on this machine.
    """
    from ..views.run import show_forecasts, show_run

    candidates = _options.take_candidates(options)
    if dry_run:
        show_forecasts(tryouts.dry_run(candidates, tasks, **options))
        return
    result = tryouts.run(candidates, tasks, progress=tryouts.TerminalProgress(), **options)
    show_run(result)
    sys.exit(0 if result.ok else 1)
