"""The toolchains of compiled languages: the user's own if it is new enough, or else conda-forge's."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..errors import unknown
from ..progress import notify
from ..records import Workspace, digest
from ..util.install import build_once, cache_dir, conda_program
from .base import SYSTEM_PATH
from .files import list_initial_files, read_initial_file, write_files
from .toolchains import Toolchain, run_installer

_MIN_GO_VERSION, _CONDA_GO = (1, 22), "go-nocgo 1.26.*"
_MIN_RUST_VERSION, _CONDA_RUST = (1, 85), "rust 1.96.*"
_MIN_JAVA_VERSION, _CONDA_JAVA = 21, "openjdk 21.*"
_CONDA_CPP = "cxx-compiler 1.*"


class Language(NamedTuple):
    toolchain: Callable[[], Toolchain]
    manifests: str = "(?!)"  # matches the paths of the files that name a project's dependencies
    # Downloads the dependencies of the project in the first folder into the second. It runs none of their code.
    download: Callable[[Path, Path], None] = lambda project, target: None
    variable: str = ""  # tells the toolchain where they are


def language_toolchains(name: str, workspace: Workspace) -> list[Toolchain]:
    """Return a language's toolchain, and one with the workspace's dependencies, which are downloaded once."""
    if not (language := LANGUAGES.get(name)):
        raise unknown("language", name, LANGUAGES)
    files = sorted(list_initial_files(workspace))
    manifests = {
        file: read_initial_file(workspace, file) or "" for file in files if re.search(language.manifests, file)
    }
    toolchain = language.toolchain()
    if not manifests:
        return [toolchain]
    prefix = cache_dir(name).resolve() / digest(manifests)
    with build_once(prefix) as needed:
        if needed:
            # Cargo wants the sources that a manifest names to exist. No other file is copied: settings can run code.
            write_files(prefix / "project", {file: "" for file in files if file.endswith(".rs")} | manifests)
            (prefix / "packages").mkdir()
            language.download(prefix / "project", prefix / "packages")
    return [toolchain, Toolchain(folders=(prefix / "packages",), env={language.variable: str(prefix / "packages")})]


@cache
def go() -> Toolchain:
    """Return the toolchain for `go`. Its standard library is compiled once, since a sandbox starts with no cache."""
    own = _is_new_enough("go", "version", _MIN_GO_VERSION)
    root = Path(_ask("go" if own else conda_program("go", _CONDA_GO), "env", "GOROOT")).resolve()
    program = Path(shutil.which("go", path=root / "bin") or conda_program("go", _CONDA_GO)).resolve()
    library = cache_dir("go").resolve() / f"std-{digest(str(root), _ask(program, 'version'))}"
    env = {"GOROOT": str(root), "GOTOOLCHAIN": "local", "GOPROXY": "off", "GOSUMDB": "off", "CGO_ENABLED": "0"}
    env |= {"GODEBUG": "installgoroot=all", "GOFLAGS": f"'-pkgdir={library}' -vet=off -buildvcs=false"}
    with build_once(library) as needed:
        if needed:
            notify("Compiling Go's standard library (once) ...")
            scratch = {"GOCACHE": str(library / "cache"), "GOENV": "off"}
            run_installer("Go's own", [str(program), "install", "std"], cwd=library, env=os.environ | env | scratch)
            shutil.rmtree(library / "cache")
    return Toolchain(folders=(root, program, library), path=(program.parent,), env=env, program=program)


def _download_go_modules(project: Path, target: Path) -> None:
    env = {"GOMODCACHE": str(target), "GOFLAGS": "-modcacherw", "GOTOOLCHAIN": "local", "GOROOT": go().env["GOROOT"]}
    if (project / "go.mod").exists() and not (project / "vendor").exists():
        run_installer("Go", [str(go().program), "mod", "download"], cwd=project, env=os.environ | env)


@cache
def rust() -> Toolchain:
    """Return the toolchain for `cargo` and `rustc`. They are asked for their folder, since rustup's are shims."""
    own = _is_new_enough("rustc", "--version", _MIN_RUST_VERSION) and shutil.which("cargo")
    linker = ("gcc",) if sys.platform == "linux" else ()
    root = Path(_ask("rustc" if own else conda_program("rustc", _CONDA_RUST, *linker), "--print", "sysroot")).resolve()
    env = {"CARGO_NET_OFFLINE": "true", "CARGO_INCREMENTAL": "0", "CARGO_PROFILE_DEV_DEBUG": "0"}
    env["CARGO_BUILD_RUSTFLAGS"] = "--cap-lints=warn"  # a right answer may leave an import unused
    # A shared prefix, such as /usr/local or the home folder, holds more than the toolchain.
    folders = [root / name for name in ("bin", "lib", "libexec") if (root / name).is_dir()] if own else [root]
    return Toolchain(folders=tuple(folders), path=(root / "bin",), env=env, program=root / "bin/cargo")


