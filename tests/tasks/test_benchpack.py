"""Folders in the format of llm-benchpacks, run as they are."""

import json
import sys
from pathlib import Path

import pytest
from scripted import prompt_of

import tryouts
from tryouts import Attempt, grade

MANIFEST = """
[pack]
id = "shout"
version = "0.2.0"

[defaults]
max_tokens = 99

[[fixtures]]
id = "repo"
kind = "repo"
path = "repo"

[[fixtures]]
id = "notes"
kind = "context"
path = "notes.md"

[[cases]]
id = "fix"
kind = "repo-task"
prompt = "Fix shout."
fixture_refs = ["repo", "notes"]
scoring = { mode = "verify-script", script = "verify/check.py", timeout_s = 20, environment = { WORD = "hi" } }
"""
VERIFIER = """
import argparse, json, os, pathlib, sys
parser = argparse.ArgumentParser()
for name in "workspace case pack-id pack-version source-fixture-id patch output".split():
    parser.add_argument("--" + name, required=True)
given = parser.parse_args()
assert (given.case, given.pack_id, given.pack_version, given.source_fixture_id) == ("fix", "shout", "0.2.0", "repo")
import neighbour
sys.path.insert(0, given.workspace)
from shout import shout
pathlib.Path(given.output).write_text(json.dumps({"got": shout(os.environ["WORD"])}))
sys.exit(0 if shout("hi") == neighbour.WANTED and "+++ b/shout.py" in open(given.patch).read() else 3)
"""
FIXED = "def shout(word):\n    return word.upper()\n"
DIFF = "```patch\n--- a/shout.py\n+++ b/shout.py\n@@ -1,7 +1,7 @@\n-    return word\n+    return word.upper()\n```"


@pytest.fixture
def pack():
    files = {"benchpack.toml": MANIFEST, "notes.md": "Be loud.", "repo/shout.py": "def shout(word):\n    return word\n"}
    for name, text in (files | {"verify/check.py": VERIFIER, "verify/neighbour.py": "WANTED = 'HI'"}).items():
        Path("pack", name).parent.mkdir(parents=True, exist_ok=True)
        Path("pack", name).write_text(text)
    return "pack"


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def test_the_peers_own_packs_run_unchanged(shared, scripted):
    contact = {"task": "extract_contact", "name": "Ada Lovelace", "email": "ada@example.org", "priority": "normal"}
    contact = json.dumps(contact | {"tags": ["benchmark", "json"]})
    server = scripted(lambda request: contact if "one JSON object" in prompt_of(request) else "Paris.")

    result = tryouts.run(server.url, sorted((shared / "peer-files/benchpacks/packs").iterdir()))

    assert result.ok
    scores = {(row.task, row.case, row.repeat): row.score for row in tryouts.rows()}
    sweep = {("runtime-sweep", case, repeat): None for case in ("short", "medium", "long") for repeat in range(3)}
    graded = {("tool-json", "strict-object", 0): 1, ("tool-json", "tool-call-arguments", 0): 0}
    assert scores == sweep | graded | {("smoke-chat", "capital", 0): 1}
    sent = {(each["max_tokens"], each["temperature"], each["stream"]) for each in server.requests}
    assert sent == {(64, 0, False), (128, 0, True), (256, 0, False)}


def test_a_repo_task_is_sent_as_written_and_its_verifier_decides(pack, scripted):
    server = scripted(DIFF)

    tryouts.run(server.url, pack)

    assert [row.score for row in tryouts.rows()] == [1]
    fixture = "--- BEGIN FIXTURE notes (context, notes.md) ---\nBe loud.\n--- END FIXTURE notes ---"
    assert prompt_of(server.requests[0]) == f"Fix shout.\n\n{fixture}"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def shout(word):\n    return word * 2", 'exited with 3: {"got": "hihi"}'),
        ("raise SystemExit(0)", "ended the verifier"),
        ("import os\nos._exit(0)", "ended the verifier"),
        ("import no_such_module", "no_such_module"),
    ],
)
def test_a_wrong_or_forced_ending_fails(pack, source, reason):
    score = grade(
        tryouts.Catalog().load(pack).cases[0], Attempt(reply=f"*** Begin File: shout.py\n{source}\n*** End File")
    )

    assert score.value == 0 and reason in score.reason


def test_a_verifier_that_cannot_start_is_not_the_models_fault(pack):
    edit("pack/verify/check.py", "import neighbour", "import no_such_module")

    assert grade(tryouts.Catalog().load(pack).cases[0], Attempt(reply=DIFF)).status == "skipped"


def test_each_external_agent_of_the_variable_has_a_row_of_its_own(pack, scripted, monkeypatch):
    edit("pack/benchpack.toml", 'prompt = "', 'harness = { id = "external-agent", timeout_s = 30 }\nprompt = "')
    monkeypatch.setenv("BENCHPACK_EXTERNAL_AGENT_ARGV", json.dumps([sys.executable, "agent.py"]))
    server = scripted()

    for code in (FIXED, "shout = str"):
        Path("agent.py").write_text(f"open('shout.py', 'w').write({code!r})")
        tryouts.run(f"m={server.url}", pack)

    assert sorted(each.score.mean for each in tryouts.summaries()) == [0, 1]
    assert [each["deadline_s"] for each in tryouts.attempts()] == [30, 30]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('path = "notes.md"', 'path = "../pack.toml"', "outside the pack"),
        ("verify/check.py", "gone.py", "no gone.py in the pack"),
        ('["repo", "notes"]', '["notes"]', "exactly one folder"),
        ('["repo", "notes"]', '["repo", "repo"]', "given twice"),
        ('prompt = "Fix shout."', "", "exactly one of prompt"),
        ('"verify-script"', '"regex"', "needs `pattern`"),
        ('"repo-task"', '"replay"', "replay"),
    ],
)
def test_a_faulty_pack_is_refused_with_the_reason(pack, old, new, complaint):
    edit("pack/benchpack.toml", old, new)

    with pytest.raises(tryouts.UsageError, match=complaint):
        tryouts.Catalog().load(pack)
