"""Work out where a Python project says that its dependencies come from. None of its code is run."""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ...sandbox.packages import normalise
from ...util.secret import remember_logins

Table = Mapping[str, Any]

_PYPI = re.compile(r"https?://(pypi\.org|pypi\.python\.org)(/|$)")
_INDEX_OPTION = re.compile(
    r"(?:--)?(-i|index[-_]url|extra[-_]index[-_]url|-f|find[-_]links|dependency_links|no[-_]index)(?![\w-])[\s=]*(.*)",
    re.DOTALL,
)
_DIRECT = re.compile(
    r"(?:(?:-e|--editable)[ =]*)?(?:(?P<name>[\w.-]+) *(?P<extras>\[[^]]*\])? *@ *)?"
    r"(?P<where>[^\s[;-][^\s[]*?)(?P<more>\[[^]]*\])?(?P<marker>\s*; .*|\s+;.*)?"
)
_PROJECT_ROOT = re.compile(r"(file:/*)?(\$\{PROJECT_ROOT\}|\{root:uri\})")


class DeclaredSources:
    """What the manifests of the project in `root` declare. Their folders are given as paths from `root`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.direct: dict[str, str] = {}  # by name: a URL, or a path from `root`
        self.pinned: dict[str, str] = {}  # by name: its one index
        self.members: set[str] = set()  # names of packages that lie somewhere in the repository
        self._indexes: list[str] = []  # where any other name is looked for first
        self._uses_default = True
        self._named: dict[str, str] = {"pypi": "default"}
        self._unknown = ""  # stands for an index whose address the manifests do not give

    def take_given_index(self) -> None:
        """Let the index that has been read so far, the user's own, stand for any whose address is not known."""
        self._unknown = next(iter(self._indexes), "")

    @property
    def places(self) -> tuple[str, ...]:
        """Return where to look, in order, for a name with no source of its own."""
        private = dict.fromkeys(index for index in self._indexes if index != "default")
        return (*private, *(["default"] if self._uses_default or "default" in self._indexes else []))

    def read_line(self, line: str, folder: str) -> str | None:
        """Note any source in a line of requirements, and return the requirement that is left, if there is one."""
        if line.startswith("-") and self.read_option(line, folder):
            return None
        found = _DIRECT.fullmatch(line)
        is_place = found and re.search(r"^\.|[/:]|\.(whl|zip|tar\.\w+)$", found["where"])
        if not (found and (is_place or found["name"] or line.startswith(("-e", "--editable")))):
            return line
        where = self._locate(found["where"], folder)
        named = re.search(r"[#&]egg=(\w[\w.-]*?)(?:-\d[\w.]*)?(?:&|$)", where) or re.search(r"(\w+)-[^/]+\.whl$", where)
        name = normalise(found["name"] or (named[1] if named else f"unnamed-{len(self.direct)}"))
        self.direct.setdefault(name, where)
        return f"{name}{found['extras'] or found['more'] or ''}{(found['marker'] or '').strip()}"

    def read_option(self, line: str, folder: str) -> bool:
        """Note an option of pip's that says where to look, and return whether `line` is one."""
        if not (found := _INDEX_OPTION.match(re.sub(r"^(-[if])(?=\S)", r"\1 ", line))):
            return False
        option = found[1].replace("_", "-")
        self._uses_default &= option not in ("-i", "index-url", "no-index")
        values, *others = re.split(r"\s+(?=-)", found[2] if not found[2].startswith("-") else f" {found[2]}")
        for url in values.split() if option != "no-index" else ():
            if "#egg=" in url:
                self.read_line(url, folder)
            else:
                self._add_index(
                    {"url": url.strip("'\""), "format": "" if re.search("-i|index", option) else "flat"}, folder
                )
        for other in others:
            self.read_option(other, folder)
        return True

    def read_uv(self, uv: Table, folder: str) -> None:
        for index in uv.get("index", ()):
            self._add_index(index, folder, is_general=not index.get("explicit"))
            self._uses_default &= not index.get("default")
        for table in (uv, uv.get("pip", {})):
            for option in ("extra-index-url", "find-links", "index-url", "no-index"):
                if value := table.get(option):
                    self.read_option(f"{option} {' '.join(value) if isinstance(value, list) else value}", folder)
        self.read_specs(uv.get("sources", {}), folder)

    def read_poetry(self, poetry: Table, folder: str) -> None:
        for source in poetry.get("source", ()):
            priority = source.get("priority", "secondary" if source.get("secondary") else "primary")
            self._add_index({"url": "https://pypi.org"} | source, folder, is_general=priority != "explicit")
            self._uses_default &= priority not in ("primary", "default")
        for group in (poetry, *poetry.get("group", {}).values()):
            self.read_specs(group.get("dependencies", {}) | group.get("dev-dependencies", {}), folder)

    def read_pdm(self, pdm: Table, folder: str) -> None:
        for source in pdm.get("source", ()):
            self._add_index(source | {"format": "flat" if source.get("type") == "find_links" else ""}, folder)
            self._uses_default &= source.get("name") != "pypi"
            for name in source.get("include_packages", ()):
                self.pinned[normalise(name)] = self._named[source["name"].lower()]

    def read_pipfile(self, pipfile: Table, folder: str) -> None:
        """Read a Pipfile or its lock file."""
        for source in pipfile.get("source", ()) or pipfile.get("_meta", {}).get("sources", ()):
            self._add_index(source, folder)
            self._uses_default = False
        for section in ("packages", "dev-packages", "default", "develop"):
            self.read_specs(pipfile.get(section, {}), folder)

    def read_lock(self, packages: Iterable[Table], folder: str) -> None:
        """Read the packages of a lock file of uv, Poetry or PDM."""
        for package in packages:
            name, source = normalise(package["name"]), package.get("source", package)
            if index := source.get("registry") or (source.get("type") == "legacy" and source["url"]):
                self.pinned[name] = self._place(index, folder, is_flat=":" not in index)
            elif source.get("type") == "git":
                self.read_specs({name: source | {"git": source["url"]}}, folder)
            elif found := re.fullmatch(r"([^?#]+)(?:\?(?:.*(subdirectory=[^&#]+))?.*)?#(\w+)", source.get("git", "")):
                self.direct.setdefault(name, f"git+{found[1]}@{found[3]}" + (f"#{found[2]}" if found[2] else ""))
            else:
                self.read_specs({name: source}, folder)

    def read_specs(self, specs: Table, folder: str) -> None:
        """Read a table of dependencies by name. Poetry, uv, PDM and Pipenv spell their sources nearly alike."""
        for typed, choices in specs.items():
            name = normalise(typed)
            for spec in choices if isinstance(choices, list) else [choices]:
                if not isinstance(spec, dict):
                    continue
                inside = f"#subdirectory={spec['subdirectory']}" if spec.get("subdirectory") else ""
                system = next((key for key in ("git", "hg", "svn", "bzr") if key in spec), None)
                if system:
                    url = re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", spec[system].removeprefix(f"{system}+"))
                    url = url if ":" in url else (self.root / folder / url).resolve().as_uri()
                    revision = _first(spec, "resolved_reference", "revision", "rev", "tag", "branch", "ref")
                    self.direct.setdefault(name, f"{system}+{url}{revision and '@' + revision}{inside}")
                elif where := _first(spec, "path", "url", "file", "directory", "editable", "virtual"):
                    self.direct.setdefault(name, self._locate(where, folder) + inside)
                elif index := _first(spec, "source", "index"):
                    self.pinned.setdefault(name, self._named.get(index.lower(), self._unknown))
                elif spec.get("workspace"):
                    self.members.add(name)

    def _add_index(self, index: Table, folder: str, is_general: bool = True) -> None:
        place = self._place(index.get("url", ""), folder, is_flat=index.get("format") == "flat")
        self._named[index.get("name", "").lower()] = place
        self._indexes += [place] if is_general else []

    def _place(self, url: str, folder: str, is_flat: bool) -> str:
        """Return an entry for `Tools.sources`. A variable may give the whole URL, but is never put into one."""
        if (variable := re.fullmatch(r"\$\{?(\w+)\}?", url)) and "://" in os.environ.get(variable[1], ""):
            url = remember_logins(os.environ[variable[1]])
        if not url or "$" in _PROJECT_ROOT.sub("", url):
            return self._unknown
        if _PYPI.match(url):
            return "default"
        where = self._locate(url, folder)
        return ("links:" if is_flat else "") + (where if ":" in where else (self.root / where).resolve().as_uri())

    def _locate(self, where: str, folder: str) -> str:
        """Return a URL as it is, and a path as one from `root`."""
        where = re.sub(r"^file:(?!/)", "", _PROJECT_ROOT.sub(".", where))
        return where if ":" in where else posixpath.normpath(posixpath.join(folder, where))


def _first(spec: Table, *keys: str) -> str:
    return next((spec[key] for key in keys if isinstance(spec.get(key), str)), "")
