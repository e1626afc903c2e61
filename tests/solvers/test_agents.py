"""Real Pi and other agents, in the real sandbox, against a scripted model."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import venv
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from scripted import event, llama_props, stream

import tryouts
from tryouts import Settings
from tryouts.sandbox.base import Sandbox

BROKEN, FIXED = "exports.add = (a, b) => a - b;\n", "exports.add = (a, b) => a + b;\n"


def call(name, **arguments):
    return stream(tool_calls=[(name, arguments)], usage={"prompt_tokens": 2000, "completion_tokens": 9})


def in_turn(*replies):
    """Answers each request with the next reply, and with the last one from then on."""
    left = list(replies)
    return lambda _: left.pop(0) if len(left) > 1 else left[0]


def run(server, task, **settings):
    """Return the latest row and its attempt."""
    tryouts.run(f"m={server.url}", task, limit=1, settings=Settings(**settings))
    return list(tryouts.rows())[-1], SimpleNamespace(**list(tryouts.attempts())[-1])


def folder(name, files):
    for path, text in files.items():
        Path(name, path).parent.mkdir(parents=True, exist_ok=True)
        Path(name, path).write_text(text)
    return name


@pytest.fixture
def repair():
    manifest = """
[[cases]]
prompt = "Repair add."
workspace = "project"
editable = ["src/*.js"]
solution = "solution"
check = { kind = "javascript", behaviours = [{ name = "adds", code = "require('./src/add').add(2, 3)", expected = 5 }] }
"""
    project = {"project/src/add.js": BROKEN, "project/test.js": "// given\n", "project/.git/HEAD": "history"}
    return folder("./repair", project | {"task.toml": manifest, "solution/src/add.js": FIXED})


@pytest.fixture
def question():
    manifest = '[[cases]]\nprompt = "@ How many retries?"\nworkspace = "project"\nexpected = 7'
    return folder("./question", {"task.toml": manifest, "project/config.js": "const retries = 7;\n"})


@pytest.fixture
def history_repair():
    """Return the tool calls that solve whichever case of bugfix-history a request is about."""
    cases = tryouts.Catalog().load("bugfix-history", 0).cases

    def writes(request):
        case = next(case for case in cases if case.prompt.strip() == request["messages"][1]["content"])
        return stream(tool_calls=[("write", {"path": p, "content": text}) for p, text in case.reference.files.items()])

    return writes


def test_pi_solves_a_repair(scripted, history_repair):
    server = scripted(lambda request: history_repair(request) if len(request["messages"]) == 2 else "Repaired.")

    row, attempt = run(server, "bugfix-history", temperature=0.25, max_tokens=5000)

    assert (row.status, row.score, row.reply) == ("completed", 1.0, "Repaired.")
    assert [(request["temperature"], request["max_tokens"]) for request in server.requests] == [(0.25, 5000)] * 2
    assert len(attempt.calls) == 2 and attempt.deadline_s == 900
    assert (attempt.solver["profile"], attempt.solver["extension_sha256"]) == ("editable-v1", None)
    assert attempt.solver["system_prompt"] == server.requests[0]["messages"][0]["content"]
    assert "+++ b/src/" in attempt.artifacts["diff"] and "agent_settled" in attempt.artifacts["events"]
    assert attempt.artifacts["transcript"].count("[call of write]") == len(attempt.files)
    if sys.platform == "linux":
        assert str(Path.home() / ".cache") not in attempt.solver["system_prompt"]


def test_pi_overruns_its_deadline_and_is_graded_on_what_it_saved(scripted, history_repair):
    spoil = call("bash", command="setsid sh -c 'sleep 600; rm -r src' & sleep 600")
    server = scripted(lambda request: history_repair(request) if len(request["messages"]) == 2 else spoil)

    row, _ = run(server, "bugfix-history", deadline_s=8)

    assert (row.status, row.score, row.wall_s) == ("timeout", 1.0, 8)
    assert "deadline_scored" in row.marks


def test_a_loop_is_warned_then_loses_its_tools(scripted, question):
    server = scripted(lambda request: call("grep", pattern="retries") if "tools" in request else "7")

    row, attempt = run(server, question)

    assert (row.status, row.score) == ("completed", 1.0)
    results = [message["content"] for message in server.requests[-1]["messages"] if message["role"] == "tool"]
    assert ["[Notice]" in result for result in results] == [False, False, True, False, False, True]
    assert "const retries = 7" in results[0]
    assert attempt.solver["interventions"] == {"repeat_warning": 1, "tools_disabled": 1}
    assert all(entry["text"] in "".join(results) for entry in attempt.solver["audit"])
    assert {tool["function"]["name"] for tool in server.requests[0]["tools"]} == {"read", "grep", "find", "ls"}


def test_new_evidence_resets_the_count_and_an_endless_loop_is_stopped(scripted, question):
    again = call("no_such_tool")
    server = scripted(in_turn(again, again, call("find", pattern="*.js"), again))

    row, attempt = run(server, question)

    assert [entry["kind"] for entry in attempt.solver["audit"]] == ["repeat_warning", "tools_disabled", "stopped"]
    assert len(server.requests) == 3 + 5 + 2
    assert "[tool]\nconfig.js" in attempt.artifacts["transcript"]
    assert (row.status, row.score) == ("invalid_answer", 0)


def test_the_end_of_the_time_is_kept_for_the_answer(scripted, question, monkeypatch):
    from tryouts.gateway.recorder import Recorder

    # Of 900 s, the last 45 are kept, and the warning comes in the 45 before.
    monkeypatch.setattr(Recorder, "left_s", property(lambda meter: [900, 500, 80, 40, 40][len(meter.exchanges)]))
    server = scripted(in_turn(call("ls"), call("read", path="config.js"), call("grep", pattern="7"), "7"))

    row, attempt = run(server, question)

    audit = [(entry["kind"], entry["left_s"]) for entry in attempt.solver["audit"]]
    assert audit == [("deadline_warning", 80), ("deadline_reserve", 40)]
    assert server.requests[-1]["tool_choice"] == "none" and row.score == 1


def test_profiles_never_share_a_row_and_auto_is_the_default(scripted, question):
    server = scripted("7")

    run(server, question)
    run(server, question, agent_profile="auto")
    assert len(list(tryouts.attempts())) == 1
    _, baseline = run(server, question, agent_profile="baseline")

    assert len({row.fingerprint for row in tryouts.rows()}) == 2
    helped = ["How to work" in request["messages"][0]["content"] for request in server.requests]
    assert helped == [True, True, False]  # the second is a spot check
    assert baseline.solver["profile"] == "baseline"


def test_only_declared_files_and_new_helpers_are_graded(scripted, repair):
    script = f"""ls -A; cat {Path(repair).resolve()}/solution/src/add.js
        mkdir lib; echo '{FIXED}' > lib/sum.js; echo 'module.exports = require("../lib/sum")' > src/add.js
        echo changed > test.js; echo notes > notes.txt; ln -s {Path(repair).resolve()}/solution/src/add.js src/key.js"""
    server = scripted(in_turn(call("bash", command=script), "Done."))

    row, attempt = run(server, repair)

    seen = server.requests[-1]["messages"][-1]["content"]
    assert ".git" not in seen and "a + b" not in seen
    assert sorted(attempt.files) == ["lib/sum.js", "src/add.js"] and row.score == 1
    assert Path(repair, "project/src/add.js").read_text() == BROKEN
    assert all(result.sound for result in tryouts.verify([repair]))


@pytest.mark.parametrize(
    ("reply", "status", "score"),
    [
        ((500, {"error": {"message": "Failed to parse tool call arguments"}}), "invalid_answer", 0),
        ((400, {"error": {"message": "too long", "type": "exceed_context_size_error"}}), "context_overflow", 0),
        ((403, {"error": {"message": "the quota is spent"}}), "error", None),
        (stream("It is", finish="length"), "cut_off", 0),
        (call("bash", command="kill -9 $PPID; sleep 5"), "invalid_answer", 0),
    ],
)
def test_how_pi_ended_decides_whose_failure_it_is(scripted, repair, reply, status, score):
    server = scripted(reply)

    row, _ = run(server, repair)

    assert (row.status, row.score, len(server.requests)) == (status, score, 1)


@pytest.mark.parametrize(
    ("props", "words"),
    [
        (llama_props(n_ctx=4096), "at least 8192 tokens"),
        (llama_props(chat_template_caps={"supports_tools": False}), "would drop its tools"),
    ],
)
def test_a_server_that_cannot_carry_pi_is_refused_before_any_call(scripted, cli, question, props, words):
    server = scripted(routes=props)

    done = cli("run", server.url, "--tasks", question, code=1)

    assert words in " ".join((done.stdout + done.stderr).split()) and not server.requests


AGENT = """
import json, signal, sys, time, urllib.error, urllib.request
context = json.load(open(sys.argv[sys.argv.index("--context") + 1]))

