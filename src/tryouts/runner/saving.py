"""Save a choice as a candidate that every command takes by name."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..config import PATH, SAVED, as_table, read_config, read_saved
from ..errors import UsageError
from ..models.arguments import SECRET_FLAG, without_flags
from ..models.candidates import source_kind
from ..progress import notify
from ..records import Candidate
from ..store.database import make_folder, write_whole

_HEADER = f"# The choices of `tryouts pick` and `tryouts tune`. To change one, copy it to {PATH}.\n\n"


def save_candidate(candidate: Candidate, name: str) -> str | None:
    """Return a name that means this candidate in the working folder: `name`, or NAME-2 and so on if that is taken.

    No name changes its meaning, no key is written, and tryouts.toml is only read. If it fails, say why and return None.
    """
    from filelock import FileLock

    config = read_config()
    if name in config.candidates:
        own = config.candidate(name)
        if as_table(replace(own, settings=own.settings.over(config.shared_settings()))) == as_table(candidate):
            return name
    arguments = without_flags(SECRET_FLAG, candidate.settings.server_args or ())
    table = as_table(replace(candidate, settings=replace(candidate.settings, server_args=arguments or None)))
    try:
        make_folder(SAVED.parent)
        with FileLock(f"{SAVED}.lock"):
            taken = read_config().candidates
            name = next(name for name in _possible_names(candidate, name) if taken.get(name, table) == table)
            write_whole(SAVED, _HEADER.encode() + msgspec.toml.encode({"candidates": read_saved() | {name: table}}))
    except (OSError, TypeError, UsageError) as error:  # TOML has no null, which a request field may be
        notify(f"{name} could not be saved in {SAVED}: {error}")
        return None
    return name


def _possible_names(candidate: Candidate, wanted: str) -> Iterator[str]:
    """Yield NAME, NAME-2 and so on, but none that a command would take for a source, a file or the script itself."""
    stem = re.sub(r"\W", "-", wanted.removesuffix(".gguf")) if source_kind(wanted) else wanted
    file = Path(candidate.source)
    in_script_dir = file.name.removesuffix(".sh") if file.is_file() else None
    for number in count(1):
        name = f"{stem}-{number}" if number > 1 else stem
        if name != in_script_dir and not Path(name).exists():
            yield name
