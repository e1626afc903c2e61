import asyncio
import http.client
import json
import subprocess
import sys
from urllib.parse import urlsplit

import openai
import psutil
import pytest
from cadres import Served, cadre, in_folder, in_turn, step, tools, user, wait_for, write_cadre  # noqa: F401
from hypothesis import given, strategies as st
from scripted import event, llama_props, stream

import tryouts
from tryouts.cadre import background
from tryouts.cadre.config import config_path
from tryouts.cadre.processes import running
from tryouts.cadre.routing import choose_size
from tryouts.cadre.serving import build_config

# ruff: noqa: F811
QUESTION = user("What does parse_header in http.py do?")


def send(url, method, path, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    return response.status, json.load(response)


def test_lookups_and_single_spot_edits_go_to_the_small_one_and_all_else_to_the_large():
    small = [
        "Where is the retry limit defined?",
        "Explain what `load()` returns",
        "Fix the typo in README.md",
        "Please add a docstring to parse_args",
        "In utils.py, rename tmp to total",
    ]
    large = [
        "Why do the tests fail?",
        "Fix the typo, then commit",
        "Rename foo to bar and update the callers",
        "Add a docstring to every function",
        "Make parse() return None on empty input",
        "Add support for comments in the config parser",
        "What does load do? Change it to read YAML.",
        "Find and fix the leak",
        "Look these up:\n1. a\n2. b",
        "Why does this deadlock under load?",
        "Is this migration safe to run in production?",
        "Where is the bug?",
        "What does save() do when the disk is full?",
        "Which approach is more robust?",
        "What is the value of log 0.0148?",
        "Rename the orders table in production",
        "hmm",
        "",
    ]
    assert [prompt for prompt in small if choose_size(prompt) != "small"] == []
    assert [prompt for prompt in large if choose_size(prompt) != "large"] == []
    assert choose_size("Who built the Eiffel Tower?", can_search=True) == "large"


def test_a_turn_stays_on_the_small_one_until_it_outgrows_it_or_has_edited(cadre):
    served, read = cadre("large", "small"), ("read", {"path": "http.py"})

    assert served.chat(QUESTION).model == "minnow"
    assert served.chat(QUESTION, *step((*read, "def parse_header(): ..."))).model == "minnow"
    assert served.chat(QUESTION, *step((*read, "a long file\n" * 3000))).model == "whale"
    assert served.chat(user("Fix the typo in a.md"), *step(("edit", {"path": "a.md"}, "done"))).model == "whale"
    assert served.chat(QUESTION, model="whale").model == "whale"


def test_a_small_one_with_under_8192_tokens_a_slot_gets_no_work(cadre):
    served = cadre("large", "small", small_window=8191)

    assert served.chat(QUESTION).model == "whale"
    assert send(served.url, "GET", "/cadre/status")[1]["routes_to_small"] is False


@pytest.mark.parametrize("failure", [(500, {"error": "no"}), [event({"content": "Half a"})], stream("")])
def test_a_failure_is_retried_on_the_large_one_which_keeps_the_turn(cadre, failure):
    served = cadre(
        in_turn(stream("Reading.", tool_calls=[("read", {"path": "http.py"})]), "It parses."), in_turn(failure)
    )

    with served.client.chat.completions.stream(model="x", messages=[QUESTION], tools=tools("read")) as events:
        message = events.get_final_completion().choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "code"}

    assert (message.content, message.tool_calls[0].function.arguments) == ("Reading.", '{"path": "http.py"}')
    assert served.streamed(QUESTION, message.model_dump(), result) == "It parses."
    assert len(served.small.requests) == 1


def test_a_stopped_small_server_shows_in_the_status_and_costs_no_reply(cadre):
    served = cadre("large", "small")
    served.small.stop()
    status = send(served.url, "GET", "/cadre/status")[1]

    assert [(each["healthy"], each["context"]) for each in status["members"]] == [(False, 8192), (True, 16384)]
    assert served.streamed(QUESTION) == "large"
    assert {each.id: each.context_length for each in served.client.models.list()} == {
        "cadre": 16384,
        "minnow": 8192,
        "whale": 16384,
    }