def _download_crates(project: Path, target: Path) -> None:
    if (project / "Cargo.toml").exists() and not (project / "vendor").exists():
        command = [str(rust().program), "vendor", "--respect-source-config", str(target / "vendor")]
        path = os.pathsep.join([*map(str, rust().path), *os.get_exec_path()])
        settings = run_installer("Cargo", command, cwd=project, env=os.environ | {"PATH": path})
        (target / "config.toml").write_bytes(settings)


@cache
def java() -> Toolchain:
    """Return the toolchain for `java` and `javac`."""
    home, version = _jdk_of(own) if (own := shutil.which("javac")) else (Path(), 0)
    if version < _MIN_JAVA_VERSION:
        program = conda_program("javac", _CONDA_JAVA)
        return Toolchain(folders=(program.parents[1].resolve(),), path=(program.resolve().parent,), program=program)
    # A system's own JDK links to settings in /etc.
    linked = {path.resolve() for path in home.rglob("*") if path.is_symlink() and path.exists()}
    folders = (home, *sorted(path for path in linked if path.is_relative_to("/etc")))
    return Toolchain(folders=folders, path=(home / "bin",), program=home / "bin/javac")


def _jdk_of(javac: str) -> tuple[Path, int]:
    """Return a JDK's folder and major version. It is asked, since `javac` may be a version manager's shim."""
    settings = subprocess.run([javac, "-J-XshowSettings:properties", "-version"], capture_output=True).stderr
    found = re.search(r"(?s)java\.home = ([^\r\n]+).*java\.specification\.version = (\d+)", os.fsdecode(settings))
    return (Path(found[1]).resolve(), int(found[2])) if found else (Path(), 0)


@cache
def cpp() -> Toolchain:
    """Return the toolchain for `c++`. A sandbox sees the system's own as it is."""
    if own := shutil.which("c++", path=os.pathsep.join(SYSTEM_PATH)):
        return Toolchain(folders=(), program=Path(own))
    program = conda_program("c++", _CONDA_CPP)
    return Toolchain(folders=(program.parents[1].resolve(),), path=(program.parent.resolve(),), program=program)


def _is_new_enough(name: str, option: str, minimum: tuple[int, int]) -> bool:
    version = re.search(r"(\d+)\.(\d+)", _ask(name, option)) if shutil.which(name) else None
    return bool(version and (int(version[1]), int(version[2])) >= minimum)


def _ask(program: str | Path, *arguments: str) -> str:
    """Return what a program prints, outside any project, whose files could ask for another version of it."""
    return os.fsdecode(subprocess.run([program, *arguments], capture_output=True, cwd=cache_dir()).stdout).strip()


LANGUAGES: Mapping[str, Language] = {
    "go": Language(go, r"(^|/)go\.(mod|sum|work)$|^vendor/modules\.txt$", _download_go_modules, "GOMODCACHE"),
    "rust": Language(rust, r"(^|/)Cargo\.(toml|lock)$", _download_crates, "CARGO_HOME"),
    "java": Language(java),
    "cpp": Language(cpp),
}
