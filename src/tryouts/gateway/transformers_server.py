"""Serve one Transformers model in OpenAI's format, a request at a time.

It is a process of its own, so that it is timed, metered and stopped like any other runtime.
"""

import argparse
import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web

from ..machine.pretrained import folder_name, trained_context
from ..records import Json

_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "repetition_penalty")
_ALPACA_OPENING = (
    "Below is an instruction that describes a task. Write a response that appropriately completes the request."
)
_ALPACA_HEADINGS = {"user": "### Instruction:", "assistant": "### Response:"}


class Refused(Exception):
    """A request that can never be answered."""


def alpaca_prompt(messages: list[Json]) -> str:
    system = [each["content"] for each in messages if each["role"] == "system"] or [_ALPACA_OPENING]
    turns = [
        f"{_ALPACA_HEADINGS[each['role']]}\n{each['content']}" for each in messages if each["role"] in _ALPACA_HEADINGS
    ]
    return "\n\n".join([*system, *turns, f"{_ALPACA_HEADINGS['assistant']}\n"])


class Model:
    def __init__(self, folder: Path, device: str, dtype: str, context: int, trust_remote_code: bool) -> None:
        import torch
        import transformers

        options = {"trust_remote_code": trust_remote_code, "local_files_only": True}
        config = transformers.AutoConfig.from_pretrained(folder, **options)
        kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
        if device == "auto":
            device = str(torch.accelerator.current_accelerator()) if torch.accelerator.is_available() else "cpu"
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **options)
        self.model = kind.from_pretrained(folder, dtype=dtype, **options).to(device).eval()
        self.context = min(context, trained_context(config.to_dict()) or context)
        defaults = self.model.generation_config
        self.sampling = {name: value for name in _SAMPLING if (value := getattr(defaults, name, None)) is not None}
        self.sampling["temperature"] = self.sampling.get("temperature", 1.0) if defaults.do_sample else 0.0
        self.entry = {
            "id": folder_name(folder),
            "folder": str(folder),
            "context_length": self.context,
            "build": f"{transformers.__version__}, torch {torch.__version__}",
            "device": self.model.device.type,
            "dtype": str(self.model.dtype).removeprefix("torch."),
            "sampling": self.sampling,
            "has_template": bool(self.tokenizer.chat_template),
        }

    def encode(self, request: Json) -> list[int]:
        if request.get("tools"):
            raise Refused("Transformers has no parser of tool calls here; serve the model with llama.cpp or Ollama")
        messages = [{"role": each["role"], "content": _text(each.get("content"))} for each in request["messages"]]
        if not self.tokenizer.chat_template:
            ids: list[int] = self.tokenizer.encode(alpaca_prompt(messages))
        else:
            try:
                variables = request.get("chat_template_kwargs") or {}
                text = self.tokenizer.apply_chat_template(
                    messages, tokenize=False, add_generation_prompt=True, **variables
                )
            except Exception as error:  # a template raises what it likes
                raise Refused(f"the chat template refuses this conversation: {error}") from None
            ids = self.tokenizer.encode(text, add_special_tokens=False)
        if len(ids) >= self.context:
            raise Refused(f"a prompt of {len(ids)} tokens exceeds the context of {self.context}")
        return ids

    def generate(self, ids: list[int], request: Json, emit: Callable[[str], None], gone: threading.Event) -> Json:
        """Returns the last event of the reply."""
        import torch

        sampling = self.sampling | {name: request[name] for name in _SAMPLING if name in request}
        if not (samples := sampling["temperature"] > 0):
            sampling = {name: value for name, value in sampling.items() if name == "repetition_penalty"}
        stops = [stop] if isinstance(stop := request.get("stop") or [], str) else stop
        # With no token to end a turn, a base model goes on to write the next instruction.
        stops = stops if self.tokenizer.chat_template else [*stops, _ALPACA_HEADINGS["user"]]
        reply, room = _Reply(self.tokenizer, stops, emit), self.context - len(ids)
        cap = min(request.get("max_tokens") or room, room)
        if "seed" in request:
            torch.manual_seed(request["seed"])
        prompt = torch.tensor([ids], device=self.model.device)
        self.model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=cap,
            do_sample=samples,
            num_beams=1,
            streamer=reply,
            stopping_criteria=[
                lambda *_, **__: torch.tensor([reply.stopped or gone.is_set()], device=self.model.device)
            ],
            **sampling,
        )
        ends = self.model.generation_config.eos_token_id
        ended = reply.stopped or reply.tokens[-1] in (ends if isinstance(ends, list) else [ends])
        return {
            "choices": [{"index": 0, "delta": {}, "finish_reason": "stop" if ended else "length"}],
            "usage": {
                "prompt_tokens": len(ids),
                "completion_tokens": len(reply.tokens),
                "prompt_tokens_details": {"cached_tokens": 0},
            },
        }


