"""Run a compiled solution against its tests, in a fresh sandbox."""

import secrets
from typing import NamedTuple

import msgspec

from ...sandbox.run import Limits, run_sandboxed
from .compiler import Compiled
from .kit import scripts, toolchains


class Test(NamedTuple):
    name: str
    error: str  # empty if it passed

    def __str__(self) -> str:
        return f"{f'test {self.name!r}' if self.name else 'on loading'}: {' '.join(self.error.split())[:300]}"


class Execution(NamedTuple):
    tests: tuple[Test, ...]  # one with no name, where the solution did not get as far as the tests
    ended: bool = False  # it loaded, and neither hung nor ended the process

    @property
    def failed(self) -> list[Test]:
        return [test for test in self.tests if test.error]


class _Event(msgspec.Struct):
    event: str
    name: str
    error: str


def execute(compiled: Compiled, seconds: float) -> Execution:
    secret, (node, packages) = secrets.token_hex(16), toolchains()
    request = {"secret": secret, "js": compiled.js, "testsJs": compiled.tests_js, "declared": compiled.declared}
    stdin = msgspec.json.encode(request)
    # Node's own permissions keep the solution from the inspector and from /proc, where it could read the secret.
    allowed = [f"--allow-fs-read={packages.folders[0]}", "--allow-fs-read=.", "--allow-fs-write=."]
    finished = run_sandboxed(
        ["node", "--permission", *allowed, "--zero-fill-buffers", "runner.cjs", str(len(stdin))],
        files=scripts("runner.cjs", "expect.cjs"),
        stdin=stdin,
        tools=(node, packages),
        limits=Limits(seconds=seconds),
    )
    events: dict[str, list[_Event]] = {kind: [] for kind in ("started", "loaded", "planned", "ran", "ended")}
    for line in finished.stdout.split("\n")[:-1]:
        if line.startswith(secret):
            event = msgspec.json.decode(line.removeprefix(secret), type=_Event)
            events[event.event].append(event)
    if not events["started"]:
        raise RuntimeError(f"the tests could not start: {finished.stderr.strip()[-600:] or finished.exceeded}")
    stopped = f"The process ended early, with status {finished.exit_code}"
    if finished.exceeded:
        stopped = f"Timed out after {seconds:g} s" if finished.timed_out else f"Passed its limit of {finished.exceeded}"
    if not events["planned"]:
        return Execution((Test("", next((each.error for each in events["loaded"]), "") or stopped),))
    unfinished = [Test(each.name, stopped) for each in events["planned"][len(events["ran"]) :]]
    return Execution((*(Test(each.name, each.error) for each in events["ran"]), *unfinished), bool(events["ended"]))
