"""Read the exercises, from GitHub on first use or from a clone in `TRYOUTS_DATA`."""

import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

import msgspec

from tryouts import Unavailable, UsageError
from tryouts.kit.generators import digest
from tryouts.kit.sources import cached_folder, fetch_bytes, notify, offline_folder, read_tar

REPO, COMMIT = "Aider-AI/polyglot-benchmark", "7e0611e77b54e2dea774cdc0aa00cf9f7ed6144f"
ARCHIVE = f"https://codeload.github.com/{REPO}/tar.gz/{COMMIT}"
CONTENTS = "8ce666d22c86abcc"  # the digest of the files that are used: GitHub's archives are not stable byte for byte
CATCH = "cpp/exercises/practice/all-your-base/test/catch.hpp"  # each C++ exercise has this same copy

_IN_EXERCISE = re.compile(r"(\w+)/exercises/practice/([\w-]+)/(.+)")
_USED = re.compile(
    r"\.docs/(introduction|instructions(\.append)?)\.md"
    r"|\.meta/(config\.json|example\.\w+|proof\.ci\.js|Cargo-example\.toml|src/reference/java/\w+\.java)"
    r"|(?!\.|test/|benches/|babel\.)[\w./-]+\.(cpp|h|go|java|js|py|rs)|data/[\w-]+\.txt|go\.mod|(\w+/)*Cargo\.toml"
)
_TEST = re.compile(r"^(src/test|tests)/|(_test|\.spec)\.\w+$|^test_utils\.py$")
_DOCS = (".docs/introduction.md", ".docs/instructions.md", ".docs/instructions.append.md")


class Exercise(msgspec.Struct, frozen=True):
    language: str
    name: str
    instructions: str
    files: dict[str, str]  # all that a model may see
    stubs: tuple[str, ...]  # those of `files` that it is to write
    tests: dict[str, str]
    solution: dict[str, str]
    solution_manifest: str = ""  # a Cargo.toml, where the solution uses crates that a model may not

    @property
    def id(self) -> str:
        return f"{self.language}/{self.name}"


class _Roles(msgspec.Struct):
    solution: list[str]


class _Config(msgspec.Struct):
    files: _Roles


class Copy(msgspec.Struct, frozen=True):
    """The repository's files on this machine."""

    files: dict[str, str]

    @property
    def origin(self) -> str:
        contents = digest(self.files)
        return f"{REPO}@{COMMIT if contents == CONTENTS else f'offline-{contents[:12]}'}"

    def exercises(self) -> list[Exercise]:
        grouped = defaultdict[tuple[str, str], dict[str, str]](dict)
        for path, text in self.files.items():
            if path != CATCH and (parts := _IN_EXERCISE.fullmatch(path)):
                grouped[parts[1], parts[2]][parts[3]] = text
        return [_exercise(*key, files) for key, files in grouped.items()]


def open_copy() -> Copy:
    if not (data := offline_folder()):
        folder = cached_folder("datasets", f"polyglot-{COMMIT[:12]}", _download)
        return Copy(msgspec.json.decode((folder / "files.json").read_bytes(), type=dict[str, str]))
    for clone in (data / "polyglot-benchmark", data / "polyglot"):
        paths = {path.relative_to(clone).as_posix(): path for path in clone.glob("*/exercises/practice/**/*.*")}
        if files := {name: path.read_bytes() for name, path in paths.items() if _is_used(name)}:
            return Copy(_as_texts(files))
    raise Unavailable(
        f"TRYOUTS_DATA holds no polyglot-benchmark. Clone {REPO} in {data}, or unset TRYOUTS_DATA to download it."
    )


def _download(folder: Path) -> None:
    notify(f"Downloading {REPO} from GitHub (once) ...")
    try:
        files = _as_texts(read_tar(fetch_bytes(ARCHIVE), _is_used))
        if digest(files) != CONTENTS:
            raise ValueError("it holds other files than expected")
    except (Unavailable, ValueError) as error:
        cause = error if isinstance(error, Unavailable) else f"The download of {REPO} is damaged: {error}. Run again."
        raise Unavailable(f"{cause} Or set TRYOUTS_DATA to a folder that holds a clone of it.") from None
    (folder / "files.json").write_bytes(msgspec.json.encode(files))


def _is_used(path: str) -> bool:
    return path == CATCH or bool((parts := _IN_EXERCISE.fullmatch(path)) and _USED.fullmatch(parts[3]))


def _as_texts(files: dict[str, bytes]) -> dict[str, str]:
    """Decode the files, with the same line ends whatever Git made of them."""
    return {name: files[name].decode("utf-8-sig", "replace").replace("\r\n", "\n") for name in sorted(files)}


def _exercise(language: str, name: str, files: dict[str, str]) -> Exercise:
    try:
        listed = msgspec.json.decode(files[".meta/config.json"], type=_Config).files.solution
        stubs = {path: files[path] for path in listed if path != "Cargo.toml"}
    except (KeyError, ValueError) as error:
        raise UsageError(f"The exercise {language}/{name} is damaged or lacks {error}. Get a fresh copy.") from None
    solution = {}
    for path in map(PurePosixPath, filter(re.compile(r"\.meta/(example|proof|src)").match, files)):
        same_kind = (stub for stub in stubs if stub.endswith(path.suffix))
        if target := f"src/main/java/{path.name}" if language == "java" else next(same_kind, None):
            solution[target] = files[str(path)]
    manifest = files.get(".meta/Cargo-example.toml", "")
    return Exercise(
        language,
        name,
        instructions="\n\n".join(files[path].strip() for path in _DOCS if path in files),
        files={path: text for path, text in files.items() if not (path.startswith(".") or _TEST.search(path))},
        stubs=tuple(stubs),
        tests={path: text for path, text in files.items() if _TEST.search(path)},
        solution=solution,
        solution_manifest=manifest if re.search(r"\[dependencies\]\s+\w", manifest) else "",
    )