class _Reply:
    """A streamer that emits each token as it comes. Transformers' own waits for whole words, which skews timings."""

    def __init__(self, tokenizer: Any, stops: list[str], emit: Callable[[str], None]) -> None:
        self.tokens: list[int] = []
        self.stopped = False
        self._tokenizer, self._stops, self._emit = tokenizer, stops, emit
        self._prompt_seen, self._held = False, ""
        self._start = self._decoded = 0  # a token's text depends on the one before it, so each is decoded with that

    def put(self, tokens: Any) -> None:
        if not self._prompt_seen:
            self._prompt_seen = True
            return
        self.tokens += tokens.flatten().tolist()
        if not self.stopped and not (text := self._fresh()).endswith("\ufffd") and text:  # not half a character
            self._start, self._decoded = self._decoded, len(self.tokens)
            self._release(self._held + text)

    def end(self) -> None:
        if not self.stopped and (rest := self._held + self._fresh()):
            self._emit(rest)

    def _fresh(self) -> str:
        before, now = (
            self._tokenizer.decode(self.tokens[self._start : end], skip_special_tokens=True)
            for end in (self._decoded, None)
        )
        return str(now[len(before) :])

    def _release(self, text: str) -> None:
        """Hold back what may turn out to begin a stop string."""
        found = [text.index(stop) for stop in self._stops if stop in text]
        begun = (n for n in range(len(text)) if any(stop.startswith(text[n:]) for stop in self._stops))
        end = min(found) if found else next(begun, len(text))
        self.stopped, self._held = bool(found), text[end:]
        if end:
            self._emit(text[:end])


def _text(content: str | list[Json] | None) -> str:
    return "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""


def application(model: Model) -> web.Application:
    worker = ThreadPoolExecutor(1)

    async def listing(_: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": [model.entry]})

    async def chat(http: web.Request) -> web.StreamResponse:
        request, loop = await http.json(), asyncio.get_running_loop()
        try:
            ids = await loop.run_in_executor(worker, model.encode, request)
        except Refused as error:
            return web.json_response({"error": {"message": str(error)}}, status=400)
        pieces, gone = asyncio.Queue[str | None](), threading.Event()

        def emit(text: str) -> None:
            loop.call_soon_threadsafe(pieces.put_nowait, text)

        last = loop.run_in_executor(worker, model.generate, ids, request, emit, gone)
        last.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            return await (_streamed(http, pieces, last) if request.get("stream") else _whole(pieces, last))
        finally:
            gone.set()

    app = web.Application(client_max_size=1 << 28)
    app.add_routes([web.get("/v1/models", listing), web.post("/v1/chat/completions", chat)])
    return app


async def _last_event(last: asyncio.Future[Json]) -> Json:
    try:
        return await last
    except Exception as error:  # out of memory, or whatever else a model's own code raises
        return {"error": {"message": f"{type(error).__name__}: {error}"}}


async def _streamed(
    http: web.Request, pieces: asyncio.Queue[str | None], last: asyncio.Future[Json]
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(http)
    while (text := await pieces.get()) is not None:
        event = {"choices": [{"index": 0, "delta": {"content": text}}]}
        await response.write(b"data: %b\n\n" % msgspec.json.encode(event))
    await response.write(b"data: %b\n\ndata: [DONE]\n\n" % msgspec.json.encode(await _last_event(last)))
    return response


async def _whole(pieces: asyncio.Queue[str | None], last: asyncio.Future[Json]) -> web.Response:
    reply, event = "", await _last_event(last)
    while (text := await pieces.get()) is not None:
        reply += text
    for choice in event.get("choices", ()):
        choice["message"] = choice.pop("delta") | {"role": "assistant", "content": reply}
    return web.json_response(event)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--host", required=True)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--context", type=int, required=True)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--trust-remote-code", action="store_true")
    given = parser.parse_args()
    model = Model(given.model, given.device, given.dtype, given.context, given.trust_remote_code)
    web.run_app(application(model), host=given.host, port=given.port, handler_cancellation=True, shutdown_timeout=0.1)


if __name__ == "__main__":
    main()
