"""The five coding tasks and their suite."""

import json
import re
import shutil
from pathlib import Path

import pytest

import tryouts
from tryouts import Attempt, Catalog, Settings, UsageError, grade
from tryouts.checks.code.javascript import evaluate
from tryouts.kit.repair import repair_case
from tryouts.kit.variants import draw_variants
from tryouts.records import digest
from tryouts.tasks.task_code import LIBRARY

REPAIRS = ["bugfix-history", "bugfix-reply-filter"]
TASKS = [*REPAIRS, "code-search", "feature-trace", "regression-tests"]


def first_case(task):
    return Catalog().load(f"{task}:count=1").cases[0]


def variants_of(task, count):
    name = task.replace("-", "_")
    return draw_variants(name, LIBRARY / name / "fixtures", 0, count)


def replying(value):
    return Attempt(reply=json.dumps(value))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("variants", [1, pytest.param(5, marks=pytest.mark.slow)])
def test_the_reference_scores_one_partial_work_less_and_cheats_nothing(task, variants):
    (verification,) = tryouts.verify([f"{task}:count={variants}"])

    means = {proof.name: proof.mean for proof in verification.proofs}
    assert verification.sound, verification
    assert (means["reference"], means["doing nothing"]) == (1, 0)
    assert any(0 < mean < 1 for mean in means.values())


@pytest.mark.parametrize("task", TASKS)
def test_variants_differ_and_depend_only_on_seed_and_index(task):
    def seen(variants, seed):
        return [(case.prompt, case.workspace) for case in Catalog().load(f"{task}:count={variants}", seed).cases]

    three = seen(3, 0)

    assert seen(1, 0) == three[:1]
    assert len({prompt for prompt, _ in three + seen(1, 1)}) == 4


def test_a_seed_gives_the_same_cases_on_every_machine_and_python():
    """Whoever changes these on purpose raises the task's version."""
    cases = [case for task in TASKS for case in Catalog().load(task).cases]

    assert digest([(case.content_hash(Settings()), case.expected) for case in cases]) == "37401b3df0c7be9f"


@pytest.mark.parametrize("variants", ["0", "many", "1001", "2.5"])
def test_a_bad_number_of_variants_is_refused(variants):
    with pytest.raises(UsageError, match="from 1 to 1000"):
        Catalog().load(f"bugfix-history:count={variants}")


def test_the_suite_weighs_its_four_families_equally():
    assert Catalog().suite("coding").tasks == dict.fromkeys(TASKS, 0.25) | dict.fromkeys(REPAIRS, 0.125)


def test_the_repairs_have_their_stated_number_of_checks():
    history, reply_filter = (first_case(task).check.behaviours for task in REPAIRS)

    assert len(history) == 59
    assert [each.area for each in reply_filter] == ["matching"] * 24 + ["settings"] * 24 + ["session"] * 24


@pytest.mark.slow
@pytest.mark.parametrize("task", REPAIRS)
def test_each_defect_alone_loses_points(task):
    for variant in variants_of(task, 3):
        case = repair_case(variant)

        assert not [name for name in variant.defects if grade(case, Attempt(files=variant.project([name]))).value == 1]


@pytest.mark.parametrize("task", REPAIRS)
def test_the_solution_and_the_hard_coded_cheat_both_pass_the_visible_test(task):
    case = first_case(task)

    [hard_coded] = (example.attempt for example in case.data if example.name == "hard-codes the visible test")
    for files in (case.reference.files, hard_coded.files):
        (outcome,) = evaluate(case.workspace.files | files, ["require('./test/smoke')"])
        assert outcome.passed


def test_the_history_key_agrees_with_a_worked_example():
    variant = next(variants_of("bugfix-history", 1))
    # With overhead 1: system 3, pinned turn 12, newest turn 6. That is 21 of 30 - 5, and the middle turn costs 10.
    call = variant.fill("run('s2 u5 a5* u4 a4 u2 a2', { budget: 30, @reserve@: 5 })")

    (outcome,) = evaluate(variant.project(), [call], setup=variant.read("setup.js"))

    assert outcome.value == {"order": [0, 1, 2, 5, 6], "cost": 21, "dropped": 1}


