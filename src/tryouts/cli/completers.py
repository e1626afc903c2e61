"""Shell completion of task and candidate names. Where no name matches, the shell completes file names."""

import shlex
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from click import Context, Parameter
from click.shell_completion import CompletionItem

import tryouts

from ..progress import Progress, reporting_to


def _complete(
    list_names: Callable[[Context], Iterable[str]], context: Context, _: Parameter, prefix: str
) -> list[CompletionItem]:
    """Return the completions of `prefix` among the names that `list_names` gives and the files in this folder."""
    try:
        with reporting_to(Progress()):  # a note would land in the line that is being typed
            names = [name for name in list_names(context) if name.startswith(prefix)]
    except tryouts.TryoutsError:
        names = []
    if not names:
        return [CompletionItem(prefix, type="file")]
    # The shell completes either words or files, not both, and inserts a word without quoting it.
    files = [path.name for path in Path().iterdir() if prefix and path.name.startswith(prefix)]
    return [CompletionItem(name) for name in (*names, *files) if shlex.quote(name) == name]


def _list_task_ids(context: Context) -> Iterable[str]:
    return (listing.id for listing in tryouts.Catalog(context.params.get("tasks_dir")).list())


def _list_configured_candidates(_: Context) -> Iterable[str]:
    from ..config import read_config

    return read_config().candidates


def _list_stored_candidates(context: Context) -> Iterable[str]:
    from ..store.candidates import select_candidates
    from ..store.database import DEFAULT_STORE, open_store

    with open_store(context.params.get("store") or DEFAULT_STORE) as db:
        return [candidate.label for candidate in select_candidates(db)]


def _list_stored_tasks(context: Context) -> Iterable[str]:
    from ..store.database import DEFAULT_STORE, open_store
    from ..store.tasks import select_tasks, stored_suites

    with open_store(context.params.get("store") or DEFAULT_STORE) as db:
        return [*(task.label for task in select_tasks(db)), *stored_suites(db)]


tasks = partial(_complete, _list_task_ids)
candidates = partial(_complete, _list_configured_candidates)
stored_candidates = partial(_complete, _list_stored_candidates)
stored_tasks = partial(_complete, _list_stored_tasks)
