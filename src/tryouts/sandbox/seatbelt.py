"""The macOS sandbox: a Seatbelt profile, which must pass a test of its isolation before it is trusted."""

import json
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from ..errors import Unavailable
from .base import NO_SANDBOX_HINT, SYSTEM_PATH, Sandbox, SandboxLimits
from .toolchains import private_folders, python

_SYSTEM = (
    *("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/libexec", "/usr/share"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Library/Apple"),
    *("/private/var/db/dyld", "/private/var/db/timezone", "/private/var/select", "/private/var/db/xcode_select_link"),
    *("/private/etc/ssl", "/private/etc/hosts", "/private/etc/localtime", "/private/etc/services"),
    # /usr/bin/git only starts the one in the first, and python.org's interpreter lies all over the second.
    *("/Library/Developer/CommandLineTools", "/Library/Frameworks/Python.framework"),
    # Homebrew's interpreters link to libraries of its other packages.
    *(f"{prefix}/{name}" for prefix in ("/opt/homebrew", "/usr/local") for name in ("Cellar", "opt", "etc/openssl@3")),
)
# Other processes' environments, and so the user's keys, are open to whoever may read any sysctl or any process's
# details. `deny default` does not close the second.
_RULES = """(version 1)
(deny default)
(deny process-info*)
(allow process-fork process-exec file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "sysctl.")
    (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.proc.pid.")
    (sysctl-name "kern.argmax" "kern.boottime" "kern.hostname" "kern.ngroups" "kern.secure_kernel" "kern.sysv.semmns"
        "kern.usrstack64" "kern.version" "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(allow file-read* file-write* (literal "/dev/null") (subpath "/dev/fd"))"""

_SELF_TEST = """
import ctypes, io, socket, sys
secret, closed_port, open_port, neighbour, key = sys.argv[1:]

def environment():
    if sys.platform == "darwin":
        found, size = ctypes.create_string_buffer(1 << 16), ctypes.c_size_t(1 << 16)
        name = (ctypes.c_int * 3)(1, 49, int(neighbour))  # CTL_KERN, KERN_PROCARGS2
        ctypes.CDLL(None).sysctl(name, 3, found, ctypes.byref(size), None, ctypes.c_size_t(0))
        text = found.raw
    else:
        text = open(f"/proc/{neighbour}/environ", "rb").read()
    if key.encode() not in text:
        raise PermissionError
    return io.BytesIO()

probes = {
    "write its workspace": lambda: open("mine", "w"),
    "reach the gateway": lambda: socket.create_connection(("127.0.0.1", int(open_port)), 5),
    "read outside": lambda: open(secret),
    "write outside": lambda: open(secret + ".new", "w"),
    "reach another port": lambda: socket.create_connection(("127.0.0.1", int(closed_port)), 5),
    "read another process's environment": environment,
}
for name, probe in probes.items():
    try:
        probe().close()
        print(name)
    except OSError:
        pass
"""


class Seatbelt(Sandbox):
    name = "seatbelt"
    system_path = SYSTEM_PATH
    _port: int | None = None

    def listen(self) -> socket.socket:
        listener = super().listen()
        self._port = listener.getsockname()[1]
        return listener

    def _wrap_command(self, command: list[str]) -> list[str]:
        shown = {
            *map(Path, _SYSTEM),
            *(folder.resolve() for toolchain in self.toolchains for folder in toolchain.folders),
        }
        profile = _build_profile(shown, private_folders() - shown, self.root, self._port)
        return ["/usr/bin/sandbox-exec", "-p", profile, *command]


def _build_profile(shown: set[Path], hidden: Iterable[Path], writable: Path, port: int | None) -> str:
    """Return the text of a Seatbelt profile. The last rule that matches wins, so parent folders come first."""
    rules = [_RULES]
    for path in sorted({*shown, *hidden}):
        action = "allow" if path in shown else "deny"
        rules.append(f"({action} file-read-data file-map-executable {_subpath_filter(path)})")
    rules.append(f"(allow file-read-data file-read-xattr file-map-executable file-write* {_subpath_filter(writable)})")
    if port:
        rules.append(f'(allow network-outbound (remote ip "localhost:{port}"))')
    return "\n".join(rules)


def _subpath_filter(path: Path) -> str:
    return f"(subpath {json.dumps(str(path), ensure_ascii=False)})"


@cache
def self_test(kind: type[Sandbox]) -> None:
    """Raise `Unavailable` unless code in this kind of sandbox can use its workspace and port, and nothing else."""
    with ExitStack() as cleanup:
        secret = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "secret")
        secret.touch()
        sandbox = kind(cleanup, [python()], SandboxLimits())
        listeners = (cleanup.enter_context(socket.create_server(("127.0.0.1", 0))), sandbox.listen())
        ports, key = [str(listener.getsockname()[1]) for listener in listeners], secrets.token_hex(8)
        waiting = [sys.executable, "-S", "-c", "import sys; sys.stdin.read()"]
        neighbour = cleanup.enter_context(subprocess.Popen(waiting, stdin=subprocess.PIPE, env={"KEY": key}))
        try:
            sandbox.start(["python", "-c", _SELF_TEST, str(secret), *ports, str(neighbour.pid), key])
        except OSError as error:
            raise Unavailable(f"The sandbox does not start: {error}. {NO_SANDBOX_HINT}") from None
        result = sandbox.finish()
    if (could := result.stdout.splitlines()) != ["write its workspace", "reach the gateway"]:
        found = f"code in it could {', '.join(could)}" if could else f"nothing ran in it ({result.stderr.strip()})"
        raise Unavailable(
            f"The sandbox failed its own test: {found}. A Linux virtual machine has one. {NO_SANDBOX_HINT}"
        )
