"""Write the user's cadre and add it to Pi, in a way that can be undone."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ...errors import UsageError
from ...models.sources.pi import agent_dir
from ...records import Json
from ...util.text import read_bytes
from ..config import CadreConfig, as_toml, config_path, load_user_config
from ..pi.launch import EXTENSION
from ..pi.provider import PROVIDER, planned_provider
from ..status import MODEL
from .json_file import JsonFile, Key

_LOADER_MARK = b"// Written by `tryouts setup`. `tryouts setup --undo` removes it.\n"
_OUR_PACKAGE = re.compile(r"[/:\\]tryouts(?:\.git)?(?:@[^/]*)?/?$|[/\\]pi[/\\]cadre\.js$")


class SetupChange(msgspec.Struct, frozen=True):
    path: Path
    before: bytes | None  # None where there is no file
    after: bytes | None

    @property
    def is_backup(self) -> bool:
        return self.path.suffix == _backup_path(self.path).suffix


def plan_setup(config: CadreConfig) -> list[SetupChange]:
    """Return the file changes that would set this cadre up. Raise UsageError if a file cannot be parsed."""
    settings, models = _read_pi_files()
    wanted: dict[Path, bytes | None] = {}
    if not config_path().exists() or as_toml(load_user_config()) != as_toml(config):
        wanted |= {_backup_path(config_path()): _read_if_exists(config_path()), config_path(): as_toml(config)}
    added = {models: models.with_entry("providers", PROVIDER, _merge_provider(models, planned_provider(config)))}
    if not any(map(_is_tryouts_package, packages := settings.get("packages", list))):
        if not (_read_if_exists(_loader_path()) or _LOADER_MARK).startswith(_LOADER_MARK):
            raise UsageError(f"{_loader_path()} is not ours, so nothing was changed. Rename it, and run again.")
        wanted[_loader_path()] = _LOADER_MARK + _loader_script().encode()
        if not _our_entry(settings):
            added[settings] = settings.with_entry("packages", len(packages), str(_loader_path()))
    for old, new in added.items():
        if new.text != old.text:
            wanted |= {_backup_path(old.path): _content_without_our_entry(old), old.path: new.text.encode()}
    return _changes_needed({path: content for path, content in wanted.items() if content is not None})


def plan_undo() -> list[SetupChange]:
    """Return the changes that restore Pi's files. A file that was edited since setup only loses our entry."""
    wanted: dict[Path, bytes | None] = {}
    for file in _read_pi_files():
        wanted[file.path] = _content_without_our_entry(file)
        if _read_if_exists(_backup_path(file.path)) == wanted[file.path]:
            wanted[_backup_path(file.path)] = None
    if (_read_if_exists(_loader_path()) or b"").startswith(_LOADER_MARK):
        wanted[_loader_path()] = None
    return _changes_needed(wanted)


def apply(changes: Sequence[SetupChange]) -> None:
    """Write the changes, after checking that every file is writable and unchanged since they were planned."""
    for change in changes:
        if _read_if_exists(change.path) != change.before:
            raise UsageError(f"{change.path} has just been changed by another program. Run this again.")
        path = change.path.resolve()
        for needed in (path, next(folder for folder in path.parents if folder.exists())):
            if needed.exists() and not os.access(needed, os.W_OK):
                raise UsageError(f"{needed} is read-only, so nothing was changed. Make it writable, and run again.")
    for change in changes:
        original = change.path.with_suffix("") if change.is_backup else change.path
        _write_atomically(change.path, change.after, like=original)


def _read_pi_files() -> tuple[JsonFile, JsonFile]:
    return JsonFile.read(agent_dir() / "settings.json"), JsonFile.read(agent_dir() / "models.json")


def _merge_provider(models: JsonFile, ours: Json) -> Json:
    """Return our provider entry for models.json, keeping whatever the user has added to the existing one."""
    known: Json = entry[2] if (entry := _our_entry(models)) else {}
    listed = [model | ours["models"][0] if _is_our_model(model) else model for model in (ours | known)["models"]]
    return known | ours | {"models": listed}


def _our_entry(file: JsonFile) -> tuple[str, Key, Any] | None:
    """Return the parent, key and value of the entry that setup added to this file, if it is there."""
    if file.path.name == "models.json":
        entry = file.get("providers", dict).get(PROVIDER)
        listed = entry["models"] if isinstance(entry, dict) and isinstance(entry.get("models"), list) else []
        return ("providers", PROVIDER, entry) if any(map(_is_our_model, listed)) else None
    entries = enumerate(file.get("packages", list))
    return next((("packages", index, item) for index, item in entries if _package_path(item) == _loader_path()), None)


def _content_without_our_entry(file: JsonFile) -> bytes | None:
    """Return the file's content without our entry: its backup if nothing else differs, or None if setup made it."""
    if not (entry := _our_entry(file)):
        return _read_if_exists(file.path)
    earlier = _read_if_exists(_backup_path(file.path))
    with suppress(UsageError, UnicodeDecodeError):
        again = JsonFile(file.path, (earlier or b"").decode())
        if not _our_entry(again) and again.with_entry(*entry).text == file.text:
            return earlier
    return file.without_entry(*entry[:2]).text.encode()


def _is_our_model(model: Any) -> bool:
    return isinstance(model, dict) and model.get("id") == MODEL


def _package_source(package: Any) -> str:
    return str(package.get("source") if isinstance(package, dict) else package)


def _package_path(package: Any) -> Path:
    """Return the path that an entry of Pi's `packages` names, assuming that it is a local package."""
    return Path(os.path.normpath(agent_dir() / os.path.expanduser(_package_source(package))))  # noqa: PTH111 (it never raises)


def _is_tryouts_package(package: Any) -> bool:
    """Return whether an entry of Pi's `packages` is tryouts itself, added by `pi install`."""
    with suppress(OSError, ValueError):  # a clone may have any name
        return b'"pi-tryouts"' in (_package_path(package) / "package.json").read_bytes()
    return bool(_OUR_PACKAGE.search(_package_source(package)))


def _loader_script() -> str:
    """Return a script that loads the extension from this installation, and only warns if that has been removed."""
    return (
        'import { existsSync } from "node:fs";\n\n'
        f"const extension = {json.dumps(EXTENSION.as_posix())};\n"
        f"const python = {json.dumps(sys.executable)};\n\n"
        "export default async function (pi) {\n"
        "  if (existsSync(extension)) return (await import(extension)).default(pi, python);\n"
        '  const note = "tryouts has been moved or removed. Run `tryouts setup` again, or `pi remove` tryouts.js.";\n'
        '  pi.on("session_start", (_, ctx) => ctx.ui.notify(note, "warning"));\n'
        "}\n"
    )


def _loader_path() -> Path:
    return agent_dir() / "tryouts.js"


def _backup_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.before-tryouts")


def _changes_needed(wanted: dict[Path, bytes | None]) -> list[SetupChange]:
    changes = (SetupChange(path, _read_if_exists(path), after) for path, after in wanted.items())
    return [change for change in changes if change.before != change.after]


def _read_if_exists(path: Path) -> bytes | None:
    return read_bytes(path) if path.exists() else None


def _write_atomically(path: Path, content: bytes | None, like: Path) -> None:
    """Replace or delete a file atomically, through any link. It may hold keys, so it gets the mode of `like`."""
    path = path.resolve()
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
