"""The two roles in a test run: one process serves the solution, and the other runs the tests."""

import json
import os
import random
import sys
from collections.abc import Callable
from importlib import import_module
from types import CodeType, FunctionType, ModuleType
from typing import IO, Any

from . import frames
from .peer import ALL_OPERATIONS, CALLBACKS, Peer

RESULT_PREFIX = b"verdict "
SOLUTION = "solution"  # the module from which tests may import


def _serve_solution(incoming: IO[bytes], outgoing: IO[bytes]) -> None:
    module = sys.modules[SOLUTION] = ModuleType(SOLUTION)

    def load_solution(given: str, readings: list[str]) -> None:
        exec(given, vars(module))
        source, code = _first_that_compiles(readings)
        try:
            exec(code, vars(module))
        except Exception as error:
            if not _failed_after_last_definition(source, error):
                raise

    def look_up_name(wanted: str) -> Any:
        if wanted not in vars(module):
            raise NameError(f"the reply does not define {wanted}")
        return vars(module)[wanted]

    Peer(incoming, outgoing, {**ALL_OPERATIONS, "load": load_solution, "name": look_up_name}).serve()


def _failed_after_last_definition(source: str, error: Exception) -> bool:
    """Return whether the error came from trailing example code, such as a call of input(), which is forgiven."""
    failed_at = error.__traceback__ and error.__traceback__.tb_next
    defines = [line.startswith(("def ", "class ", "async def ")) for line in source.split("\n")]
    return bool(failed_at and any(defines) and not any(defines[failed_at.tb_lineno - 1 :]))


def _first_that_compiles(readings: list[str]) -> tuple[str, CodeType]:
    errors = []
    for source in readings:
        try:
            return source, compile(source, SOLUTION, "exec")
        except SyntaxError as error:
            errors.append(error)
    raise errors[0]


def _serve_test_jobs(incoming: IO[bytes], outgoing: IO[bytes]) -> None:
    while True:
        job, failure = json.loads(frames.receive(incoming)), ""
        try:
            _run_tests(Peer(incoming, outgoing, CALLBACKS), **job)
        except BaseException as error:
            failure = _describe_failure(error, job["tests"])
        frames.send(outgoing, RESULT_PREFIX + failure.encode(errors="replace"))


def _run_tests(peer: Peer, given: str, readings: list[str], tests: str, names: list[str]) -> None:
    peer.ask("load", given, readings)
    imported = sys.modules[SOLUTION] = ModuleType(SOLUTION)
    vars(imported).update({name: peer.ask("name", name) for name in names})
    module = sys.modules["__main__"] = ModuleType("tests")
    exec(given, vars(module))
    module.__name__ = "__main__"
    if "unittest" in tests:
        vars(import_module("unittest"))["main"] = lambda *_, **__: None  # it would exit; we run its classes below
    vars(module).update({name: getattr(imported, name) for name in names})
    random.seed(0)  # the same attempt always earns the same score
    exec(compile(tests, "tests", "exec"), vars(module))
    for name, value in list(vars(module).items()):
        if name.startswith("test") and isinstance(value, FunctionType) and not value.__code__.co_argcount:
            value()
    if unittest := sys.modules.get("unittest"):
        unittest.defaultTestLoader.loadTestsFromModule(module).debug()


def _describe_failure(error: BaseException, tests: str) -> str:
    line, trace = "", error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == "tests":
            line = tests.split("\n")[trace.tb_lineno - 1].strip()
        trace = trace.tb_next
    what = f"{type(error).__name__}: {str(error)[:300]}".removesuffix(": ")
    return f"{what}, at: {line[:200]}" if line else what


def run_role(role: str, incoming: int = 0, outgoing: int = 1, before: Callable[[], None] = lambda: None) -> None:
    """Act as "solution" or "tests" on these descriptors, with the standard streams sent to the null device."""
    pipes = os.fdopen(os.dup(incoming), "rb"), os.fdopen(os.dup(outgoing), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    before()
    {"solution": _serve_solution, "tests": _serve_test_jobs}[role](*pipes)
