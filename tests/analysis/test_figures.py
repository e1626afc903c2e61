import json

import pytest
from scripted import prompt_of, stream

import tryouts
from tryouts.stats.figures import by_part

OWN = """
from tryouts import Figure

def figures(rows):
    yield Figure("Longest reply", max(len(row.reply) for row in rows), unit="characters", note="mind the units")
"""
TAGGED = [("a?", "yes", "red"), ("b?", "no", "red"), ("c?", "yes", "blue"), ("d?", "yes", "")]


def folder(tmp_path, rows, code=None):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/task.toml").write_text(f"cases = [{rows}]")
    if code:
        (tmp_path / "mine/task.py").write_text(code)
    return tmp_path / "mine"


def values(summary):
    return {figure.name: (figure.value, figure.cases) for figure in summary.figures}


def test_a_table_with_tags_shows_its_mean_by_tag(cli, scripted, table):
    questions = table(TAGGED, header=("prompt", "expected", "tags"))

    shown = cli("run", scripted("yes").url, "--tasks", questions, "--repeats", 2).stdout

    assert "50.0% (1.3–98.7)" in shown  # of two cases, however often they are repeated
    assert values(tryouts.summaries()[0]).items() >= {"blue": (1, 1), "red": (0.5, 2)}.items()


def test_a_plain_table_has_no_figures(scripted, table):
    assert tryouts.run(scripted("yes").url, table([("a?", "yes")])).summaries[0].figures == ()


def test_the_figures_of_a_run_leave_out_cases_that_it_did_not_ask_for(scripted, table):
    questions, server = table(TAGGED[:3], header=("prompt", "expected", "tags")), f"m={scripted('yes').url}"
    tryouts.run(server, questions)

    assert sum(figure.cases for figure in tryouts.run(server, questions, limit=2).summaries[0].figures) <= 2


def test_a_reply_that_was_cut_off_scores_nothing_in_each_part(scripted, tmp_path):
    check = '{kind = "composite", parts = [{kind = "contains", expected = "a"}, {kind = "words", max = 1}]}'
    task = folder(tmp_path, ", ".join(f'{{prompt = "{each}", check = {check}}}' for each in "xy"))
    server = scripted(lambda request: "a b" if prompt_of(request) == "x" else stream("a", finish="length"))

    assert values(tryouts.run(server.url, task).summaries[0]) == {"contains": (0.5, 2), "words": (0, 2)}


def test_a_task_makes_its_own_figures_after_a_run_and_from_the_store(cli, scripted, tmp_path):
    task = folder(tmp_path, '{prompt = "a?", expected = "yes"}', OWN)

    for shown in (cli("run", scripted("yes").url, "--tasks", task).stdout, cli("results").stdout):
        assert "3.0 characters" in shown
        assert "Longest reply: mind the units" in shown
    assert json.loads(cli("results", "--json").stdout)[0]["figures"][0]["value"] == 3

    (task / "task.toml").unlink()
    assert "100.0%" in cli("results").stdout


def test_a_fault_in_figures_names_its_line_and_loses_no_result(scripted, tmp_path):
    task = folder(tmp_path, '{prompt = "a?", expected = "yes"}', "def figures(rows):\n    return 1 / 0")

    with pytest.raises(tryouts.UsageError, match="line 2: ZeroDivisionError"):
        tryouts.run(scripted("yes").url, task)
    assert [row.score for row in tryouts.rows()] == [1]


def test_a_transcript_shows_the_whole_conversation_as_text(cli, scripted, table):
    questions = table([("a?", "yes", "Be brief.")], header=("prompt", "expected", "system"))
    tryouts.run(scripted("```\n<b>no</b>\x1b[2J").url, questions)

    shown = cli("export", "--format", "markdown").stdout

    assert "System:\n```\nBe brief.\n```\n\nUser:\n```\na?\n```" in shown
    assert "Reply:\n````\n```\n<b>no</b>\\x1b[2J\n````" in shown


@pytest.mark.parametrize(
    ("reasoning", "settings", "cap"),
    [("", {}, 16), ("hm", {}, 16 + 32768), ("hm", {"thinking": False}, 16), ("hm", {"max_tokens": 99}, 99)],
)
def test_a_model_that_thinks_gets_room_on_top_of_a_cases_cap(scripted, tmp_path, reasoning, settings, cap):
    task = folder(tmp_path, '{prompt = "a?", expected = "yes", max_tokens = 16}')
    server = scripted(stream("yes", reasoning=reasoning), probes=True)

    tryouts.run(server.url, task, settings=tryouts.Settings(**settings))

    assert server.requests[-1]["max_tokens"] == cap


def test_a_failed_case_of_another_kind_is_not_counted_in_a_part():
    def row(name, tag, score):
        case = tryouts.Case(id=name, messages=(tryouts.Message("user", "?"),), tags=(tag,))
        return tryouts.Row.of("m", "own", case, 0, tryouts.Attempt(), score)

    unanswered = tryouts.Score.unanswered("no answer")
    rows = [row("1", "commit", tryouts.Score(1, parts={"tests": 1})), row("2", "commit", unanswered)]

    [figure] = by_part([*rows, row("3", "search", unanswered)])

    assert (figure.value, figure.cases) == (0.5, 2)
