"""Follow each page of the manual as a reader would: its `sh` and `python` blocks run in order, in one fresh folder.

The reader has `model.gguf`, `q8.gguf`, `q4.gguf` and `q2.gguf`, served by `stand_in.py`; running servers on ports 8080
and 8081; `questions.csv`; `notes.txt`; and a Git repository `my-project`. Other ports of 127.0.0.1 from 8000 to 8999
become free ones. Words after a block's language, which a rendered page hides, say more:

    ```toml file=tryouts.toml    the reader saves this file
    ```sh needs=Docker           not run, since the tests lack that; test_docs.py still checks its options
    ```sh data=public            reads public data sets; not run without them
    ```sh exit=0,1               the exit statuses that are right

A command whose comment says "until Ctrl-C" stays running, from its first output to the end of the page.
The `python` blocks of the page about notebooks are the cells of one, which a real kernel runs.
"""

import os
import re
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import nbformat
import pytest
from homes import home, pi_command  # noqa: F401
from nbclient import NotebookClient
from scripted import llama_props
from stand_in import responder

import tryouts
from tryouts.models.launch import free_port

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```(\w*)([^\n]*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
    if re.search(r"(?m)^```(sh|python)", page.read_text(encoding="utf-8"))
]


def make_project(folder):
    """Make a repository whose second commit repairs a function and adds its test."""
    folder.mkdir()
    test = "from shop import total\n\n\ndef test_one():\n    assert total([2]) == 2\n"
    code = 'def total(prices):\n    """Add up the prices."""\n    return {}\n'
    commits = {
        "Start the shop": (code.format("prices[0]"), test),
        "Fix total, which counted only the first price": (
            code.format("sum(prices)"),
            test + "\n\ndef test_two():\n    assert total([2, 3]) == 5\n",
        ),
    }
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    for message, (source, tests) in commits.items():
        (folder / "shop.py").write_text(source)
        (folder / "test_shop.py").write_text(tests)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", message], check=True)


@pytest.fixture(scope="session")
def models(llama_cpp):
    quants = {"model": "Q4_K_M", "q8": "Q8_0", "q4": "Q4_0", "q2": "Q2_K"}
    return dict(zip(quants, tryouts.demo_models(quants=list(quants.values())), strict=True))


@pytest.fixture
def public_data(request):
    """The folder of public data sets, or None where tests that need it are skipped."""
    with suppress(pytest.skip.Exception):
        return request.getfixturevalue("shared") / "datasets"


@pytest.fixture
def ports(models, home, scripted, table, monkeypatch):  # noqa: F811
    """Set up the reader's machine, and return the real port for each one that a page names."""
    for name, path in models.items():
        Path(f"{name}.gguf").symlink_to(path)
    table([(f"What is {n} plus {n * 7}?", n * 8) for n in range(100)])
    Path("notes.txt").write_text((ROOT / "LICENSE").read_text())
    make_project(Path("my-project"))
    server = home / "bin/llama-server"
    server.parent.mkdir()
    server.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{ROOT}/tests/support/stand_in.py" "$@"\n')
    server.chmod(0o755)
    monkeypatch.setenv(
        "PATH", os.pathsep.join(map(str, [server.parent, Path(sys.executable).parent, *os.get_exec_path()]))
    )
    monkeypatch.setenv("BROWSER", "true")
    running = {"8080": "large", "8081": "small"}
    urls = {port: scripted(responder(name), models=[name], routes=llama_props()).url for port, name in running.items()}
    return defaultdict(free_port, {port: re.search(r":(\d+)", url)[1] for port, url in urls.items()})


@contextmanager
def run_in_background(line, log):
    """Keep a command running from its first output until the block ends, then stop it with Ctrl-C."""
    with log.open("w") as output:
        process = subprocess.Popen(
            ["bash", "-c", f"exec {line}"], stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        while process.poll() is None and not log.read_text():
            time.sleep(0.05)
        yield
        assert process.poll() is None, f"{line}\n{log.read_text()}"
    finally:
        process.send_signal(signal.SIGINT)
        process.wait(30)


def run(command, statuses):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", timeout=300)
    transcript = f"$ {command[-1]}\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    print(transcript)
    assert str(done.returncode) in statuses.split(",") and "Traceback" not in done.stderr, transcript


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_page_works_as_written(page, ports, tmp_path_factory, monkeypatch, public_data):
    no_data = tmp_path_factory.mktemp("no-data")  # so that a block which lacks its mark fails
    text = re.sub(
        r"(127\.0\.0\.1:|--port )(8\d{3})\b", lambda m: f"{m[1]}{ports[m[2]]}", page.read_text(encoding="utf-8")
    )
    cells = []
    with ExitStack() as running:
        if "serve --detach" in text:
            running.callback(run, ["bash", "-c", "tryouts serve --stop"], "0")
        for language, words, block in BLOCK.findall(text):
            marks = dict(word.split("=") for word in words.split())
            monkeypatch.setenv("TRYOUTS_DATA", str(public_data if "data" in marks else no_data))
            if "file" in marks:
                Path(marks["file"]).parent.mkdir(parents=True, exist_ok=True)
                Path(marks["file"]).write_text(block, encoding="utf-8")
            elif "needs" in marks or ("data" in marks and public_data is None):
                continue
            elif language == "python" and page.name == "python.md":
                cells.append(nbformat.v4.new_code_cell(block))
            elif language == "python":
                run([sys.executable, "-c", block], "0")
            elif language == "sh":
                for line in filter(str.strip, block.replace("\\\n", "").splitlines()):
                    if "until Ctrl-C" in line:
                        running.enter_context(run_in_background(line, tmp_path_factory.mktemp("staying") / "log"))
                    else:
                        run(["bash", "-c", line], marks.get("exit", "0"))
    if cells:
        NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=300).execute()
        assert all("<table" in cell.outputs[-1].data["text/html"] for cell in cells[1:])


def test_the_demo_ends_with_a_verdict_and_commands_that_work(ports, cli):
    shown = cli("demo").stdout
    assert "Undecided between smollm2-135m-Q8_0 and smollm2-135m-Q2_K" in shown  # the stand-in knows no capitals
    suggested = re.findall(r"(?m)^  (tryouts .*)", shown)
    assert len(suggested) == 2
    for line in suggested:
        run(["bash", "-c", line], "0")