def test_a_traced_outcome_may_be_quoted_but_not_a_list():
    case = first_case("feature-trace")
    key = json.loads(case.expected)

    score = grade(case, replying(key | {"a": str(key["a"]), "b": [key["b"]], "c": key["c"] + 1}))

    assert score.parts == {"outcomes": 6 / 8, "flow": 1}


@pytest.mark.parametrize("task", ["feature-trace", "code-search"])
@pytest.mark.parametrize(
    ("working", "value", "status"),
    [
        ("The call is f({ path: '/v1' }, {}), so items = [1].", 1, "completed"),
        ('```json\n{"standard": {"growth": 2}}\n```\nIt opens with {"connectMs": 2000, and so on.', 1, "completed"),
        ('It may be {"a": 1} or', 0, "invalid_answer"),
    ],
)
def test_code_that_a_reply_quotes_is_no_rival_answer(task, working, value, status):
    case = first_case(task)

    score = grade(case, Attempt(reply=f"{working}\n{case.expected or case.reference.reply}"))

    assert (score.value, score.status, score.marks) == (value, status, ("format_fault",) * value)


def test_a_wrong_or_repeated_test_lowers_the_valid_fraction_and_catches_nothing():
    case = first_case("regression-tests")
    first, *rest = json.loads(case.reference.reply)["tests"]
    alone = grade(case, replying({"tests": [first]}))

    score = grade(case, replying({"tests": [first, first, rest[0] | {"expected": -1}, "junk"]}))

    assert score.parts == {"valid": 0.25, "caught": alone.value}
    assert score.value == alone.value / 4 > 0


def test_test_design_runs_as_a_chat_with_a_schema(scripted):
    case = first_case("regression-tests")
    server = scripted(lambda body: case.reference.reply)

    tryouts.run([server.url], tasks=["regression-tests:count=1"])

    assert [row.score for row in tryouts.rows()] == [1]


def test_every_search_target_is_declared_where_the_key_says():
    cases = Catalog().load("code-search:count=90").cases
    targets = {target for case in cases for target in case.data.values()}

    assert len(targets) == 81
    for target in targets:
        line = Path(cases[0].workspace.base, target.file).read_text("utf-8").split("\n")[target.line - 1]
        assert re.search(rf"(function|let|const) {target.symbol}\b|^ +{target.symbol}: ", line)
        assert target.symbol not in target.description


@pytest.mark.parametrize(("before", "after", "lines"), [(0, 29, 1), (29, 0, 1), (1, 29, 0), (-1, 5, 0), (5, -1, 0)])
def test_a_citation_must_be_short_and_cover_the_declaration(before, after, lines):
    case = first_case("code-search")
    answer = {
        letter: each | {"start_line": each["start_line"] - before, "end_line": each["end_line"] + after}
        for letter, each in json.loads(case.reference.reply).items()
    }

    assert grade(case, replying(answer)).parts == {"symbol": 1, "file": 1, "lines": lines}


def test_a_local_copy_of_sillytavern_is_taken_only_if_its_hashes_match(cli, tmp_path, monkeypatch):
    shutil.copytree(first_case("code-search").workspace.base, "copy")
    monkeypatch.setenv("TRYOUTS_CACHE", str(tmp_path / "cache"))
    prepare = ("tasks", "prepare", "code-search", "--source")

    assert "Downloading" not in cli(*prepare, "copy").stderr
    Path("copy/server.js").write_text("changed")
    assert "not those of version 1.19.0" in cli(*prepare, "copy", code=2).stderr
    assert "npm pack" in cli(*prepare, "copy/server.js", code=2).stderr


def test_code_search_is_skipped_with_a_remedy_where_npm_has_no_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("TRYOUTS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", (tmp_path / "empty").as_uri())

    (verification,) = tryouts.verify(["code-search"])

    assert "--source" in verification.skipped
