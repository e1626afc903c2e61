"""A cadre's context care: how often the prefix repeats, what a request costs, and how often an answer survives.

python benchmarks/cadre.py long
python benchmarks/cadre.py scale
python benchmarks/cadre.py xquad [--reranker CANDIDATE] [--start N] [--limit N]
"""

import argparse
import asyncio
import http.client
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import mean, median, quantiles
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil
from harness import SHARED, TRYOUTS

from tryouts.cadre.context.messages import ToolUse
from tryouts.cadre.context.ranking import Reranker
from tryouts.cadre.context.results import fit_result
from tryouts.cadre.context.tokens import estimate
from tryouts.cadre.members import Member
from tryouts.cadre.sources import member_source
from tryouts.models.candidates import parse_candidate

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
import long_task
from scripted import Scripted, llama_props

STEPS, WINDOW = 100, 16384


class Overhead(NamedTuple):
    wall_ms: float
    cpu_ms: float  # counted in clock ticks, so only its mean is meaningful


def post(connection: http.client.HTTPConnection, request: dict, **headers: str) -> tuple[bytes, float]:
    body = json.dumps(request).encode()
    began = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, {"Content-Type": "application/json"} | headers)
    return connection.getresponse().read(), (time.perf_counter() - began) * 1000


@contextmanager
def project(files: int) -> Iterator[str]:
    """Yield a temporary repository with ten functions in each file."""
    with tempfile.TemporaryDirectory() as folder:
        for number in range(files):
            (path := Path(folder, f"package{number % 100}/module{number}.py")).parent.mkdir(exist_ok=True)
            path.write_text("".join(f"def load_record_{number}_{n}(a, b):\n    return a + b\n" for n in range(10)))
        subprocess.run(["git", "init", "-q", folder], check=True)
        yield folder


@contextmanager
def timed(
    window: int, model: Callable[[], object], files: int = 0
) -> Iterator[tuple[Callable, list[dict], list[Overhead]]]:
    """Start a cadre. Yield a chat function, the server's requests, and the time that the cadre added to each."""
    server, twin = Scripted(model(), routes=llama_props(window)), Scripted(model())
    command, added = [*TRYOUTS, "serve", server.url, "--port", "0"], []
    with (
        project(files) as folder,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as cadre,
    ):
        process, in_project = psutil.Process(cadre.pid), {"X-Tryouts-Cwd": folder}
        urls = (cadre.stdout.readline().strip(), twin.url)
        through, direct = (http.client.HTTPConnection(urlsplit(url).netloc) for url in urls)

        def chat(messages: list[dict]) -> dict:
            cpu_s = sum(process.cpu_times()[:4])
            reply, taken_ms = post(through, {"messages": messages, "tools": long_task.TOOLS}, **in_project)
            direct_ms = post(direct, server.requests[-1])[1]
            added.append(Overhead(taken_ms - direct_ms, (sum(process.cpu_times()[:4]) - cpu_s) * 1000))
            return json.loads(reply)["choices"][0]["message"]

        try:
            yield chat, server.requests, added
        finally:
            cadre.terminate()


