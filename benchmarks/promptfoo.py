"""Compare tryouts with promptfoo: their verdicts on the same configurations, and their time on 1,000 tests.

    python benchmarks/promptfoo.py PROMPTFOO agree [EXAMPLES]    on its folder of examples, or on random assertions
    python benchmarks/promptfoo.py PROMPTFOO time [ROUNDS]

PROMPTFOO is its program. Both tools ask one scripted server on loopback, which is also their judge. promptfoo gets a
home of its own and a dummy key, and a proxy that leads nowhere.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import zlib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar

from harness import TRYOUTS, in_turns, measure

import tryouts
from tryouts.tasks.promptfoo.configuration import Configuration

NAME = "promptfooconfig.yaml"
TEXTS = [
    "Oslo",
    "oslo\n",
    " It is Oslo, Norway.",
    "42",
    "42.0",
    "a\nb",
    "no",
    "ÅS ٣ 😀",
    "x, y",
    "[1, 2]",
    "NaN",
    "it's",
]
TEXTS += ['{"a": 1}', '{"a": "1", "b": [true]}', 'So: {"a": 2} it is', "See {a: 1", "{{ no", "```json\n{}\n```"]
PATTERNS = [
    r"^\d+$",
    r"o$",
    r"^b",
    r"\w\s\w",
    r"^.{6}$",
    r"[^]",
    r"(?<n>o).*\k<n>",
    r"\bS\b",
    r"a{,2}",
    r"[\d-z]",
    r"\A",
]
SCHEMA = {"type": "object", "required": ["a"], "properties": {"a": {"type": "number"}}}
OBJECT = {"color": "yellow", "category": "billing", "sentiment": "negative", "urgency": "3"}
OBJECT |= {"suggested_actions": [{"action": "refund"}]}
VALUES = {
    **dict.fromkeys(("contains", "icontains"), ("oslo", "Oslo", "ås", 42, "{{word}}", "{{ word | upper }}", "a.b")),
    **{f"{i}contains-{n}": (["o", "S"], [4, 2], 'o, "x, y"') for i in ("", "i") for n in ("all", "any")},
    "equals": ("Oslo", "oslo", 42, "no", {"a": 1}, "{{word}}"),
    "starts-with": ("It", "o", "{"),
    "regex": PATTERNS,
    "is-json": (None, SCHEMA),
    "contains-json": (None, SCHEMA),
    "levenshtein": ("Oslo", "ÅS ٣ 😀😀😀😀"),
    "word-count": (1, {"min": 2}, {"min": 1, "max": 2}),
    "finish-reason": ("stop", "length"),
}
SCRIPTS = {
    "javascript": (
        "output.length / 10",
        "output.includes(context.vars.word)",
        "const n = output.split(';').length; n == 1",
        "JSON.parse(output).a === 1",
        "({pass: output.length > 3, score: 0.4, reason: 'length'})",
        "({pass: true})",
        "if (output > 'a') {\n  return true;\n}\nreturn 0;",
    )
}
PYTHON = {"python": ("len(output) / 10", "json.loads(output)['a'] == 1", "{'pass': True, 'score': 0.4, 'reason': ''}")}


def made_up(tests: int, values: dict) -> dict:
    """Return a configuration of random assertions, about replies that the server repeats."""
    draw = random.Random(tests)

    def assertion(depth: int = 0) -> dict:
        kind = draw.choice([*values, *["assert-set"] * 2 * (not depth)])
        made = {"type": draw.choice(["", "not-"]) + kind, "value": draw.choice(values.get(kind, [None]))}
        if kind == "assert-set":
            made = {"type": kind, "assert": [assertion(1) for _ in range(draw.randint(1, 3))]}
        made |= {"weight": draw.choice([None, None, 0, 0.1, 2]), "threshold": draw.choice([None, None, 0.5, 1])}
        return {key: value for key, value in made.items() if value is not None}

    def test(number: int) -> dict:
        variables = {"number": number, "reply": draw.choice(TEXTS), "word": draw.choice(["Oslo", "so", "42"])}
        threshold = draw.choice([{}, {}, {"threshold": draw.choice([0, 0.3, 0.5, 1])}])
        return {"vars": variables, "assert": [assertion() for _ in range(draw.randint(1, 2))]} | threshold

    prompts = ["Case {{number}}. Repeat: <{{reply}}>"]
    return {"prompts": prompts, "providers": ["openai:chat:scripted"], "tests": [*map(test, range(tests))]}


class Server(BaseHTTPRequestHandler):
    """Answers as OpenAI and Ollama do. A reply depends only on the request, and on the configuration's own words."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    words: ClassVar[list[str]] = []
    asked: ClassVar[set[str]] = set()

    def do_GET(self) -> None:
        self.send({}, 404)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "messages" not in request:
            return self.send({}, 404)
        message = {"role": "assistant"} | self.answer(request)
        if self.path == "/api/chat":
            return self.send({"message": message, "done": True, "done_reason": "stop"})
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        usage = {"usage": {"prompt_tokens": len(str(request["messages"])) // 4, "completion_tokens": 1}}
        if request.get("stream"):
            return self.send(
                f"data: {json.dumps({'choices': [choice | {'delta': message}]} | usage)}\n\ndata: [DONE]\n\n"
            )
        return self.send({"choices": [choice | {"message": message}]} | usage)

    def answer(self, request: dict) -> dict:
        text = str(request["messages"][-1]["content"])
        if request["model"] == "judge":
            graded = re.search(r"(?s)(?:<Output>|=== Reply \w+ ===)(.*?)(?:</Output>|=== End)", text)
            is_good = bool(graded and zlib.crc32(re.sub(r"\W", "", graded[1]).encode()) % 3)
            verdict = {"grade": "good" if is_good else "bad"} if "===" in text else {"pass": is_good, "score": +is_good}
            return {"content": json.dumps({"reason": "scripted"} | verdict)}
        asked = json.dumps(
            [request.get(key) for key in ("model", "messages", "tools", "response_format")], sort_keys=True
        )
        self.asked.add(asked)
        draw = random.Random(asked)
        if repeated := re.search(r"(?s)Repeat: <(.*)>", text):
            return {"content": repeated[1]}
        if tools := request.get("tools"):
            function = {"name": tools[0]["function"]["name"], "arguments": json.dumps({"location": "Boston, MA"})}
            return {"content": None, "tool_calls": [{"index": 0, "id": "1", "type": "function", "function": function}]}
        if "JSON" in text or "response_format" in request:
            return {"content": json.dumps(OBJECT | {"countries": self.words, "n": draw.random()})}
        return {"content": draw.choice([text, f"{' '.join(self.words)} {draw.random()}"])}

    def send(self, body: object, status: int = 200) -> None:
        data = (body if isinstance(body, str) else json.dumps(body) + "\n").encode()
        kind = "text/event-stream" if isinstance(body, str) else "application/json"
        self.wfile.write(
            f"HTTP/1.1 {status} -\r\nContent-Type: {kind}\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data
        )

    def log_message(self, *arguments: object) -> None:
        pass


def command_for(program: str, origin: str, home: Path) -> list[str]:
    """Return the command that runs promptfoo with nothing of the user's but PATH."""
    off = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
    variables = environment(origin) | {
        **{f"PROMPTFOO_DISABLE_{name}": "1" for name in off},
        **{name: origin for proxy in ("http_proxy", "https_proxy") for name in (proxy, proxy.upper())},
        **dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1"),
        "HOME": str(home),
        "PROMPTFOO_FAILED_TEST_EXIT_CODE": "0",
        "PROMPTFOO_PYTHON": sys.executable,
        "PATH": os.environ["PATH"],
    }
    options = ["--no-cache", "--no-table", "--no-progress-bar", "--no-share"]
    return ["env", "-i", *map("=".join, variables.items()), str(Path(program).absolute()), "eval", *options]


def environment(origin: str) -> dict[str, str]:
    return {"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": f"{origin}/v1", "OLLAMA_BASE_URL": origin}


def compare(promptfoo: list[str], folder: Path, url: str) -> Counter:
    """Run both on the configuration in `folder`, and count the tests by how they came out."""
    path, store = folder / NAME, folder / "store"
    task, text = (
        tryouts.Catalog().load(path),
        "".join(p.read_text() for p in folder.iterdir() if p.suffix in (".yaml", ".csv")),
    )
    Server.words = sorted(
        {*re.findall(r"""(?:value|contains): *['"]?([\w ]+)""", text), *re.findall(r"'([A-Z]\w+)'", text)}
    )
    # Providers that would be asked elsewhere are replaced in both.
    ids = [provider.id for provider in Configuration(path)._providers]
    is_own = all(re.match("openai:|ollama:", name) for name in ids) and not re.search("apiBaseUrl|apiHost", text)
    Server.asked = ours_asked = set()
    result = tryouts.run([] if is_own else f"{url}#scripted", path, store=store, judge=f"{url}#judge")
    Server.asked = theirs_asked = set()
    replaced = [] if is_own else ["-r", "openai:chat:scripted"]
    subprocess.run(
        [*promptfoo, "--grader", "openai:chat:judge", "-o", "out.json", *replaced],
        cwd=folder,
        stdout=subprocess.DEVNULL,
    )
    ours = {(row.candidate, row.case): row for row in tryouts.rows(store)}
    columns = [*dict.fromkeys(summary.candidate for summary in result.summaries)]
    counts = Counter({"other requests": sum("Say hello." not in asked for asked in ours_asked - theirs_asked)})
    for theirs in json.loads((folder / "out.json").read_text())["results"]["results"]:
        row = ours[columns[theirs["promptIdx"]], task.cases[theirs["testIdx"]].id]
        if row.status == "skipped" or not theirs["testCase"].get("assert"):
            counts["skipped" if row.status == "skipped" else "assert nothing"] += 1
        elif row.score == theirs["success"]:
            counts["both pass" if row.score else "both fail"] += 1
        else:
            counts["DIFFER"] += 1
            print(f"  {row.reply!r} under {row.expected}: {row.score} ({row.reason}), but {theirs.get('error')}"[:400])
    return +counts


def agree(promptfoo: list[str], scratch: Path, url: str, examples: str | None = None) -> None:
    if not examples:
        write(scratch / "made-up", made_up(1000, VALUES | SCRIPTS))
        write(scratch / "made-up-python", made_up(20, PYTHON))
    for path in Path(examples).glob(f"*/{NAME}") if examples else ():
        shutil.copytree(path.parent, scratch / path.parent.name)
    for path in sorted(scratch.glob(f"*/{NAME}")):
        try:
            print(f"{path.parent.name}: {dict(compare(promptfoo, path.parent, url))}", flush=True)
        except (tryouts.TryoutsError, FileNotFoundError) as error:
            print(f"{path.parent.name} does not run: {error}", flush=True)


def time(promptfoo: list[str], scratch: Path, url: str, rounds: str = "3") -> None:
    """Each stores its results, and has four requests in flight."""
    for title, values in (("text", VALUES), ("text and JavaScript", VALUES | SCRIPTS)):
        write(scratch, made_up(1000, values))
        ours = [*TRYOUTS, "run", "--tasks", NAME, "--concurrency", 4, "--store"]
        timings = {
            "tryouts": lambda: measure([*ours, tempfile.mkdtemp(dir=scratch)], scratch),  # noqa: B023
            "promptfoo": lambda: measure(promptfoo, scratch),
        }
        costs = in_turns(timings, int(rounds))
        print(f"1,000 tests of {title}: {costs['tryouts'].wall_s / costs['promptfoo'].wall_s:.2f} of its time")
        print("\n".join(f"  {name}: {cost}" for name, cost in costs.items()), flush=True)


def write(folder: Path, config: dict) -> None:
    import yaml

    folder.mkdir(exist_ok=True)
    (folder / NAME).write_text(yaml.safe_dump(json.loads(json.dumps(config)), allow_unicode=True), encoding="utf-8")


if __name__ == "__main__":
    program, mode, *rest = sys.argv[1:]
    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server, tempfile.TemporaryDirectory() as temporary:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address, own_home = f"http://127.0.0.1:{server.server_port}", Path(temporary, "home")
        own_home.mkdir()
        os.environ.update(environment(address), TRYOUTS_ALLOW="scripts", OPENAI_API_HOST="", OPENAI_API_BASE_URL="")
        command = command_for(program, address, own_home)
        {"agree": agree, "time": time}[mode](command, Path(temporary), f"{address}/v1", *rest)
