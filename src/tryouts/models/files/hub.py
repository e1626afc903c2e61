"""Download from the Hugging Face Hub, with progress, into its usual cache."""

import getpass
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeVar

from ...errors import Unavailable, UsageError
from ...machine.pretrained import ADAPTER_CONFIG, is_adapter, is_pretrained, read_json
from ...machine.weights import SHARD
from ...util.secret import without_secret_values
from ..servers.llama_cpp import quant_in
from .projectors import choose_projector

T = TypeVar("T")

DEFAULT_QUANT = "Q4_K_M"
TIMEOUT_S = 20
_LOG_IN = "give --hf-token or run `hf auth login`"
_DRAFT = re.compile(r"(?i)(?<![a-z\d])(?:mtp|eagle3?|dflash|dspark|draft)(?![a-z\d])")
_HELPER = re.compile(r"(?i)mmproj|(?:^|/)(?:mtp|eagle3|dflash|dspark|imatrix)[-_./]")
_SUPPORT_FILE_SUFFIXES = (".json", ".jinja", ".txt", ".model", ".tiktoken", ".py")


class Quant(NamedTuple):
    """One model among a repository's GGUF files."""

    label: str  # hf:REPO:LABEL names it
    files: dict[str, int]  # its file, or its shards in order, with their sizes in bytes

    @property
    def size(self) -> int:
        return sum(self.files.values())

    @property
    def first_file(self) -> str:
        return next(iter(self.files))


def download(repo: str, names: list[str], repo_type: str | None = None, cache: str | None = None) -> Path:
    """Download these files of one commit, in order, and return the snapshot folder that holds them."""
    from huggingface_hub import hf_hub_download

    fetch_file = partial(hf_hub_download, repo, repo_type=repo_type, cache_dir=cache)

    def fetch_all() -> Path:  # not by snapshot_download, whose threads go on after Ctrl-C
        folder = Path(fetch_file(names[0])).parents[len(PurePosixPath(names[0]).parents) - 1]
        for name in names[1:]:
            fetch_file(name, revision=folder.name)
        return folder

    return call_hub(repo, fetch_all)


def list_files(repo: str, repo_type: str | None = None) -> dict[str, int]:
    """Return the names of a repository's files, with their sizes in bytes."""
    from huggingface_hub import RepoFile, list_repo_tree

    require_hub(repo, f"{repo_type or 'model'}s/{repo}/tree/main")
    entries = call_hub(repo, lambda: [*list_repo_tree(repo, recursive=True, repo_type=repo_type)])
    return {entry.path: entry.size for entry in entries if isinstance(entry, RepoFile)}


def quants_among(sizes: dict[str, int]) -> list[Quant]:
    """Return the whole models among these files, smallest first. Projectors, drafts and imatrices are left out."""
    names = list(sizes)
    firsts = [name for name in names if not is_helper(name) and _files_of_quant(names, name)[:1] == [name]]
    quants = (Quant(gguf_label(name, names), {f: sizes[f] for f in _files_of_quant(names, name)}) for name in firsts)
    return sorted(quants, key=lambda quant: (quant.size, quant.label))


def cached_quants(repo: str) -> list[tuple[Quant, Path]]:
    """Return the quants that were downloaded before, with the path of each. The newest revision's come first."""
    return [
        (quant, folder / quant.first_file)
        for folder, names in _cached_snapshots(repo)
        for quant in quants_among({name: (folder / name).stat().st_size for name in names})
    ]


def list_ggufs(repo: str) -> dict[str, int]:
    if not (sizes := {name: size for name, size in list_files(repo).items() if name.endswith(".gguf")}):
        raise UsageError(f"{repo} holds no .gguf file. Look for a repository whose name ends in -GGUF.")
    return sizes


def download_pretrained(repo: str) -> Path:
    """Return the folder of a repository's weights, config and tokenizer. A complete cached copy is used first."""
    return _cached_pretrained(repo) or download(repo, list(_pretrained_files(repo)))


