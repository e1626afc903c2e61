"""After any command that changed a store, bring its sites up to date."""

import sys
from pathlib import Path

import click

import tryouts

from ..dashboard import SITES


def refreshing_sites(context: click.Context, option: click.Parameter, store: str) -> str:
    """The callback of --store. Where no site was ever written, it costs one look at the disk."""
    home = Path(store).expanduser()
    if not (home / SITES).is_file() or context.command.name == "report":
        return store
    before = _changed_at(home)

    def refresh() -> None:
        if _changed_at(home) != before and not isinstance(sys.exception(), KeyboardInterrupt):
            _refresh(store)

    context.call_on_close(refresh)
    return store


def _changed_at(home: Path) -> list[int]:
    """SQLite changes its main file only when the last connection closes, and until then its log."""
    stats = (path.stat() for path in (home / "results.sqlite", home / "results.sqlite-wal") if path.exists())
    return [each.st_mtime_ns for each in stats if each.st_size]


def _refresh(store: str) -> None:
    from .views.terminal import say

    try:
        for report in tryouts.refresh_reports(store):
            say("\n".join([f"Refreshed {report.index}", *report.problems]), "dim", stderr=True)
    except (tryouts.TryoutsError, OSError) as error:  # the command itself went well
        say(f"The report was not refreshed. {error}", stderr=True)
