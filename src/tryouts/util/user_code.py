"""Call the user's own Python functions in this process."""

import asyncio
import inspect
import os
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from .event_loop import BackgroundLoop
from .secret import SECRET_NAME, without_secret_values

_Calls = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]
_idle: list[_Calls] = []  # the queue of each thread that has no work; the last is taken first


class Raised(Exception):
    """The user's code has raised. The message says what and where, and holds no key."""

    def __init__(self, error: BaseException) -> None:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_plumbing(frame.filename)]
        own = [frame for frame in frames if "-packages" not in frame.filename] or frames
        where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        what = "".join(traceback.format_exception_only(error)).strip().encode(errors="replace").decode()
        super().__init__(without_secret_values(what)[:2000] + where)


def _is_plumbing(file: str) -> bool:
    return file == __file__ or file.startswith(("<frozen", str(Path(threading.__file__).parent)))


def start(call: Callable[[], Any]) -> Future[Any]:
    """Make a call in a daemon thread, and await its result if it is awaitable. The future may hold `Raised`.

    Calls that do not overlap share one thread, and all coroutines one loop, since connections are often tied to those.
    That loop is not ours, so a coroutine that blocks cannot hold up the gateway that it is waiting for.
    """
    try:
        calls = _idle.pop()
    except IndexError:
        threading.Thread(target=_serve, args=(calls := _Calls(),), name="function", daemon=True).start()
    calls.put((partial(copy_context().run, call), outcome := Future[Any]()))
    return outcome


def _serve(calls: _Calls) -> None:
    while True:
        call, outcome = calls.get()
        try:
            result = call()
        except BaseException as error:  # SystemExit too
            result = Raised(error)
        _idle.append(calls)
        if inspect.isawaitable(result):
            _await_for(outcome, _loop().start(_awaited(result)))
        else:
            _settle(outcome, result)


@cache
def _loop() -> BackgroundLoop:
    return BackgroundLoop("functions")


if sys.platform != "win32":  # a forked process has none of the threads
    os.register_at_fork(after_in_child=_idle.clear)
    os.register_at_fork(after_in_child=_loop.cache_clear)


async def _awaited(awaitable: Any) -> Any:
    try:
        return await awaitable
    except (Exception, SystemExit, KeyboardInterrupt, asyncio.CancelledError) as error:
        return Raised(error)


def _await_for(outcome: Future[Any], running: Future[Any]) -> None:
    running.add_done_callback(lambda _: None if running.cancelled() else _settle(outcome, running.result()))
    outcome.add_done_callback(lambda _: running.cancel())


def _settle(outcome: Future[Any], result: object) -> None:
    if outcome.set_running_or_notify_cancel():
        outcome.set_exception(result) if isinstance(result, Raised) else outcome.set_result(result)


def name_of(function: Any) -> str:
    """Return what to call a function. A partial's name shows the numbers that it fixes, and never its text."""
    if isinstance(function, partial):
        fixed = {key: value for key, value in function.keywords.items() if isinstance(value, int | float)}
        return name_of(function.func) + "".join(f"+{key}={fixed[key]}" for key in fixed if not SECRET_NAME.search(key))
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def binder(
    function: Callable[..., Any], usual: Sequence[str], others: Sequence[str]
) -> tuple[set[str], Callable[..., Callable[[], Any]]]:
    """Match a function's parameters to the values on offer, whose names are `usual` and `others`.

    Returns the names of the values that it takes, and a function that takes all values by name and returns the call,
    ready to be made. A parameter with a value's name gets that value. The first parameters may have other names, and
    then get the `usual` values in order. Raises ValueError if a required parameter gets nothing.
    """
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # some built-in functions have no signature
        parameters = inspect.signature(lambda value, /: None).parameters
    unclaimed = [name for name in usual if name not in parameters]
    by_place, by_name = list[str](), dict[str, str]()
    for index, (name, parameter) in enumerate(parameters.items()):
        is_needed = parameter.default is parameter.empty and "*" not in str(parameter).partition(":")[0]
        if name in (*usual, *others):
            value = name
        elif unclaimed and index < len(usual) and (is_needed or not index) and parameter.kind != parameter.VAR_KEYWORD:
            value = unclaimed.pop(0)
        elif is_needed:
            raise ValueError(f"nothing can be given for its parameter {name}")
        else:
            continue
        if index == len(by_place) and parameter.kind != parameter.KEYWORD_ONLY and (is_needed or value in usual):
            by_place.append(value)  # a decorator's wrapper may take no keywords
        else:
            by_name[name] = value
    if not (by_place or by_name):
        raise ValueError(f"it takes no {usual[0]}")

    def bind(**values: object) -> Callable[[], Any]:
        named = {name: values[value] for name, value in by_name.items() if value in values}
        return partial(function, *map(values.get, by_place), **named)

    return {*by_place, *by_name.values()}, bind
