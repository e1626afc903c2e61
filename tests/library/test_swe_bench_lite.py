"""SWE-bench Lite, on a made-up project behind a made-up index; the real ones are in the slow test."""

import difflib
import hashlib
import io
import json
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from scripted import prompt_of

import tryouts
from tryouts import Attempt, Tools, grade
from tryouts.kit import sources
from tryouts.library.swe_bench_lite import rebuild
from tryouts.sandbox.files import list_initial_files, read_initial_file

BROKEN, FIXED = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b\n"
OLD_TESTS = "from app import add\n\n\ndef test_zero():\n    assert add(1, 0) == 1\n"
TESTS = OLD_TESTS + "\n\ndef test_sum():\n    assert add(2, 3) == 5\n"


def diff(name, before, after):
    lines = difflib.unified_diff(before.splitlines(True), after.splitlines(True), f"a/{name}", f"b/{name}")
    return f"diff --git a/{name} b/{name}\n{''.join(lines)}"


def instance(name, **changes):
    return {
        "instance_id": name,
        "repo": "pallets/flask",
        "version": "1.0",
        "created_at": "2020-01-01T00:00:00Z",
        "problem_statement": "Sums are wrong.",
        "patch": diff("app.py", BROKEN, FIXED),
        "test_patch": diff("tests/test_app.py", OLD_TESTS, TESTS),
        "FAIL_TO_PASS": '["tests/test_app.py::test_sum"]',
        "PASS_TO_PASS": '["tests/test_app.py::test_zero", "tests/test_app.py::test_gone_by_the_release"]',
    } | changes


INSTANCES = [
    instance("sound"),
    instance("never-released", patch=diff("app.py", BROKEN, "add = sum\n")),
    instance("passes-anyway", FAIL_TO_PASS='["tests/test_app.py::test_zero"]'),
    instance("gold-fails", FAIL_TO_PASS='["tests/test_app.py::test_missing"]'),
    instance("compiled", repo="astropy/astropy"),
]


def release(folder, version, day, files):
    with tarfile.open(path := folder / f"flask-{version}.tar.gz", "w:gz") as tar:
        for name, text in files.items():
            (member := tarfile.TarInfo(f"flask-{version}/{name}")).size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    hashes = {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    return {"filename": path.name, "url": path.name, "hashes": hashes, "upload-time": f"2020-02-{day:02}T00:00:00Z"}


@pytest.fixture
def index(tmp_path, monkeypatch):
    (folder := tmp_path / "index/flask").mkdir(parents=True)
    notes = {"CHANGES.rst": "add now adds", "docs/releases/1.1.txt": "add now adds"}
    files = [
        release(folder, "1.0.1", 1, {"app.py": BROKEN, "tests/test_app.py": OLD_TESTS}),
        release(folder, "1.1", 2, {"app.py": "# 1.1\n" + FIXED, "tests/test_app.py": TESTS} | notes),
        release(folder, "1.2", 3, {"app.py": "# 1.2\n" + FIXED, "tests/test_app.py": TESTS}),
    ]
    (folder / "index.html").write_text(json.dumps({"files": files}))
    (data := tmp_path / "data/swe_bench_lite").mkdir(parents=True)
    (data / "test.jsonl").write_text("\n".join(map(json.dumps, INSTANCES)))
    (cache := tmp_path / "cache").mkdir()
    monkeypatch.setenv("TRYOUTS_DATA", str(data.parent))
    monkeypatch.setattr(rebuild, "tools_for", lambda *_: Tools(packages=("pytest==8.3.5",)))
    monkeypatch.setattr(sources, "cache_dir", lambda _: cache)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(rebuild, "INDEX", f"http://127.0.0.1:{server.server_port}/")
        yield folder
        server.shutdown()


def test_only_verified_instances_are_asked_and_counted(index, scripted, capsys):
    prompts = []

    def respond(request):
        prompts.append(prompt_of(request))
        return f"```diff\n{INSTANCES[0]['patch']}```"

    tryouts.run([scripted(respond).url], ["swe-bench-lite"])

    rows = {row.case: (row.status, row.score) for row in tryouts.rows()}
    assert rows.pop("sound") == ("completed", 1)
    assert list(rows.values()) == [("skipped", None)] * 4
    (prompt,) = prompts
    assert "Sums are wrong." in prompt and "a - b" in prompt and "test_sum" not in prompt
    (figure,) = tryouts.summaries()[0].figures
    assert "1 of the 300" in figure.note and "not the official protocol's" in figure.note

    capsys.readouterr()
    assert tryouts.Catalog().prepare("swe-bench-lite") == (1, 5)
    said = capsys.readouterr().err
    assert "Verifying" not in said
    assert all(reason in said for reason in ("cannot be reversed", "pass without the patch", "with its gold patch"))


def test_the_workspace_is_the_first_release_with_the_fix_less_all_that_tells_of_it(index):
    case = tryouts.Catalog().load("swe-bench-lite").cases[0]
    assert not list(Path("cache").iterdir())  # loading builds nothing

    workspace = case.check.prepared(case).workspace
    seen = {name: read_initial_file(workspace, name) for name in list_initial_files(workspace)}
    assert seen == {"app.py": "# 1.1\n" + BROKEN, "tests/test_app.py": OLD_TESTS}
    assert grade(case, Attempt(files={"app.py": "def add(a, b):\n    return 5\n"})).value == 0


def test_a_damaged_download_is_no_verdict(index):
    case = tryouts.Catalog().load("swe-bench-lite").cases[0]
    whole = (archive := index / "flask-1.1.tar.gz").read_bytes()
    archive.write_bytes(whole[:-9])
    score = grade(case, case.reference)
    assert score.status == "skipped" and "damaged" in score.reason

    archive.write_bytes(whole)
    assert grade(case, case.reference).value == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["django__django-12113", "django__django-16527", "sympy__sympy-13043"])
def test_a_real_instance_is_resolved_by_its_gold_patch_alone(shared, monkeypatch, name):
    monkeypatch.setenv("TRYOUTS_DATA", str(shared / "datasets"))
    (case,) = (case for case in tryouts.Catalog().load("swe-bench-lite").cases if case.id == name)
    assert grade(case, case.reference).value == 1
    assert grade(case, Attempt(files={"unrelated.py": ""})).value == 0
