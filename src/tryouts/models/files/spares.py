"""Keep track of the quants that `pick` fetched and that no choice depends on. Only those may be deleted."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from ...machine.weights import file_stamp, shards
from ...util.install import cache_dir


def mark_spare(path: Path) -> None:
    _spare_mark(path).touch()


def is_spare(path: Path) -> bool:
    return path.is_file() and _spare_mark(path).exists()


def keep_files(command: Iterable[str]) -> None:
    """Leave to the user for good each file that a command names, since they may now depend on it."""
    for path in (Path(word) for word in command if word.endswith(".gguf")):
        if is_spare(path):
            _spare_mark(path).unlink(missing_ok=True)


def delete_spare(path: Path) -> None:
    """Delete a quant that a ladder fetched and that was never chosen. Any other file is left alone."""
    if not is_spare(path):
        return
    mark = _spare_mark(path)
    if path.is_relative_to(cache_dir("quants")):
        shutil.rmtree(path.parent)
    else:
        from huggingface_hub import scan_cache_dir

        cache, wanted = scan_cache_dir(), {shard.parent.resolve() / shard.name for shard in shards(path)}
        files = (file for repo in cache.repos for revision in repo.revisions for file in revision.files)
        cache.delete_files(*(file for file in files if file.file_path in wanted)).execute()
    mark.unlink()


def _spare_mark(path: Path) -> Path:
    """Return the file that says that we fetched this one. It does not pass to a later file of the same name."""
    return cache_dir("quants", "spare") / file_stamp(path)
