"""Work out from a Python project's manifests what its tests need. None of its code is run."""

import ast
import json
import posixpath
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from configparser import ConfigParser, Error as ConfigError
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ...errors import UsageError
from ...records import Tools
from ...sandbox.packages import normalise
from ...util.secret import remember_logins
from ...util.text import parse_toml, user_path
from .python_sources import DeclaredSources

T = TypeVar("T")
Texts = Mapping[str, str]

_TEST_GROUPS = ("test", "tests", "testing")
_REQUIREMENTS = re.compile(r"((dev|tests?)[-_])?requirements([-_/](base|dev|tests?|testing))?\.txt")
_OTHER_REQUIREMENTS = re.compile(r"[^/]*(requirements|constraints)(/?[^/]*)\.(txt|in)")
_INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[ =]*(\S+)")
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
_PACKAGE_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
_NO_SIBLING = re.compile(r"(^|/)(tests?|testing|fixtures|examples?|docs?|templates?|node_modules)/")
_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*+)(\[[^]]*\])?\s*+([<>=!~(][^;]*)?(;.*)?")
# If a requirement's version is computed, only its name is taken.
_LITERAL = re.compile(r"""(['"])(?P<whole>(?:(?!\1).)+)\1$|f?['"](?P<name>[\w.-]+) *[<>=~]""")
_VERSION_FILE = re.compile(r"""(?m)^(?:[\w.]*\.)?(?:write_to|version[-_]file) *= *["'](\w[\w/]*\.py)["']""")


class _ProjectTable(msgspec.Struct, frozen=True, rename="kebab"):
    name: str = ""
    version: str = "0.0.0"
    requires_python: str = ""
    dependencies: list[str] = []
    optional_dependencies: dict[str, list[str]] = {}


class _Poetry(msgspec.Struct, frozen=True, rename="kebab"):
    name: str = ""
    dependencies: dict[str, Any] = {}
    dev_dependencies: dict[str, Any] = {}
    group: "dict[str, _Poetry]" = {}


class _ToolTable(msgspec.Struct, frozen=True):
    poetry: _Poetry = _Poetry()
    uv: dict[str, Any] = {}
    pdm: dict[str, Any] = {}


class _Pyproject(msgspec.Struct, rename="kebab"):
    project: _ProjectTable = _ProjectTable()
    dependency_groups: dict[str, list[str | dict[str, str]]] = {}
    tool: _ToolTable = _ToolTable()

    @property
    def name(self) -> str:
        return normalise(self.project.name or self.tool.poetry.name)

    def requirements(self, extras: Sequence[str] | None = None) -> Iterator[str]:
        """Yield the project's requirements, and those of `extras` or else of its test group, with all they include."""
        poetry = self.tool.poetry
        groups = {name: list(group.dependencies) for name, group in poetry.group.items()}
        groups |= self.project.optional_dependencies | self.tool.pdm.get("dev-dependencies", {})
        if dev := self.tool.uv.get("dev-dependencies"):
            groups["dev"] = [*groups.get("dev", ()), *dev]
        for name, members in self.dependency_groups.items():
            lines = (item if isinstance(item, str) else f"{self.name}[{item.get('include-group')}]" for item in members)
            groups[name] = [*groups.get(name, ()), *lines]
        yield from (*self.project.dependencies, *poetry.dependencies)
        if extras is None:
            yield from poetry.dev_dependencies
            extras = [name for name in _TEST_GROUPS if name in groups] or ["dev"]
        waiting = list(extras)
        while waiting:
            for line in groups.pop(waiting.pop(), ()):
                name, _, included = line.partition("[")
                if normalise(name) == self.name:
                    waiting += re.findall(r"[\w.-]+", included.partition("]")[0])
                yield line


class _LockedPackage(msgspec.Struct):
    name: str
    version: str = ""


class _LockFile(msgspec.Struct):
    package: list[_LockedPackage] = []


def python_needs(texts: Texts, more: Sequence[str], root: Path = Path(), around: Mapping[str, str] = {}) -> Tools:
    """Return the packages that the tests need, pinned by any lock file, with their sources and the PYTHONPATH.

    `more` replaces those of its names. `around` holds the manifests in the rest of the repository, by their paths
    from `root`. A package that lies among `texts` is not installed, but put on the path.
    """
    declared, files = DeclaredSources(root), {**around, **texts}
    given = list(filter(None, (declared.read_line(_absolute(line), ".") for line in more)))
    declared.take_given_index()
    parents = [posixpath.normpath("../" * depth or ".") for depth in range(len(root.parts) + 1)]
    locked = [pin for folder in parents for pin in _read_sources(files, folder, declared)]
    own = _package_name(files, ".")
    folders = {posixpath.dirname(name) for name in files if posixpath.basename(name) in _PACKAGE_FILES}
    siblings = {
        _package_name(files, folder): folder for folder in sorted(folders) if not _NO_SIBLING.search(folder + "/")
    }
    siblings = {name: folder for name, folder in siblings.items() if name and folder and name not in declared.pinned}

    needs, path, provided = {}, ["."], {own}
    waiting = [*given, *_requirements(files, ".", declared, None)]
    given_names = {normalise(found[1]) for found in map(_REQUIREMENT.match, given) if found}
    followed = set()
    for index, line in enumerate(waiting):  # the list grows as the repository's other packages are found
        if not (found := _REQUIREMENT.fullmatch(line)):
            continue
        name, extras, marker = normalise(found[1]), found[2] or "", found[4] or ""
        where = declared.direct.get(name) or siblings.get(name)
        if name in (own, "python") or (name in given_names and index >= len(given)):
            continue
        if where == "." or (where in folders and not where.startswith("..")):
            provided |= {name, _package_name(files, where)}
            if (where, extras) not in followed:
                followed.add((where, extras))
                path.append(where)
                _read_sources(files, where, declared)
                waiting += _requirements(files, where, declared, re.findall(r"[\w.-]+", extras))
        elif where:
            url = where if ":" in where else (root / where).resolve().as_uri()
            needs[name, extras, marker] = (
                url if name.startswith("unnamed-") else f"{name}{extras} @ {url} {marker}".strip()
            )
        else:
            versions = [pin.version for pin in locked if normalise(pin.name) == name and pin.version]
            is_locked = len(versions) == 1 and name not in given_names
            wanted = f"=={versions[0]}" if is_locked else (found[3] or "").strip()
            needs[name, extras, marker] = f"{name}{extras}{wanted}{marker}"

    names = {name for name, *_ in needs}
    sources: dict[str, tuple[str, ...]] = {"*": declared.places} if declared.places != ("default",) else {}
    for pattern, index_url in declared.pinned.items():
        for name in [name for name in names if fnmatchcase(name, pattern)] if "*" in pattern else [pattern]:
            if index_url != "default" or "*" in sources:
                sources[name] = (index_url,)
    sources = {name: () if "" in places else places for name, places in sources.items()}
    sources |= dict.fromkeys(sorted({*declared.direct, *declared.members, *siblings}), ())
    sources |= dict.fromkeys(sorted(provided), ("provided",))
    packages = sorted(needs.items(), key=lambda need: (need[0][0] in given_names, need[1]))
    return Tools(
        packages=(*(need for _, need in packages), *(line for line in given if not _REQUIREMENT.fullmatch(line))),
        sources={name: places for name, places in sources.items() if name and not name.startswith("unnamed-")},
        env={"PYTHONPATH": ":".join(root for folder in dict.fromkeys(path) for root in _import_roots(texts, folder))},
    )


def python_version(texts: Texts) -> str | None:
    """Return the oldest Python that the project allows, or None if the running Python is new enough."""
    oldest = re.search(r"[>~=]=\s*3\.(\d+)", _load_toml(texts, "pyproject.toml", _Pyproject).project.requires_python)
    return f"3.{oldest[1]}" if oldest and int(oldest[1]) > sys.version_info.minor else None


def version_files(texts: Texts) -> dict[str, str]:
    """Return the files that let a project look up its own version without being built or installed."""
    pyproject, files = _load_toml(texts, "pyproject.toml", _Pyproject), {}
    version = pyproject.project.version
    if (name := pyproject.name.replace("-", "_")).isidentifier():
        files[f"{name}.dist-info/METADATA"] = f"Name: {name}\nVersion: {version}\n"
    for path in set(_VERSION_FILE.findall(texts.get("pyproject.toml", ""))) - texts.keys():
        files[path] = f"__version__ = version = {version!r}\n__version_tuple__ = version_tuple = (0, 0, 0)\n"
    return files


def _absolute(package: str) -> str:
    """Return a package as the user typed it, with any path made absolute and any login taken out."""
    typed = re.sub(r"(?:^|(?<=@) *)([.~][^\s[]*)", lambda path: str(user_path(path[1]).resolve()), package)
    return remember_logins(typed)


def _import_roots(texts: Texts, folder: str) -> list[str]:
    src = _join(folder, "src")
    has_src = any(name.startswith(f"{src}/") and name.endswith(".py") for name in texts)
    return [src, folder] if has_src and f"{src}/__init__.py" not in texts else [folder]


def _package_name(texts: Texts, folder: str) -> str:
    """Return the name of the package in `folder`, or "" if it cannot be told."""
    with suppress(UsageError):  # a template, perhaps
        if name := _load_toml(texts, _join(folder, "pyproject.toml"), _Pyproject).name:
            return name
    values = (value for key, value in _setup_values(texts, folder) if key.lower() in ("name", "package_name"))
    literals = [value.value for value in values if isinstance(value, ast.Constant) and isinstance(value.value, str)]
    return normalise(_read_ini(texts, folder, "setup.cfg").get("metadata", "name", fallback="".join(literals[:1])))


def _read_sources(texts: Texts, folder: str, declared: DeclaredSources) -> list[_LockedPackage]:
    """Note the sources that the manifests in `folder` declare, and return the packages of its lock files."""
    locked = []
    for lock in (_join(folder, name) for name in _LOCKS):
        locked += _load_toml(texts, lock, _LockFile).package
        with _reading(lock):
            declared.read_lock(_load_toml(texts, lock, dict).get("package", ()), folder)
    with _reading(name := _join(folder, "uv.toml")):
        declared.read_uv(_load_toml(texts, name, dict), folder)
    with _reading(name := _join(folder, "pyproject.toml")):
        tool = _load_toml(texts, name, dict).get("tool", {})
        declared.read_uv(tool.get("uv", {}), folder)
        declared.read_poetry(tool.get("poetry", {}), folder)
        declared.read_pdm(tool.get("pdm", {}), folder)
    with _reading(name := _join(folder, "Pipfile.lock")):
        declared.read_pipfile(json.loads(texts.get(name, "{}")), folder)
    with _reading(name := _join(folder, "Pipfile")):
        declared.read_pipfile(_load_toml(texts, name, dict), folder)
    for settings in (_read_ini(texts, folder, name) for name in ("setup.cfg", "pip.conf", "pip.ini")):
        for section in filter(settings.has_section, ("options", "easy_install", "global", "install")):
            for option, value in settings.items(section):
                declared.read_option(f"{option} {value}", folder)
    for key, links in _setup_values(texts, folder):
        for link in _literals(links) if key.lower() == "dependency_links" else ():
            declared.read_option(f"find-links {link}", folder)
    for name in _files_matching(_OTHER_REQUIREMENTS, texts, folder):
        _requirement_file(texts, name, folder, declared)
    return locked


def _requirements(texts: Texts, folder: str, declared: DeclaredSources, extras: Sequence[str] | None) -> list[str]:
    """Return what the package in `folder` needs with `extras`, or else for its tests. Their sources are noted."""
    with _reading(name := _join(folder, "pyproject.toml")):
        lines = list(_load_toml(texts, name, _Pyproject).requirements(extras))
    pipfile = _load_toml(texts, _join(folder, "Pipfile"), dict)
    for section in ("packages", "dev-packages") if extras is None else ("packages",):
        for name, spec in pipfile.get(section, {}).items():
            lines.append(name + str(spec.get("version", "") if isinstance(spec, dict) else spec).strip("*"))
    groups, config = _TEST_GROUPS if extras is None else extras, _read_ini(texts, folder, "setup.cfg")
    for place in (("options", "install_requires"), *(("options.extras_require", name) for name in groups)):
        lines += config.get(*place, fallback="").splitlines()
    for value in _requirement_lists(texts, folder, groups):
        lines += _literals(value)
    needs = list(filter(None, (declared.read_line(_strip_comment(line), folder) for line in lines)))
    for name in _files_matching(_REQUIREMENTS, texts, folder):
        needs += _requirement_file(texts, name, folder, declared)
    return needs


def _requirement_file(
    texts: Texts, name: str, folder: str, declared: DeclaredSources, above: tuple[str, ...] = ()
) -> list[str]:
    """Return the requirements of a file and of those that it includes. Their sources are noted."""
    needs: list[str] = []
    for line in map(_strip_comment, re.sub(r"\\\r?\n", " ", texts[name]).splitlines()):
        if not (include := _INCLUDE.fullmatch(line)):
            needs += filter(None, [declared.read_line(line, folder)])
        elif (inner := _join(posixpath.dirname(name), include[2])) not in texts:
            declared.read_option("index-url $UNKNOWN", folder)  # it may name an index, so no name is known to be public
        elif inner not in above:
            included = _requirement_file(texts, inner, folder, declared, (*above, name))
            needs += included if include[1] in ("-r", "--requirement") else []
    return needs


def _strip_comment(line: str) -> str:
    return re.sub(r"(^|\s)(#|--hash|--config-settings|--global-option|\\).*", "", line).strip("\ufeff \t")


def _files_matching(pattern: re.Pattern[str], texts: Texts, folder: str) -> list[str]:
    prefix = "" if folder == "." else f"{folder}/"
    return [name for name in texts if name.startswith(prefix) and pattern.fullmatch(name[len(prefix) :])]


def _read_ini(texts: Texts, folder: str, name: str) -> ConfigParser:
    config = ConfigParser(interpolation=None, strict=False)
    with suppress(ConfigError):  # for a faulty line, which is raised after all the others have been read
        config.read_string(texts.get(_join(folder, name), ""))
    return config


def _setup_values(texts: Texts, folder: str) -> Iterator[tuple[str, ast.expr]]:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        for node in ast.walk(ast.parse(texts.get(_join(folder, "setup.py"), ""))):
            yield from _named_values(node)


def _literals(value: ast.expr) -> list[str]:
    lines = (_LITERAL.match(ast.unparse(item)) for item in getattr(value, "elts", ()))
    return [line["whole"] or line["name"] for line in lines if line]


def _requirement_lists(texts: Texts, folder: str, extras: Sequence[str]) -> Iterator[ast.expr]:
    """Yield the lists under setuptools' own keywords. Any other list would have pip install unrelated packages."""
    for name, value in _setup_values(texts, folder):
        if name.lower() in ("install_requires", "tests_require"):
            yield value
        elif name.lower() == "extras_require":
            yield from (members for extra, members in _named_values(value) if extra in extras)


def _named_values(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Yield the name and value of a keyword argument or an assignment, or of each item of a dict."""
    match node:
        case ast.keyword(arg=str(name), value=value) | ast.Assign(targets=[ast.Name(id=name)], value=value):
            yield name, value
        case ast.Dict(keys=keys, values=values):
            yield from ((str(getattr(key, "value", "")), value) for key, value in zip(keys, values, strict=True))


def _load_toml(texts: Texts, name: str, shape: type[T]) -> T:
    with _reading(name):
        return msgspec.convert(parse_toml(texts.get(name, "").removeprefix("\ufeff")), shape)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Turn the errors that a faulty manifest causes into one that names it."""
    try:
        yield
    except (ValueError, TypeError, AttributeError, KeyError, msgspec.ValidationError, RecursionError) as error:
        raise UsageError(f"The repository's {name} cannot be read: {error}. Commit a correct one.") from None


def _join(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))
