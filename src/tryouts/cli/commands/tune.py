"""The command `tune`."""

from typing import Any

import click

import tryouts

from ...errors import UsageError
from .. import completers, options, views
from ..candidates import candidates_without, pop_candidates
from ..help import Heading, command


@command(
    "tune", "tune model.gguf --tasks questions.csv --budget 10m", leads_with="--tasks --budget --max-memory --draft"
)
@options.tasks("Tune for the prompts of this table, log, task or suite.")
@options.budget("Stop after so long, such as 1h. Default: 15m.")
@options.max_memory
@click.option(
    "--draft",
    "drafts",
    multiple=True,
    metavar="MODEL",
    shell_complete=completers.candidates,
    help="A small model with the same tokenizer, to try for speculative decoding. Repeatable.",
)
@options.margin
@options.store
@options.as_json
@options.task_loading
@options.prompts
@candidates_without(Heading.AGENTS, "prompt", "vary", "device", "dtype", metavar="MODEL")
@options.fresh
def tune_command(as_json: bool, tasks: tuple[str, ...], **arguments: Any) -> None:
    """Find llama-server's fastest flags for a model and your prompts.

    MODEL is a .gguf file or hf:org/repo[:quant]. The flags that --server-args sets are kept. Running it again goes on
    from the stored results.
    """
    if len(models := pop_candidates(arguments)) != 1:
        raise UsageError("Name one model. To choose among several, use `tryouts pick`.")
    del arguments["script_dir"]
    with views.printing_to_stderr():
        tuning = tryouts.tune(models[0], tasks, progress=tryouts.TerminalProgress(), **arguments)
    (views.show_json if as_json else views.show_tuning)(tuning)
