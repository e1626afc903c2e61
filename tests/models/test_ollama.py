"""Ollama: the real one where the small model can show a behaviour, and a stand-in for tools, thinking and GPUs."""

import base64
import hashlib
import json
import os
import socket
import subprocess
import threading
import time
import urllib.request
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import serving
from hypothesis import given, strategies as st
from pictures import draw_receipt
from serving import FRANCE, have_ended, padded

import tryouts
from tryouts import Settings
from tryouts.machine import hardware
from tryouts.models.candidates import resolve
from tryouts.models.launch import free_port
from tryouts.models.sources.ollama import ollama_url
from tryouts.records.machine import Gpu
from tryouts.util.install import cache_dir, require_program
from tryouts.wire.ollama import OllamaStream

QUICK = Settings(temperature=0, max_tokens=8, extra={"num_thread": 1})
converse = partial(serving.converse, settings=QUICK)


@pytest.fixture(autouse=True)
def _no_ollama_but_ours(tmp_path, monkeypatch):
    monkeypatch.setenv("TRYOUTS_CACHE", str(cache_dir()))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "models"))
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))  # and never listening
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{held.getsockname()[1]}")
        yield


class Running:
    """An Ollama as a user would have it, with a model named smol."""

    def __init__(self, folder, model):
        self.host, self.models = f"127.0.0.1:{free_port()}", folder / "models"
        settings = {"OLLAMA_HOST": self.host, "OLLAMA_MODELS": str(self.models), "OLLAMA_NO_CLOUD": "1"}
        settings["OLLAMA_CONTEXT_LENGTH"] = "256"  # a default that a quick prompt can pass
        self.options = {"env": os.environ | settings | {"HOME": str(folder)}, "stderr": subprocess.DEVNULL}
        self.program, self.modelfile = require_program("ollama", "ollama"), folder / "Modelfile"
        self.modelfile.write_text(f"FROM {model}\nPARAMETER num_thread 1\n")
        self.process = subprocess.Popen([self.program, "serve"], stdout=subprocess.DEVNULL, **self.options)

    def create(self):
        for _ in range(600):
            with suppress(OSError):
                self.ask("/api/version")
                break
            time.sleep(0.05)
        subprocess.run([self.program, "create", "smol", "-f", self.modelfile], check=True, **self.options)

    def ask(self, route):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{self.host}{route}") as reply:
            return json.load(reply)


@pytest.fixture(scope="module")
def running(tmp_path_factory, small_model):
    ollama = Running(tmp_path_factory.mktemp("ollama"), small_model)
    try:
        ollama.create()
        yield ollama
    finally:
        ollama.process.terminate()
        ollama.process.wait()


