"""Download from the Hugging Face Hub, with progress, into its usual cache."""

import asyncio
import getpass
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from types import FrameType
from typing import TypeVar

from ..errors import Unavailable, UsageError
from ..machine.pretrained import is_pretrained, read_json
from ..machine.weights import SHARD
from ..util.secret import without_secret_values
from .servers.llama_cpp import quant_in

T = TypeVar("T")

DEFAULT_QUANT = "Q4_K_M"
_LOG_IN = "give --hf-token or run `hf auth login`"
_BESIDE_WEIGHTS = (".json", ".jinja", ".txt", ".model", ".tiktoken", ".py")


def download(repo: str, names: list[str], repo_type: str | None = None, cache: str | None = None) -> Path:
    """The folder, named for their one commit, that holds these files of the repository. Fetched in this order."""
    from huggingface_hub import hf_hub_download

    one = partial(hf_hub_download, repo, repo_type=repo_type, cache_dir=cache)

    def fetch() -> Path:  # not by snapshot_download, whose threads go on after Ctrl-C
        folder = Path(one(names[0])).parents[len(PurePosixPath(names[0]).parents) - 1]
        for name in names[1:]:
            one(name, revision=folder.name)
        return folder

    return _from_hub(repo, fetch)


def download_pretrained(repo: str) -> Path:
    """A whole cached copy wins, as for GGUF."""
    from huggingface_hub import list_repo_files, try_to_load_from_cache

    with suppress(ValueError):  # a name that the Hub cannot have is reported below
        if isinstance(config := try_to_load_from_cache(repo, "config.json"), str) and _is_whole(Path(config).parent):
            return Path(config).parent
    names = [name for name in _from_hub(repo, lambda: list_repo_files(repo)) if "/" not in name]
    weights = [name for name in names if name.endswith(".safetensors") and not name.startswith("consolidated")]
    weights = weights or [name for name in names if name.startswith("pytorch_model") and name.endswith(".bin")]
    if not weights or "config.json" not in names:
        raise UsageError(f"{repo} holds no config.json with weights beside it. For GGUF files, write hf:{repo}.")
    # The weights come last, so that a download which was cut short is never taken for whole.
    return download(repo, [name for name in names if name.endswith(_BESIDE_WEIGHTS)] + weights)


def _is_whole(folder: Path) -> bool:
    shards = {name for index in folder.glob("*.index.json") for name in read_json(index).get("weight_map", {}).values()}
    suffix = ".safetensors" if any(folder.glob("*.safetensors")) else ".bin"
    there = all((folder / name).is_file() for name in shards if name.endswith(suffix))
    return is_pretrained(folder) and there and any(folder.glob("tokenizer*"))


def download_gguf(repo: str, quant: str | None) -> Path:
    """A cached copy wins, so that a run resumes offline, and on the weights that it began with."""
    from huggingface_hub import list_repo_files, scan_cache_dir
    from huggingface_hub.errors import CacheNotFound

    try:
        revisions = [each for cached in scan_cache_dir().repos if cached.repo_id == repo for each in cached.revisions]
    except CacheNotFound:
        revisions = []
    for revision in sorted(revisions, key=lambda each: each.last_modified, reverse=True):
        names = [file.file_path.relative_to(revision.snapshot_path).as_posix() for file in revision.files]
        if files := _of_quant(names, quant or DEFAULT_QUANT):
            return revision.snapshot_path / files[0]
    names = _from_hub(repo, lambda: list_repo_files(repo))
    names = [name for name in names if name.endswith(".gguf") and "mmproj" not in name]
    if not names:
        raise UsageError(f"{repo} holds no .gguf file. Look for a repository whose name ends in -GGUF.")
    offered = sorted({quant_in(name) or name for name in names})
    if not (files := _of_quant(names, quant or (offered[0] if len(offered) == 1 else DEFAULT_QUANT))):
        raise UsageError(
            f"{repo} has no {quant or DEFAULT_QUANT}. Write hf:{repo}:QUANT with one of: {', '.join(offered)}."
        )
    return download(repo, files) / files[0]


def _of_quant(names: list[str], quant: str) -> list[str]:
    """The file of that quant, or all of its shards. None where a shard is missing."""
    matching = [name for name in names if name.endswith(".gguf") and "mmproj" not in name]
    matching = sorted(
        (name for name in matching if quant.upper() in (quant_in(name), name.upper())), key=lambda n: (len(n), n)
    )
    if not matching or not (shard := SHARD.search(matching[0])):
        return matching[:1]
    shards = [name for name in matching if SHARD.sub("", name) == SHARD.sub("", matching[0])]
    return shards if len(shards) == int(shard[1]) else []


def gguf_label(name: str, names: list[str]) -> str:
    """The shortest way to ask for the file `name` among a repository's `names`."""
    quant = quant_in(name)
    return quant if quant and _of_quant(names, quant)[:1] == [name] else name


def _ask_for_token(repo: str) -> bool:
    """Whether the user typed one. It lasts as long as this process, and is saved nowhere."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    with suppress(EOFError), _stopped_by_ctrl_c():
        if token := getpass.getpass(f"{repo} is gated. A Hugging Face token (hidden, not saved): ").strip():
            os.environ["HF_TOKEN"] = token
            return True
    return False


@contextmanager
def _stopped_by_ctrl_c() -> Iterator[None]:
    """Under asyncio, Ctrl-C only asks for a cancellation at the next `await`, which a download never reaches."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(number: int, frame: FrameType | None) -> None:
        handler(number, frame)
        raise asyncio.CancelledError

    signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _from_hub(repo: str, fetch: Callable[[], T], may_ask: bool = True) -> T:
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    try:
        with _stopped_by_ctrl_c():
            return fetch()
    except GatedRepoError:
        if may_ask and _ask_for_token(repo):
            return _from_hub(repo, fetch, may_ask=False)
        raise UsageError(f"{repo} is gated. Accept its terms on huggingface.co, then {_LOG_IN}.") from None
    except RepositoryNotFoundError:
        raise UsageError(f"The Hub has no repository {repo}. Check the name; for a private one, {_LOG_IN}.") from None
    except Exception as error:  # the network's and the disk's errors share no base class
        cause = without_secret_values(str(error).strip().partition("\n")[0])
        raise Unavailable(f"Could not download {repo}: {cause}\nCheck the network and the disk.") from None
