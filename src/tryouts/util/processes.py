"""Stop a process together with everything that it started.

Run as a script, this is the guard: it runs the command in its arguments, and stops all of that command's processes when
its standard input closes, which happens even if tryouts is killed by `kill -9`. So it imports nothing from tryouts.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil

_GUARD_GRACE_S = 3
_KILL_TIMEOUT_S = 30  # a process that is stuck in a driver outlives SIGKILL
_POLL_S = 0.01
_PR_SET_CHILD_SUBREAPER = 36


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        # Linux calls a process a zombie once its first thread has ended, while the others still hold its memory.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    return False


def living_tree(roots: Iterable[psutil.Process]) -> set[psutil.Process]:
    """Return those of `roots` and their descendants that are alive."""
    tree: set[psutil.Process] = set()
    for root in roots:
        with suppress(psutil.Error):
            if root not in tree and is_alive(root):
                tree |= {root, *filter(is_alive, root.children(recursive=True))}
    return tree


def stop_processes(find: Callable[[], Iterable[psutil.Process]], grace_s: float = 0) -> None:
    """Terminate the processes that `find` returns, kill them after `grace_s`, and wait until none is alive.

    `find` is called repeatedly, since a process may fork while it is being stopped.
    """
    seen: set[psutil.Process] = set()
    kill_at = time.monotonic() + grace_s
    while (living := set(filter(is_alive, {*seen, *find()}))) and time.monotonic() < kill_at + _KILL_TIMEOUT_S:
        for process in living:
            with suppress(psutil.Error):
                if time.monotonic() >= kill_at:
                    process.kill()
                elif process not in seen:
                    process.terminate()
        seen |= living
        time.sleep(_POLL_S)


def stop_descendants() -> None:
    stop_processes(lambda: psutil.Process().children(recursive=True))


def kill_process_tree(pid: int, grace_s: float) -> None:
    """Terminate a process, give it `grace_s` to stop its descendants, then kill whatever is left of the tree."""
    with suppress(psutil.NoSuchProcess):
        tree, kill_at = living_tree([root := psutil.Process(pid)]), time.monotonic() + grace_s
        with suppress(psutil.NoSuchProcess):
            root.terminate()
            while any(map(is_alive, tree)) and time.monotonic() < kill_at:
                time.sleep(_POLL_S)
            root.kill()  # first, since the root may be this process: its guards must survive to stop their servers
        stop_processes(lambda: living_tree(tree))


def shell_exit_code(returncode: int | None) -> int | None:
    """Convert Python's -N, for a process that signal N ended, to the shell's 128 + N."""
    return 128 - returncode if returncode and returncode < 0 else returncode


def run_guard(command: list[str]) -> int:
    """Run `command` until it ends or standard input closes. Stop all that it started, and return its exit code."""
    if sys.platform == "linux":  # a daemon that leaves its parent becomes our child instead of init's
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    stop, guard = threading.Event(), psutil.Process()

    def stop_at_end_of_input() -> None:
        os.read(0, 1)
        stop.set()

    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    threading.Thread(target=stop_at_end_of_input, daemon=True).start()
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    started: set[psutil.Process] = set()
    while not stop.wait(0.25):
        if sys.platform == "linux":
            if child.poll() is not None and (child.returncode or living_tree([guard]) == {guard}):
                break
        elif child.poll() is None:  # other systems give an orphan to init, so it must be remembered beforehand
            started = living_tree([guard, *started]) - {guard}
        else:
            break
    code = shell_exit_code(child.poll())
    stop_processes(lambda: {*started, *guard.children(recursive=True)}, _GUARD_GRACE_S)
    psutil.wait_procs(guard.children(), timeout=0)
    if sys.platform == "darwin":
        with suppress(OSError):  # an orphan that was never seen is still in its script's process group
            os.killpg(child.pid, signal.SIGKILL)
    return code or 0


if __name__ == "__main__":
    sys.exit(run_guard(sys.argv[1:]))
