import json
import tomllib
from pathlib import Path

import jsonschema
import pytest
from scripted import prompt_of

import tryouts
from tryouts.tasks.folder import read_manifest
from tryouts.tasks.task_code import LIBRARY

GENERATOR = """
import random
from tryouts import Case, Check, Message, Score
from .words import VERB

class Doubled(Check):
    def score(self, case, attempt):
        return Score.of(attempt.answer == case.expected, "not doubled")

def cases(seed, count):
    for index in range(count):
        n = random.Random(f"{seed}/{index}").randrange(10**6)
        yield Case(id=str(index), messages=(Message("user", f"{VERB} {n}"),), expected=str(2 * n))
"""


def folder(manifest, name="mine", **files):
    Path(name).mkdir(parents=True, exist_ok=True)
    for file, text in ({"task.toml": manifest} | {key.replace("_", "."): text for key, text in files.items()}).items():
        Path(name, file).write_text(text)
    return name


def generated():
    return folder('check = "doubled"\n[parameters]\ncount = 3', task_py=GENERATOR, words_py='VERB = "Double"')


def test_a_new_task_verifies_and_is_listed_and_shown(cli):
    cli("tasks", "new", "tasks/mine", "--title", 'My "own"')

    assert "reference: 100.0% over 3 cases" in cli("tasks", "verify", "tasks/mine").stdout
    listed = json.loads(cli("tasks", "list", "--json", "--tasks-dir", "tasks").stdout)
    assert {"id": "mine", "kind": "task", "title": 'My "own"'} in listed
    assert "What is 17 + 25?" in cli("tasks", "show", "mine", "--tasks-dir", "tasks").stdout
    assert "already exists" in cli("tasks", "new", "tasks/mine", code=2).stderr


@pytest.mark.parametrize("manifest", sorted(LIBRARY.glob("*/task.toml")), ids=lambda path: path.parent.name)
def test_built_in_manifests_follow_the_published_schema(manifest):
    values = tomllib.loads(manifest.read_text(encoding="utf-8"))
    jsonschema.validate(values, json.loads(tryouts.task_schema()))
    assert read_manifest(manifest.parent).id == manifest.parent.name.replace("_", "-")


def test_verify_exposes_a_wrong_reference_and_a_check_that_passes_anything(cli):
    folder('[[cases]]\nprompt = "1+1?"\nexpected = 2\nreference = "3"')
    lenient = "from tryouts import *\nclass Lenient(Check):\n    def score(self, case, attempt): return Score(1.0)"
    folder('check = "lenient"\n[[cases]]\nprompt = "1+1?"', "lenient", task_py=lenient)

    assert "scores 0, not 1" in cli("tasks", "verify", "mine", code=1).stdout
    assert "more than the task's floor" in cli("tasks", "verify", "lenient", code=1).stdout


def test_verify_exposes_a_check_that_any_paragraph_passes_unless_it_is_only_of_form(cli):
    case = '[[cases]]\nprompt = "Describe Oslo."\ncheck = { kind = "regex", required = "[a-z]{4}" }\n'
    folder(f'{case}reference = "A city on a fjord."')
    folder(case, "form")

    assert "ignoring the question: 100.0%" in cli("tasks", "verify", "mine", code=1).stdout
    assert "off topic, with no reference: 100.0%" in cli("tasks", "verify", "form").stdout


def test_a_generator_depends_on_its_seed_and_takes_parameters():
    name, catalog = generated(), tryouts.Catalog()

    assert catalog.load(name, 1).cases == catalog.load(name, 1).cases
    assert {case.id for case in catalog.load(name, 1).cases}.isdisjoint(case.id for case in catalog.load(name, 2).cases)
    assert len(catalog.load(f"{name}:count=7").cases) == 7


def test_a_folder_s_own_check_grades_its_generated_cases(scripted):
    server = scripted(lambda request: str(2 * int(prompt_of(request).split()[1])))
    assert tryouts.run(server.url, generated()).summaries[0].score.mean == 1


