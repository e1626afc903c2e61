"""Call the user's own Python functions in this process."""

import asyncio
import inspect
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
        super().__init__(without_secret_values(f"{type(error).__name__}: {error}")[:2000] + where)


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


def binder(function: Callable[..., Any], first: str, offered: Sequence[str]) -> tuple[set[str], Callable[..., Any]]:
    """Return which of the `offered` values a function takes, and a function that makes a call of those, by keyword.

    A parameter gets the value of its name, or the `first` value if it comes first. Raises ValueError if one gets none.
    """
    try:
        parameters = [*inspect.signature(function).parameters.values()]
    except ValueError:  # some built-in functions have no signature
        parameters = [inspect.Parameter(first, inspect.Parameter.POSITIONAL_ONLY)]
    by_place, by_name = list[str](), list[str]()
    for index, parameter in enumerate(parameters):
        is_first = index == 0 and parameter.kind <= parameter.VAR_POSITIONAL
        if parameter.name in (first, *offered) and parameter.kind != parameter.VAR_KEYWORD:
            (by_place if parameter.kind == parameter.POSITIONAL_ONLY else by_name).append(parameter.name)
        elif is_first:
            by_place.append(first)
        elif parameter.default is parameter.empty and "*" not in str(parameter):
            raise ValueError(f"nothing can be given for its parameter {parameter.name}")
    if not (by_place or by_name):
        raise ValueError(f"it takes no {first}")

    def bind(**values: object) -> Callable[[], Any]:
        return partial(
            function, *map(values.get, by_place), **{name: values[name] for name in by_name if name in values}
        )

    return {*by_place, *by_name}, bind
