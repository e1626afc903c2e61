"""Running servers that serve the same model, as one candidate: their URLs joined by commas."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace

from ...errors import ServerError, UsageError
from ...machine.slots import Demand
from ...records import Candidate, ServerInfo
from ..candidates import BETWEEN_URLS
from ..server import Server
from ..source import ServerSource, Source
from .url import Url


class Replicas(ServerSource):
    def __init__(self, candidate: Candidate) -> None:
        texts = re.split(BETWEEN_URLS, candidate.source)
        models = {text.partition("#")[2] for text in texts} - {""}
        if len(models) == 1:  # named once, it holds for all
            texts = [f"{text.partition('#')[0]}#{next(iter(models))}" for text in texts]
        self._urls = [Url(replace(candidate, source=text)) for text in texts]
        super().__init__(replace(self._urls[0].candidate, source=candidate.source))
        for each in self._urls:
            each.machine = each.origin()
        origin, count = Counter(each.machine for each in self._urls).most_common(1)[0]
        if count > 1:
            raise UsageError(f"{origin} is named twice among the replicas. For more cases at once, use --concurrency.")

    def replicas(self) -> list[Source]:
        return [*self._urls]

    def describe(self) -> str:
        return ",".join(each.describe() for each in self._urls)

    def origin(self) -> str:
        return ",".join(sorted(each.machine for each in self._urls))

    @asynccontextmanager
    async def connect(self, demand: Demand | None = None) -> AsyncIterator[Server]:
        """The first that answers, for a use that is not shared out."""
        async with next(iter(await self._agreed())).connect() as server:
            yield server

    async def preview(self) -> ServerInfo:
        return next(iter((await self._agreed()).values()))

    async def _agreed(self) -> dict[Url, ServerInfo]:
        """Those that answer. Raises UsageError if they do not serve the same."""
        found = await asyncio.gather(*map(_served_by, self._urls))
        answers = {url: served for url, served in zip(self._urls, found, strict=True) if served}
        (first, wanted), *others = answers.items() or [(self._urls[0], await self._urls[0].preview())]
        for other, served in others:
            if differences := served.differences(wanted):
                raise UsageError(
                    f"{other.machine} is no replica of {first.machine}: {differences}. "
                    "Make them agree, or name them as two candidates, with a space between."
                )
        return answers or {first: wanted}


async def _served_by(url: Url) -> ServerInfo | None:
    with suppress(ServerError):
        return await url.preview()
    return None
