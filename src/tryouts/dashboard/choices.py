"""Keep what `tryouts pick` chose, which depends on the user's margin, limits and preference as well as on scores."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ..records import digest
from ..store.candidates import stored_candidates
from ..store.cells import case_stamps, cell_stamps
from ..store.database import StorePath, from_json, open_store, write_whole
from ..store.tasks import stored_tasks
from ..util.text import user_path

if TYPE_CHECKING:
    from ..runner.race.pick import PickResult

_FILE = "choices.json"  # in a store


class Choice(msgspec.Struct, frozen=True, kw_only=True):
    """How the latest race on some tasks ended."""

    candidate: int
    racers: dict[str, int]  # by the names that the verdict has for them
    tasks: list[int]
    verdict: str
    saved_as: str | None
    stamp: str  # of the results that it rests on


def remember_choice(store: StorePath, result: "PickResult", verdict: str) -> None:
    """Store a race's choice in place of the last one on the same tasks. With no choice, only remove the last one."""
    home = user_path(store)
    with suppress(OSError), open_store(store) as db:  # the race matters more than its page
        names, labels = {one.candidate for one in result.summaries}, {one.task for one in result.summaries}
        racers = {stored.label: id for id, stored in stored_candidates(db).items() if stored.label in names}
        tasks = sorted(id for id, task in stored_tasks(db).items() if task.label in labels)
        choices = [choice for choice in _read(home) if choice.tasks != tasks]
        if chosen := racers.get(result.choice or ""):
            stamp = _stamp(racers.values(), tasks, cell_stamps(db), case_stamps(db))
            choices.append(
                Choice(
                    candidate=chosen, racers=racers, tasks=tasks, verdict=verdict, saved_as=result.saved_as, stamp=stamp
                )
            )
        write_whole(home / _FILE, msgspec.json.encode(choices))


def standing_choices(home: Path, of_cells: Mapping[tuple[int, int], str], of_cases: Mapping[int, str]) -> list[Choice]:
    """Return the choices whose racers' results have not changed since, by the store's present stamps."""
    return [one for one in _read(home) if one.stamp == _stamp(one.racers.values(), one.tasks, of_cells, of_cases)]


def _stamp(
    racers: Iterable[int], tasks: list[int], of_cells: Mapping[tuple[int, int], str], of_cases: Mapping[int, str]
) -> str:
    return digest([(of_cells.get((racer, task)), of_cases.get(task)) for racer in racers for task in tasks])


def _read(home: Path) -> list[Choice]:
    with suppress(OSError):
        return from_json((home / _FILE).read_bytes(), list[Choice]) or []
    return []
