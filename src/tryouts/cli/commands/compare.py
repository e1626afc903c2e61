import sys
from typing import Any

import click

import tryouts

from .. import options, views


@click.command("compare")
@options.stored_results
@options.margin
@click.option("--fail-if-worse", is_flag=True, help="Exit 1 unless A is shown to be at most the margin behind B.")
@options.as_json
@click.option("--markdown", is_flag=True, help="Print a claim fit to publish.")
def command(
    candidates: tuple[str, ...], margin: float, fail_if_worse: bool, as_json: bool, markdown: bool, **selection: Any
) -> None:
    """Say whether A or B is better; or rank several, or all.

    Tests each pair on the stored cases that both ran, and makes no call.
    """
    if fail_if_worse and len(candidates) != 2:
        raise click.UsageError("--fail-if-worse takes two candidates: the new one, then the one to hold it against.")
    if as_json and markdown:
        raise click.UsageError("Give --json or --markdown, not both.")
    pair = len(candidates) == 2
    found = tryouts.compare(*candidates, margin=margin, **selection) if pair else tryouts.rank(candidates, **selection)
    if as_json:
        views.show_json(found)
    elif markdown:
        click.echo(views.ranking_markdown(found), nl=False)
    else:
        views.show_ranking(found)
    if fail_if_worse and isinstance(found, tryouts.Comparison):
        views.say(views.gate_sentence(found), stderr=True)
        sys.exit(0 if found.a_keeps_up else 1)
