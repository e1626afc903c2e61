import shlex
import sys

import click

import tryouts

from .. import options as _options


@click.command("demo")
@_options.store
def command(store: str) -> None:
    """Compare two quants of a small model, installing what is needed."""
    from ...models.llama.programs import without_compiling
    from ..views.run import show_run
    from ..views.verdicts import sentence

    progress = tryouts.TerminalProgress()
    models = tryouts.demo_models(progress)
    settings = tryouts.Settings(temperature=0, max_tokens=64)
    with without_compiling():
        result = tryouts.run(models, "capitals", settings=settings, store=store, progress=progress)
    show_run(result)
    if result.ok:
        click.echo("\n" + sentence(tryouts.compare(models[0].stem, models[1].stem, store, tasks=["capitals"])))
    where = "" if store == ".tryouts" else f" --store {shlex.quote(store)}"
    click.echo(f"\nRead what went wrong:\n  tryouts failures {models[-1].stem}{where}")
    click.echo("Then ask your own questions, from a table with the columns prompt and expected:")
    click.echo(f"  tryouts run {shlex.quote(str(models[0]))} --tasks questions.csv")
    sys.exit(0 if result.ok else 1)
