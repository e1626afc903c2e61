from pathlib import Path

import pytest
from scripted import llama_props, stream

import tryouts
from tryouts import Settings
from tryouts.config import parse_settings
from tryouts.util.units import parse_seconds


def test_nothing_is_forced_on_the_server_but_the_cap_and_a_seed(scripted, table):
    server = scripted()
    tryouts.run(server.url, table([("Q", "1")]))

    assert server.requests[0].keys() == {"model", "messages", "stream", "stream_options", "max_tokens", "seed"}
    assert server.requests[0]["max_tokens"] == 8192


@pytest.mark.parametrize(
    ("props", "reply", "cap"),
    [
        (llama_props(65536, chat_template="<think>"), "1", 32768),
        (llama_props(65536), stream("1", reasoning="hm"), 32768),
        (llama_props(2048, chat_template="<think>"), "1", 2048),
    ],
)
def test_the_default_cap_suits_the_model_and_its_window(scripted, table, props, reply, cap):
    server = scripted(reply, routes=props, probes=True)
    tryouts.run(server.url, table([("Q", "1")]))
    assert server.requests[-1]["max_tokens"] == cap


def test_a_task_does_not_force_greedy_decoding_on_a_model_that_thinks(scripted):
    plain, thinker = scripted(), scripted(routes=llama_props(chat_template="<think>"))
    tryouts.run([plain.url, thinker.url], "smoke-chat", limit=1)
    assert (plain.requests[0]["temperature"], thinker.requests[0].get("temperature")) == (0, None)


def test_the_command_line_wins_over_the_config_which_wins_over_the_task(cli, scripted):
    server = scripted()
    Path("task").mkdir()
    Path("task/task.toml").write_text(
        '[defaults]\ntemperature = 0.1\ntop_p = 0.1\nmax_tokens = 11\n[[cases]]\nprompt = "Q"'
    )
    Path("persona.txt").write_bytes(b"\xef\xbb\xbfBe brief.\r\n")
    Path("tryouts.toml").write_text(
        f'[settings]\ntop_p = 0.2\n[candidates.mine]\nsource = "{server.url}"\ndisplay_name = "My [b]Model"\n'
        'family = "smol"\ntemperature = 0.2\nextra = {top_k = 2}'
    )
    options = ["--temperature", 0.3, "--extra", "min_p=0.3", "--system-file", "persona.txt", "--stream-usage", "omit"]

    assert "My [b]Model" in cli("run", "mine", "--tasks", "task", *options).stdout
    sent = server.requests[0]
    assert [sent[name] for name in ("temperature", "top_p", "max_tokens", "top_k", "min_p")] == [0.3, 0.2, 11, 2, 0.3]
    assert sent["messages"][0] == {"role": "system", "content": "Be brief."}
    assert "stream_options" not in sent


@pytest.mark.parametrize(
    ("owner", "field"), [("llamacpp", "thinking_budget_tokens"), ("vllm", "thinking_token_budget")]
)
def test_a_reasoning_budget_is_sent_in_the_server_s_own_words(scripted, table, owner, field):
    server = scripted(routes={"/v1/models": {"data": [{"id": "m", "owned_by": owner}]}})
    tryouts.run(server.url, table([("Q", "1")]), settings=Settings(reasoning_budget=64))
    tryouts.run(server.url, table([("Q", "1")]), settings=Settings(reasoning_budget=0))

    assert server.requests[0][field] == 64
    assert server.requests[1]["chat_template_kwargs"] == {"enable_thinking": False}


def test_a_setting_that_the_server_cannot_take_is_recorded_as_not_applied(cli, scripted, table):
    done = cli("run", scripted().url, "--tasks", table([("Q", "1")]), "--reasoning-budget", 64, "--context", 999)

    assert "reasoning_budget is not applied" in done.stderr
    assert "context is not applied" in done.stderr
    assert len(next(tryouts.rows()).notes) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nonsense"], "is not a candidate"),
        (["missing.gguf"], "There is no file missing.gguf"),
        (["missing.sh"], "There is no script missing.sh"),
        (["hf:only-one-part"], "hf:org/repo"),
        (["URL", "--temperature", "-1"], "temperature"),
        (["URL", "--temperature", "inf"], "temperature cannot be 'inf'"),
        (["URL", "--context", "32k"], "context cannot be '32k'"),
        (["URL", "--deadline", "soon"], "Write it like 8h"),
        (["URL", "--budget", "0s"], "above 0"),
        (["URL", "--repeats", "1001"], "from 1 to 1,000"),
        (["URL", "--extra", "model=other"], "URL#model"),
        (["URL", "--server-args", "'open"], "No closing quotation"),
        (["URL", "--system", "a", "--system-file", "questions.csv"], "Leave out one"),
        (["URL", "--system", "caf\udce9"], "not UTF-8"),
        (["URL", "--limit", "0"], "--limit"),
        (["URL", "--extra", "top_k"], "KEY=VALUE"),
        (["URL", "--api-key-env", "UNSET_KEY"], "UNSET_KEY holds no API key"),
        (["URL", "--tasks", "nothing"], "There is no task, suite or file named 'nothing'"),
        (["a=URL", "a=URL"], "Two candidates are named 'a'"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_makes_no_call(cli, scripted, table, arguments, message):
    server = scripted()
    done = cli("run", *(word.replace("URL", server.url) for word in arguments), "--tasks", table([("Q", "1")]), code=2)
    assert (message in done.stderr, server.requests) == (True, [])


def test_the_config_takes_settings_as_the_options_spell_them():
    Path("serve.sh").touch()
    Path("tryouts.toml").write_text(
        """settings = { Max-Tokens = 5, deadline = "2m", silence = 9, server_args = "-t 1 --alias 'a b'" }
        candidates = { small = "serve.sh" }"""
    )
    [forecast] = tryouts.dry_run("small", "capitals")
    assert forecast.settings == {
        "max_tokens": 5, "deadline_s": 120, "silence_s": 9, "server_args": ("-t", "1", "--alias", "a b")
    }  # fmt: skip


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[candidates.qwen3.5]\nsource = "m.gguf"', r'needs quotes, as in \[candidates."qwen3.5"\]'),
        ("[candidates.small]\ntemperature = 1", "does not say what to run"),
        ('[candidates.small]\nsource = "m.gguf"\ntemprature = 1', "Did you mean temperature?"),
    ],
)
def test_a_mistake_in_the_config_is_named(text, message):
    Path("tryouts.toml").write_text(text)
    with pytest.raises(tryouts.UsageError, match=message):
        tryouts.dry_run("small", "capitals")


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("1.5", 1.5), ("90s", 90), ("1h30m", 5400), ("2 min", 120)])
def test_a_budget_and_a_deadline_read_the_same_durations(text, seconds):
    assert parse_seconds(text) == parse_settings({"deadline": text}, "--deadline").deadline_s == seconds
