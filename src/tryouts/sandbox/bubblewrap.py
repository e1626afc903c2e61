"""Linux: namespaces of its own, with the workspace in memory, where its size is bounded and nothing outlives us."""

import json
import os
import re
import secrets
import shlex
import shutil
import socket
import stat
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import ClassVar

import psutil

from ..errors import Unavailable
from ..util.install import conda_prefix
from .base import MB, SYSTEM_PATH, WAY_OUT, Sandbox, missing_program
from .toolchains import private_folders, python

assert sys.platform == "linux"  # type checks for other systems stop here

_USR = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include")  # not local or src: users' work is there
_SYSTEM = (
    *(f"/usr/{name}" for name in _USR),
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/nix/store"),
)
_MOST_FILES = 200_000  # an empty file takes no space, but it takes the kernel's memory
_PORT = 8080

# Says that the walls stand, then runs each script that we leave for it, until one replaces it with the command.
_LAUNCHER = "echo 1000 >/proc/self/oom_score_adj; echo; while read -r _; do . /tmp/.next; done"
# A socket belongs to the network in which it was made, so this one is made inside and handed out to us.
_LISTEN = f"""import socket
listener, ours = socket.create_server(("127.0.0.1", {_PORT})), socket.socket(socket.AF_UNIX)
ours.connect("/tmp/.handover")
socket.send_fds(ours, [b"."], [listener.fileno()])"""

# bwrap dies with the thread that started it, so it is started by one that lasts as long as we do.
_parent = ThreadPoolExecutor(1, "sandbox-parent")


