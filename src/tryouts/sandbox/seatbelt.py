"""macOS: a Seatbelt profile, which has to pass a test of its walls before it is trusted."""

import json
import socket
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import ClassVar

from ..errors import Unavailable
from .box import SYSTEM_PATH, WAY_OUT, Box, Limits
from .toolchains import private_folders, python

_SYSTEM = (
    *("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/libexec", "/usr/share"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Library/Apple"),
    *("/private/var/db/dyld", "/private/var/db/timezone", "/private/var/select", "/private/etc/ssl"),
    # Homebrew's interpreters link to libraries of its other packages.
    *(f"{prefix}/{name}" for prefix in ("/opt/homebrew", "/usr/local") for name in ("Cellar", "opt", "etc/openssl@3")),
)
_RULES = """(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(allow file-read* file-write* (literal "/dev/null") (subpath "/dev/fd"))"""

_SELF_TEST = """
import socket, sys
secret, closed_port, open_port = sys.argv[1:]
trials = {
    "write its workspace": lambda: open("mine", "w"),
    "reach the gateway": lambda: socket.create_connection(("127.0.0.1", int(open_port)), 5),
    "read outside": lambda: open(secret),
    "write outside": lambda: open(secret + ".new", "w"),
    "reach another port": lambda: socket.create_connection(("127.0.0.1", int(closed_port)), 5),
}
for name, trial in trials.items():
    try:
        trial().close()
        print(name)
    except OSError:
        pass
"""


class Seatbelt(Box):
    name: ClassVar[str] = "seatbelt"
    _port: int | None = None

    def listen(self) -> socket.socket:
        listener = super().listen()
        self._port = listener.getsockname()[1]
        return listener

    def _system_path(self) -> Sequence[str]:
        return SYSTEM_PATH

    def _wrapped(self, command: list[str]) -> list[str]:
        shown = {*map(Path, _SYSTEM), *(folder.resolve() for tool in self.tools for folder in tool.folders)}
        return [
            "/usr/bin/sandbox-exec",
            "-p",
            _profile(shown, private_folders() - shown, self.root, self._port),
            *command,
        ]


def _profile(shown: set[Path], hidden: Iterable[Path], own: Path, port: int | None) -> str:
    """The last rule that matches wins, so parents come first."""
    rules = [_RULES]
    for path in sorted({*shown, *hidden}):
        rules.append(f"({'allow' if path in shown else 'deny'} file-read-data file-map-executable {_under(path)})")
    rules.append(f"(allow file-read-data file-read-xattr file-map-executable file-write* {_under(own)})")
    if port:
        rules.append(f'(allow network-outbound (remote ip "localhost:{port}"))')
    return "\n".join(rules)


def _under(path: Path) -> str:
    return f"(subpath {json.dumps(str(path), ensure_ascii=False)})"


@cache
def self_test(kind: type[Box]) -> None:
    """Raises `Unavailable` unless code in this kind of sandbox can do its work, and nothing more."""
    with ExitStack() as cleanup:
        secret = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "secret")
        secret.touch()
        box = kind(cleanup, [python()], Limits())
        listeners = (cleanup.enter_context(socket.create_server(("127.0.0.1", 0))), box.listen())
        try:
            box.start(["python", "-c", _SELF_TEST, str(secret), *(str(each.getsockname()[1]) for each in listeners)])
        except OSError as error:
            raise Unavailable(f"The sandbox does not start: {error}. {WAY_OUT}") from None
        finished = box.finish()
    if (could := finished.stdout.splitlines()) != ["write its workspace", "reach the gateway"]:
        found = f"code in it could {', '.join(could)}" if could else f"nothing ran in it ({finished.stderr.strip()})"
        raise Unavailable(f"The sandbox failed its own test: {found}. A Linux virtual machine has one. {WAY_OUT}")
