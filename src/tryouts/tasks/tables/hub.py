"""Any data set on the Hugging Face Hub as a table: `hf:OWNER/NAME:config=...,split=...`."""

import re
import shutil
from collections import defaultdict
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import msgspec

from ...errors import UsageError, unknown
from ...models.files.hub import download, list_files
from ...progress import notify
from ...records import digest
from ...util.install import build_once, cache_dir
from .table import Sought, read_table, split_suffix

_FORMATS = (".parquet", ".jsonl", ".json", ".csv", ".tsv")  # the first that a split comes in is taken
_SPLITS = ("test", "validation", "valid", "val", "dev", "train")  # the first that a data set has is the default
_SPLIT = re.compile(rf"(?<![a-z])(?:{'|'.join(_SPLITS)})(?![a-z])", re.IGNORECASE)
_SHARD = re.compile(r"-\d{5}-of-\d{5}.*|(?<=/)\d{4,5}$")
_NOT_DATA = ("dataset_info", "dataset_infos", "dataset_dict", "state")
_DEFAULT = "default"


def hub_table(repo: str, config: str | None, split: str | None) -> Path:
    """Return one split of a data set as a file. It is downloaded once, so that a run resumes offline and unchanged."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repo):
        raise UsageError(f"hf:{repo} is not a data set on the Hub. Write it like hf:allenai/ai2_arc:config=ARC-Easy")
    folder = cache_dir("datasets") / f"{repo.replace('/', '--')}-{digest(config, split)[:8]}"
    with build_once(folder) as needed:
        if needed:
            config, split, names = choose_files(repo, [*list_files(repo, "dataset")], config, split)
            notify(f"Downloading the split {split} of {repo} from the Hugging Face Hub (once) ...")
            words = [repo.partition("/")[2], *([config] if config != _DEFAULT else []), split]
            with TemporaryDirectory() as scratch:  # in the Hub's own cache, a spoilt file would be found again
                snapshot = download(repo, names, "dataset", scratch)
                _save([snapshot / name for name in names], folder / re.sub(r"[^\w.-]", "-", "-".join(words)))
    return next(path for path in folder.iterdir() if not path.name.startswith("."))


def choose_files(repo: str, names: list[str], config: str | None, split: str | None) -> tuple[str, str, list[str]]:
    """Return the configuration and the split that are meant, and their files."""
    files: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in sorted(names):
        stem, suffix = split_suffix(name)
        if suffix in _FORMATS and stem not in _NOT_DATA and not name.startswith("."):
            its_config, its_split = _place(f"{PurePosixPath(name).parent}/{stem}")
            files[its_config][its_split].append(name)
    if not files:
        raise UsageError(f"{repo} holds no Parquet, JSON or CSV file. Export it to one, and give that file.")
    if config is None and len(files) > 1 and _DEFAULT not in files:
        raise UsageError(f"{repo} has several configurations: {', '.join(files):.500}. Say hf:{repo}:config=NAME")
    if (config := config or (_DEFAULT if _DEFAULT in files else next(iter(files)))) not in files:
        raise unknown(f"configuration of {repo}", config, files)
    splits = files[config]
    if (split := split or next(filter(splits.__contains__, (*_SPLITS, *splits)))) not in splits:
        raise unknown(f"split of {repo}", split, splits)
    best = min((split_suffix(name)[1] for name in splits[split]), key=_FORMATS.index)
    return config, split, [name for name in splits[split] if split_suffix(name)[1] == best]


def _place(path: str) -> tuple[str, str]:
    """Return the configuration and the split that a file belongs to, by its path without the suffix."""
    rest = _SHARD.sub("", path).rstrip("/")
    if rest != path:  # as the `datasets` library saves them: CONFIG/SPLIT-00000-of-00002
        rest, _, split = rest.rpartition("/")
    else:
        split, rest = next((found.lower() for found in reversed(_SPLIT.findall(rest))), "train"), _SPLIT.sub("", rest)
    words = dict.fromkeys(word for part in rest.split("/") if (word := part.strip("._- ")) not in ("", "data"))
    return "/".join(words) or _DEFAULT, split


def _save(files: list[Path], stem: Path) -> None:
    """Save a split's files as one. Each is read first, so that an error page is never kept."""
    tables = (read_table(file, Sought(())) for file in files)
    if len(files) == 1:
        next(tables)
        shutil.copyfile(files[0], f"{stem}{files[0].name.removeprefix(split_suffix(files[0].name)[0])}")
    else:
        with Path(f"{stem}.jsonl").open("wb") as joined:
            for table in tables:
                joined.write(msgspec.json.Encoder().encode_lines([cells for _, cells in table.rows]))
