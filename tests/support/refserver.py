#!/usr/bin/env python3
"""An OpenAI-compatible server whose timing, answers and faults are known exactly.

It is the yardstick for a client: what the client reports can be held against what the server did.
It needs only the standard library, listens on loopback, and prints its base URL as its first line.

    refserver.py --ttft-ms 100 --token-ms 10 --tokens 64       a model at 100 tokens/s
    refserver.py --answers key.jsonl                           rows of {"match": ..., "reply": ...}
    refserver.py --fault drop --fault-every 5                  every fifth request breaks

A row answers a request when `match` is a whole line of the last user message, or else part of it.
A token is a word with its trailing space. GET /stats gives the server's own measurements.
"""

# ruff: noqa: PTH123, SIM105

import argparse
import asyncio
import json
import re
import statistics
import time
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
FAULTS = ("http500", "http429", "drop", "stall", "error-event", "no-usage", "length")
SSE_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def split_tokens(text: str) -> list[str]:
    return re.findall(r"\s*\S+\s*", text)


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def response(status: int, body: Json, extra: str = "") -> bytes:
    data = json.dumps(body).encode()
    head = f"HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nContent-Length: {len(data)}\r\n{extra}\r\n"
    return head.encode() + data


def error(status: int, kind: str, message: str, extra: str = "") -> bytes:
    return response(status, {"error": {"code": status, "type": kind, "message": message}}, extra)


def event(payload: Json | str) -> bytes:
    data = f"data: {payload if isinstance(payload, str) else json.dumps(payload)}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(data), data)


async def sleep_until(deadline: float) -> None:
    """Sleep coarsely, then yield in a loop, because timers are a millisecond late."""
    while (left := deadline - time.perf_counter()) > 0:
        await asyncio.sleep(left - 0.0015 if left > 0.002 else 0)