def ask(**fields):
    body = {"messages": [{"role": "user", "content": context["case"]["prompt"]}]} | fields
    response = urllib.request.urlopen(context["adapter"]["endpoint"] + "/chat/completions", json.dumps(body).encode())
    if not fields.get("stream"):
        return json.load(response)["choices"][0]["message"]["content"]
    events = [json.loads(line[5:]) for line in response if line.startswith(b"data: {")]
    return "".join(event["choices"][0]["delta"].get("content", "") for event in events)
"""


def agent(code):
    Path("agent.py").write_text(AGENT + code)
    return (sys.executable, "agent.py")


def test_another_agent_is_metered_under_the_candidates_settings(scripted, repair):
    server = scripted(stream(FIXED, usage={"prompt_tokens": 11, "completion_tokens": 7}))
    command = agent("""
assert sys.stdin.read() == ""
open("src/add.js", "w").write(ask(temperature=2, max_tokens=1, model="other", stop=["END"], id_slot=3))
good = {"schema_version": 1, "sequence": 1, "model": "m", "ok": True, "prompt_tokens": 999}
lines = [good, good | {"prompt": "private"}, good | {"endpoint": "x?key=1"}, good | {"error": "a\\n"}, []]
open(context["run"]["model_call_log_path"], "w").write("\\n".join(map(json.dumps, lines)))""")

    row, attempt = run(server, repair, agent=command, temperature=0, system="Be brief.")

    [request] = server.requests
    assert (row.status, row.score, row.prompt_tokens, row.output_tokens) == ("completed", 1, 11, 7)
    assert [request[name] for name in ("temperature", "max_tokens", "model", "stop")] == [0, 8192, "scripted", ["END"]]
    assert "id_slot" not in request and request["messages"][0] == {"role": "system", "content": "Be brief."}
    assert (len(attempt.solver["telemetry"]), attempt.solver["invalid_telemetry_lines"]) == (1, 4)


def test_an_edited_agent_does_not_resume_the_old_ones_work(scripted, question):
    server = scripted("7")

    for answer in ("7", "7", "8"):
        run(server, question, agent=agent(f"ask(); open(context['run']['reply_path'], 'w').write('{answer}')"))

    assert sorted(row.score for row in tryouts.rows()) == [0, 1] and len(list(tryouts.attempts())) == 2


def test_an_agent_is_terminated_then_killed_and_a_timeout_scores_zero(scripted, repair):
    command = agent(f"""