def test_the_users_ollama_is_used_identified_and_left_with_the_model_unloaded(running, small_model, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", running.host)

    served, [attempt], pids = converse("ollama:smol", FRANCE)

    assert "Paris" in attempt.reply
    assert (attempt.calls[0].prompt_tokens, attempt.calls[0].output_tokens) == (16, 8)
    assert attempt.ttft_s > 0 and attempt.decode_tps > 0
    assert (served.runtime, served.quant, served.context, served.arguments) == ("ollama", "Q8_0", 8192, None)
    assert served.weights_sha256 == hashlib.sha256(small_model.read_bytes()).hexdigest()
    assert pids[0] == running.process.pid and len(pids) == 2  # the second holds the weights
    assert running.ask("/api/ps")["models"] == []


def test_a_prompt_past_ollamas_default_context_is_read_whole_or_overflows(running):
    _, [fits, too_long], _ = converse(f"http://{running.host}/v1#smol", padded(240), padded(8000))

    assert fits.calls[0].prompt_tokens > 240 / 4 * 5 > 256 and fits.status != "context_overflow"
    assert (too_long.status, too_long.reply) == ("context_overflow", "")  # the model was trained on 8192 tokens


@pytest.mark.slow
def test_a_prompt_past_the_4096_tokens_of_an_unconfigured_ollama_is_read_whole(small_model):
    _, [attempt], _ = converse(f"ollama:{small_model}", padded(3400))

    assert attempt.calls[0].prompt_tokens > 3400 / 4 * 5 > 4096 and attempt.status != "context_overflow"


@pytest.mark.parametrize("route", ["/v1", "/api/generate"])
def test_what_does_not_fit_overflows_and_no_turn_is_dropped(running, route):
    history = [*padded(240), {"role": "assistant", "content": "Blue."}, *FRANCE]

    served, attempts, _ = converse(
        f"http://{running.host}{route}", padded(240), history, FRANCE, settings=Settings(context=256, temperature=0)
    )

    assert [attempt.status for attempt in attempts[:2]] == ["context_overflow"] * 2
    assert "Paris" in attempts[2].reply
    assert (served.runtime, served.context) == ("ollama" if route == "/v1" else "ollama-generate", 256)


def test_a_reply_stops_at_the_end_of_the_context_instead_of_sliding_it(running):
    essay = [{"role": "user", "content": padded(176)[0]["content"] + " Write a long essay on it."}]

    _, [attempt], _ = converse(
        f"http://{running.host}", essay, settings=Settings(context=256, temperature=0, max_tokens=200)
    )

    assert attempt.status == "cut_off" and "end of the context" in attempt.detail


def test_a_schema_is_enforced_also_without_streaming(running):
    schema = {"type": "object", "properties": {"city": {"enum": ["Paris"]}}, "required": ["city"]}
    settings = Settings(temperature=0, max_tokens=40, stream=False, context=256)

    _, [attempt], _ = converse(f"http://{running.host}", FRANCE, settings=settings, response_schema=schema)

    assert json.loads(attempt.reply) == {"city": "Paris"}
    assert attempt.ttft_s is None


def test_with_none_running_one_is_started_and_a_finished_run_starts_none(running, cli, table, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(running.models))
    command = ["run", "ollama:smol", "--tasks", table([("What is the capital of France?", "Paris")]), "--max-tokens", 8]

    first, second = cli(*command), cli(*command)

    assert "Starting ollama:smol" in first.stderr and "Starting" not in second.stderr
    assert len(list(tryouts.rows())) == 1


def test_a_gguf_file_is_served_with_its_slots_and_kv_cache_and_nothing_is_left(small_model, tmp_path):
    settings = Settings(slots=2, kv_cache="q8_0", context=512).over(QUICK)

    served, [attempt], pids = converse(f"ollama:{small_model}", FRANCE, settings=settings)

    assert "Paris" in attempt.reply
    assert (served.slots, served.context) == (2, 512) and "OLLAMA_KV_CACHE_TYPE q8_0" in served.arguments
    assert have_ended(pids)
    assert not (tmp_path / "models").exists()


def test_a_file_that_is_no_model_fails_with_ollamas_reason(cli, tmp_path):
    (tmp_path / "junk.gguf").write_text("not a model")

    assert "could not load the model" in cli("run", "ollama:junk.gguf", "--tasks", "capitals", code=1).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["ollama:"], "names no model"),
        (["ollama:absent.gguf"], "There is no file"),
        (["ollama:smol", "--server-args", "-t 1"], "num_thread"),
        (["ollama:smol", "--server-args", "OLLAMA_API_KEY=hunter22"], "environment instead"),
        (["ollama:smol", "--kv-cache", "q5_1"], "f16, q8_0, q4_0"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(cli, arguments, words):
    assert words in cli("run", *arguments, "--tasks", "capitals", code=2).stderr


@pytest.mark.parametrize(
    ("variable", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":5000", "http://127.0.0.1:5000"),
        ("[::1]:5000", "http://[::1]:5000"),
        ("::1", "http://[::1]:11434"),
        ("https://box.example/ollama", "https://box.example:443/ollama"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, variable, url):
    monkeypatch.setenv("OLLAMA_HOST", variable)

    assert ollama_url() == url


def test_an_ollama_on_another_machine_is_never_replaced_by_one_here(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "box.example")
    monkeypatch.setattr("tryouts.models.sources.ollama.is_listening", lambda _: False)

    assert resolve(["ollama:smol"])[0].describe() == "http://box.example:11434#smol:latest"


def said(**message):
    return {"message": message, "done": False}


DONE = {"done": True, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 2}


class StandIn(BaseHTTPRequestHandler):
    def do_GET(self):
        state = self.server
        tags = [{"name": name, "digest": state.digest} for name in state.models]
        answers = {
            "/api/version": {"version": "0.24.0"},
            "/api/tags": {"models": tags},
            "/v1/models": {"data": [{"id": name} for name in state.models] or None},
            "/api/ps": {"models": state.residents},
        }
        self.answer([answers.get(self.path)], "application/json")

    def do_POST(self):
        state, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":
            return self.answer([{"capabilities": state.capabilities, "modelfile": state.modelfile}])
        state.requests.append(body)
        if self.path == "/api/pull":
            state.models += [body["model"]] * (known := body["model"].startswith("new"))
            return self.answer([{"total": 9, "completed": 9}, {} if known else {"error": "file does not exist"}])
        if body.get("messages"):
            return self.answer(state.events)
        resident = {"name": body["model"], "size": 100, "size_vram": state.vram, "context_length": 4096}
        state.residents = [resident] if body["keep_alive"] else []
        return self.answer([DONE])

    def answer(self, events, kind="application/x-ndjson"):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write("".join(json.dumps(event) + "\n" for event in events).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def stand_in(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.models, server.digest, server.capabilities = ["m:latest"], "a" * 64, ["completion", "tools", "thinking"]
        server.vram, server.modelfile = 75, ""
        server.requests, server.residents, server.events = [], [], [said(content="ok"), DONE]
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_an_agents_conversation_is_translated_both_ways(stand_in):
    calls = [{"function": {"name": "read", "arguments": {"path": name}}} for name in "ab"]
    stand_in.events = [said(thinking="Hm."), said(tool_calls=calls), DONE]
    tools = [{"type": "function", "function": {"name": "read"}}]
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    asked = {"id": "c1", "type": "function", "function": {"name": "ls", "arguments": '{"all": true}'}}
    conversation = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Look."}, picture]},
        {"role": "assistant", "content": None, "reasoning_content": "First ls.", "tool_calls": [asked]},
        {"role": "tool", "tool_call_id": "c1", "content": "a b"},
    ]
    settings = Settings(thinking=True, extra={"top_k": 20, "stop": "END", "tool_choice": "auto"})

    _, [attempt], _ = converse("ollama:m", conversation, settings=settings, tools=tools, seed=7)

    sent = stand_in.requests[1]
    assert sent["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Look.", "images": ["AAAA"]},
        {
            "role": "assistant",
            "content": "",
            "thinking": "First ls.",
            "tool_calls": [{"id": "c1", "function": {"name": "ls", "arguments": {"all": True}}}],
        },
        {"role": "tool", "content": "a b", "tool_call_id": "c1", "tool_name": "ls"},
    ]
    assert sent["options"] == {"num_ctx": 32768, "num_predict": 8, "seed": 7, "top_k": 20, "stop": ["END"]}
    assert (sent["tools"], sent["think"]) == (tools, True)
    assert attempt.reasoning == "Hm." and attempt.calls[0].finish_reason == "tool_calls"
    assert [json.loads(call.arguments) for call in attempt.tool_calls] == [{"path": "a"}, {"path": "b"}]
    assert len({call.id for call in attempt.tool_calls}) == 2


def test_spilled_layers_and_thinking_that_cannot_be_had_are_told(stand_in, cli, table):
    stand_in.capabilities = ["completion"]

    done = cli("run", "ollama:m", "--tasks", table([("Say ok.", "ok")]), "--thinking")

    assert "25% of it spilled" in done.stderr and "thinking is not applied" in done.stderr
    assert not any("think" in request for request in stand_in.requests)


def test_images_go_only_to_a_model_that_sees(stand_in, cli, table):
    draw_receipt("tea.png", {"tea": 1})
    receipts = table([("Total?", "1", "tea.png")], header=("prompt", "expected", "image"))
    assert "cannot see" in cli("run", "ollama:m", "--tasks", receipts, code=1).stderr

    stand_in.capabilities = ["completion", "vision"]
    cli("run", "ollama:m", "--tasks", receipts)
    sent = stand_in.requests[-2]["messages"][0]["images"]  # the last request unloads the model
    assert [*map(base64.b64decode, sent)] == [Path("tea.png").read_bytes()]


def test_a_model_that_runs_wholly_on_the_cpu_beside_a_gpu_is_told(stand_in, table, monkeypatch, capsys):
    monkeypatch.setattr(hardware, "_other_gpus", lambda: [Gpu("AMD GPU", 24 << 30)])
    stand_in.vram = 0
    tryouts.run("ollama:m", table([("Say ok.", "ok")]), progress=tryouts.TerminalProgress())

    assert "all of it runs on the CPU, not the " in capsys.readouterr().err


def test_an_old_ollama_that_cuts_the_prompt_anyway_is_caught(stand_in):
    stand_in.events = [said(content="ok"), DONE | {"prompt_eval_count": 4096}]

    assert converse("ollama:m", padded(4000))[1][0].status == "context_overflow"


def test_a_loop_that_ollama_ends_without_a_word_is_the_models_reply_but_a_broken_stream_is_not(stand_in):
    stand_in.events = [said(content="no ")] * 31
    _, [looped], _ = converse("ollama:m", FRANCE, settings=Settings(max_tokens=99))
    stand_in.events = [said(content="no ")] * 3 + [{"error": "failed to parse tool call"}]
    _, [broken], _ = converse("ollama:m", FRANCE)

    assert (looped.status, looped.reply) == ("completed", "no " * 31)
    assert (broken.status, broken.reply) == ("invalid_answer", "")


def test_a_loop_that_ollama_ends_with_an_error_is_the_models_too(stand_in):
    stand_in.events = [said(content="no "), {"error": "prediction aborted, token repeat limit reached"}]
    _, [looped], _ = converse("ollama:m", FRANCE)
    assert (looped.shown_status, looped.reply, looped.calls[0].retries) == ("loop", "no ", 0)


def test_a_model_with_no_template_is_pointed_out(stand_in, cli, table):
    stand_in.modelfile = "FROM /blobs/m\nTEMPLATE {{ .Prompt }}\n"
    assert "it has no chat template" in cli("run", "ollama:m", "--tasks", table([("Q", "1")])).stderr


def test_other_weights_under_the_same_name_are_another_candidate(stand_in, table):
    questions = table([("Say ok.", "ok")])

    def new():
        return tryouts.run("mine=ollama:m", questions).new

    before = [new(), new()]
    stand_in.digest = "b" * 64

    assert [*before, new()] == [1, 0, 1]


def test_a_missing_model_is_pulled_but_not_by_a_dry_run_and_a_typo_lists_those_there(stand_in, cli, table):
    questions = table([("Say ok.", "ok")])

    cli("run", "ollama:new", "ollama:m", "--tasks", questions, "--dry-run")
    assert stand_in.requests == []
    assert "100.0%" in cli("run", "ollama:new", "--tasks", questions).stdout
    assert "m:latest, new:latest" in cli("run", "ollama:typo", "--tasks", questions, code=2).stderr


@given(st.lists(st.text(min_size=1), max_size=8), st.integers(1, 50))
def test_a_reply_reads_the_same_however_its_bytes_arrive(pieces, size):
    events = [*(said(content=piece) for piece in pieces), DONE]
    data, stream = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events).encode(), OllamaStream()

    for start in range(0, len(data), size):
        stream.feed(data[start : start + size], 0.0)

    assert stream.is_complete and stream.reply(1).text == "".join(pieces)
