"""Serve a cadre in a thread, and talk to it with the plain `openai` client."""

import asyncio
import json
import threading
import time
from contextlib import AsyncExitStack

import openai
import pytest
from scripted import llama_props

from tryouts import Candidate, Settings
from tryouts.cadre.config import config_path
from tryouts.cadre.serving import build_config, serving


def write_cadre(text):
    config_path().parent.mkdir(parents=True, exist_ok=True)
    config_path().write_text(text)


def wait_for(condition):
    due = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < due
        time.sleep(0.05)


def tools(*names):
    return [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in names]


def in_folder(folder):
    return {"extra_headers": {"X-Tryouts-Cwd": str(folder)}}


def user(text):
    return {"role": "user", "content": text}


def step(*uses):
    """Return a message with tool calls, and their results. Each use is a name, arguments and a result."""
    calls = [
        {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (name, arguments, _) in enumerate(uses)
    ]
    results = [{"role": "tool", "tool_call_id": f"c{n}", "content": use[2]} for n, use in enumerate(uses)]
    return [{"role": "assistant", "content": "", "tool_calls": calls}, *results]


def in_turn(*replies):
    """Return a responder for a `Scripted` server that gives these replies in order, and then repeats the last."""
    left = list(replies)
    return lambda _: left.pop(0) if left[1:] else left[0]


class Served:
    def __init__(self, url, small, large):
        self.url, self.small, self.large = url, small, large
        direct = openai.DefaultHttpxClient(trust_env=False, verify=False)  # loading certificates is slow
        self.client = openai.OpenAI(base_url=url, api_key="none", max_retries=0, http_client=direct)

    def chat(self, *messages, model="anything", **fields):
        return self.client.chat.completions.create(model=model, messages=messages, **fields)

    def streamed(self, *messages, **fields):
        chunks = self.chat(*messages, stream=True, **fields)
        return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)

    def shown(self, *messages, **fields):
        """Send these messages to the cadre, and return those that it sent to the large model."""
        self.chat(*messages, **fields)
        return self.large.requests[-1]["messages"]


@pytest.fixture
def cadre(scripted, tmp_path_factory, monkeypatch):
    """Yield a function that starts a cadre, given the responders of its large and, optionally, its small model.

    Its attribute `named` serves any candidates.
    """
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_STATE_HOME", str(home))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home))
    monkeypatch.setenv("DESCRY_MCP_BIN", "none-is-installed")
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()

    def start(
        large="ok", small=None, *, window=16384, small_window=8192, reranker=None, without=(), settings=Settings()
    ):
        servers = [
            scripted(respond, models=[name], routes=llama_props(size)) if respond else None
            for respond, name, size in ((small, "minnow", small_window), (large, "whale", window))
        ]
        members = [Candidate(source=server.url) for server in servers if server]
        return Served(serve(members, settings, reranker and Candidate(source=reranker), without), *servers)

    def serve(*arguments, **options):
        config = build_config(*arguments, port=0, **options)
        return asyncio.run_coroutine_threadsafe(stack.enter_async_context(serving(config)), loop).result()

    start.named = lambda *candidates, **options: Served(serve(candidates, **options), None, None)
    yield start
    asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