def test_requests_from_web_pages_are_refused(cadre):
    served, body, path = cadre(), json.dumps({"messages": [QUESTION]}), "/v1/chat/completions"
    kind = {"Content_Type": "application/json"}

    assert send(served.url, "POST", path, body, Origin="https://page.example", **kind)[0] == 403
    assert send(served.url, "POST", path, body, Origin="null", **kind)[0] == 403
    assert send(served.url, "POST", path, body, Host="127.0.0.1.page.example", **kind)[0] == 403
    assert send(served.url, "GET", "/cadre/status", Sec_Fetch_Site="cross-site")[0] == 403
    assert send(served.url, "POST", path, body, Content_Type="text/plain")[0] == 415
    assert served.large.requests == []
    assert send(served.url, "POST", path, body, **kind)[0] == 200


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/embeddings", "/cadre/hold"])
def test_a_body_that_is_too_large_or_no_request_is_refused(cadre, monkeypatch, path):
    monkeypatch.setattr("tryouts.gateway.server.MAX_REQUEST_BYTES", 5000)
    url = cadre().url
    bodies = [" " * 6000, "", "[1]", '{"model": 1, "n": 2}', '{"x":' + "[" * 4000]

    assert [send(url, "POST", path, body, Content_Type="application/json")[0] for body in bodies] == [413] + [400] * 4


@pytest.mark.parametrize("header", [{"X-Tryouts-Cwd": "relative"}, {"X-Tryouts-Thinking": "deep"}])
def test_a_bad_header_is_named(cadre, header):
    with pytest.raises(openai.BadRequestError, match=next(iter(header.values()))):
        cadre().chat(QUESTION, extra_headers=header)


def test_the_users_cadre_holds_candidates_as_tryouts_toml_does(cadre):
    assert build_config().small.settings.context == 16384
    write_cadre('without = ["claims"]\n[large]\nsource = "mine.gguf"\nslots = 2\nextra = {top_k = 20}')
    (beside := config_path().with_name("mine.gguf")).touch()
    config = build_config()

    assert (config.small, config.port, "claims" in config.features) == (None, 8090, False)
    assert config.large == tryouts.Candidate(
        source=str(beside), settings=tryouts.Settings(slots=2, extra={"top_k": 20})
    )
    write_cadre('[large]\nsource = "hf:a/b"\nslots = 0')
    with pytest.raises(tryouts.UsageError, match=r"cadre\.toml, \[large].*slots"):
        build_config()


@pytest.mark.parametrize("base", ["", "/v1", "/v1/"])
def test_a_base_url_works_with_or_without_v1_and_a_last_slash(cadre, base):
    url, kind = cadre().url, {"Content_Type": "application/json"}

    assert send(url, "POST", f"{base}/chat/completions", json.dumps({"messages": [QUESTION]}), **kind)[0] == 200


_TEXT = st.sampled_from(
    ["", " ", "What is 12?", 'It is 1,083.2 "a b c" https://a.example', "Error: 404", "{", "x = (\n" * 900]
)
_VALUE = st.recursive(
    st.none() | st.integers() | _TEXT | st.sampled_from(["a.py", "a.md", "../a.ts", "\0"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["path", "query", "content", "edits", "oldText", "newText", "name"]), inner)
    ),
    max_leaves=5,
)
_NAME = st.sampled_from(["", "read", "edit", "write", "bash", "web_search", "web_fetch"])
_FUNCTION = st.fixed_dictionaries({"name": _NAME, "arguments": _VALUE.map(json.dumps) | _TEXT})
_IMAGE = [{"type": "image_url", "image_url": {"url": "data:,"}}]
_MESSAGE = st.fixed_dictionaries(
    {"role": st.sampled_from(["system", "user", "assistant", "tool", "tool"])},
    optional={
        "content": st.none() | _TEXT | st.sampled_from([[], _IMAGE]),
        "tool_calls": st.lists(st.fixed_dictionaries({"function": _FUNCTION}, optional={"id": _NAME}), max_size=2),
        "tool_call_id": _NAME,
    },
)