def pretrained_download_bytes(repo: str) -> int:
    """Return the size of what `download_pretrained` would fetch."""
    return 0 if _cached_pretrained(repo) else sum(_pretrained_files(repo).values())


def _cached_pretrained(repo: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # a name that the Hub cannot have is reported when it is listed
        config = try_to_load_from_cache(repo, "config.json")
        if isinstance(config, str) and _is_fully_downloaded(Path(config).parent):
            return Path(config).parent
        if isinstance(config := try_to_load_from_cache(repo, ADAPTER_CONFIG), str) and is_adapter(Path(config).parent):
            return Path(config).parent
    return None


def _pretrained_files(repo: str) -> dict[str, int]:
    sizes = list_files(repo)
    names = [name for name in sizes if "/" not in name]
    weights = [name for name in names if name.endswith(".safetensors") and not name.startswith("consolidated")]
    weights = weights or [name for name in names if name.startswith("pytorch_model") and name.endswith(".bin")]
    if not weights or {"config.json", ADAPTER_CONFIG}.isdisjoint(names):
        raise UsageError(f"{repo} holds no config.json with weights beside it. For GGUF files, write hf:{repo}.")
    # The weights come last, so that a download which was cut short is never taken for complete.
    return {
        name: sizes[name] for name in [*(name for name in names if name.endswith(_SUPPORT_FILE_SUFFIXES)), *weights]
    }


def _is_fully_downloaded(folder: Path) -> bool:
    shards = {name for index in folder.glob("*.index.json") for name in read_json(index).get("weight_map", {}).values()}
    suffix = ".safetensors" if any(folder.glob("*.safetensors")) else ".bin"
    has_shards = all((folder / name).is_file() for name in shards if name.endswith(suffix))
    return is_pretrained(folder) and has_shards and any(folder.glob("tokenizer*"))


def download_gguf(repo: str, quant: str | None) -> Path:
    """Return a repository's GGUF file of that quant. A cached copy comes first, so a run resumes on the same file."""
    if cached := cached_gguf(repo, quant):
        return cached
    files = list(choose_quant(repo, quant, list_ggufs(repo)).files)
    return download(repo, files) / files[0]


def cached_gguf(repo: str, quant: str | None) -> Path | None:
    """Return a repository's GGUF file of that quant, if all of it was downloaded before."""
    for folder, names in _cached_snapshots(repo):
        if files := _files_of_quant(names, quant or DEFAULT_QUANT):
            return folder / files[0]
    return None


def choose_quant(repo: str, quant: str | None, sizes: dict[str, int]) -> Quant:
    """Return the model that hf:REPO:QUANT names among a repository's GGUF files."""
    names = list(sizes)
    offered = sorted({quant_in(name) or name for name in names if not is_helper(name)} or names)
    if not (files := _files_of_quant(names, quant or (offered[0] if len(offered) == 1 else DEFAULT_QUANT))):
        raise UsageError(
            f"{repo} has no {quant or DEFAULT_QUANT}. Write hf:{repo}:QUANT with one of: {', '.join(offered)}."
        )
    return Quant(gguf_label(files[0], names), {name: sizes[name] for name in files})


def download_projector(repo: str, model: str) -> Path | None:
    """Return a repository's projector for the GGUF file `model`, or None if it has none. A cached copy comes first."""
    if cached := _cached_projector(repo, model):
        return cached
    name = choose_projector(model, list_files(repo), one_source=True)
    return download(repo, [name]) / name if name else None


def gguf_download_bytes(repo: str, quant: str | None, *, with_projector: bool) -> int:
    """Return the size of what `download_gguf`, and perhaps `download_projector`, would fetch."""
    cached = cached_gguf(repo, quant)
    if cached and (not with_projector or _cached_projector(repo, cached.name)):
        return 0
    chosen = choose_quant(repo, quant, sizes := list_ggufs(repo))
    size = 0 if cached or cached_gguf(repo, chosen.first_file) else chosen.size
    model = PurePosixPath(chosen.first_file).name
    if with_projector and not _cached_projector(repo, model):
        size += sizes.get(choose_projector(model, sizes, one_source=True) or "", 0)
    return size


def _cached_projector(repo: str, model: str) -> Path | None:
    for folder, names in _cached_snapshots(repo):
        if name := choose_projector(model, [model, *names]):
            return folder / name
    return None


def _cached_snapshots(repo: str) -> Iterator[tuple[Path, list[str]]]:
    """Yield the folder of each cached revision, newest first, with the names of the files in it."""
    from huggingface_hub import scan_cache_dir
    from huggingface_hub.errors import CacheNotFound

    with suppress(CacheNotFound):
        revisions = [rev for cached in scan_cache_dir().repos if cached.repo_id == repo for rev in cached.revisions]
        for revision in sorted(revisions, key=lambda rev: rev.last_modified, reverse=True):
            folder = revision.snapshot_path
            yield folder, [file.file_path.relative_to(folder).as_posix() for file in revision.files]


def is_helper(name: str) -> bool:
    """Return whether a GGUF file only serves a model: as its projector, its draft model, or its importance matrix."""
    return bool(_HELPER.search(name) or (name.lower().endswith("imatrix.gguf") and not quant_in(name)))


def _files_of_quant(names: list[str], quant: str) -> list[str]:
    """Return the GGUF file of that quant or name, or all of its shards. Return [] if a shard is missing."""
    wanted, files = quant.upper(), [name for name in names if name.endswith(".gguf")]
    models = [name for name in files if not is_helper(name) and quant_in(name) in (wanted, f"UD-{wanted}")]
    matching = [name for name in files if name.upper() == wanted] or models
    # A draft's kind may also stand later in a name, but there it may be a whole model that has one built in.
    matching.sort(key=lambda name: (bool(_DRAFT.search(name)), quant_in(name) != wanted, len(name), name))
    if not matching or not (shard := SHARD.search(matching[0])):
        return matching[:1]
    shards = [name for name in sorted(files) if SHARD.sub("", name) == SHARD.sub("", matching[0])]
    return shards if len(shards) == int(shard[1]) else []


def gguf_label(name: str, names: list[str]) -> str:
    """Return the shortest label that selects the file `name` among `names`: its quant, or else its full name."""
    quant = quant_in(name)
    return quant if quant and _files_of_quant(names, quant)[:1] == [name] else name


def require_hub(repo: str, route: str) -> None:
    """Raise at once if a route of the Hub's API cannot be reached. Its listings would retry for half a minute."""
    from huggingface_hub import HfApi, get_session

    call_hub(repo, lambda: get_session().get(f"{HfApi().endpoint}/api/{route}", timeout=TIMEOUT_S))


def _ask_for_token(repo: str) -> bool:
    """Prompt for a Hub token, and return whether one was typed. It is kept only in this process's environment."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    with suppress(EOFError):
        if token := getpass.getpass(f"{repo} is gated. A Hugging Face token (hidden, not saved): ").strip():
            os.environ["HF_TOKEN"] = token
            return True
    return False


def call_hub(repo: str, fetch: Callable[[], T], may_ask: bool = True) -> T:
    """Call `fetch`, and turn the Hub's errors into ours. For a gated repository, ask once for a token."""
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    try:
        return fetch()
    except GatedRepoError:
        if may_ask and _ask_for_token(repo):
            return call_hub(repo, fetch, may_ask=False)
        raise UsageError(f"{repo} is gated. Accept its terms on huggingface.co, then {_LOG_IN}.") from None
    except RepositoryNotFoundError:
        raise UsageError(f"The Hub has no repository {repo}. Check the name; for a private one, {_LOG_IN}.") from None
    except Exception as error:  # the network's and the disk's errors share no base class
        cause = without_secret_values(str(error).strip().partition("\n")[0])
        raise Unavailable(f"Could not download {repo}: {cause}\nCheck the network and the disk.") from None
