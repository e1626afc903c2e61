"""The Linux sandbox: new namespaces, with the workspace in memory, where its size is limited and nothing is left."""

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

import psutil

from ..errors import Unavailable
from ..util.install import conda_prefix
from ..util.processes import is_alive
from .base import MB, NO_SANDBOX_HINT, SYSTEM_PATH, Sandbox, missing_program_error
from .toolchains import private_folders, python

assert sys.platform == "linux"  # type checks for other systems stop here

_USR = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include")  # not local or src: users' work is there
_SYSTEM = (
    *(f"/usr/{name}" for name in _USR),
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/nix/store"),
)
_MAX_FILES = 200_000  # an empty file takes no space, but it takes the kernel's memory
_PORT = 8080
_FIRST_UID = 0x7000_0000  # of a range that no real user is in
_SETPRIV = shutil.which("setpriv", path=os.pathsep.join(SYSTEM_PATH))
_BWRAP_FAILED = (
    "Code that a model wrote needs a sandbox, and bubblewrap does not work here ({}). "
    "It needs unprivileged user namespaces. On Ubuntu 24.04 and later, run `sudo apt install bubblewrap`; if that "
    "is not enough, `sudo apt install apparmor-profiles && sudo apparmor_parser -r "
    "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict`. In Docker, run with --privileged. " + NO_SANDBOX_HINT
)

# The sandbox's first process. It prints a line when it is ready, then runs each script that we put in /tmp/.next.
_LAUNCHER = "echo 1000 >/proc/self/oom_score_adj; echo; while read -r _; do . /tmp/.next; done"
# A socket belongs to the network in which it was made, so this script makes it inside and passes it out to us.
_LISTEN = f"""import socket
listener, ours = socket.create_server(("127.0.0.1", {_PORT})), socket.socket(socket.AF_UNIX)
ours.connect("/tmp/.handover")
socket.send_fds(ours, [b"."], [listener.fileno()])"""

