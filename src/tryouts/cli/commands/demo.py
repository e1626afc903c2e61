import shlex
import sys

import click

import tryouts

from .. import options, views


@click.command("demo")
@options.store
def command(store: str) -> None:
    """Compare two quants of a small model, installing what is needed."""
    from ...models.llama.programs import without_compiling

    progress = tryouts.TerminalProgress()
    models = tryouts.demo_models(progress)
    settings = tryouts.Settings(temperature=0, max_tokens=64)
    with without_compiling():
        result = tryouts.run(models, "capitals", settings=settings, store=store, progress=progress)
    views.show_summaries(result.summaries)
    views.show_errors(result.failures)
    if result.ok:
        click.echo("\n" + tryouts.compare(models[0].stem, models[1].stem, store, tasks=["capitals"]).answer)
    where = "" if store == ".tryouts" else f" --store {shlex.quote(store)}"
    click.echo(f"\nRead what went wrong:\n  tryouts failures {models[-1].stem}{where}")
    click.echo("Then ask your own questions, from a table with the columns prompt and expected:")
    click.echo(f"  tryouts run {shlex.quote(str(models[0]))} --tasks questions.csv")
    sys.exit(0 if result.ok else 1)
