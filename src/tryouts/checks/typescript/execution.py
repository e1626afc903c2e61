"""Run a compiled solution against its tests, in a fresh sandbox."""

import secrets

import msgspec

from ...sandbox.run import SandboxLimits, run_sandboxed
from ..results import TestResult
from .compiler import Compiled
from .kit import scripts, toolchains


class _Event(msgspec.Struct):
    event: str
    name: str
    error: str


def execute(compiled: Compiled, seconds: float) -> tuple[list[TestResult], bool]:
    secret, (node, packages) = secrets.token_hex(16), toolchains()
    request = {"secret": secret, "js": compiled.js, "testsJs": compiled.tests_js, "declared": compiled.declared}
    stdin = msgspec.json.encode(request)
    # Node's own permissions keep the solution from the inspector and from /proc, where it could read the secret.
    allowed = [f"--allow-fs-read={packages.folders[0]}", "--allow-fs-read=.", "--allow-fs-write=."]
    finished = run_sandboxed(
        ["node", "--permission", *allowed, "--zero-fill-buffers", "runner.cjs", str(len(stdin))],
        files=scripts("runner.cjs", "expect.cjs"),
        stdin=stdin,
        toolchains=(node, packages),
        limits=SandboxLimits(seconds=seconds),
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
        return [_result("", next((event.error for event in events["loaded"]), "") or stopped)], False
    results = [_result(event.name, event.error) for event in events["ran"]]
    results += [_result(event.name, stopped) for event in events["planned"][len(results) :]]
    return results, bool(events["ended"])


def _result(name: str, error: str) -> TestResult:
    if error.startswith("Timed out"):
        return TestResult(name, "timed_out", error)
    return TestResult(name, "failed" if error else "passed", error)
