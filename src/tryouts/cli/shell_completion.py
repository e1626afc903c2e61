"""What the Tab key offers: the names that fit, or else files."""

import shlex
from collections.abc import Callable, Iterable
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from ..errors import TryoutsError

Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]


def _offering(names: Callable[[click.Context], Iterable[str]]) -> Completer:
    def complete(context: click.Context, _: click.Parameter, begun: str) -> list[CompletionItem]:
        try:
            fitting = [name for name in names(context) if name.startswith(begun)]
        except TryoutsError:
            fitting = []
        if not fitting:
            return [CompletionItem(begun, type="file")]
        # The shell takes either names or files, and puts a name on the command line unquoted.
        files = [path.name for path in Path().iterdir() if begun and path.name.startswith(begun)]
        return [CompletionItem(name) for name in (*fitting, *files) if shlex.quote(name) == name]

    return complete


@_offering
def tasks(context: click.Context) -> Iterable[str]:
    from ..tasks.catalog import Catalog

    return (each.id for each in Catalog(context.params.get("tasks_dir")).list())


@_offering
def candidates(_: click.Context) -> Iterable[str]:
    from ..config import read_config

    return read_config().candidates


@_offering
def stored_candidates(context: click.Context) -> Iterable[str]:
    from ..store.candidates import select_candidates
    from ..store.database import DEFAULT_STORE, open_store

    with open_store(context.params.get("store") or DEFAULT_STORE) as db:
        return [each.label for each in select_candidates(db)]


@_offering
def stored_tasks(context: click.Context) -> Iterable[str]:
    from ..store.database import DEFAULT_STORE, open_store
    from ..store.tasks import select_tasks, stored_suites

    with open_store(context.params.get("store") or DEFAULT_STORE) as db:
        return [*(each.label for each in select_tasks(db)), *stored_suites(db)]
