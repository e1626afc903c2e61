"""The command `demo`."""

import sys

import tryouts

from ...util.text import join_command
from .. import options, views
from ..help import command


@command("demo", "demo")
@options.store
def demo_command(store: str) -> None:
    """Compare two quants of a small model, installing what is needed."""
    from ...models.llama.programs import without_compiling

    progress = tryouts.TerminalProgress()
    models = tryouts.demo_models(progress)
    settings = tryouts.Settings(temperature=0, max_tokens=64)
    with without_compiling():
        result = tryouts.run(models, "capitals", settings=settings, store=store, progress=progress)
    views.show_run(result)
    if result.ok:
        views.say("\n" + tryouts.compare(models[0].stem, models[1].stem, store, tasks=["capitals"]).answer, "bold")
    where = "" if store == options.STORE else f" --store {join_command([store])}"
    views.say()
    views.show_commands(
        {
            "Read what went wrong:": f"tryouts failures {models[-1].stem}{where}",
            "Then ask your own questions, from a table with the columns prompt and expected:": (
                f"tryouts run {join_command([str(models[0])])} --tasks questions.csv"
            ),
        }
    )
    sys.exit(0 if result.ok else 1)
