"""Transformers, and the Hub's gated repositories. The slow tests need the transformers extra."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from hub import model_hub
from serving import FRANCE, converse, have_ended, padded

from tryouts import Message, Settings
from tryouts.demo.models import REPOSITORY
from tryouts.gateway.transformers_server import alpaca_prompt, build_app
from tryouts.models.files.hub_pretrained import download_pretrained

MODEL = REPOSITORY.format(size="135M")
TOKEN = "hf_madeUpForThisTest"


def test_without_a_chat_template_a_conversation_is_put_in_the_alpaca_style():
    turns = [("system", "Be brief."), ("user", "Hi"), ("assistant", "Hello"), ("user", "Bye")]

    prompt = alpaca_prompt([Message(role, text) for role, text in turns])

    assert prompt == (
        "Be brief.\n\n### Instruction:\nHi\n\n### Response:\nHello\n\n### Instruction:\nBye\n\n### Response:\n"
    )


def test_its_server_answers_programs_and_no_web_page():
    async def answer(_):
        return web.json_response({})

    async def statuses():
        info = SimpleNamespace(model="m")
        runner = SimpleNamespace(info=info, entry={"id": "m"}, serve_likelihoods=answer, serve_prompt=answer)
        async with TestClient(TestServer(build_app(runner))) as client:
            asked = ({}, {"Origin": "https://example.com"})
            return [(await client.post("/apply-template", headers=headers)).status for headers in asked]

    assert asyncio.run(statuses()) == [200, 403]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["transformers:org/m", "--dtype", "int3"], "bfloat16"),
        (["transformers:org/m", "--device", "gpu"], "cuda:N"),
        (["transformers:./absent"], "is no folder"),
        (["mlx:."], "holds no config.json"),
        (["mlx:org/m", "--kv-cache", "q5_1"], "f16, q8_0, q4_0"),
    ],
)
def test_bad_input_is_refused_before_anything_is_fetched(cli, arguments, words):
    assert words in cli("run", *arguments, "--tasks", "capitals", code=2).stderr


@pytest.fixture
def gated(monkeypatch, tmp_path):
    """A Hub whose one repository is closed to all. Yields the token of each request, or None.

    The first request only checks that the Hub can be reached, and carries no token.
    """
    shown = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if "org/gated" in self.path:
                shown.append(self.headers.get("Authorization"))
            self.send_response(403)
            self.send_header("X-Error-Code", "GatedRepo")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING_FACE"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield shown
        server.shutdown()


def is_saved(token):
    return any(token.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_a_token_goes_to_the_hub_and_nowhere_else(gated, cli):
    done = cli("run", "hf:org/gated", "--tasks", "capitals", "--hf-token", TOKEN, code=2)

    assert gated == [None, f"Bearer {TOKEN}"] and "Accept its terms" in done.stderr
    assert TOKEN not in done.stdout + done.stderr and not is_saved(TOKEN)


def test_at_a_terminal_a_token_is_asked_for_once_and_not_shown(gated):
    pty = pytest.importorskip("pty")
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-m", "tryouts", "run", "hf:org/gated", "--tasks", "capitals"]
    with subprocess.Popen(command, stdin=terminal, stderr=terminal, start_new_session=True) as process:
        os.close(terminal)
        screen = b""
        while b"not saved" not in screen:
            screen += os.read(keyboard, 4096)
        os.write(keyboard, f"{TOKEN}\n".encode())
        while b"Accept its terms" not in screen:
            screen += os.read(keyboard, 4096)
    os.close(keyboard)

    assert (gated, process.returncode) == ([None, None, f"Bearer {TOKEN}"], 2)
    assert TOKEN.encode() not in screen and not is_saved(TOKEN)


def test_one_ctrl_c_stops_a_download(small_model, table):
    asked, over = threading.Event(), threading.Event()

    def never_comes():
        asked.set()
        over.wait()
        return b""

    with model_hub("org/m", {"m-Q8_0.gguf": SimpleNamespace(stat=small_model.stat, read_bytes=never_comes)}) as url:
        hub = {"HF_ENDPOINT": url, "HF_HOME": str(Path("hub").absolute()), "HF_HUB_ETAG_TIMEOUT": "600"}
        command = [sys.executable, "-m", "tryouts", "run", "hf:org/m", "--tasks", table([("Q", "1")])]
        with subprocess.Popen(command, env=os.environ | hub, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert asked.wait(60)
                process.send_signal(signal.SIGINT)
                said = process.communicate(timeout=60)[1]
            finally:
                over.set()
                process.kill()

    assert (process.returncode, "Traceback" in said) == (130, False)


@pytest.mark.slow
def test_a_model_from_the_hub_streams_each_token_in_the_dtype_asked_for():
    settings = Settings(dtype="float32", device="cpu", context=64, max_tokens=7, temperature=0)

    served, [fits, too_long], pids = converse(f"transformers:{MODEL}", FRANCE, padded(40), settings=settings)

    assert fits.reply == "The capital of France is Paris."
    assert (fits.calls[0].prompt_tokens, fits.calls[0].output_tokens, fits.calls[0].chunks) == (37, 7, 7)
    assert too_long.status == "context_overflow"
    assert (served.runtime, served.quant, served.context) == ("transformers", "float32", 64)
    assert have_ended(pids)


@pytest.mark.slow
def test_a_folder_without_a_template_is_prompted_in_the_alpaca_style_seeded_and_stopped_at_a_word():
    Path("base").mkdir()
    for file in download_pretrained(MODEL).iterdir():
        if file.name == "tokenizer_config.json":
            config = {name: value for name, value in json.loads(file.read_text()).items() if name != "chat_template"}
            Path("base", file.name).write_text(json.dumps(config))
        else:
            Path("base", file.name).symlink_to(file)
    settings = Settings(dtype="float32", max_tokens=16, temperature=0.3, stream=False, extra={"stop": ["is Par"]})

    served, attempts, _ = converse("base", FRANCE, FRANCE, settings=settings, seed=1)

    assert "Alpaca" in served.notes[0]
    assert [(attempt.status, attempt.reply.strip()) for attempt in attempts] == [
        ("completed", "The capital of France")
    ] * 2


@pytest.mark.slow
def test_an_encoder_decoder_model_is_served_too():
    served, [attempt], _ = converse("transformers:google/flan-t5-small", FRANCE, settings=Settings(max_tokens=12))

    assert attempt.reply.strip() and attempt.status in ("completed", "cut_off") and "Alpaca" in served.notes[0]
