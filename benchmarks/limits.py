"""What input past each stated limit costs to refuse, with 4 GB of address space and a minute for each command."""

import gzip
import json
import re
import resource
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from harness import TRYOUTS, reference_server
from PIL import Image

MEMORY_BYTES, SECONDS = 4 << 30, 60
TURN = {"role": "user", "content": "Hello"}
ENTRY = json.dumps({"messages": [TURN, {"role": "assistant", "content": "Hi"}]}).encode() + b"\n"
NESTED = "[" * 100_000 + "]" * 100_000
TEMPLATES = {
    "A template that never ends": "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
    "A template of 10 GB": "{{ prompt * 10**9 }}",
    "A template with a huge number": "{{ 9 ** (9 ** 9) }}",
}


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))


def write_log(path: Path, block: bytes, count: int) -> Path:
    with gzip.open(path, "wb") as file:
        file.writelines([ENTRY * 30, *[block] * count])
    return path


def write_table(path: Path, images: str) -> Path:
    path.write_text(f"prompt,expected,image\nWhat is this?,1,{images}\n")
    return path


def hostile_files(work: Path) -> Iterator[tuple[str, list[object]]]:
    """Yield what is wrong with each, and its arguments for `tasks show`."""
    yield "A log that unpacks to 1 GB", [write_log(work / "bomb.jsonl.gz", ENTRY * 10_000, 1_000)]
    yield "A log of empty lines", [write_log(work / "empty.jsonl.gz", b"\n" * (1 << 20), 100)]
    yield "A log with a line of 600 MB", [write_log(work / "line.jsonl.gz", b"a" * (1 << 20), 600)]
    Image.new("1", (30_000, 30_000)).save(work / "huge.png")
    Image.new("1", (1, 1)).save(work / "dot.png")
    yield "An image of 900 million pixels", [write_table(work / "huge.csv", "huge.png")]
    yield "A row of 1,000 images", [write_table(work / "many.csv", "|".join(["dot.png"] * 1_000))]
    for what, template in TEMPLATES.items():
        yield what, [write_table(work / "plain.csv", ""), "--prompt", template]


def hostile_requests() -> Iterator[tuple[str, bytes, dict[str, str]]]:
    """Yield what is wrong with each, its body and its headers. Each API finds its own fields in the body."""
    yield "40 MB", json.dumps({"input": "a" * (40 << 20)}).encode(), {}
    yield "100,000 levels", f'{{"messages": {NESTED}}}'.encode(), {}
    yield "100,000 messages", json.dumps({"messages": [TURN] * 100_000, "input": [TURN] * 100_000}).encode(), {}
    yield "1 GB when unpacked", gzip.compress(b" " * (1 << 30)), {"Content-Encoding": "gzip"}


def report(what: str, began: float, outcome: object, message: str) -> None:
    print(f"{what}: {outcome} in {time.monotonic() - began:.2f} s. {message.strip()[-160:]}", flush=True)


def try_files(work: Path) -> None:
    for what, arguments in hostile_files(work):
        command, began = [*TRYOUTS, "tasks", "show", *arguments], time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS, preexec_fn=cap_memory)
        report(what, began, f"exit {done.returncode}", done.stderr)


def try_requests(url: str, work: Path) -> None:
    command = [*TRYOUTS, "serve", url, "--port", "0"]
    with subprocess.Popen(command, cwd=work, stdout=subprocess.PIPE, text=True, preexec_fn=cap_memory) as server:
        try:
            base = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+/v1", line)))
            for what, body, headers in hostile_requests():
                for route in ("chat/completions", "responses", "messages"):
                    request = urllib.request.Request(
                        f"{base}/{route}", body, {"Content-Type": "application/json"} | headers
                    )
                    began = time.monotonic()
                    try:
                        report(f"/{route}, {what}", began, urllib.request.urlopen(request, timeout=SECONDS).status, "")
                    except urllib.error.HTTPError as error:
                        report(f"/{route}, {what}", began, error.code, error.read().decode())
        finally:
            server.terminate()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, reference_server() as url:
        try_files(Path(folder))
        try_requests(url, Path(folder))


if __name__ == "__main__":
    main()
