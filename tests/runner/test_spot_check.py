import random
from pathlib import Path

import pytest
from scripted import prompt_of, stream

import tryouts
from tryouts import Settings

QUESTIONS = [(f"Say {n}", str(n)) for n in range(40)]


def obey(request):
    return prompt_of(request).split()[-1]


def obey_half(request):
    return obey(request) if int(obey(request)) % 2 else "no"


def stored():
    """The mean and the attempts of each row of the store, by task, the one that has the name `mine` first."""
    rows = sorted(tryouts.summaries(), key=lambda row: (row.task, row.candidate != "mine", -row.score.mean))
    return [(row.score.mean, row.attempts) for row in rows]


def counts(result):
    return result.calls, result.reused, result.new


def test_a_changed_server_starts_afresh_and_the_old_one_finds_its_results_again(cli, scripted, table):
    server = scripted(obey)
    arguments = ["run", f"mine={server.url}", "--tasks", table(QUESTIONS)]
    assert "0 reused from the store, 40 new" in cli(*arguments).stdout

    same = cli(*arguments)
    assert "40 reused from the store, 0 new" in same.stdout
    assert "no change on 10 stored cases" in same.stderr
    server.respond = obey_half
    changed = cli(*arguments)
    assert "50.0%" in changed.stdout
    assert "0 reused from the store, 40 new" in changed.stdout
    assert "mine has changed" in changed.stderr
    assert stored() == [(0.5, 40), (1, 40)]
    server.respond = obey
    assert "40 reused" in cli(*arguments).stdout
    assert stored() == [(1, 40), (0.5, 40)]
    assert len(list(tryouts.attempts())) == 80


@pytest.mark.parametrize(("respond", "rows", "calls"), [(obey, [(1, 40)], 10), ("no", [(0, 40), (1, 40)], 44)])
def test_another_address_under_one_name_is_checked_too(scripted, table, respond, rows, calls):
    tryouts.run(f"mine={scripted(obey).url}", table(QUESTIONS))
    server = scripted(respond)

    assert tryouts.run(f"mine={server.url}", table(QUESTIONS)).calls == len(server.requests) == calls
    assert stored() == rows


@pytest.mark.parametrize("name", ["", "mine="])
@pytest.mark.parametrize(("first", "second"), [(40, 10), (20, 40)])
def test_two_servers_never_blend_into_one_mean(scripted, table, name, first, second):
    server = scripted(obey)
    tryouts.run(name + server.url, table(QUESTIONS), limit=first)
    server.respond = "no"
    tryouts.run(name + server.url, table(QUESTIONS), limit=second)

    assert sorted(stored()) == [(0, second), (1, first)]


def test_an_unfinished_run_is_not_finished_by_another_server(scripted, table):
    server = scripted(lambda request: obey(request) if int(obey(request)) % 4 else (400, {"error": "no"}))
    assert not tryouts.run(server.url, table(QUESTIONS)).ok
    server.respond = "no"

    assert tryouts.run(server.url, table(QUESTIONS)).summaries[0].score.mean == 0


@pytest.mark.parametrize(("respond", "candidates"), [(obey, 1), ("no", 2)])
def test_another_task_is_not_added_to_another_server_s_results(scripted, table, respond, candidates):
    server = scripted(obey)
    tryouts.run(f"mine={server.url}", table(QUESTIONS))
    server.respond = respond
    tryouts.run(f"mine={server.url}", table([("Say 77", "77")], "other.csv"))

    assert len({row.candidate for row in tryouts.summaries()}) == candidates


def test_a_task_that_was_not_named_runs_no_code_and_goes_to_no_new_host(scripted, table):
    Path("task").mkdir()
    Path("task/task.toml").write_text('[[cases]]\nprompt = "Say 1"\nexpected = "1"')
    Path("task/task.py").write_text("")
    server = scripted(obey)
    tryouts.run(f"mine={server.url}", "task")
    Path("task/task.py").write_text("open('ran', 'w').close()")

    assert tryouts.run(f"mine={server.url}", table(QUESTIONS)).calls == 40
    assert not Path("ran").exists()
    elsewhere = server.url.replace("127.0.0.1", "localhost")
    assert tryouts.run(f"mine={elsewhere}", table([("Say 77", "77")], "other.csv")).calls == 1
    assert len({row.candidate for row in tryouts.summaries()}) == 2


@pytest.mark.parametrize(
    ("cases", "respond", "mean"), [(1, "no", 0), (3, "no", 0), (5, "no", 0), (2, obey_half, 0.5), (4, obey_half, 0.5)]
)
def test_a_change_shows_on_a_tiny_table(scripted, table, cases, respond, mean):
    server, questions = scripted(obey), table(QUESTIONS[:cases])
    tryouts.run(f"mine={server.url}", questions)
    assert counts(tryouts.run(f"mine={server.url}", questions)) == (cases, cases, 0)
    server.respond = respond

    assert tryouts.run(f"mine={server.url}", questions).calls <= 10 + cases
    assert stored() == [(mean, cases), (1, cases)]


def test_other_words_noise_and_a_corrected_answer_are_no_change(scripted, table):
    rng = random.Random(0)
    server = scripted(lambda request: f"Hm{'m' * rng.randrange(9)}. {obey(request) if rng.random() < 0.7 else 'no'}")
    tryouts.run(f"mine={server.url}", table([(prompt, "99") for prompt, _ in QUESTIONS]))

    assert [counts(tryouts.run(f"mine={server.url}", table(QUESTIONS))) for _ in range(5)] == [(10, 40, 0)] * 5


