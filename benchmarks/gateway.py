"""What the gateway and `tryouts record` add to the first token of a client in its own process, beside a bare relay.

python benchmarks/gateway.py
"""

import asyncio
import http.client
import json
import socket
import subprocess
import sys
import tempfile
import time
from statistics import median, quantiles
from urllib.parse import urlsplit

from harness import TRYOUTS, reference_server

ROUNDS = 300
PROMPT_WORDS = (10, 2000, 20000)
CHAT = "chat/completions"
# For each API: the field that holds the conversation, and the text of an event.
APIS = {
    CHAT: ("messages", lambda event: event["choices"][0]["delta"].get("content")),
    "responses": ("input", lambda event: event.get("delta")),
    "messages": ("messages", lambda event: event.get("delta", {}).get("text")),
}


def first_token_ms(connection: http.client.HTTPConnection, api: str, words: int) -> float:
    field, text_of = APIS[api]
    body = json.dumps({"model": "reference", "stream": True, field: [{"role": "user", "content": "word " * words}]})
    began = time.perf_counter()
    connection.request("POST", f"/v1/{api}", body.encode(), {"Content-Type": "application/json"})
    response = connection.getresponse()
    next(line for line in response if line.startswith(b"data: {") and text_of(json.loads(line[5:])))
    taken = time.perf_counter() - began
    response.read()
    return taken * 1000


def print_added_latency(direct_url: str, gateway_url: str, api: str = CHAT) -> None:
    """Print the added latency. Requests alternate between the two URLs, so that drift in load cancels out."""
    direct, through = (http.client.HTTPConnection(urlsplit(url).netloc) for url in (direct_url, gateway_url))
    for words in PROMPT_WORDS:
        added = [first_token_ms(through, api, words) - first_token_ms(direct, CHAT, words) for _ in range(ROUNDS)]
        print(f"{words:6} words: adds {median(added):.2f} ms (median), {quantiles(added, n=10)[-1]:.2f} ms (p90)")


async def time_through(name: str, listener: socket.socket, url: str, api: str = CHAT) -> None:
    print(name, flush=True)
    through = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    await (await asyncio.create_subprocess_exec(sys.executable, __file__, url, through, api)).wait()


async def time_relay(url: str) -> None:
    """Time a relay that only copies bytes, which is the least that any proxy can cost."""

    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while data := await reader.read(1 << 20):
            writer.write(data)
        writer.close()

    async def connect(requests: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        replies, to_server = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        await asyncio.gather(copy(requests, to_server), copy(replies, to_client))

    async with await asyncio.start_server(connect, "127.0.0.1", 0) as server:
        await time_through("A bare relay", server.sockets[0], url)
        await asyncio.sleep(0.1)  # for both sides to hang up


async def time_gateway(url: str) -> None:
    from tryouts.gateway.agent import AgentGateway
    from tryouts.gateway.recorder import Recorder
    from tryouts.models.candidates import resolve
    from tryouts.models.server_model import ServerModel
    from tryouts.records import Settings

    async with resolve([url])[0].connect() as server:
        meter = Recorder(ServerModel(server, await server.identify()), Settings(), seed=0)
        listener = socket.create_server(("127.0.0.1", 0))
        async with AgentGateway(meter, server.model, live=True).serving(listener):
            for api in APIS:
                await time_through(f"The gateway, /v1/{api}", listener, url, api)


def time_record(url: str) -> None:
    print("tryouts record", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        command = [*TRYOUTS, "record", url, "--out", f"{folder}/log.jsonl"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as proxy:
            try:
                print_added_latency(url, proxy.stdout.readline().strip())
            finally:
                proxy.terminate()


if __name__ == "__main__":
    if sys.argv[1:]:
        print_added_latency(*sys.argv[1:])
    else:
        with reference_server("--ttft-ms", 5, "--token-ms", 1, "--tokens", 3) as reference:
            asyncio.run(time_gateway(reference))
            time_record(reference)
            asyncio.run(time_relay(reference))