# bwrap dies with the thread that started it, so a thread that lasts as long as the process starts it.
_parent_thread = ThreadPoolExecutor(1, "sandbox-parent")


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    system_path = SYSTEM_PATH
    watch_interval_s = 0.02

    def listen(self) -> socket.socket:
        with socket.socket(socket.AF_UNIX) as handover:
            handover.bind(str(self.tmp / ".handover"))
            handover.listen()
            listen = shlex.join([str(python().program), "-I", "-S", "-c", _LISTEN])
            made = self._run_in_launcher(f"{listen} && echo || exit")
            (self.tmp / ".handover").unlink()
            if not made:
                raise Unavailable(f"The sandbox could not open its loopback port: {self._stop_and_read_stderr()}")
            with handover.accept()[0] as inside:
                return self._cleanup.enter_context(socket.socket(fileno=socket.recv_fds(inside, 1, 1)[1][0]))

    def _set_up(self) -> None:
        self.root, self._init = Path("/"), None
        visible = [folder for toolchain in self.toolchains for folder in toolchain.folders]
        # The kernel does not limit root's process count, so under root the command runs as a random unused user id.
        drop_root = _can_drop_root() and all(folder.stat().st_mode & stat.S_IROTH for folder in visible)
        self._user = _FIRST_UID + secrets.randbits(24) if drop_root else None
        info_read, info_write = os.pipe()
        pipe = subprocess.PIPE
        with os.fdopen(info_read, "rb") as info:
            with os.fdopen(info_write, "wb"), ExitStack() as opened:
                etc_pipes = {path: _pipe_holding(opened, text) for path, text in _etc_files(self._user).items()}
                flags = [*_isolation_flags(self._user), *_mount_flags(visible, self.limits.disk_mb, etc_pipes)]
                starting = _parent_thread.submit(
                    subprocess.Popen,
                    [_find_bwrap(), "--info-fd", str(info_write), *flags, "/bin/sh", "-c", _LAUNCHER],
                    stdin=pipe,
                    stdout=pipe,
                    stderr=pipe,
                    env={},
                    pass_fds=[info_write, *etc_pipes.values()],
                    start_new_session=True,
                )
                self._attach_process(starting.result())
            self._cleanup.callback(self.kill)
            if not self._read_acknowledgement():
                raise Unavailable(_BWRAP_FAILED.format(self._stop_and_read_stderr()))
            self._init = psutil.Process(json.load(info)["child-pid"])
        self.workspace, self.tmp, self._proc = map(self._hold_folder_open, ("workspace", "tmp", "proc"))

    def _hold_folder_open(self, name: str) -> Path:
        """Return a path to a folder inside the sandbox that stays valid after its processes have ended."""
        assert self._init
        folder = os.open(f"/proc/{self._init.pid}/root/{name}", os.O_RDONLY | os.O_DIRECTORY)
        self._cleanup.callback(os.close, folder)
        return Path(f"/proc/{os.getpid()}/fd/{folder}")

    def _run_in_launcher(self, script: str) -> bool:
        """Run a shell script in the sandbox's launcher, and return whether it acknowledged with an empty line."""
        (self.tmp / ".next").write_bytes(os.fsencode(script))
        os.write(self.stdin.fileno(), b"\n")
        answered = self._read_acknowledgement()
        (self.tmp / ".next").unlink(missing_ok=True)
        return answered

    def _read_acknowledgement(self) -> bool:
        return os.read(self.stdout.fileno(), 1) == b"\n"

    def _stop_and_read_stderr(self) -> str:
        self.wait(5)
        self.kill()
        return self.stderr.read().decode(errors="replace").strip()

    def _spawn(self, command: Sequence[str], env: dict[str, str]) -> None:
        if self._user:
            for top in (self.workspace, self.tmp):
                _chown_tree(top, self._user)
        self._set_rlimits()
        exports = shlex.join(f"{name}={value}" for name, value in env.items())
        found = f"command -v -- {shlex.quote(command[0])} >/dev/null"
        program = shlex.join([*_switch_user_command(self._user), *command])
        if not self._run_in_launcher(f"export {exports}; {found} || exit; echo; read -r _; exec {program}"):
            raise missing_program_error(command[0])
        os.write(self.stdin.fileno(), b"\n")  # only now, or the command could find the script in its /tmp

    def _set_rlimits(self) -> None:
        """Set the limits that the kernel enforces, so that a command cannot run far past them between two polls."""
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
        for process in [psutil.Process(int(launcher.read_text()))] if launcher.exists() else self._find_processes():
            for kind, limit in limits.items():
                if not 0 <= process.rlimit(kind)[1] < limit:
                    process.rlimit(kind, (limit, limit))

    def _find_processes(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return self._init.children(recursive=True) if self._init else []
        return []

    def _count_threads_and_memory(self) -> tuple[int, int]:
        threads = memory_kb = 0
        for process in self._proc.glob("[0-9]*"):
            with suppress(OSError):  # it may have ended since it was listed
                for name, _, value in (line.partition(b":") for line in (process / "status").read_bytes().split(b"\n")):
                    if name == b"Threads":
                        threads += int(value)
                    elif name in (b"RssAnon", b"RssShmem", b"VmSwap"):
                        memory_kb += int(value.split()[0])
        return threads - 1, memory_kb << 10  # less bwrap's own init

    def _exceeds_disk_limit(self) -> bool:
        return any(disk.f_files - disk.f_ffree > _MAX_FILES for disk in map(os.statvfs, (self.workspace, self.tmp)))

    def _kill_processes(self) -> None:
        if not self._init:
            self._process.kill()
            return
        with suppress(psutil.NoSuchProcess):
            self._init.kill()  # the kernel ends the rest of the namespace before it lets its init exit
            while is_alive(self._init):
                time.sleep(0.0005)


def _isolation_flags(user: int | None) -> list[str]:
    spaces = ["--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try"]
    common = [*spaces, "--hostname", "sandbox", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    if user:
        return [*common, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_DAC_OVERRIDE"]
    return [*common, "--unshare-user", "--disable-userns"]


def _switch_user_command(user: int | None) -> list[str]:
    if not user:
        return []
    return [str(_SETPRIV), f"--reuid={user}", f"--regid={user}", "--clear-groups", "--inh-caps=-all", "--"]


def _etc_files(user: int | None) -> dict[str, str]:
    """Return minimal /etc files, since many programs fail if their user has no name or `localhost` no address."""
    uid, gid = user or os.getuid(), user or os.getgid()
    return {
        "/etc/passwd": f"user:x:{uid}:{gid}:user:/tmp:/bin/sh\n",
        "/etc/group": f"user:x:{gid}:\n",
        "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        "/etc/nsswitch.conf": "hosts: files\n",
    }


def _pipe_holding(opened: ExitStack, text: str) -> int:
    """Return the descriptor of a pipe from which `text` can be read."""
    reading, writing = os.pipe()
    opened.callback(os.close, reading)
    with os.fdopen(writing, "w") as pipe:
        pipe.write(text)
    return reading


def _mount_flags(visible: Sequence[Path], disk_mb: int, etc_pipes: Mapping[str, int] = {}) -> Iterator[str]:
    """Yield bwrap's flags for the file system. `etc_pipes` maps paths inside to descriptors of their contents."""
    yield from ("--proc", "/proc", "--dev", "/dev")
    for folder in ("/workspace", "/tmp", "/dev/shm"):
        mode = "1777" if folder == "/dev/shm" else "755"
        yield from ("--perms", mode, "--size", str(disk_mb * MB), "--tmpfs", folder)
    yield from ("--dir", "/etc")
    for name, descriptor in etc_pipes.items():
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


def _chown_tree(top: Path, user: int) -> None:
    for folder, folders, names in os.walk(top):
        os.chown(folder, user, user)
        device = Path(folder).stat().st_dev  # a folder mounted from outside may lie in here, and is on another device
        folders[:] = [name for name in folders if Path(folder, name).lstat().st_dev == device]
        for path in (Path(folder, name) for name in names):
            if path.lstat().st_dev == device:
                os.chown(path, user, user, follow_symlinks=False)


@cache
def _can_drop_root() -> bool:
    if os.geteuid() or not _SETPRIV:
        return False
    bwrap = [_find_bwrap(), *_isolation_flags(_FIRST_UID), *_mount_flags((), 1)]
    probe = [*bwrap, *_switch_user_command(_FIRST_UID), "/bin/sh", "-c", ":"]
    return subprocess.run(probe, capture_output=True).returncode == 0


@cache
def _find_bwrap() -> str:
    """Return the system's bwrap, which may be the only one allowed to run, or conda-forge's if it is missing or old."""
    own = shutil.which("bwrap")
    if own and b"--disable-userns" in subprocess.run([own, "--help"], capture_output=True).stdout:
        return own
    return str(conda_prefix("bubblewrap") / "bin/bwrap")
