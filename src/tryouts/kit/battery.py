"""The battery's nine repairs: defects put into the library requests, and snippets from SWE-bench Lite."""

import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..checks.patching.parsing import parse_changes
from ..checks.repository.repo_tests import RepoTests
from ..errors import Unavailable
from ..records import Case, Message, Repository, Tools, digest
from ..sandbox.files import read_initial_file
from ..tasks.datasets import DataSet
from .packs import Defect, diff_reply, inject_defects
from .sources import SourceRelease, cached_folder, release_folder

__all__ = ["battery_cases"]

_DATA = DataSet("princeton-nlp/SWE-bench_Lite", {"swe_bench_lite/test.jsonl.gz": "data/test-00000-of-00001.parquet"})
_FIXTURES = Path(__file__).parent / "fixtures"
_REQUESTS = SourceRelease(
    "requests-2.31.0.tar.gz",
    "https://files.pythonhosted.org/packages/9d/be/10918a2eac4ae9f02f6cfe6414b7a155ccd8f7f9d4380d62fd5b955065c3/"
    "requests-2.31.0.tar.gz",
    {"sha256": "942c5a758f98d790eaed1a29cb6eefc7ffb0d1cf7af05c3d2791656dbd6ad1e1"},
    "2023-05-22",
)
_TOOLS = Tools(
    packages=("pytest==8.3.5", "urllib3==1.26.20", "idna==3.10", "charset-normalizer==3.4.1", "certifi==2025.1.31")
)
_OFFLINE_TESTS = (
    *("tests/test_utils.py", "tests/test_structures.py", "tests/test_requests.py"),
    *("-k", "test_utils or test_structures or should_strip_auth or TestCaseInsensitiveDict", "--assert=plain"),
)


class _Bug(msgspec.Struct, forbid_unknown_fields=True):
    symptom: str
    fix: str

    def messages(self, opening: str, described: bool) -> tuple[Message, ...]:
        task = f"The fix: {self.fix}" if described else "Find the cause and fix it."
        return (Message("user", f"{opening}\n\n{self.symptom}\n\n{task}"),)


class _RequestsBug(_Bug):
    shown: str
    defect: Defect


class _SnippetBug(_Bug):
    before: str
    after: str
    fixed: str
    kept: str


class _BatteryFile(msgspec.Struct):
    requests: dict[str, _RequestsBug]
    snippets: dict[str, _SnippetBug]


class _GoldPatch(msgspec.Struct):
    instance_id: str
    patch: str


def battery_cases(*, described: bool) -> Iterator[Case]:
    """Yield the cases. Each prompt gives the symptom, and also the fix if `described` is set."""
    specs, data = msgspec.toml.decode((_FIXTURES / "battery.toml").read_bytes(), type=_BatteryFile), _DATA.open()
    patches = {row.instance_id: row.patch for row in data.rows(_GoldPatch)}
    correct = Repository(base=str(release_folder(_REQUESTS)), base_digest=_REQUESTS.hashes["sha256"], tools=_TOOLS)
    for name, spec in specs.requests.items():
        broken = replace(correct, files=inject_defects(correct, [spec.defect]), shown=(spec.shown,))
        solution = {path: read_initial_file(correct, path) or "" for path in broken.files}
        messages = spec.messages("This is the Python library requests, with one defect.", described)
        case = Case(id=f"requests-{name}", messages=messages, workspace=broken, tags=("requests",))
        yield _with_test_names(case, RepoTests("pytest", arguments=_OFFLINE_TESTS), solution)
    for name, snippet in specs.snippets.items():
        if name not in patches:
            raise Unavailable(f"This copy of SWE-bench Lite lacks {name}. Get a fresh one.")
        yield replace(_snippet_case(name, snippet, patches[name], described), origin=data.origin)


def _snippet_case(name: str, snippet: _SnippetBug, patch: str, described: bool) -> Case:
    (change,) = parse_changes(f"```diff\n{patch.rstrip()}\n```", bool)
    path = str(change.new).removeprefix("b/")
    old, new = ("".join(f"{line}\n" for line in change.hunks[0].side(sign)) for sign in "-+")
    margin = " " * min(len(line) - len(line.lstrip()) for line in old.splitlines() if line.strip())
    spec = msgspec.structs.asdict(snippet) | {"path": path, "margin": margin}
    hidden = {
        "test_snippet.py": (_FIXTURES / "test_snippet.py").read_text(encoding="utf-8"),
        "snippet.json": msgspec.json.encode(spec).decode(),
    }
    opening = f"The file {path} has been cut down to the few lines around a defect. Leave it a fragment."
    workspace = Repository(files={path: old}, shown=(path,), editable=(path,))
    case = Case(id=name, messages=snippet.messages(opening, described), workspace=workspace, tags=("snippet",))
    return _with_test_names(case, RepoTests("unittest", arguments=("test_snippet",), hidden=hidden), {path: new})


def _with_test_names(case: Case, check: RepoTests, solution: dict[str, str]) -> Case:
    """Add the check and the reference. The test names come from one cached run with the fix and one without."""
    workspace = case.workspace
    assert workspace

    def save_test_names(folder: Path) -> None:
        before, after = (check.run(workspace, changes) for changes in ({}, solution))
        if not (caught := after.passed & before.results.keys() - before.passed):
            raise Unavailable(f"No test tells the defect of {case.id} from its fix here: {after.output_tail}")
        (folder / "tests.json").write_bytes(msgspec.json.encode([sorted(caught), sorted(after.passed & before.passed)]))

    folder = cached_folder("battery", digest(workspace, check, solution, sys.version), save_test_names)
    failing, passing = msgspec.json.decode((folder / "tests.json").read_bytes(), type=list[tuple[str, ...]])
    check = replace(check, fail_to_pass=failing, pass_to_pass=passing)
    return replace(case, check=check, reference=diff_reply(workspace, solution))
