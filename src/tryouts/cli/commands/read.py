"""The commands that read stored results."""

import sys
from itertools import islice
from typing import Any

import click

import tryouts

from ...errors import UsageError
from .. import options, views
from ..help import command


@command("results", "results --tasks questions.csv")
@options.stored_results
@options.as_json
def results_command(as_json: bool, **selection: Any) -> None:
    """Show the stored scores.

    A CANDIDATE is a name that this table shows; with none, it shows all.
    """
    show = views.show_json if as_json else views.show_summaries
    show(summaries := tryouts.summaries(**selection))
    if not summaries:
        views.say("There are no such scores. `tryouts speed --stored` shows timings.", stderr=True)


@command(
    "compare",
    "compare q8 q4",
    "compare new old --fail-if-worse",
    leads_with="--tasks --margin --fail-if-worse --markdown",
)
@options.stored_results
@options.margin
@click.option("--chance", is_flag=True, help="Compare by the chance of the right answer, as `run --chance` stored it.")
@click.option(
    "--fail-if-worse",
    is_flag=True,
    help="Exit with 1 unless the first is shown to be at most the margin behind the second.",
)
@options.as_json
@click.option("--markdown", is_flag=True, help="Print the verdict as Markdown that is safe to publish.")
def compare_command(
    candidates: tuple[str, ...], margin: float, fail_if_worse: bool, as_json: bool, markdown: bool, **selection: Any
) -> None:
    """Say which candidate is better, and whether the gap is real.

    A CANDIDATE is a name from `tryouts results`. It compares two, and ranks more; with none, it ranks all. Each pair is
    tested on the stored cases that both ran, so no model is called. Stored timings of those tasks follow.
    """
    from ...analysis.compare import NothingGraded
    from ...analysis.measurement import compared_timings

    if fail_if_worse and len(candidates) != 2:
        raise UsageError("--fail-if-worse takes two candidates: the new one, then the one to hold it against.")
    if as_json and markdown:
        raise UsageError("Give --json or --markdown, not both.")
    timings = [] if markdown or fail_if_worse else compared_timings(selection["store"], candidates, selection["tasks"])
    try:
        found = (
            tryouts.compare(*candidates, margin=margin, **selection)
            if len(candidates) == 2
            else tryouts.rank(candidates, margin=margin, **selection)
        )
    except NothingGraded:
        if not timings:
            raise
        views.say("They share no graded case, so only their speed is compared.", stderr=True)
        if as_json:
            views.show_json(tryouts.SpeedResult(timings, {}))
        else:
            views.show_speed(timings)
        return
    if as_json:
        views.show_json(found)
    elif markdown:
        click.echo(views.ranking_markdown(found), nl=False)
    else:
        views.show_ranking(found)
        if timings:
            views.say()
            views.show_speed(timings)
    if fail_if_worse and isinstance(found, tryouts.Comparison):
        views.say(views.gate_sentence(found), stderr=True)
        sys.exit(0 if found.a_keeps_up else 1)


@command("failures", "failures q4 --limit 5")
@options.stored_results
@options.limit("Show at most N attempts. Default: 20.", default=20)
@click.option("--whole", is_flag=True, help="Show long texts whole, and the reasoning.")
def failures_command(limit: int, whole: bool, **selection: Any) -> None:
    """Read the replies that lost points, and why.

    A CANDIDATE is a name from `tryouts results`; with none, it shows those of all.
    """
    rows = list(islice(tryouts.rows(failed=True, **selection), limit + 1))
    for row in rows[:limit]:
        views.show_failure(row, whole=whole)
    if len(rows) > limit or not rows:
        views.say("There are more. Raise --limit to see them." if rows else "No attempt lost points.", stderr=True)


@command("report", "report --open", "report --out site --no-texts")
@options.store
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="The folder to write it to. Default: `report` in the store."
)
@click.option("--open", "in_browser", is_flag=True, help="Open it in a browser.")
@click.option("--no-images", is_flag=True, help="Leave out the PNG images.")
@click.option("--no-texts", is_flag=True, help="Leave out prompts, replies, notes and your tags, to publish the site.")
def report_command(store: str, out: str | None, in_browser: bool, no_images: bool, no_texts: bool) -> None:
    """Write a dashboard of the results, which opens from disk.

    Images, a summary and a dataset card come with it. From then on, each run refreshes it.
    What you left out or deleted stays out.
    """
    import webbrowser

    report = tryouts.write_report(store, out, images=not no_images, texts=not no_texts)
    views.say(report.answer, "bold")
    views.say(str(report.index))
    for problem in report.problems:
        views.say(problem, stderr=True)
    if in_browser and not webbrowser.open(report.index.as_uri()):
        views.say("No browser was found. Open that file in one.", stderr=True)
