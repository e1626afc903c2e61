"""Serve one Transformers model through the gateway, a request at a time.

It is a process of its own, so that it is timed, metered and stopped like any other runtime.
"""

import argparse
import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web

from ..machine.pretrained import folder_name, tokenizer_folder, trained_context
from ..records import Call, Continuation, Json, Listener, Message, Reply, Request, ServerInfo
from ..wire.faults import Fault
from ..wire.responder import error_body
from .loopback import json_response, refuse_web_pages
from .server import Gateway
from .transformers_likelihood import likelihoods

_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "repetition_penalty")
_ALPACA_OPENING = (
    "Below is an instruction that describes a task. Write a response that appropriately completes the request."
)
_ALPACA_HEADINGS = {"user": "### Instruction:", "assistant": "### Response:"}


def alpaca_prompt(messages: Sequence[Message]) -> str:
    """Write a conversation in the Alpaca style, for a model that has no chat template."""
    system = [message.text for message in messages if message.role == "system"] or [_ALPACA_OPENING]
    turns = [f"{_ALPACA_HEADINGS[m.role]}\n{m.text}" for m in messages if m.role in _ALPACA_HEADINGS]
    return "\n\n".join([*system, *turns, f"{_ALPACA_HEADINGS['assistant']}\n"])


class TransformersRunner:
    """A model that Transformers runs in this process, on a thread of its own."""

    def __init__(
        self, folder: Path, device: str, dtype: str, context: int, trust_remote_code: bool, adapter: Path | None = None
    ) -> None:
        import torch
        import transformers

        options = {"trust_remote_code": trust_remote_code, "local_files_only": True}
        config = transformers.AutoConfig.from_pretrained(folder, **options)
        kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
        if device == "auto":
            device = str(torch.accelerator.current_accelerator()) if torch.accelerator.is_available() else "cpu"
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_folder(folder, adapter), **options)
        model, name = kind.from_pretrained(folder, dtype=dtype, **options), folder_name(adapter or folder)
        if adapter:
            if len(self.tokenizer) > model.get_input_embeddings().num_embeddings:  # it was trained with new tokens
                model.resize_token_embeddings(len(self.tokenizer))
            model.load_adapter(str(adapter))
        self.model = model.to(device).eval()
        self.context = min(context, trained_context(config.to_dict()) or context)
        defaults = self.model.generation_config
        self.sampling = {name: value for name in _SAMPLING if (value := getattr(defaults, name, None)) is not None}
        self.sampling["temperature"] = self.sampling.get("temperature", 1.0) if defaults.do_sample else 0.0
        self.entry = {
            "id": name,
            "folder": str(folder),
            "adapter": adapter and str(adapter),
            "context_length": self.context,
            "build": f"{transformers.__version__}, torch {torch.__version__}",
            "device": self.model.device.type,
            "dtype": str(self.model.dtype).removeprefix("torch."),
            "sampling": self.sampling,
            "has_template": bool(self.tokenizer.chat_template),
        }
        self.info = ServerInfo(runtime="transformers", model=name, context=self.context)
        self._thread = ThreadPoolExecutor(1)

    async def chat(self, request: Request) -> Reply:
        loop, listener, cancelled = asyncio.get_running_loop(), request.listener or Listener(), threading.Event()

        def emit(text: str) -> None:
            loop.call_soon_threadsafe(listener.on_tokens, text, None)

        try:
            ids = await loop.run_in_executor(self._thread, self._tokenize, request)
        except Exception as error:  # a chat template raises what it likes
            return Reply(status="error", detail=f"the conversation is refused: {error}", is_refusal=True)
        if len(ids) >= self.context:
            detail = f"a prompt of {len(ids)} tokens exceeds the context of {self.context}"
            return Reply(status="context_overflow", detail=detail)
        listener.on_accept()
        try:
            return await loop.run_in_executor(self._thread, self._generate, ids, request, emit, cancelled)
        except Exception as error:  # out of memory, or whatever else a model's own code raises
            return Reply(status="error", detail=f"{type(error).__name__}: {error}")
        finally:
            cancelled.set()

    async def serve_likelihoods(self, http: web.Request) -> web.Response:
        try:
            asked = msgspec.convert((await http.json())["continuations"], list[Continuation])
            compute = partial(likelihoods, self.model, self.tokenizer, self.context, asked)
            found = await asyncio.get_running_loop().run_in_executor(self._thread, compute)
        except Exception as error:  # a Fault, or whatever a model's own code raises
            return json_response(error_body(str(error) if isinstance(error, Fault) else repr(error)), 400)
        return json_response(msgspec.to_builtins(found))

    async def serve_prompt(self, http: web.Request) -> web.Response:
        """Apply the chat template, as llama-server does at the same route."""
        try:
            body = await http.json()
            return json_response({"prompt": self._render(body["messages"], body)})
        except Exception as error:  # whatever the template raises
            return json_response(error_body(repr(error)), 400)

    def _tokenize(self, request: Request) -> list[int]:
        if request.tools:
            raise ValueError("Transformers has no parser of tool calls here; serve the model with llama.cpp or Ollama")
        if not self.tokenizer.chat_template:
            return list(self.tokenizer.encode(alpaca_prompt(request.messages)))
        messages = [{"role": message.role, "content": message.text} for message in request.messages]
        return list(
            self.tokenizer.encode(self._render(messages, request.settings.extra or {}), add_special_tokens=False)
        )

    def _render(self, messages: list[Json], fields: Json) -> str:
        variables = fields.get("chat_template_kwargs") or {}
        return str(
            self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, **variables)
        )

    def _generate(
        self, ids: list[int], request: Request, emit: Callable[[str], None], cancelled: threading.Event
    ) -> Reply:
        import torch

        given = request.settings.given() | (request.settings.extra or {})
        sampling = self.sampling | {name: given[name] for name in _SAMPLING if name in given}
        if not (samples := sampling["temperature"] > 0):
            sampling = {name: value for name, value in sampling.items() if name == "repetition_penalty"}
        stops = [stop] if isinstance(stop := given.get("stop") or [], str) else stop
        # With no token to end a turn, a base model goes on to write the next instruction.
        stops = stops if self.tokenizer.chat_template else [*stops, _ALPACA_HEADINGS["user"]]
        streamer, room = _Streamer(self.tokenizer, stops, emit), self.context - len(ids)
        cap = min(request.max_tokens or room, room)
        if request.seed is not None:
            torch.manual_seed(request.seed)
        prompt = torch.tensor([ids], device=self.model.device)
        self.model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=cap,
            do_sample=samples,
            num_beams=1,
            streamer=streamer,
            stopping_criteria=[
                lambda *_, **__: torch.tensor([streamer.stopped or cancelled.is_set()], device=self.model.device)
            ],
            **sampling,
        )
        ends = self.model.generation_config.eos_token_id
        ended = streamer.stopped or streamer.tokens[-1] in (ends if isinstance(ends, list) else [ends])
        call = Call(wall_s=0, prompt_tokens=len(ids), cached_tokens=0, output_tokens=len(streamer.tokens))
        return Reply("".join(streamer.pieces), status="completed" if ended else "cut_off", call=call)


