"""Keep each tuning as a file beside the database. It holds for one machine and names its paths, so no bundle has it."""

from pathlib import Path

import msgspec

from ..records.candidate import UNKNOWN, ServerInfo
from ..records.tuning import Trial, Tuning
from ..util.text import user_path
from .database import StorePath, from_json, note_damage, write_whole

_FOLDER = "tunings"


class TuningLog(msgspec.Struct, kw_only=True):
    """All that a tuning has timed so far, from which the same command goes on."""

    cases: int = 0  # in a trial
    deadline_s: float = 0  # a reply that takes longer is timed only up to this
    served: ServerInfo = UNKNOWN  # under the defaults
    trials: list[Trial] = []  # of the search
    pairs: list[tuple[Trial, Trial]] = []  # of the confirmation: the defaults, and then their rival
    found: Tuning | None = None


def read_log(store: StorePath, key: str) -> TuningLog:
    path = _path_of(store, key)
    return _read(path) if path.exists() else TuningLog()


def read_logs(store: StorePath) -> list[TuningLog]:
    return [_read(path) for path in sorted((user_path(store) / _FOLDER).glob("*.json"))]


def save_log(store: StorePath, key: str, log: TuningLog) -> None:
    write_whole(_path_of(store, key), msgspec.json.encode(log))


def _path_of(store: StorePath, key: str) -> Path:
    return user_path(store) / _FOLDER / f"{key}.json"


def _read(path: Path) -> TuningLog:
    if not (log := from_json(path.read_bytes(), TuningLog)):
        note_damage(f"the tuning {path.stem}", "`tryouts tune` starts it afresh.")
    return log or TuningLog()
