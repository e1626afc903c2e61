"""Run a command, and end all that it started when our standard input closes, as it does however tryouts ends.

Run as a script, in a session of its own, so that it outlives a `kill -9` of tryouts and of its process group.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

_GRACE_S = 3
_PR_SET_CHILD_SUBREAPER = 36


def main(command: list[str]) -> int:
    if sys.platform == "linux":  # a daemon that leaves its parent becomes our child instead of init's
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    threading.Thread(target=_wait_for_end_of_input, args=(stop,), daemon=True).start()
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    started: set[psutil.Process] = set()
    while not stop.wait(0.25):
        if sys.platform == "linux":
            if child.poll() is not None and (child.returncode or not _living(started)):
                break
        elif child.poll() is None:  # elsewhere an orphan can only be remembered, and tryouts cannot follow one
            started = set(_living(started))
        else:
            break
    code = child.poll()
    _end(started)
    if sys.platform == "darwin":
        with suppress(OSError):  # an orphan that was never seen is still in its script's group
            os.killpg(child.pid, signal.SIGKILL)
    return 128 - code if code and code < 0 else code or 0


def _wait_for_end_of_input(stop: threading.Event) -> None:
    os.read(0, 1)
    stop.set()


def _living(remembered: set[psutil.Process]) -> list[psutil.Process]:
    living = []
    for process in remembered | set(psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            # Linux calls it a zombie once its first thread has ended, while the others still hold its memory.
            if process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1):
                living.append(process)
    return living


def _end(remembered: set[psutil.Process]) -> None:
    asked: set[psutil.Process] = set()
    began = time.monotonic()
    while (living := _living(remembered | asked)) and (waited_s := time.monotonic() - began) < 10 * _GRACE_S:
        for process in living:
            with suppress(psutil.Error):
                if waited_s > _GRACE_S:
                    process.kill()
                elif process not in asked:
                    process.terminate()
        asked.update(living)
        time.sleep(0.02)
    psutil.wait_procs(list(asked), timeout=0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