class Bubblewrap(Sandbox):
    name: ClassVar[str] = "bubblewrap"
    watch_interval_s = 0.02

    def listen(self) -> socket.socket:
        with socket.socket(socket.AF_UNIX) as handover:
            handover.bind(str(self.tmp / ".handover"))
            handover.listen()
            made = self._ask(f"{shlex.join([str(python().program), '-I', '-S', '-c', _LISTEN])} && echo || exit")
            (self.tmp / ".handover").unlink()
            if not made:
                raise Unavailable(f"The sandbox could not open its loopback port: {self._complaint()}")
            with handover.accept()[0] as inside:
                return self._cleanup.enter_context(socket.socket(fileno=socket.recv_fds(inside, 1, 1)[1][0]))

    def _open(self) -> None:
        self.root, self._init = Path("/"), None
        visible = [folder for toolchain in self.toolchains for folder in toolchain.folders]
        # The kernel bounds no process count for root, so root's command runs as a user that nobody else is.
        self._user = 0x7000_0000 + secrets.randbits(24) if _can_leave_root() and all(map(_is_public, visible)) else None
        told, tell = os.pipe()
        pipe = subprocess.PIPE
        with os.fdopen(told, "rb") as info:
            with os.fdopen(tell, "wb"), ExitStack() as opened:
                given = {path: _piped(opened, text) for path, text in _etc(self._user).items()}
                command = [
                    *_isolation(self._user),
                    "--info-fd",
                    str(tell),
                    *_mounts(visible, self.limits.disk_mb, given),
                ]
                starting = _parent.submit(
                    subprocess.Popen,
                    [_bwrap(), *command, "/bin/sh", "-c", _LAUNCHER],
                    stdin=pipe,
                    stdout=pipe,
                    stderr=pipe,
                    env={},
                    pass_fds=[tell, *given.values()],
                    start_new_session=True,
                )
                self._adopt(starting.result())
            self._cleanup.callback(self.kill)
            if not self._answered():
                raise _refusal(self._complaint())
            self._init = psutil.Process(json.load(info)["child-pid"])
        self.workspace, self.tmp, self._proc = map(self._held, ("workspace", "tmp", "proc"))

    def _held(self, name: str) -> Path:
        assert self._init
        folder = os.open(f"/proc/{self._init.pid}/root/{name}", os.O_RDONLY | os.O_DIRECTORY)
        self._cleanup.callback(os.close, folder)
        return Path(f"/proc/{os.getpid()}/fd/{folder}")

    def _ask(self, script: str) -> bool:
        (self.tmp / ".next").write_bytes(os.fsencode(script))
        os.write(self.stdin.fileno(), b"\n")
        answered = self._answered()
        (self.tmp / ".next").unlink(missing_ok=True)
        return answered

    def _answered(self) -> bool:
        return os.read(self.stdout.fileno(), 1) == b"\n"

    def _complaint(self) -> str:
        self.wait(5)
        self.kill()
        return self.stderr.read().decode(errors="replace").strip()

    def _system_path(self) -> Sequence[str]:
        return SYSTEM_PATH

    def _run(self, command: Sequence[str], env: dict[str, str]) -> None:
        if self._user:
            for top in (self.workspace, self.tmp):
                _give(top, self._user)
        self._set_limits()
        exports = shlex.join(f"{name}={value}" for name, value in env.items())
        found = f"command -v -- {shlex.quote(command[0])} >/dev/null"
        program = shlex.join([*_as(self._user), *command])
        if not self._ask(f"export {exports}; {found} || exit; echo; read -r _; exec {program}"):
            raise missing_program(command[0])
        os.write(self.stdin.fileno(), b"\n")  # only now, or the command could find the script in its /tmp

    def _set_limits(self) -> None:
        """What the kernel can bound by itself, so that nothing runs far ahead between two looks."""
        assert self._init
        launcher = Path(f"/proc/{self._init.pid}/task/{self._init.pid}/children")
        limits = {
            psutil.RLIMIT_CORE: 0,
            psutil.RLIMIT_FSIZE: self.limits.disk_mb * MB,
            psutil.RLIMIT_DATA: (self.limits.memory_mb + 2048) * MB,  # Node reserves far more than it uses
        }
        # Before Linux 5.14 the count takes in the user's processes outside the sandbox too.
        if self._user or tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (5, 14):
            limits[psutil.RLIMIT_NPROC] = self.limits.processes + 8
        # The list of children is quick to read, but not every kernel keeps it.
        for process in [psutil.Process(int(launcher.read_text()))] if launcher.exists() else self._members():
            for kind, most in limits.items():
                if not 0 <= process.rlimit(kind)[1] < most:
                    process.rlimit(kind, (most, most))

    def _members(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return self._init.children(recursive=True) if self._init else []
        return []

    def _usage(self) -> tuple[int, int]:
        threads = memory_kb = 0
        for status in self._proc.glob("[0-9]*/status"):
            with suppress(OSError):
                for name, _, value in (line.partition(b":") for line in status.read_bytes().split(b"\n")):
                    if name == b"Threads":
                        threads += int(value)
                    elif name in (b"RssAnon", b"RssShmem", b"VmSwap"):
                        memory_kb += int(value.split()[0])
        return threads - 1, memory_kb << 10  # less bwrap's own init

    def _disk_is_overfull(self) -> bool:
        return any(disk.f_files - disk.f_ffree > _MOST_FILES for disk in map(os.statvfs, (self.workspace, self.tmp)))

    def _kill(self) -> None:
        if not self._init:
            return self._process.kill()
        with suppress(psutil.NoSuchProcess):
            self._init.kill()  # the kernel ends the rest of the namespace before it lets its init go
            while self._init.status() != psutil.STATUS_ZOMBIE and self._init.is_running():
                time.sleep(0.0005)
        return None


def _isolation(user: int | None) -> list[str]:
    spaces = ["--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try"]
    common = [*spaces, "--hostname", "sandbox", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    if user:
        return [*common, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_DAC_OVERRIDE"]
    return [*common, "--unshare-user", "--disable-userns"]


def _as(user: int | None) -> list[str]:
    if not user:
        return []
    return [str(_setpriv()), f"--reuid={user}", f"--regid={user}", "--clear-groups", "--inh-caps=-all", "--"]


def _etc(user: int | None) -> dict[str, str]:
    """Many programs fail if their user has no name, or `localhost` no address."""
    uid, gid = user or os.getuid(), user or os.getgid()
    return {
        "/etc/passwd": f"user:x:{uid}:{gid}:user:/tmp:/bin/sh\n",
        "/etc/group": f"user:x:{gid}:\n",
        "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        "/etc/nsswitch.conf": "hosts: files\n",
    }


def _piped(opened: ExitStack, text: str) -> int:
    reading, writing = os.pipe()
    opened.callback(os.close, reading)
    with os.fdopen(writing, "w") as pipe:
        pipe.write(text)
    return reading


def _mounts(visible: Sequence[Path], disk_mb: int, given: Mapping[str, int] = {}) -> Iterator[str]:
    """`given` holds the descriptors of files to copy in, by their paths inside."""
    yield from ("--proc", "/proc", "--dev", "/dev")
    for folder in ("/workspace", "/tmp", "/dev/shm"):
        mode = "1777" if folder == "/dev/shm" else "755"
        yield from ("--perms", mode, "--size", str(disk_mb * MB), "--tmpfs", folder)
    yield from ("--dir", "/etc")
    for name, descriptor in given.items():
        yield from ("--perms", "644", "--file", str(descriptor), name)
    system = [path for path in map(Path, _SYSTEM) if path.exists()]
    for link in filter(Path.is_symlink, system):
        yield from ("--symlink", str(link.readlink()), str(link))
    shown = {*visible, *(path for path in system if not path.is_symlink())}
    hidden = {folder for folder in private_folders() if shown & set(folder.parents)} - shown
    for path in sorted(shown | hidden):  # parents first, so that each is laid over what holds it
        for parent in reversed(path.parents[:-1]):
            if not shown & {parent, *parent.parents}:
                yield from ("--dir", str(parent))  # bwrap would make it private
        yield from ("--tmpfs", str(path)) if path in hidden else ("--ro-bind", str(path), str(path))
    for path in (*hidden, Path("/dev"), Path("/")):
        yield from ("--remount-ro", str(path))
    yield from ("--chdir", "/workspace")


def _give(top: Path, user: int) -> None:
    for folder, folders, names in os.walk(top):
        os.chown(folder, user, user)
        device = Path(folder).stat().st_dev  # what is shown from outside may lie in here, on another
        folders[:] = [name for name in folders if Path(folder, name).lstat().st_dev == device]
        for path in (Path(folder, name) for name in names):
            if path.lstat().st_dev == device:
                os.chown(path, user, user, follow_symlinks=False)


def _is_public(path: Path) -> bool:
    return bool(path.stat().st_mode & stat.S_IROTH)


@cache
def _setpriv() -> str | None:
    return shutil.which("setpriv", path=os.pathsep.join(SYSTEM_PATH))


@cache
def _can_leave_root() -> bool:
    if os.geteuid() or not _setpriv():
        return False
    trial = [_bwrap(), *_isolation(0x7000_0000), *_mounts((), 1), *_as(0x7000_0000), "/bin/sh", "-c", ":"]
    return subprocess.run(trial, capture_output=True).returncode == 0


@cache
def _bwrap() -> str:
    """The user's own, which may be the only one that the system allows, unless it is too old."""
    own = shutil.which("bwrap")
    if own and b"--disable-userns" in subprocess.run([own, "--help"], capture_output=True).stdout:
        return own
    return str(conda_prefix("bubblewrap") / "bin/bwrap")


def _refusal(complaint: str) -> Unavailable:
    return Unavailable(
        f"Code that a model wrote needs a sandbox, and bubblewrap does not work here ({complaint}). "
        "It needs unprivileged user namespaces. On Ubuntu 24.04 and later, run `sudo apt install bubblewrap`; if that "
        "is not enough, `sudo apt install apparmor-profiles && sudo apparmor_parser -r "
        "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict`. In Docker, run with --privileged. " + WAY_OUT
    )