def run_long(window: int, reports_usage: bool = True) -> tuple[list[dict], list[Overhead], list[dict]]:
    with timed(window, lambda: long_task.Model(STEPS, reports_usage)) as (chat, requests, added):
        messages = long_task.work(chat, lambda step: long_task.log_part(step, 10 * WINDOW // STEPS))
    return requests, added, messages


def describe_overhead(added: list[Overhead]) -> str:
    wall, cpu = zip(*added, strict=True)
    return f"adds {median(wall):.1f} ms (median), {quantiles(wall, n=10)[-1]:.1f} (p90), {mean(cpu):.1f} of CPU (mean)"


def long() -> None:
    for reports_usage in (True, False):
        requests, added, _ = run_long(WINDOW, reports_usage)
        largest = max(long_task.tokens_of(request) + request["max_tokens"] for request in requests)
        print(
            f"16k window, {'with' if reports_usage else 'no'} usage: {long_task.repeated_share(requests):.1%} "
            f"of prompt tokens repeat; prompt and reply limit at most {largest}; {describe_overhead(added)}"
        )
    requests, added, messages = run_long(40960)
    near = [
        (ms, size)
        for ms, request in zip(added, requests, strict=True)
        if (size := long_task.tokens_of(request)) > 28000
    ]
    added, sizes = zip(*near, strict=True)
    print(f"40k window, {len(near)} prompts of about {mean(sizes):.0f} tokens: {describe_overhead(added)}")
    with timed(65536, lambda: "Done.") as (chat, requests, added):
        for number in range(STEPS):
            chat([messages[0], {"role": "user", "content": f"{number}. {long_task.REQUEST}"}, *messages[2:38]])
    print(f"a new conversation of {long_task.tokens_of(requests[-1])} tokens each time: {describe_overhead(added[1:])}")


def scale() -> None:
    for steps in (STEPS, 10 * STEPS):
        parts = [long_task.log_part(n, 10 * WINDOW // STEPS) for n in range(STEPS)]
        messages = [{"role": "user", "content": long_task.REQUEST}]
        for number in range(steps + 10):
            call = {"id": f"c{number}", "function": {"name": "read", "arguments": f'{{"path": "part{number}.txt"}}'}}
            result = {"role": "tool", "tool_call_id": call["id"], "content": f"{number}\n{parts[number % STEPS]}"}
            messages += [{"role": "assistant", "tool_calls": [call]}, result]
        with timed(32768, lambda: "Done.") as (chat, _, added):
            for more in range(11):
                chat(messages[: 1 + 2 * (steps + more)])
        print(f"a conversation of {steps} steps: {added[0].cpu_ms:.0f} ms of CPU when new")
        print(f"  each further step {describe_overhead(added[1:])}")
    for files in (1000, 10_000):
        with timed(32768, lambda: "Done.", files) as (chat, _, added):
            for number in range(8):
                chat([{"role": "user", "content": f"Where is load_record_{number}_3 defined?"}])
                time.sleep(1)  # after which the files are looked at again
        print(
            f"a project of {files} files: {added[0].wall_ms:.0f} ms for the first prompt, "
            f"{added[-1].wall_ms:.0f} for the eighth"
        )


def xquad_cases() -> list[tuple[str, str, str]]:
    """Return each question with its answer, and its article shuffled among five others."""
    articles = json.loads((SHARED / "datasets/xquad/xquad.en.json").read_text(encoding="utf-8"))["data"]
    texts = ["\n\n".join(paragraph["context"] for paragraph in article["paragraphs"]) for article in articles]
    rng, cases = random.Random(0), []
    for own, article in zip(texts, articles, strict=True):
        for asked in (asked for paragraph in article["paragraphs"] for asked in paragraph["qas"]):
            pages = [own, *rng.sample([text for text in texts if text != own], 5)]
            cases.append((asked["question"], asked["answers"][0]["text"], "\n\n".join(rng.sample(pages, 6))))
    return rng.sample(cases, len(cases))


async def xquad(reranker: str | None, start: int, limit: int | None) -> None:
    cases = xquad_cases()[start:][:limit]
    async with (
        Member("reranker", member_source("reranker", parse_candidate(reranker)))
        if reranker
        else nullcontext() as member
    ):
        rankers = {"BM25": None}
        if member:
            rankers["reranker"] = Reranker(member)
        for tool in ("web_fetch",) if member else ("web_fetch", "read"):
            for name, ranker in rankers.items():
                survived, kept = 0, []
                for question, answer, result in cases:
                    text = await fit_result(
                        ToolUse(tool, {}, result), [question], estimate(result) // 20, ranker, keep=False
                    )
                    survived += answer in text
                    kept.append(len(text) / len(result))
                print(
                    f"{tool}, {name}: {survived} of {len(cases)} answers survive ({survived / len(cases):.1%}), "
                    f"in {mean(kept):.2%} of the characters, notes included"
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=["long", "scale", "xquad"])
    parser.add_argument("--reranker")
    parser.add_argument("--start", type=int, default=0)
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    if arguments.what == "xquad":
        asyncio.run(xquad(arguments.reranker, arguments.start, arguments.limit))
    else:
        {"long": long, "scale": scale}[arguments.what]()
