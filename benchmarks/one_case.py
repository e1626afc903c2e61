"""Trace `tryouts run` on one case: the files in which a function runs, and the calls from `run` to the socket."""

import asyncio
import inspect
import os
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from harness import reference_server

import tryouts

ROOT = f"{Path(tryouts.__file__).parent}{os.sep}"
files, chain, creators = set(), [], {}


def our_calls(frame):
    """Return the names of our functions that led to a frame, following each asyncio task back to its creator."""
    names = []
    while frame and "asyncio" not in frame.f_code.co_filename:
        if frame.f_code.co_filename.startswith(ROOT):
            names.insert(0, frame.f_code.co_qualname)
        frame = frame.f_back
    return [*creators.get(asyncio.current_task(), ()), *names] if frame else names


def watch(frame, event, result):
    code = frame.f_code
    if event == "call" and code.co_filename.startswith(ROOT) and code.co_flags & inspect.CO_OPTIMIZED:
        files.add(code.co_filename.removeprefix(ROOT))
    elif event == "return" and code.co_qualname == "BaseEventLoop.create_task":
        while "asyncio" in frame.f_code.co_filename:
            frame = frame.f_back
        creators[result] = our_calls(frame)
    elif event == "call" and code.co_qualname == "ClientSession.post":
        chain[:] = our_calls(frame)


with reference_server() as url, tempfile.TemporaryDirectory() as folder:
    Path(folder, "one.csv").write_text("prompt,expected\nWhat is 2 + 2?,4\n")
    sys.argv = ["tryouts", "run", url, "--tasks", f"{folder}/one.csv", "--store", folder]
    threading.setprofile(watch)
    sys.setprofile(watch)
    from tryouts.cli import main

    with suppress(SystemExit):
        main()
    sys.setprofile(None)

calls = chain[chain.index("run") :]
print(f"{len(files)} files:", *sorted(files))
print(f"{len(calls) - 1} calls:", " → ".join(calls))
