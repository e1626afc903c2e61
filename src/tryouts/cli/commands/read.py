"""The commands that read stored results."""

import sys
from itertools import islice
from typing import Any

import click

import tryouts

from .. import options, views


@click.command("results")
@options.stored_results
@options.as_json
def results_command(as_json: bool, **selection: Any) -> None:
    """Show the scores in the store."""
    show = views.show_json if as_json else views.show_summaries
    show(summaries := tryouts.summaries(**selection))
    if not summaries:
        click.echo("There are no such scores. `tryouts speed --stored` shows timings.", err=True)


@click.command("compare")
@options.stored_results
@options.margin
@click.option("--chance", is_flag=True, help="Compare by the chance of the right answer, as `run --chance` stored it.")
@click.option("--fail-if-worse", is_flag=True, help="Exit 1 unless A is shown to be at most the margin behind B.")
@options.as_json
@click.option("--markdown", is_flag=True, help="Print a claim fit to publish.")
def compare_command(
    candidates: tuple[str, ...], margin: float, fail_if_worse: bool, as_json: bool, markdown: bool, **selection: Any
) -> None:
    """Say whether A or B is better; or rank several, or all.

    Tests each pair on the stored cases that both ran, and makes no call. Timings of those tasks follow.
    """
    from ...analysis.compare import NothingGraded
    from ...analysis.measurement import compared_timings

    if fail_if_worse and len(candidates) != 2:
        raise click.UsageError("--fail-if-worse takes two candidates: the new one, then the one to hold it against.")
    if as_json and markdown:
        raise click.UsageError("Give --json or --markdown, not both.")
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
        views.show_json(tryouts.SpeedResult(timings, {})) if as_json else views.show_speed(timings)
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


@click.command("failures")
@options.stored_results
@click.option("--limit", type=options.COUNT, default=20, metavar="N", show_default=True, help="How many to show.")
@click.option("--whole", is_flag=True, help="Show long texts whole, and the reasoning.")
def failures_command(limit: int, whole: bool, **selection: Any) -> None:
    """Read the attempts that lost points: prompt, reply, expected, reason."""
    rows = list(islice(tryouts.rows(failed=True, **selection), limit + 1))
    for row in rows[:limit]:
        views.show_failure(row, whole=whole)
    if len(rows) > limit or not rows:
        click.echo("There are more: raise --limit." if rows else "No attempt lost points.", err=True)


@click.command("report")
@options.store
@click.option(
    "--out", type=options.PATH, metavar="DIR", help="Where the site goes. Default: the folder `report` in the store."
)
@click.option("--open", "show", is_flag=True, help="Open it in a browser.")
@click.option("--no-images", is_flag=True, help="Leave out the PNG images.")
@click.option("--no-texts", is_flag=True, help="Leave out prompts, replies, notes and your tags, to publish the site.")
def report_command(store: str, out: str | None, show: bool, no_images: bool, no_texts: bool) -> None:
    """Write a dashboard that opens from disk, with images, a summary and a dataset card.

    From then on, each run refreshes it. What you left out or deleted stays out.
    """
    import webbrowser

    report = tryouts.write_report(store, out, images=not no_images, texts=not no_texts)
    views.say(report.answer, "bold")
    views.say(str(report.index))
    for problem in report.problems:
        views.say(problem, stderr=True)
    if show and not webbrowser.open(report.index.as_uri()):
        views.say("No browser was found. Open that file in one.", stderr=True)


@click.command("export")
@options.stored_results
@options.row_format
@click.option("--raw", is_flag=True, help="Every attempt whole, as JSON Lines, with its calls and raw requests.")
def export_command(format: Any, raw: bool, **selection: Any) -> None:
    """Print one row for each case and repeat: its latest attempt."""
    from ...exchange.export import json_line

    if raw and format != "jsonl":
        raise click.UsageError("--raw is always JSON Lines. Leave out --format.")
    if raw:
        sys.stdout.writelines(map(json_line, tryouts.attempts(**selection)))
    else:
        tryouts.export(tryouts.rows(**selection), sys.stdout, format)