def test_no_conversation_however_odd_makes_the_endpoint_fail(cadre):
    served = cadre('It is 1957, "or so they say".', "small", window=2048)

    @given(
        st.lists(_MESSAGE, min_size=1, max_size=8), st.lists(st.fixed_dictionaries({"function": _FUNCTION | _VALUE}))
    )
    def answers(messages, offered):
        body = json.dumps({"messages": messages, "tools": offered})
        status, reply = send(served.url, "POST", "/v1/chat/completions", body, Content_Type="application/json")
        assert status == 200 or reply["error"]["code"] == "context_length_exceeded"

    answers()


@pytest.mark.parametrize(
    "failure", [(200, {"error": "no memory"}), [event({"content": "Half"}), event(error="no memory")]]
)
def test_a_servers_error_under_status_200_reaches_the_agent_as_an_error(cadre, monkeypatch, failure):
    monkeypatch.setattr("tryouts.models.server_model._FIRST_WAIT_S", 0)
    with pytest.raises(openai.APIError, match="no memory"):
        cadre(in_turn(failure)).streamed(QUESTION)


def test_a_request_that_cannot_be_answered_is_the_senders_fault(cadre):
    served = cadre(in_turn((400, {"error": {"message": "bad thing"}})))
    for more, words in (({}, "bad thing"), ({"n": 2}, "bad thing"), ({"temperature": "hot"}, "temperature")):
        with pytest.raises(openai.BadRequestError, match=words):
            served.streamed(QUESTION, **more)


def test_a_server_that_is_still_loading_stops_when_its_starter_is_killed(cadre, tmp_path):
    (tmp_path / "slow.sh").write_text("echo $$ > pid.new; mv pid.new pid; exec sleep 600\n")
    with subprocess.Popen([sys.executable, "-m", "tryouts", "serve", "slow.sh", "--port", "0", "--detach"]) as starter:
        wait_for((tmp_path / "pid").exists)
        starter.kill()

    wait_for(lambda: not running() and not psutil.pid_exists(int((tmp_path / "pid").read_text())))


def test_a_stream_shows_signs_of_life_while_the_server_reads_the_prompt(cadre, monkeypatch):
    monkeypatch.setattr("tryouts.cadre.endpoint._HEARTBEAT_S", 0.01)
    may_answer = []

    async def slow(_):
        while not may_answer:
            await asyncio.sleep(0.01)
        return "at last"

    with cadre(slow).chat(QUESTION, stream=True, timeout=30) as chunks:  # it returns once the headers have come
        may_answer.append(True)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "at last"


def test_a_script_is_found_in_the_folder_given_and_a_cadre_is_no_member(tmp_path, cli):
    (script := tmp_path / "scripts/big.sh").parent.mkdir()
    script.touch()

    assert build_config([tryouts.Candidate(source="big")], script_dir="scripts").large.source.endswith("big.sh")
    assert "cannot be part of a cadre" in cli("serve", "cadre:hf:a/b", "--port", 0, code=2).stderr


def test_a_lasting_cadre_outlives_its_command_and_stops_when_told(cadre, cli, scripted):
    server = scripted("hello", routes=llama_props(9000))
    url = cli("serve", server.url, "--port", 0, "--detach").stdout.strip()
    try:
        assert Served(url, None, server).streamed(QUESTION) == "hello"
        assert "large: scripted (up, 9000 tokens x 4 slots" in cli("serve", "--status").stdout
        again = ("serve", server.url, "--port", urlsplit(url).port)
        assert "Cannot listen" in cli(*again, code=2).stderr
        assert cli(*again, "--detach").stdout.strip() == url
        assert "Another cadre runs" in cli(*again, "--detach", "--without", "care", code=2).stderr
    finally:
        assert background.stop()
    assert not background.stop()