def test_cases_are_asked_again_with_their_seeds_and_both_passes_and_failures(scripted, table):
    server = scripted(obey_half)
    for _ in range(2):
        tryouts.run(f"mine={server.url}", table(QUESTIONS))

    assert all(request in server.requests[:40] for request in server.requests[40:])
    assert sum(obey_half(request) == "no" for request in server.requests[40:]) == 5


def test_a_lower_cap_is_no_change(scripted, table):
    def respond(request):
        is_cut = request["max_tokens"] < 9 and int(obey(request)) % 4 == 0  # it need not be as brief as the last time
        return stream("Hm", finish="length") if is_cut else obey(request)

    candidate = f"mine={scripted(respond).url}"
    tryouts.run(candidate, table(QUESTIONS))

    assert tryouts.run(candidate, table(QUESTIONS), settings=Settings(max_tokens=8)).reused == 40


def test_an_error_is_evidence_neither_of_a_change_nor_of_none(cli, scripted, table):
    server = scripted(obey)
    arguments = ["run", f"mine={server.url}", "--tasks", table(QUESTIONS)]
    cli(*arguments)
    server.respond = lambda request: obey(request) if len(server.requests) % 3 else (400, {"error": "no"})
    assert "40 reused" in cli(*arguments).stdout
    server.respond = (400, {"error": "no"})

    refused = cli(*arguments, code=1)
    assert "100.0%" not in refused.stdout
    assert "--fresh" in refused.stderr
    assert stored() == [(1, 40)]


def test_each_replica_is_asked(scripted, table):
    servers = [scripted(obey), scripted(obey)]
    candidate = f"mine={servers[0].url},{servers[1].url}"
    tryouts.run(candidate, table(QUESTIONS))
    assert counts(tryouts.run(candidate, table(QUESTIONS))) == (10, 40, 0)
    servers[1].respond = "no"

    assert tryouts.run(candidate, table(QUESTIONS)).reused == 0


def test_a_race_is_not_won_on_another_server_s_scores(cli, scripted, table):
    a, b = scripted(obey), scripted("no")
    candidates, questions = [f"a={a.url}", f"b={b.url}"], table(QUESTIONS)
    first = tryouts.pick(candidates, questions)
    assert (first.winner, first.reused, first.new) == ("a", 0, first.calls)
    assert f"{first.new} reused from the store, 0 new" in cli("pick", *candidates, "--tasks", questions).stdout
    a.respond, b.respond = "no", obey

    for max_calls in (1, 5, 7):
        before = len(a.requests) + len(b.requests)
        short = tryouts.pick(candidates, questions, max_calls=max_calls)
        assert (short.winner, short.choice, short.ending, short.reused) == (None, None, "call_budget", 0)
        assert short.calls == len(a.requests) + len(b.requests) - before <= max_calls
    assert tryouts.pick(candidates, questions).winner == "b"
    assert tryouts.pick(candidates, questions, fresh=True).reused == 0


def test_a_budget_that_ends_during_the_check_shows_no_stored_score(cli, scripted, table):
    server = scripted(obey)
    arguments = ["run", f"mine={server.url}", "--tasks", table(QUESTIONS)]
    cli(*arguments)
    server.respond = lambda request: [600]

    spent = cli(*arguments, "--budget", "2s")
    assert "100.0%" not in spent.stdout
    assert "--budget leaves too little" in spent.stderr


def test_a_dry_run_tells_of_the_check_and_makes_none(cli, scripted, table):
    server = scripted(obey)
    arguments = ["run", f"mine={server.url}", "--tasks", table(QUESTIONS)]
    cli(*arguments)

    assert "up to 10 stored attempts" in cli(*arguments, "--dry-run").stdout
    [fresh] = tryouts.dry_run(f"mine={server.url}", table(QUESTIONS), fresh=True)
    assert (fresh.missing_calls, fresh.spot_checks, len(server.requests)) == ({"questions": 40}, 0, 40)


def test_open_ended_replies_are_reused_only_at_the_same_address(scripted, table):
    url, questions = scripted(obey).url, table([("Say 1",), ("Say 2",)], header=["prompt"])

    assert [tryouts.run(f"mine={at}", questions).new for at in (url, url, scripted(obey).url)] == [2, 0, 2]


@pytest.mark.parametrize("name", ["", "mine="])
def test_fresh_asks_everything_again_and_loses_nothing(cli, scripted, table, name):
    server = scripted(obey)
    tryouts.run(name + server.url, table(QUESTIONS))
    server.respond = obey_half
    fresh = cli("run", name + server.url, "--tasks", table(QUESTIONS[:40]), "--fresh", "--limit", 8)

    assert "0 reused from the store, 8 new" in fresh.stdout
    assert len(server.requests) == 48
    assert sorted(attempts for _, attempts in stored()) == [8, 40]
    assert (1, 40) in stored()


def test_a_fresh_run_that_was_cut_short_is_resumed_without_the_option(scripted, table):
    server = scripted(obey)
    tryouts.run(f"mine={server.url}", table(QUESTIONS))
    server.respond = lambda request: obey(request) if len(server.requests) <= 55 else (400, {"error": "no"})
    assert not tryouts.run(f"mine={server.url}", table(QUESTIONS), fresh=True).ok
    server.respond = obey

    assert counts(tryouts.run(f"mine={server.url}", table(QUESTIONS))) == (35, 15, 25)
    assert stored() == [(1, 40), (1, 40)]


def test_a_model_that_we_start_is_not_asked_again_unless_fresh(small_model, table):
    settings = Settings(max_tokens=2, context=512, server_args=("-t", "1"))
    results = (tryouts.run(small_model, table(QUESTIONS[:2]), settings=settings, fresh=n == 2) for n in range(4))

    assert [counts(result) for result in results] == [(2, 0, 2), (0, 2, 0), (2, 0, 2), (0, 2, 0)]