def test_values_of_other_types_become_text_and_get_a_check():
    code = "from tryouts import *\ndef cases(): yield Case(id=1, messages=[Message('user', '6*7?')], expected=42)"
    [made] = tryouts.Catalog().load(folder("", task_py=code)).cases
    [dated] = tryouts.Catalog().load(folder('[[cases]]\nprompt = "When?"\nexpected = 2024-03-01', "dated")).cases

    assert (made.id, tryouts.grade(made, tryouts.Attempt(reply="It is 42.")).value) == ("1", 1)
    assert tryouts.grade(dated, tryouts.Attempt(reply="1 March 2024")).value == 1


def test_an_edit_to_code_that_a_task_imports_changes_its_digest():
    name = folder("", task_py=GENERATOR.replace(".words", ".shared.words").replace("seed, count", "seed, count=1"))
    Path("mine/shared").mkdir()
    digests = set()
    for verb in ("Double", "Twice"):
        Path("mine/shared/words.py").write_text(f"VERB = {verb!r}")
        digests.add(tryouts.Catalog().load(name).code_digest)

    assert len(digests) == 2


def test_a_folder_of_tasks_may_hold_other_files_but_no_id_twice(table):
    Path("tasks").mkdir()
    for name in ("quiz.csv", "notes.txt", "._quiz.csv", "~$quiz.xlsx"):
        table([("a", "1")], f"tasks/{name}")

    assert {each.id for each in tryouts.Catalog("tasks").list()} - {each.id for each in tryouts.Catalog().list()} == {
        "quiz"
    }
    table([("a", "1")], "tasks/quiz.tsv")
    with pytest.raises(tryouts.UsageError, match="both the task quiz"):
        tryouts.Catalog("tasks").list()


def test_a_manifest_that_is_nested_without_end_is_refused():
    with pytest.raises(tryouts.UsageError, match="nested too deeply"):
        tryouts.Catalog().load(folder("a = " + "[" * 50_000))


def test_a_task_that_builds_in_a_clone_must_ask_for_the_network_and_credentials():
    code = "from tryouts import *\ndef cases():\n"
    code += "    yield Case(id='1', messages=[Message('user', 'Build')], workspace=Clone(source='.', commit='3dc54f8'))"

    with pytest.raises(tryouts.UsageError, match="must say so"):
        tryouts.Catalog().load(folder('solver = "one-shot"', task_py=code))
    assert tryouts.Catalog().load(folder('solver = "one-shot"\nneeds = ["network", "credentials"]')).cases


def test_a_table_is_found_without_listing_other_tasks_or_reading_suites(table, monkeypatch):
    for name in ("built_in_folders", "plugins", "LIBRARY"):
        monkeypatch.setattr(f"tryouts.tasks.catalog.{name}", None)
    table([("a", "1")], "quiz.csv")
    catalog = tryouts.Catalog()

    assert [catalog.load(name).id for name in catalog.members("quiz.csv")] == ["quiz"]


def test_only_a_task_that_is_named_has_its_costly_cases_built(cli):
    code = (
        "from tryouts import *\nclass Built(Check):\n    def prepared(self, case):\n        open('built', 'w').close()"
    )
    folder('check = "built"\n[[cases]]\nprompt = "a"', task_py=code)
    Path("tryouts.toml").write_text("[suites.every.tasks]\nmine = 1")

    assert "a run builds" in cli("tasks", "prepare", "every").stdout
    assert not Path("built").exists()
    assert "mine: ready" in cli("tasks", "prepare", "mine").stdout
    assert Path("built").exists()


def test_show_prints_the_files_that_a_reply_is_shown(cli):
    shown = cli("tasks", "show", "patch-from-failure", "--limit", 1).stdout

    assert "def " in shown
    assert "unified diff" in shown


