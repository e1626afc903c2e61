"""Write the user's cadre and add it to Pi, in a way that can be undone."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from ...errors import UsageError
from ...records import digest
from ...text import read_bytes
from ..config import CadreConfig, config_path, read_cadre_config
from ..endpoint import MODEL
from ..pi.launch import EXTENSION, PROVIDER, agent_dir, is_our_package, provider
from .json_file import JsonFile


class Change(msgspec.Struct, frozen=True):
    path: Path
    before: bytes | None  # None where there is no file
    after: bytes | None


def plan_setup(config: CadreConfig) -> list[Change]:
    """Writes nothing. Raises UsageError for a file that cannot be parsed."""
    settings, models = (JsonFile.read(agent_dir() / name) for name in ("settings.json", "models.json"))
    wanted = {} if config_path().exists() and read_cadre_config() == config else {config_path(): config.as_toml()}
    packages = settings.get("packages", list)
    if not any(map(is_our_package, packages)):
        settings = settings.with_entry("packages", len(packages), str(_loader_path()))
    if str(_loader_path()) in settings.get("packages", list):  # otherwise `pi install` has put it there
        wanted[_loader_path()] = _loader().encode()
    known = models.get("providers", dict).get(PROVIDER)
    entry = (known if isinstance(known, dict) else {}) | provider(config.url, {MODEL: config.context})
    wanted |= {each.path: each.text.encode() for each in (settings, models.with_entry("providers", PROVIDER, entry))}
    return _changes(wanted)


def plan_undo() -> list[Change]:
    """A file goes back to what it was. If it has been changed since, only our entry is taken out."""
    written, wanted = _read_record(), dict[Path, bytes | None]()
    for path in (agent_dir() / "settings.json", agent_dir() / "models.json", _loader_path(), config_path()):
        if (content := _content(path)) is not None and str(path) in written:
            is_as_written = written[str(path)] == digest(content)
            wanted[path] = _content(backup_of(path)) if is_as_written else _without_ours(path)
    return _changes(wanted)


def apply_setup(changes: Sequence[Change]) -> None:
    written = _read_record()

    def remember(change: Change) -> None:
        name = str(change.path)
        if written.get(name) != digest(change.before):  # else the backup is from before an earlier setup, and stays
            original = _without_ours(change.path) if name in written and change.before else change.before
            _replace(backup_of(change.path), original, like=change.path)
        written[name] = digest(change.after)
        _replace(_record_path(), msgspec.json.encode(written))

    _apply(changes, remember)


def apply_undo(changes: Sequence[Change]) -> None:
    _apply(changes, lambda change: None)
    for path in map(Path, _read_record()):
        if _content(backup_of(path)) == _content(path):
            backup_of(path).unlink(missing_ok=True)
    _record_path().unlink(missing_ok=True)


def backup_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.before-tryouts")


def _apply(changes: Sequence[Change], before_each: Callable[[Change], None]) -> None:
    for change in changes:
        if _content(change.path) != change.before:
            raise UsageError(f"{change.path} has just been changed by another program. Run this again.")
        nearest = next(path for path in (change.path, *change.path.parents) if path.exists())
        if not os.access(nearest, os.W_OK):
            raise UsageError(f"{nearest} is read-only, so nothing was changed. Make it writable, and run again.")
    for change in changes:
        before_each(change)
        _replace(change.path, change.after)


def _without_ours(path: Path) -> bytes | None:
    if path == _loader_path():
        return None
    if path == config_path():
        return _content(path)
    file = JsonFile.read(path)
    if path.name == "models.json":
        return (file.without_entry("providers", PROVIDER) if file.get("providers", dict) else file).text.encode()
    sources = [each.get("source") if isinstance(each, dict) else each for each in file.get("packages", list)]
    ours = str(_loader_path())
    return (file.without_entry("packages", sources.index(ours)) if ours in sources else file).text.encode()


def _loader() -> str:
    """It points at the installed extension, which an upgrade therefore renews."""
    return (
        "// Written by `tryouts setup`. `tryouts setup --undo` removes it.\n"
        f"import cadre from {json.dumps(EXTENSION.as_posix())};\n\n"
        f"export default (pi) => cadre(pi, {json.dumps(sys.executable)});\n"
    )


def _loader_path() -> Path:
    return agent_dir() / "tryouts.js"


def _record_path() -> Path:
    return agent_dir() / ".tryouts-setup"


def _read_record() -> dict[str, str]:
    """A digest of what we last wrote, by path."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(_content(_record_path()) or b"{}", type=dict[str, str])
    return {}


def _changes(wanted: dict[Path, bytes] | dict[Path, bytes | None]) -> list[Change]:
    return [Change(path, before, after) for path, after in wanted.items() if (before := _content(path)) != after]


def _content(path: Path) -> bytes | None:
    return read_bytes(path) if path.exists() else None


def _replace(path: Path, content: bytes | None, like: Path | None = None) -> None:
    """All at once. A link stays a link, and since the file may hold keys, its permissions stay too."""
    path, like = path.resolve(), like or path
    if content is None:
        path.unlink(missing_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with (draft := Path(folder, path.name)).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(like.stat().st_mode if like.exists() else 0o600)
        draft.replace(path)
