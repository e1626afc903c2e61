"""An OpenAI-compatible server that does what a test tells it to."""

import asyncio
import inspect
import json
import threading

from aiohttp import web


def event(delta=None, finish=None, **fields):
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    return f"data: {json.dumps({'choices': choices} | fields, ensure_ascii=False)}\n\n".encode()


def stream(text="", *, reasoning="", tool_calls=(), finish=None, **fields):
    """The events of a whole reply, a word at a time. `tool_calls` are pairs of name and arguments."""
    words = text.split(" ")
    deltas = [{"reasoning_content": reasoning}] if reasoning else []
    deltas += [{"content": word + " "} for word in words[:-1]] + [{"content": words[-1]}]
    for index, (name, arguments) in enumerate(tool_calls):
        function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
        deltas.append(
            {"tool_calls": [{"index": index, "id": f"call{index}", "type": "function", "function": function}]}
        )
    fields.setdefault("usage", {"completion_tokens": len(deltas)})
    last = event({}, finish or ("tool_calls" if tool_calls else "stop"))
    return [
        event({"role": "assistant", "content": None}),
        *map(event, deltas),
        last,
        event(**fields),
        b"data: [DONE]\n\n",
    ]


def prompt_of(request):
    return request["messages"][-1]["content"]


class Scripted:
    """`respond(request)`, which may be async, returns one of:

    - text, for a reply;
    - a list of bytes to stream, with numbers for seconds to pause;
    - a pair of status and JSON body.

    The readiness probe is answered for it unless `probes` is set. `routes` maps other paths to JSON bodies, pairs
    of status and body, or functions that make either of the request.
    """

    def __init__(self, respond="ok", *, models=("scripted",), routes=None, probes=False, port=0):
        self.respond, self.probes = respond, probes
        self.routes = {"/v1/models": {"data": [{"id": name} for name in models]}} | (routes or {})
        self.requests, self.headers = [], []
        self.active = self.peak = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.url = asyncio.run_coroutine_threadsafe(self._start(port), self._loop).result()

    def stop(self):
        if self._thread.is_alive():
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _start(self, port):
        app = web.Application(client_max_size=1 << 28)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, shutdown_timeout=0.05, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _handle(self, http):
        self.headers.append(dict(http.headers))
        if http.path != "/v1/chat/completions":
            route, status = self.routes.get(http.path), 200 if http.path in self.routes else 404
            answer = route(await http.json()) if callable(route) else route
            return await self._send(http, answer if isinstance(answer, tuple) else (status, answer))
        request = await http.json()
        if prompt_of(request) == "Say hello." and not self.probes:
            return await self._send(http, "Hello")
        self.requests.append(request)
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            result = self.respond(request) if callable(self.respond) else self.respond
            return await self._send(http, await result if inspect.isawaitable(result) else result)
        finally:
            self.active -= 1

    async def _send(self, http, result):
        if isinstance(result, tuple):
            return web.json_response(result[1], status=result[0])
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        for piece in stream(result) if isinstance(result, str) else result:
            await (response.write(piece) if isinstance(piece, bytes) else asyncio.sleep(piece))
        return response


def llama_props(n_ctx=32768, slots=4, **more):
    """`routes` that make a Scripted server pass for llama-server."""
    return {"/props": {"default_generation_settings": {"n_ctx": n_ctx}, "total_slots": slots} | more}