class _Streamer:
    """Emits each token as it comes. Transformers' own streamer waits for whole words, which skews timings."""

    def __init__(self, tokenizer: Any, stops: list[str], emit: Callable[[str], None]) -> None:
        self.tokens: list[int] = []
        self.pieces: list[str] = []
        self.stopped = False
        self._tokenizer, self._stops, self._emit = tokenizer, stops, emit
        self._prompt_seen, self._held = False, ""
        self._start = self._decoded = 0  # a token's text depends on the one before it, so each is decoded with that

    def put(self, tokens: Any) -> None:
        if not self._prompt_seen:
            self._prompt_seen = True
            return
        self.tokens += tokens.flatten().tolist()
        if not self.stopped and not (text := self._new_text()).endswith("\ufffd") and text:  # not half a character
            self._start, self._decoded = self._decoded, len(self.tokens)
            self._release(self._held + text)

    def end(self) -> None:
        if not self.stopped and (rest := self._held + self._new_text()):
            self._send(rest)

    def _new_text(self) -> str:
        before, now = (
            self._tokenizer.decode(self.tokens[self._start : end], skip_special_tokens=True)
            for end in (self._decoded, None)
        )
        return str(now[len(before) :])

    def _release(self, text: str) -> None:
        """Emit the text up to a stop string, or up to what may turn out to begin one."""
        found = [text.index(stop) for stop in self._stops if stop in text]
        begun = (n for n in range(len(text)) if any(stop.startswith(text[n:]) for stop in self._stops))
        end = min(found) if found else next(begun, len(text))
        self.stopped, self._held = bool(found), text[end:]
        if end:
            self._send(text[:end])

    def _send(self, text: str) -> None:
        self.pieces.append(text)
        self._emit(text)


def build_app(model: TransformersRunner) -> web.Application:
    gateway = Gateway(model, model.info.model)
    gateway.app.middlewares.append(refuse_web_pages)
    gateway.listing = lambda: [model.entry]
    gateway.app.router.add_post("/likelihoods", model.serve_likelihoods)
    gateway.app.router.add_post("/apply-template", model.serve_prompt)
    return gateway.app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--adapter", type=Path)
    parser.add_argument("--host", required=True)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--context", type=int, required=True)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--trust-remote-code", action="store_true")
    given = parser.parse_args()
    model = TransformersRunner(
        given.model, given.device, given.dtype, given.context, given.trust_remote_code, given.adapter
    )
    web.run_app(build_app(model), host=given.host, port=given.port, handler_cancellation=True, shutdown_timeout=0.1)


if __name__ == "__main__":
    main()
