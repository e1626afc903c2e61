"""Call the Hugging Face Hub: list a repository's files, download them into its usual cache, and explain refusals."""

import getpass
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TypeVar

from ...errors import Unavailable, UsageError
from ...util.secret import without_secret_values

T = TypeVar("T")

TIMEOUT_S = 20
_LOG_IN = "give --hf-token or run `hf auth login`"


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
