"""Several running servers of the same model, used as one candidate. It is named by their URLs, joined by commas."""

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
        if len(models) == 1:  # a model that is named once applies to every URL
            texts = [f"{text.partition('#')[0]}#{next(iter(models))}" for text in texts]
        self._urls = [Url(replace(candidate, source=text)) for text in texts]
        super().__init__(replace(self._urls[0].candidate, source=candidate.source))
        for url in self._urls:
            url.machine, url.findings = url.origin(), self.findings
        origin, count = Counter(url.machine for url in self._urls).most_common(1)[0]
        if count > 1:
            raise UsageError(f"{origin} is named twice among the replicas. For more cases at once, use --concurrency.")

    def replicas(self) -> list[Source]:
        return [*self._urls]

    def describe(self) -> str:
        return ",".join(url.describe() for url in self._urls)

    def origin(self) -> str:
        return ",".join(sorted(url.machine for url in self._urls))

    @asynccontextmanager
    async def connect(self, demand: Demand | None = None) -> AsyncIterator[Server]:
        """Connect to the first replica that answers, for work that is not shared among them."""
        async with next(iter(await self._preview_replicas())).connect() as server:
            yield server

    async def preview(self) -> ServerInfo:
        return next(iter((await self._preview_replicas()).values()))

    async def _preview_replicas(self) -> dict[Url, ServerInfo]:
        """Return what each replica that answers is serving. Raises UsageError if they differ."""
        found = await asyncio.gather(*map(_preview_if_up, self._urls))
        answers = {url: info for url, info in zip(self._urls, found, strict=True) if info}
        (first, wanted), *others = answers.items() or [(self._urls[0], await self._urls[0].preview())]
        for other, info in others:
            if differences := info.differences(wanted):
                raise UsageError(
                    f"{other.machine} is no replica of {first.machine}: {differences}. "
                    "Make them agree, or name them as two candidates, with a space between."
                )
        return answers or {first: wanted}


async def _preview_if_up(url: Url) -> ServerInfo | None:
    with suppress(ServerError):
        return await url.preview()
    return None
