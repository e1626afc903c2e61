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
from ..cadre_config import CadreConfig
from ..config import as_toml, config_path, own_cadre
from ..pi.launch import EXTENSION
from ..pi.provider import PROVIDER, planned_provider
from ..status import MODEL
from .json_file import JsonFile, Key

_LOADER_MARK = "// Written by `tryouts setup`. `tryouts setup --undo` removes it.\n"
_OUR_PACKAGE = re.compile(r"[/:\\]tryouts(?:\.git)?(?:@[^/]*)?/?$|[/\\]pi[/\\]cadre\.js$")


class SetupChange(msgspec.Struct, frozen=True):
    path: Path
    before: bytes | None  # None where there is no file
    after: bytes | None

    @property
    def is_backup(self) -> bool:
        return self.path.suffix == _backup(self.path).suffix


def plan_setup(lineup: CadreConfig) -> list[SetupChange]:
    """Writes nothing. Raises UsageError for a file that cannot be parsed."""
    settings, models = _pis_files()
    wanted: dict[Path, bytes | None] = {}
    if not config_path().exists() or as_toml(own_cadre()) != as_toml(lineup):
        wanted |= {_backup(config_path()): _content(config_path()), config_path(): as_toml(lineup)}
    added = {models: models.with_entry("providers", PROVIDER, _provider(models, planned_provider(lineup)))}
    if not any(map(_is_installed_package, packages := settings.get("packages", list))):  # by `pi install`
        if not (_content(_loader_path()) or _LOADER_MARK.encode()).startswith(_LOADER_MARK.encode()):
            raise UsageError(f"{_loader_path()} is not ours, so nothing was changed. Rename it, and run again.")
        wanted[_loader_path()] = _loader().encode()
        if not _our_entry(settings):
            added[settings] = settings.with_entry("packages", len(packages), str(_loader_path()))
    for old, new in added.items():
        if new.text != old.text:
            wanted |= {_backup(old.path): _without_ours(old), old.path: new.text.encode()}
    return _changes({path: content for path, content in wanted.items() if content is not None})


def plan_undo() -> list[SetupChange]:
    """Pi's files go back to what they were. From one that has been changed since, only our entry is taken out."""
    wanted: dict[Path, bytes | None] = {}
    for file in _pis_files():
        wanted[file.path] = _without_ours(file)
        if _content(_backup(file.path)) == wanted[file.path]:
            wanted[_backup(file.path)] = None
    if (_content(_loader_path()) or b"").startswith(_LOADER_MARK.encode()):
        wanted[_loader_path()] = None
    return _changes(wanted)


def apply(changes: Sequence[SetupChange]) -> None:
    for change in changes:
        if _content(change.path) != change.before:
            raise UsageError(f"{change.path} has just been changed by another program. Run this again.")
        path = change.path.resolve()
        for needed in (path, next(folder for folder in path.parents if folder.exists())):
            if needed.exists() and not os.access(needed, os.W_OK):
                raise UsageError(f"{needed} is read-only, so nothing was changed. Make it writable, and run again.")
    for change in changes:
        _replace(change.path, change.after, like=change.path.with_suffix("") if change.is_backup else change.path)


def _pis_files() -> tuple[JsonFile, JsonFile]:
    return JsonFile.read(agent_dir() / "settings.json"), JsonFile.read(agent_dir() / "models.json")


def _provider(models: JsonFile, ours: Json) -> Json:
    """What the user has added to our entry stays."""
    known: Json = entry[2] if (entry := _our_entry(models)) else {}
    listed = [each | ours["models"][0] if _is_our_model(each) else each for each in (ours | known)["models"]]
    return known | ours | {"models": listed}


def _our_entry(file: JsonFile) -> tuple[str, Key, Any] | None:
    """Its parent, its key and its value."""
    if file.path.name == "models.json":
        entry = file.get("providers", dict).get(PROVIDER)
        listed = entry["models"] if isinstance(entry, dict) and isinstance(entry.get("models"), list) else []
        return ("providers", PROVIDER, entry) if any(map(_is_our_model, listed)) else None
    entries = enumerate(file.get("packages", list))
    return next((("packages", index, each) for index, each in entries if _package_path(each) == _loader_path()), None)


def _without_ours(file: JsonFile) -> bytes | None:
    """Its backup, or no file where it has none, if adding our entry to that would give just what it now holds."""
    if not (entry := _our_entry(file)):
        return _content(file.path)
    earlier = _content(_backup(file.path))
    with suppress(UsageError, UnicodeDecodeError):
        again = JsonFile(file.path, (earlier or b"").decode())
        if not _our_entry(again) and again.with_entry(*entry).text == file.text:
            return earlier
    return file.without_entry(*entry[:2]).text.encode()


def _is_our_model(model: Any) -> bool:
    return isinstance(model, dict) and model.get("id") == MODEL


def _source(package: Any) -> str:
    return str(package.get("source") if isinstance(package, dict) else package)


def _package_path(package: Any) -> Path:
    """Of an entry of `packages`, in Pi's settings, if it is a local one."""
    return Path(os.path.normpath(agent_dir() / os.path.expanduser(_source(package))))  # noqa: PTH111 (it never raises)


def _is_installed_package(package: Any) -> bool:
    with suppress(OSError, ValueError):  # a clone may have any name
        return b'"pi-tryouts"' in (_package_path(package) / "package.json").read_bytes()
    return bool(_OUR_PACKAGE.search(_source(package)))


def _loader() -> str:
    """It points at the installed extension, which an upgrade therefore renews. Pi must start even if that is gone."""
    return (
        f'{_LOADER_MARK}import {{ existsSync }} from "node:fs";\n\n'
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


def _backup(path: Path) -> Path:
    return path.with_name(f"{path.name}.before-tryouts")


def _changes(wanted: dict[Path, bytes | None]) -> list[SetupChange]:
    return [SetupChange(path, before, after) for path, after in wanted.items() if (before := _content(path)) != after]


def _content(path: Path) -> bytes | None:
    return read_bytes(path) if path.exists() else None


def _replace(path: Path, content: bytes | None, like: Path) -> None:
    """All at once. A link stays a link, and since the file may hold keys, it gets the permissions of `like`."""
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