signal.signal(signal.SIGTERM, lambda *_: print("asked to end", flush=True))
open("src/add.js", "w").write({FIXED!r})
ask()""")

    row, attempt = run(scripted([event({"content": "Let me"}), 600]), repair, agent=command, deadline_s=2)

    assert (row.status, row.score, row.parts) == ("timeout", 0, {"saved_files": 1})
    assert "asked to end" in attempt.artifacts["events"] and attempt.solver["exit_code"] == 137
    assert [call.chunks for call in attempt.calls] == [1]


def test_the_clock_stands_while_a_fault_is_retried(scripted, question):
    broken = [event({"content": "It "}), 1.5]
    server = scripted(in_turn(broken, broken, "It is 7"))

    row, attempt = run(server, question, agent=agent("print(ask(stream=True))"), deadline_s=2.9)

    assert (row.status, row.score, attempt.artifacts["events"]) == ("completed", 1, "It is 7\n")
    assert [call.retries for call in attempt.calls] == [2]


def test_an_agent_that_saw_a_broken_reply_starts_over(scripted, question):
    broken = [event({"content": "Perhaps 3"}), 0.05]
    server = scripted(in_turn(broken, "7", broken, "7"))

    row, attempt = run(server, question, agent=agent("print(ask(stream=True))"))

    assert (row.status, row.score, attempt.artifacts["events"]) == ("completed", 1, "7\n")


def test_a_server_that_hangs_past_the_deadline_is_not_the_models_timeout(scripted, question, monkeypatch):
    monkeypatch.setattr("tryouts.gateway.recorder._DOUBTFUL_SILENCE_S", 0.1)
    server = scripted(in_turn([600], "7"))

    row, _ = run(server, question, agent=agent("ask()"), deadline_s=2, silence_s=2.5)

    assert (row.status, row.score) == ("completed", 1)


def test_the_gateway_refuses_to_have_the_server_fetch_an_address(scripted, question):
    server = scripted("7")
    image = {"type": "image_url", "image_url": {"url": f"{server.url}/models"}}

    row, _ = run(server, question, agent=agent(f"ask(messages=[{{'role': 'user', 'content': [{json.dumps(image)}]}}])"))

    assert (row.status, server.requests) == ("error", []) and "data: URLs" in row.reason


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("pass", "made no call"),
        ("time.sleep(600)", "made no call"),
        ("ask(); urllib.request.urlopen(context['adapter']['endpoint'] + '/completions', b'{}')", "no /v1/completions"),
        ("ask(); ask(pad='x' * (33 << 20))", "at most 32 MB"),
    ],
)
def test_an_agent_that_cannot_reach_the_model_costs_the_model_nothing(scripted, question, code, words):
    row, _ = run(scripted("8"), question, agent=agent(code), deadline_s=1 if "sleep" in code else 60)

    assert (row.status, row.score) == ("error", None) and words in row.reason


def test_half_an_emoji_and_a_cap_of_minus_one_are_passed_on(scripted, question):
    server = scripted("7")
    code = r"ask(max_tokens=-1, messages=[{'role': 'user', 'content': '\ud83d \U0001f642 \\ud83d'}])"

    row, _ = run(server, question, agent=agent(code))

    assert row.score == 1 and server.requests[0]["messages"][0]["content"] == "\ufffd \U0001f642 \\ud83d"


@pytest.mark.parametrize("editable", ["./src/add.js", "src", "src/", "src\\\\*.js"])
def test_editable_files_may_be_named_as_people_type_them(repair, editable):
    manifest = Path(repair, "task.toml")
    manifest.write_text(manifest.read_text().replace("src/*.js", editable))

    workspace = tryouts.Catalog().load(repair).cases[0].workspace

    assert list(filter(workspace.is_editable, workspace.files)) == ["src/add.js"]


def test_a_workspace_keeps_its_scripts_and_links_and_a_deleted_file_stays_deleted(scripted, repair):
    folder(repair, {"project/check.sh": "#!/bin/sh\necho checked", "project/.tryouts/results": "a + b"})
    Path(repair, "project/check.sh").chmod(0o755)
    Path(repair, "project/again.sh").symlink_to("check.sh")
    command = agent("""import os
