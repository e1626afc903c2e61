import click

import tryouts

from .. import options, views


@click.command("report")
@options.store
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="Where the site goes. Default: the folder `report` in the store."
)
@click.option("--open", "show", is_flag=True, help="Open it in a browser.")
@click.option("--no-images", is_flag=True, help="Leave out the PNG images.")
def command(store: str, out: str | None, show: bool, no_images: bool) -> None:
    """Write a dashboard that opens from disk, with images, a summary and a dataset card.

    From then on, each run refreshes it. Your prompts and replies are in its folder `texts`, and nowhere else.
    """
    import webbrowser

    report = tryouts.write_report(store, out, images=not no_images)
    views.say(report.answer, "bold")
    views.say(str(report.index))
    for problem in report.problems:
        views.say(problem, stderr=True)
    if show and not webbrowser.open(report.index.as_uri()):
        views.say("No browser was found. Open that file in one.", stderr=True)