def test_a_fault_in_a_task_s_code_names_its_line(cli):
    folder("", task_py="def cases():\n    return 1 / 0")
    assert "task.py, line 2: ZeroDivisionError" in cli("tasks", "show", "mine", code=2).stderr


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ("repets = 2", ["no key named 'repets'", "repeats"]),
        ('[[cases]]\nprompt = "a"\n[[cases]]\npromt = "b"', ["in cases (number 2): There is no key", "prompt"]),
        ("[defaults]\ntemprature = 1", ["in defaults: There is no key named 'temprature'", "temperature"]),
        ('repeats = "many"', ["task.toml", "Expected `int`, got `str`", "repeats", "Correct the file"]),
        ('cases = "C:\\Users\\me\\q.csv"', ["line 1", "single quotes"]),
    ],
)
def test_a_fault_in_a_manifest_is_said_in_plain_words(manifest, words):
    with pytest.raises(tryouts.UsageError) as refusal:
        tryouts.Catalog().load(folder(manifest))
    assert [each for each in words if each not in str(refusal.value)] == []


def test_a_solution_inside_its_workspace_is_refused():
    Path("mine/app/solved").mkdir(parents=True)

    with pytest.raises(tryouts.UsageError, match="inside the workspace"):
        tryouts.Catalog().load(folder('[[cases]]\nprompt = "a"\nworkspace = "app"\nsolution = "./app/solved"'))


def test_a_built_in_name_may_be_spelled_as_other_tools_do():
    assert tryouts.Catalog().load("Smoke_Chat").id == "smoke-chat"
    assert tryouts.Catalog().suite("Quick").id == "quick"


def test_follow_ups_are_sent_with_the_replies_so_far_and_the_last_is_graded(scripted):
    server = scripted(lambda request: f"<think>hm</think>{len(request['messages'])}")
    name = folder('system = "Count."\n[[cases]]\nprompt = "one"\nfollow_ups = ["two", "three"]\nexpected = 6')

    assert tryouts.run(server.url, name).summaries[0].score.mean == 1
    assert [each["content"] for each in server.requests[-1]["messages"]] == ["Count.", "one", "2", "two", "4", "three"]


def test_schema_defaults_warmups_and_repeats_reach_the_server(scripted):
    server = scripted('{"n": 1}')
    manifest = 'response_schema = "s.json"\nwarmups = 2\nrepeats = 3\n[defaults]\ntemperature = 0.3\n'
    manifest += '[[cases]]\nprompt = "a"\ncheck = "json-schema"'
    result = tryouts.run(server.url, folder(manifest, s_json='{"type": "object"}'), keep_raw=True)

    assert (len(server.requests), result.summaries[0].statuses) == (5, {"completed": 3})
    assert server.requests[-1]["response_format"]["json_schema"]["schema"] == {"type": "object"}
    assert {each["temperature"] for each in server.requests} == {0.3}
    assert len({each["seed"] for each in server.requests[2:]}) == 3
    kept = list(tryouts.attempts())
    assert [each["repeat"] for each in kept] == [-1, -1, 0, 1, 2]
    assert [json.loads(each["artifacts"]["request"]) for each in kept] == server.requests
    assert kept[0]["artifacts"]["response"].endswith("data: [DONE]\n\n")


def test_a_suite_weighs_its_tasks_and_has_no_mean_while_one_is_missing(scripted, table):
    table([("a", "1")], "right.csv")
    table([("b", "2"), ("c", "3")], "wrong.csv")
    Path("tryouts.toml").write_text('[suites.both.tasks]\n"right.csv" = 3\n"wrong.csv" = 1')
    server = scripted("1")

    assert tryouts.run(f"whole={server.url}", "both").summaries[-1].score.mean == 0.75
    tryouts.run(f"half={server.url}", "right.csv")
    assert tryouts.summaries(candidates=["half"], tasks=["both"])[-1].score is None


@pytest.mark.parametrize(
    ("given", "value"), [("false", False), ("null", None), ("https://h/a,b.csv", "https://h/a,b.csv")]
)
def test_a_parameter_is_the_same_when_the_task_is_loaded_again(given, value):
    Path("gen").mkdir()
    Path("gen/task.toml").write_text("parameters = { choice = true }")
    Path("gen/task.py").write_text(
        "from tryouts import Case, Message\n"
        "def cases(choice): yield Case(id='1', messages=(Message('user', repr(choice)),))"
    )
    first = tryouts.Catalog().load(f"gen:choice={given}")

    assert first.cases[0].prompt == tryouts.Catalog().load(first.source).cases[0].prompt == repr(value)
