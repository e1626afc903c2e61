import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import tryouts
from tryouts.sandbox.base import Sandbox
from tryouts.sandbox.files import list_regular_files, read_regular_file
from tryouts.sandbox.run import SandboxLimits, run_sandboxed, sandboxed
from tryouts.sandbox.seatbelt import self_test
from tryouts.sandbox.toolchains import Toolchain, node, python

linux = pytest.mark.skipif(sys.platform != "linux", reason="what only Linux's sandbox promises")


def run_python(code, *arguments, **options):
    return run_sandboxed(["python", "-c", code, *map(str, arguments)], toolchains=[python()], **options)


def running(mark):
    found = psutil.process_iter(["cmdline"])
    return [each for each in found if any(mark in word for word in each.info["cmdline"] or ())]


def test_a_command_gets_its_files_and_input_and_gives_its_output():
    result = run_sandboxed(
        ["sh", "-c", 'cat a/b.txt - && echo "$1" >&2 && echo more >> a/b.txt && exit 3', "sh", "it's $HOME"],
        files={"a/b.txt": "é\r\n"},
        stdin=b"in",
    )

    assert (result.exit_code, result.stdout, result.stderr, result.timed_out) == (3, "é\r\nin", "it's $HOME\n", False)


def test_the_home_folder_the_graders_and_the_store_cannot_be_read(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SOME_API_KEY", "secret")
    (tmp_path / ".tryouts").mkdir()
    private = [tmp_path / "diary", tmp_path / ".tryouts/results"]
    for path in private:
        path.write_text("secret")
    private += [Path(tryouts.__file__).parent / "checks/grading.py", Path(pytest.__file__)]

    result = run_sandboxed(["sh", "-c", 'env; cat "$@"', "sh", *map(str, private)], toolchains=[python(), node()])

    assert "secret" not in result.stdout
    assert len(result.stderr.splitlines()) == len(private)


def test_tryouts_stays_hidden_inside_a_folder_that_is_shown():
    package = Path(tryouts.__file__).resolve().parent

    result = run_sandboxed(["cat", str(package / "errors.py")], toolchains=[Toolchain(folders=(package.parent,))])

    assert result.exit_code == 1 and not result.stdout


def test_a_listener_outside_cannot_be_reached():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = run_python(f"import socket; socket.create_connection({listener.getsockname()}, 2)")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()

    assert "Error" in result.stderr


def test_nothing_outside_the_workspace_can_be_written(tmp_path):
    shown = tmp_path / "shown"
    shown.mkdir()
    shown.chmod(0o777)
    script = 'for f in "$@" mine "$TMPDIR/mine"; do (echo x > "$f") 2>/dev/null && basename "$f"; done'

    result = run_sandboxed(["sh", "-c", script, "sh", f"{shown}/new", "/new"], toolchains=[Toolchain(folders=(shown,))])
    run_sandboxed(["sh", "-c", f"mkdir -p {tmp_path}; echo x > {tmp_path}/new"])

    assert result.stdout.split() == ["mine", "mine"]
    assert list(tmp_path.rglob("*")) == [shown]


def test_each_sandbox_has_a_tmp_of_its_own():
    run_sandboxed(["sh", "-c", 'echo x > "$TMPDIR/left"'])

    assert run_sandboxed(["sh", "-c", 'ls -A "$TMPDIR"']).stdout == ""


@linux
def test_a_command_starts_only_once_its_launch_script_is_gone(monkeypatch):
    unlink = Path.unlink
    monkeypatch.setattr(Path, "unlink", lambda *given, **options: time.sleep(0.2) or unlink(*given, **options))

    assert run_sandboxed(["ls", "-A", "/tmp"]).stdout == ""


@linux
def test_its_user_has_a_name_and_localhost_an_address():
    result = run_python("import getpass, socket; print(getpass.getuser(), socket.gethostbyname('localhost'))")

    assert result.stdout == "user 127.0.0.1\n"


@pytest.mark.parametrize("no_sandbox", ["", "1"])
def test_a_daemon_that_holds_the_pipes_does_not_outlive_the_command(no_sandbox, monkeypatch):
    monkeypatch.setenv("TRYOUTS_NO_SANDBOX", no_sandbox)
    mark = uuid.uuid4().hex

    result = run_python("import os, time\nif not os.fork(): os.setsid(); time.sleep(600)\nprint('done')", mark)

    assert (result.stdout, result.timed_out) == ("done\n", False)
    assert not running(mark)


@pytest.mark.parametrize("no_sandbox", ["", "1"])
def test_nothing_outlives_a_kill_of_tryouts(no_sandbox, tmp_path):
    mark = uuid.uuid4().hex
    script = tmp_path / "owner.py"
    script.write_text(f"""
from tryouts.sandbox.run import sandboxed
from tryouts.sandbox.toolchains import python
own_group = "import os, time; os.fork() or os.setsid(); time.sleep(0.5); print('up', flush=True); time.sleep(60)"
with sandboxed(["python", "-c", own_group, "{mark}"], toolchains=[python()]) as sandbox:
    print(sandbox.stdout.readline(), flush=True)
    sandbox.wait()""")
    environment = os.environ | {"TRYOUTS_NO_SANDBOX": no_sandbox, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, env=environment) as owner:
        owner.stdout.readline()
        assert running(mark)
        owner.kill()

    due = time.monotonic() + 10
    while running(mark) and time.monotonic() < due:
        time.sleep(0.05)
    assert not running(mark)


@pytest.mark.parametrize(
    ("command", "limits", "exceeded"),
    [
        (["python", "-c", "while True: pass"], SandboxLimits(seconds=0.3), "time"),
        (["python", "-c", "while True: print('x' * 999)"], SandboxLimits(output_bytes=5000), "output"),
        (
            ["python", "-c", "import time; x = b'x' * (200 << 20); time.sleep(60)"],
            SandboxLimits(memory_mb=64),
            "memory",
        ),
        (
            ["node", "-e", "x = Buffer.alloc(200 << 20, 1); setTimeout(() => x, 6e4)"],
            SandboxLimits(memory_mb=128),
            "memory",
        ),
        (["sh", "-c", "for n in `seq 14`; do sleep 60 & done; wait"], SandboxLimits(processes=10), "processes"),
    ],
)
def test_a_command_that_passes_a_limit_is_killed(command, limits, exceeded):
    result = run_sandboxed(command, toolchains=[python(), node()], limits=limits)

    assert (result.exceeded, result.timed_out, result.exit_code) == (exceeded, exceeded == "time", 137)
    assert len(result.stdout) <= limits.output_bytes


def test_node_runs_within_a_small_memory_limit():
    assert (
        run_sandboxed(["node", "-p", "6 * 7"], toolchains=[node()], limits=SandboxLimits(memory_mb=128)).stdout
        == "42\n"
    )


@linux
def test_the_disk_fills_at_its_limit():
    script = "for n in 1 2 3 4 5 6; do head -c 1000000 /dev/zero > $n || break; done; cat * | wc -c"

    result = run_sandboxed(["sh", "-c", script], limits=SandboxLimits(disk_mb=2))

    assert "No space" in result.stderr and int(result.stdout) <= 2 << 20


def test_a_warm_process_outlives_the_thread_that_started_it():
    block = sandboxed(["cat"])
    with ThreadPoolExecutor(1) as thread:
        sandbox = thread.submit(block.__enter__).result()
    try:
        assert sandbox.wait(0.1) is None
        assert sandbox.finish(b"still here").stdout == "still here"
    finally:
        block.__exit__(None, None, None)


def test_links_and_pipes_left_in_the_workspace_lead_nowhere(tmp_path):
    (tmp_path / "key.js").write_text("secret")
    script = f"ln -s {tmp_path}/key.js a.js; ln -s {tmp_path} lib; mkfifo b.js; echo ok > c.js"

    with sandboxed(["sh", "-c", script]) as sandbox:
        sandbox.finish()
        assert list(list_regular_files(sandbox.workspace)) == ["c.js"]
        saved = [read_regular_file(sandbox.workspace, name, 100) for name in ("a.js", "lib/key.js", "b.js", "c.js")]

    assert saved == [None, None, None, "ok\n"]


def test_files_are_never_written_through_a_link_or_outside(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/lib").symlink_to(tmp_path)

    assert run_sandboxed(["cat", "lib/new"], base=tmp_path / "base", files={"lib/new": "x"}).stdout == "x"
    assert not (tmp_path / "new").exists()
    with pytest.raises(tryouts.UsageError, match="outside the workspace"):
        run_sandboxed(["true"], files={str(tmp_path / "new"): "x"})


def test_a_missing_program_is_our_trouble_and_not_an_exit_code():
    with pytest.raises(tryouts.Unavailable, match="no program named 'no-such-runner'"):
        run_sandboxed(["no-such-runner"])


@linux
def test_where_no_sandbox_works_only_no_sandbox_goes_on(cli, tmp_path):
    (tmp_path / "bwrap").write_text('#!/bin/sh\necho --disable-userns; echo "bwrap: not permitted" >&2; exit 1')
    (tmp_path / "bwrap").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    (tmp_path / "replies.jsonl").write_text(
        f'{{"case": "{tryouts.Catalog().load("bugfix-history", 0).cases[0].id}", "reply": ""}}'
    )

    refused = cli("score", "bugfix-history", "replies.jsonl", env=environment).stdout
    allowed = cli("score", "bugfix-history", "replies.jsonl", "--no-sandbox", env=environment).stdout

    assert '"skipped"' in refused and "not permitted" in refused and "--no-sandbox" in refused
    assert '"completed"' in allowed


def test_the_self_test_rejects_a_sandbox_without_walls():
    with pytest.raises(
        tryouts.Unavailable, match="read outside, write outside, reach another port, read another process"
    ):
        self_test(Sandbox)


@linux
@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="the other tests already run as an ordinary user")
def test_an_ordinary_user_gets_the_same_walls_and_limits():
    """The process loads what it needs and then gives up root, since root's Python may be closed to others."""
    script = """
import os, sys
from tryouts.sandbox import bubblewrap
from tryouts.sandbox.run import SandboxLimits, run_sandboxed, sandboxed
os.setgroups([]); os.setgid(65534); os.setuid(65534)
import ctypes; ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)  # dumpable, as a process that began as this user is
command = ["sh", "-c", f"id -u; cat given {os.getcwd()}/diary; echo saved > new"]
with sandboxed(command, files={"given": "x "}) as sandbox:
    print(sandbox.finish().stdout, (sandbox.workspace / "new").read_text())
forks = ["sh", "-c", "for n in `seq 14`; do sleep 60 & done; wait"]
print(run_sandboxed(forks, limits=SandboxLimits(processes=10)).exceeded)
"""
    from tryouts.util.install import conda_prefix

    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(conda_prefix("bubblewrap"), f"{home}/bubblewrap", symlinks=True)
        Path(home, "diary").write_text("secret")
        os.chown(home, 65534, 65534)
        environment = {"HOME": home, "PATH": f"{home}/bubblewrap/bin:/usr/bin:/bin"}
        command = [sys.executable, "-c", f"import ctypes, concurrent.futures.thread\n{script}"]
        result = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)

    assert result.stdout.split() == ["65534", "x", "saved", "processes"], result.stderr
