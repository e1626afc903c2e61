"""The user's own Python function, alone or with a model that it calls: `file.py:name[@MODEL]`."""

import asyncio
import inspect
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from copy import deepcopy
from secrets import token_hex
from typing import Any

from msgspec.structs import replace

from ...errors import UsageError, unknown
from ...machine.slots import Demand
from ...progress import notify
from ...records import Call, Message, Reply, Request, ServerInfo, Task, digest
from ...records.candidate import PYTHON
from ...util.projects import Project
from ...util.text import as_text
from ...util.user_code import Raised, binder, name_of, start
from ...wire.chat_completions import encode_messages
from ..candidates import Function
from ..model import Model, guarded, storable, timed_out
from ..source import Source, local_path

_APPLIED = {"prompt", "shots", "system", "replace_system", "tries", "deadline_s"}  # the settings that need no model


class LoadedFunction:
    """A function as one job knows it.

    No hash can cover all that a function depends on, such as a global, a database or a service. So unless the user
    gives it a version, each job gives it a new one, and nothing that was stored of it is reused.
    """

    def __init__(self, given: Function, project: Project | None = None, source: str = "") -> None:
        self.model, self.project, self.source = given.model, project, source
        self.name = given.name or name_of(given.function)
        self.has_failed = False
        self.is_versioned = given.version is not None
        self.version = str(given.version) if self.is_versioned else time.strftime(f"%Y%m%d-%H%M%S-{token_hex(3)}")
        if self.is_versioned and not given.name:
            raise UsageError(f"The version of {self.name} needs a name to go with. Give Function(..., name=...) too.")
        try:
            self.takes, self.bind = binder(given.function, ["prompt"], ["messages", "case", "base_url"])
        except ValueError as error:
            remedy = "Have it take the prompt, or any of messages, case and base_url."
            raise UsageError(f"{self.name} cannot be a candidate: {error}. {remedy}") from None
        if given.model and "base_url" not in self.takes:
            raise UsageError(f"{self.name} has no way to call its model. Add the parameter base_url to it.")
        if not given.model and "base_url" in self.takes and not _has_default_url(given.function):
            remedy = f"{source}@MODEL" if source else f'tryouts.Function({self.name}, model="...")'
            raise UsageError(f"{self.name} takes a base_url, so it needs a model. Write {remedy}.")

    def importing(self) -> AbstractContextManager[None]:
        return self.project.importing() if self.project else nullcontext()


def _has_default_url(function: Any) -> bool:
    parameter = inspect.signature(function).parameters["base_url"]
    return parameter.default is not parameter.empty


def load_function(file: str, name: str, model: str | None) -> LoadedFunction:
    """Run a file, and return the function, or the `Function`, that it defines under this name."""
    if not (path := local_path(file)).is_file():
        raise UsageError(f"There is no file {file}. Check the path.")
    with (project := Project(path.resolve())).importing():
        try:
            found: Any = start(project.load).result()
        except Raised as error:
            raise UsageError(f"{file} cannot be imported: {error}. Correct it and run again.") from None
    for part in name.split("."):
        if not hasattr(found, part):
            raise unknown(f"function in {file}", part, (key for key in dir(found) if callable(getattr(found, key, 0))))
        found = getattr(found, part)
    given = found if isinstance(found, Function) else Function(found)
    if not callable(given.function):
        raise UsageError(f"{name} in {file} is of the type {type(given.function).__name__}. Name a function.")
    given = replace(given, name=given.name or name, model=model or given.model)
    return LoadedFunction(given, project, f"{path}:{name}")


class FunctionModel:
    """Answers by calling the function. `model` is what the function may call in its turn."""

    def __init__(self, source: "FunctionSource", model: Model | None) -> None:
        self.function, self.model, self._source = source.function, model, source
        self._alone, self._in_flight = source.info_with(None), 0

    @property
    def info(self) -> ServerInfo:
        return self._source.info_with(self.model.info) if self.model else self._alone  # a probe adds to the model's

    async def chat(self, request: Request) -> Reply:
        """Answer a request that belongs to no case. Those measure speed or memory, so any model gets them directly."""
        return await (self.model.chat(request) if self.model else self.answer(request))

    async def answer(self, request: Request, **values: object) -> Reply:
        """Call the function on the request's conversation, with those of the other `values` that it takes."""
        name, began = self.function.name, time.perf_counter()
        self._in_flight = concurrency = self._in_flight + 1
        try:
            async with asyncio.timeout(request.deadline_s):
                call = self.function.bind(**self._conversation(request.messages), **values)
                reply = _as_reply(name, await asyncio.wrap_future(start(call)))
        except TimeoutError:
            reply = timed_out(request.deadline_s)
        except Raised as error:
            reply = Reply(status="error", detail=f"{name} raised {error}")
        finally:
            concurrency, self._in_flight = max(concurrency, self._in_flight), self._in_flight - 1
        return replace(reply, call=reply.call or Call(wall_s=time.perf_counter() - began, concurrency=concurrency))

    def _conversation(self, messages: Sequence[Message]) -> dict[str, object]:
        listed = {"messages": deepcopy(encode_messages(messages))} if "messages" in self.function.takes else {}
        return {"prompt": messages[-1].text, **listed}