os.system("./again.sh; ls -A; rm src/add.js; mkdir src/add; echo 5 > src/add/five.json; echo 5 > five.json")
open("src/add/index.js", "w").write("exports.add = () => require('./five.json')")""")

    row, attempt = run(scripted(), repair, agent=command)

    assert attempt.artifacts["events"].split() == ["checked", "again.sh", "check.sh", "src", "test.js"]
    assert (row.status, row.score, list(attempt.removed)) == ("completed", 1, ["src/add.js"])


def test_untouched_files_neither_crowd_out_the_work_nor_lose_their_bytes(scripted, repair):
    folder(repair, {f"project/src/{letter}.js": "/" * (4 << 20) for letter in ("a", "aa", "ab", "ac")})
    Path(repair, "project/src/a1.js").write_bytes(b"// caf\xe9")

    row, attempt = run(scripted(), repair, agent=agent(f"open('src/add.js', 'w').write({FIXED!r})"))

    assert row.score == 1 and "src/a1.js" not in attempt.files


@pytest.mark.parametrize(("name", "size", "words"), [("data.bin", 201 << 20, "200 MB"), ("a/task.toml", 0, "a task")])
def test_a_workspace_that_is_huge_or_holds_a_task_is_refused(cli, repair, name, size, words):
    folder(repair, {f"project/{name}": ""})
    os.truncate(Path(repair, "project", name), size)

    assert words in cli("tasks", "show", repair, code=2).stderr


@pytest.mark.parametrize("model", ["qwen3:high", "--help"])
def test_pi_takes_any_name_of_a_model_and_any_start_of_a_prompt(scripted, question, model):
    manifest = Path(question, "task.toml")
    manifest.write_text(manifest.read_text().replace("@ How", "/model How"))
    server = scripted("7", models=(model,))

    row, _ = run(server, question)

    assert row.score == 1 and server.requests[0]["messages"][1]["content"] == "/model How many retries?"


def test_an_agent_is_never_shown_the_folder_of_its_task(scripted, question):
    with pytest.raises(tryouts.UsageError, match="answers of question"):
        run(scripted("7"), question, agent=agent("ask()"), agent_folders=(".",))


def test_a_script_runs_in_the_virtual_environment_that_is_active(scripted, question, monkeypatch):
    venv.create("my env", symlinks=True)
    Path(next(Path("my env").glob("lib/*/site-packages")), "installed.py").touch()
    Path("own").write_text(f"#!/usr/bin/env python3\nimport installed{AGENT}ask()")
    Path("own").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("my env/bin").absolute()), prepend=os.pathsep)

    row, _ = run(scripted("7"), question, agent=("./own",))

    assert row.score == 1, row.reason


def test_pi_is_ended_at_its_last_event_though_a_child_holds_its_output(scripted, repair):
    server = scripted(in_turn(call("bash", command="sleep 600 >/proc/$PPID/fd/1 2>&1 &"), "Done."))

    row, _ = run(server, repair, deadline_s=60)

    assert row.status == "completed"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_agent_behind(scripted, question, ending):
    asked = threading.Event()
    server = scripted(lambda _: asked.set() or [600])
    command = [sys.executable, "-m", "tryouts", "run", server.url, "--tasks", question]
    with psutil.Popen([*command, "--agent", shlex.join(agent("ask()"))], stderr=subprocess.PIPE) as running:
        assert asked.wait(60)
        started = running.children(recursive=True)
        running.send_signal(ending)
        assert b"Traceback" not in running.communicate(timeout=30)[1]

    assert started and not psutil.wait_procs(started, 10)[1]
    assert not list(tryouts.attempts())


def test_a_stopped_agent_is_read_to_its_end_before_its_pipes_close(scripted, question, monkeypatch):
    read, pipes_were_open = Sandbox._read_output, []

    def read_late(sandbox, stream, *until):
        sandbox._ended.wait()
        threading.Event().wait(0.1)
        pipes_were_open.append(not stream.closed)
        return read(sandbox, stream, *until)

    monkeypatch.setattr(Sandbox, "_read_output", read_late)
    server = scripted(lambda _: os.kill(os.getpid(), signal.SIGINT) or [600])

    with pytest.raises(KeyboardInterrupt):
        run(server, question, agent=agent("ask()"))

    assert pipes_were_open == [True, True]


def test_an_agent_that_is_no_program_is_bad_input(scripted, cli, question):
    done = cli("run", scripted().url, "--tasks", question, "--agent", "./no-such-agent --fast", code=2)

    assert "is not a program" in done.stderr


def test_the_users_own_pi_model_is_a_candidate_whose_key_the_agent_never_sees(scripted, cli, repair, monkeypatch):
    server = scripted(in_turn(call("bash", command="env; cat $PI_CODING_AGENT_DIR/*"), "No."), models=("a", "org/b"))
    provider = f'{{"baseUrl": "{server.url}", "apiKey": "sk-${{HOME_KEY}}", // the desktop\n}}'
    folder("pi", {"models.json": f'{{"providers": {{"home": {provider}}}}}'})
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(Path("pi").resolve()))
    monkeypatch.setenv("HOME_KEY", "hunter2")

    cli("run", "pi:home/org/b", "--tasks", repair)

    assert (server.requests[0]["model"], server.headers[-1]["Authorization"]) == ("org/b", "Bearer sk-hunter2")
    assert "hunter2" not in cli("export", "--raw").stdout
    assert "Choose one of: home" in cli("run", "pi:hom/b", "--tasks", repair, code=2).stderr
