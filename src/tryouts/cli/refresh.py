"""Refresh a store's dashboards after any command that changed the store."""

import sys

import click

import tryouts

from ..util.text import user_path
from . import views


def refresh_reports_on_close(context: click.Context, store: str) -> None:
    """Rewrite the store's dashboards when the command ends, if it changed the store and was not interrupted."""
    before = _database_mtimes(store)

    def refresh_if_changed() -> None:
        if _database_mtimes(store) == before or isinstance(sys.exception(), KeyboardInterrupt):
            return
        try:
            for report in tryouts.refresh_reports(store):
                views.say("\n".join([f"Refreshed {report.index}", *report.problems]), "dim", stderr=True)
        except (tryouts.TryoutsError, OSError) as error:  # the command itself succeeded
            views.say(f"The report was not refreshed. {error}", stderr=True)

    context.call_on_close(refresh_if_changed)


def _database_mtimes(store: str) -> list[int]:
    """Return the modification times of the folder of tunings, the database and its write-ahead log.

    An empty log does not count, since merely reading the database makes one.
    """
    paths = (user_path(store) / name for name in ("tunings", "results.sqlite", "results.sqlite-wal"))
    return [path.stat().st_mtime_ns for path in paths if path.is_dir() or (path.exists() and path.stat().st_size)]
