"""Download models from the Hugging Face Hub, with progress, into its usual cache."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import Unavailable, UsageError
from .weights import SHARD, quant_in

DEFAULT_QUANT = "Q4_K_M"


def download(repo: str, patterns: list[str]) -> Path:
    """The folder that holds the repository's files that match `patterns`."""
    from huggingface_hub import snapshot_download

    with _explained(repo):
        return Path(snapshot_download(repo, allow_patterns=patterns))


def download_gguf(repo: str, quant: str | None) -> Path:
    """A cached copy wins, so that a run resumes offline, and on the weights that it began with."""
    import glob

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
    with _explained(repo):
        names = [name for name in list_repo_files(repo) if name.endswith(".gguf") and "mmproj" not in name]
    if not names:
        raise UsageError(f"{repo} holds no .gguf file. Look for a repository whose name ends in -GGUF.")
    offered = sorted({quant_in(name) or name for name in names})
    if not (files := _of_quant(names, quant or (offered[0] if len(offered) == 1 else DEFAULT_QUANT))):
        raise UsageError(
            f"{repo} has no {quant or DEFAULT_QUANT}. Write hf:{repo}:QUANT with one of: {', '.join(offered)}."
        )
    return download(repo, [glob.escape(name) for name in files]) / files[0]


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


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    try:
        yield
    except GatedRepoError:
        raise UsageError(f"{repo} is gated. Accept its terms on huggingface.co, then run `hf auth login`.") from None
    except RepositoryNotFoundError:
        raise UsageError(f"The Hub has no repository {repo}. Check the name, or run `hf auth login`.") from None
    except Exception as error:  # the network's and the disk's errors share no base class
        raise Unavailable(
            f"Could not download {repo}: {error}\nCheck the network and the disk, and run again."
        ) from None