def test_a_run_compares_a_cadre_with_its_members_and_with_care_off(cadre, scripted, table, tmp_path):
    small, large = (scripted(reply, models=[name], routes=llama_props()) for reply, name in (("1", "s"), ("2", "l")))
    questions = table([("What is one?", "1"), ("Double one.", "2")])
    both = f"cadre:{small.url},{large.url}"

    result = tryouts.run([small.url, large.url, both, f"{both},no-care"], [questions])

    scores = {(row.candidate, row.reply, row.score) for row in tryouts.rows()}
    assert result.ok
    assert {each for each in scores if each[0].startswith("cadre")} == {
        (name, reply, 1) for name in ("cadre", "cadre-no-care") for reply in "12"
    }
    assert {("s", "1", 0), ("l", "2", 0)} < scores


def test_a_sandboxed_agent_gets_care_from_a_cadre_but_neither_the_users_files_nor_the_date(cadre, tmp_path):
    (tmp_path / "private.py").write_text("def retries(): ...")
    (project := tmp_path / "task/project").mkdir(parents=True)
    (project / "config.js").write_text("const retries = 7;\n")
    (project.parent / "task.toml").write_text(
        '[[cases]]\nprompt = "How many retries?"\nworkspace = "project"\nexpected = 7'
    )
    edit = {"path": "config.js", "edits": [{"oldText": "7", "newText": "(7"}]}
    calls = (stream(tool_calls=[call]) for call in (("read", {"path": "config.js"}), ("edit", edit)))
    served = cadre(in_turn(*calls, "7"))

    assert tryouts.run([served.url], ["./task"], settings=tryouts.Settings(agent_profile="baseline")).ok

    sent = json.dumps(served.large.requests)
    assert "config.js now has a syntax error" in sent
    assert "private.py" not in sent and "Today is" not in sent
    assert "private.py" in served.shown(QUESTION, tools=tools("read"), **in_folder(tmp_path))[0]["content"]


@pytest.mark.parametrize("text", ["cadre:", "cadre:hf:a/b,hf:a/c,hf:a/d", "cadre:hf:a/b,no-cake", "cadre:lost.gguf"])
def test_a_mistyped_cadre_is_refused_before_anything_starts(text):
    with pytest.raises(tryouts.UsageError):
        tryouts.dry_run([text], ["capitals"])


def test_on_real_llama_cpp_it_routes_keeps_web_pages_out_and_starts_an_ended_server_again(cadre, small_model):
    settings = tryouts.Settings(context=8192, slots=1, max_tokens=2, server_args=("-t", "1"))
    members = [tryouts.Candidate(source=str(small_model), name=name) for name in ("little", "big")]
    status = background.detach(build_config(members, settings, port=0))
    served, large = Served(status.url, None, None), status.members[1].url
    try:
        assert [served.chat(prompt, max_tokens=500).model for prompt in (QUESTION, user("Write a poem."))] == [
            "little",
            "big",
        ]
        with pytest.raises(openai.BadRequestError, match="exceeds the context window of 8192"):
            served.chat(user("1 " * 4200))

        assert served.chat(user("Write a poem."), max_tokens=500).usage.completion_tokens == 2

        page = {"Origin": "https://page.example"}
        assert send(large, "POST", "/v1/chat/completions", json.dumps({"messages": [QUESTION]}), **page)[0] == 401
        assert tryouts.CadreClient().chat("Write a poem.").tokens("output_tokens") == 2  # with the cadre's settings

        (note,) = running().values()
        family = psutil.Process(note.pid).children(recursive=True)
        (server,) = (
            each for each in family if any(c.laddr.port == urlsplit(large).port for c in each.net_connections())
        )
        server.kill()
        wait_for(lambda: background.status().members[1].url is None)
        assert served.chat(user("Write a poem.")).model == "big"
    finally:
        background.stop()