class Server:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.slots = asyncio.Semaphore(options.slots)
        self.answers: dict[str, str] = {}
        if options.answers:
            with open(options.answers, encoding="utf-8") as rows:
                self.answers = {row["match"]: row["reply"] for row in map(json.loads, rows)}
        self.requests = self.completed = self.active = self.peak = 0
        self.ttfts: list[float] = []
        self.rates: list[float] = []
        self.last_request: Json = {}

    async def connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while not writer.is_closing():
                head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
                length = re.search(r"(?im)^content-length:\s*(\d+)", head)
                body = await reader.readexactly(int(length[1])) if length else b""
                path = head.split(" ", 2)[1].split("?")[0]
                if path.endswith("/chat/completions"):
                    await self.chat(json.loads(body), writer)
                else:
                    writer.write(self.describe(path))
                await writer.drain()
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()

    def describe(self, path: str) -> bytes:
        o = self.options
        if path in ("/v1/models", "/models"):
            return response(
                200, {"object": "list", "data": [{"id": o.model, "object": "model", "owned_by": "reference"}]}
            )
        if path == "/health":
            return response(200, {"status": "ok"})
        if path == "/props" and not o.plain:
            settings = {"n_ctx": o.n_ctx}
            props = {"model_path": f"/models/{o.model}.gguf", "build_info": "reference", "total_slots": o.slots}
            return response(200, props | {"default_generation_settings": settings})
        if path == "/stats":
            return response(
                200,
                {
                    "requests": self.requests,
                    "completed": self.completed,
                    "peak_concurrency": self.peak,
                    "median_ttft_s": statistics.median(self.ttfts) if self.ttfts else None,
                    "median_decode_tps": statistics.median(self.rates) if self.rates else None,
                    "last_request": self.last_request,
                },
            )
        return error(404, "not_found_error", "File Not Found")

    def reply_to(self, prompt: str) -> list[str]:
        by_line = (self.answers.get(line.strip()) for line in prompt.splitlines())
        by_part = (reply for match, reply in self.answers.items() if match in prompt)
        for found in (by_line, by_part):
            if (reply := next((r for r in found if r is not None), None)) is not None:
                return split_tokens(reply)
        return ["word "] * self.options.tokens

    def deltas(self, thoughts: int, tokens: list[str]) -> Iterator[tuple[int, Json]]:
        """Each chunk with the index of its last token, which fixes when it is sent."""
        for index in range(thoughts):
            yield index, {"reasoning_content": "think "}
        step = self.options.tokens_per_chunk
        for start in range(0, len(tokens), step):
            part = tokens[start : start + step]
            yield thoughts + start + len(part) - 1, {"content": "".join(part)}

    async def chat(self, request: Json, writer: asyncio.StreamWriter) -> None:
        o, arrived = self.options, time.perf_counter()
        self.requests += 1
        self.last_request = request
        fault = o.fault if self.requests % o.fault_every == 0 else None
        prompt_tokens = sum(len(text_of(message).split()) for message in request["messages"])
        if prompt_tokens > o.n_ctx:
            message = f"request ({prompt_tokens} tokens) exceeds the available context size ({o.n_ctx} tokens)"
            return writer.write(error(400, "exceed_context_size_error", message))
        if fault == "http500":
            return writer.write(error(500, "server_error", "internal error"))
        if fault == "http429":
            return writer.write(error(429, "rate_limit_error", "slow down", "Retry-After: 1\r\n"))
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            async with self.slots:
                await self.generate(request, prompt_tokens, fault, arrived, writer)
        finally:
            self.active -= 1

    async def generate(
        self, request: Json, prompt_tokens: int, fault: str | None, arrived: float, writer: asyncio.StreamWriter
    ) -> None:
        o = self.options
        first_due = time.perf_counter() + o.ttft_ms / 1000
        whole = self.reply_to(next((text_of(m) for m in reversed(request["messages"]) if m["role"] == "user"), ""))
        cap = request.get("max_completion_tokens") or request.get("max_tokens") or 1 << 30
        if fault == "length":
            cap = o.reasoning_tokens + len(whole) // 2
        thoughts = min(o.reasoning_tokens, cap)
        tokens = whole[: cap - thoughts]
        finish = "length" if len(tokens) < len(whole) else "stop"
        count = thoughts + len(tokens)
        usage = {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": count,
            "total_tokens": prompt_tokens + count,
            "prompt_tokens_details": {"cached_tokens": 0},
        }
        base = {"id": f"chatcmpl-{self.requests}", "created": int(time.time()), "model": o.model}

        if not request.get("stream"):
            await sleep_until(first_due + (count - 1) * o.token_ms / 1000 + (o.stall_s if fault == "stall" else 0))
            if fault == "drop":
                return writer.transport.abort()
            if fault == "error-event":
                return writer.write(error(500, "server_error", "decode failed"))
            message = {"role": "assistant", "content": "".join(tokens)}
            message |= {"reasoning_content": "think " * thoughts} if thoughts else {}
            body = base | {
                "object": "chat.completion",
                "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            }
            self.completed += 1
            return writer.write(response(200, body if fault == "no-usage" else body | {"usage": usage}))

        base["object"] = "chat.completion.chunk"

        def chunk(delta: Json, reason: str | None = None) -> bytes:
            return event(base | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})

        writer.write(SSE_HEAD + chunk({"role": "assistant", "content": None}))
        sent: list[tuple[int, float]] = []
        for index, delta in self.deltas(thoughts, tokens):
            await sleep_until(first_due + index * o.token_ms / 1000)
            if writer.is_closing():
                return None
            writer.write(chunk(delta))
            sent.append((index, time.perf_counter()))
            if index >= count // 2:
                if fault == "drop":
                    return writer.transport.abort()
                if fault == "error-event":
                    return writer.write(event({"error": {"code": 500, "message": "decode failed"}}) + b"0\r\n\r\n")
                if fault == "stall":
                    await asyncio.sleep(o.stall_s)
                    fault = None
        tail = chunk({}, finish)
        if (request.get("stream_options") or {}).get("include_usage") and fault != "no-usage":
            tail += event(base | {"choices": [], "usage": usage})
        writer.write(tail + event("[DONE]") + b"0\r\n\r\n")
        self.completed += 1
        if sent:
            self.ttfts.append(sent[0][1] - arrived)
        if len(sent) > 1:
            self.rates.append((sent[-1][0] - sent[0][0]) / (sent[-1][1] - sent[0][1]))
        return None


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--port", type=int, default=0, help="0 picks a free one")
    add("--model", default="reference")
    add("--n-ctx", type=int, default=32768)
    add("--slots", type=int, default=8, help="requests generated at once; the rest wait")
    add("--plain", action="store_true", help="no /props: a server that shows only a model name")
    add("--ttft-ms", type=float, default=0)
    add("--token-ms", type=float, default=0)
    add("--tokens", type=int, default=16, help="length of the reply when no answer matches")
    add("--tokens-per-chunk", type=int, default=1)
    add("--reasoning-tokens", type=int, default=0, help="sent as reasoning_content before the reply")
    add("--answers")
    add("--fault", choices=FAULTS)
    add("--fault-every", type=int, default=1)
    add("--stall-s", type=float, default=3600)
    return parser.parse_args()


async def main() -> None:
    options = parse_options()
    listener = await asyncio.start_server(Server(options).connection, "127.0.0.1", options.port, backlog=1024)
    print(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1", flush=True)
    await listener.serve_forever()


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except KeyboardInterrupt:
        pass