def _as_reply(name: str, value: Any) -> Reply:
    """Make a reply of what a function returned. A number, a list or a dict is taken as its JSON."""
    try:
        value = value.tolist() if hasattr(value, "tolist") else value  # as NumPy's values have
        if value is None:
            raise TypeError
        return storable(value if isinstance(value, Reply) else Reply(as_text(value)))
    except (TypeError, ValueError, RecursionError):
        what = "None" if value is None else f"a value of the type {type(value).__name__}"
        return Reply(status="error", detail=f"{name} returned {what}, which is no reply; have it return valid text")


class FunctionSource(Source):
    """A function as a candidate. `inner` is the source of its model, or without a model only holds the settings."""

    is_function = True

    def __init__(self, function: LoadedFunction, inner: Source) -> None:
        if len(inner.replicas()) > 1:
            raise UsageError(f"{function.name} can call one server, not replicas. Give it one URL.")
        self.function, self._inner = function, inner
        self.takes_cases = "case" in function.takes
        model = inner.describe() if inner.origin() else inner.candidate.source
        super().__init__(replace(inner.candidate, source=self._joined(function.source or function.name, model)))

    def _joined(self, function: str, model: str) -> str:
        return f"{function}@{model}" if self.function.model else function

    def validate_task(self, task: Task) -> None:
        name, settings = self.function.name, self.candidate.settings
        if task.solver != "chat":
            raise UsageError(f"{name} is a function, which answers chats, so it cannot run {task.id}. Give a model.")
        self._inner.validate_task(task)
        if self.function.takes.isdisjoint(("messages", "case")):
            has_more = any(len(case.messages) > 1 or case.follow_ups or case.images for case in task.cases)
            if has_more or settings.shots or settings.tries or (settings.system and not self.function.model):
                notify(f"{name} gets only the last message's text in {task.id}. For all, add the parameter messages.")

    def describe(self) -> str:
        starts_server = self.function.model and not self.origin()
        return self._inner.describe() if starts_server else self.candidate.source

    def default_name(self) -> str | None:
        model = self._inner.default_name()
        return None if self.function.model and not model else self._joined(self.function.name, model or "")

    def origin(self) -> str | None:
        return self._inner.origin()

    async def preview(self) -> ServerInfo | None:
        info = await self._inner.preview()
        return None if self.function.model and not info else self.info_with(info)

    def cache_key(self) -> str:
        return digest(self.function.name, self.function.version, self._inner.cache_key())

    def info_with(self, model: ServerInfo | None) -> ServerInfo:
        """Return what the function is, together with its model if it has one."""
        name, version = self.function.name, self.function.version
        if model:
            build = "+".join(filter(None, (model.build, name, version)))
            return replace(model, runtime=f"{PYTHON}+{model.runtime}", model=f"{name}@{model.model}", build=build)
        ignored = sorted(self.candidate.settings.given().keys() - _APPLIED)
        notes = tuple(f"{setting} is not applied: the function is given no model" for setting in ignored)
        return ServerInfo(runtime=PYTHON, model=name, build=version, notes=notes)

    @asynccontextmanager
    async def open(self, demand: Demand) -> AsyncIterator[FunctionModel]:
        async with AsyncExitStack() as stack:
            model = await stack.enter_async_context(self._inner.open(demand)) if self.function.model else None
            stack.enter_context(self.function.importing())
            yield FunctionModel(self, model and guarded(model, self.candidate.settings.slots))


def with_functions(sources: Sequence[Source], functions: Mapping[int, LoadedFunction]) -> list[Source]:
    """Wrap the source at each index of `functions` in that function. Number those that would share a label."""
    seen = Counter[tuple[str, str]]()
    candidates = {function: sources[index].candidate for index, function in functions.items()}  # a matrix counts once
    for function, inner in candidates.items():
        if inner.name:
            continue
        seen[key := (function.name, inner.source)] += 1
        if seen[key] > 1:
            if function.is_versioned:
                raise UsageError(f"Two functions are named {function.name!r}. Give each its own name.")
            function.name += f"-{seen[key]}"
    return [FunctionSource(functions[n], source) if n in functions else source for n, source in enumerate(sources)]
