"""A conversation that shares its beginning with others, so that a log's cases take no more memory than the log."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .candidate import digest
from .conversation import Message


class History(Sequence[Message]):
    """A message and the history before it. It reads like a tuple of messages, and `key` is a hash of them all."""

    __slots__ = ("_length", "earlier", "has_images", "key", "last")

    def __init__(self, earlier: "History | None", last: Message) -> None:
        self.earlier, self.last = earlier, last
        self.key: str = digest(earlier and earlier.key, last)
        self._length: int = len(earlier or ()) + 1
        self.has_images: bool = bool(last.images or (earlier and earlier.has_images))

    @classmethod
    def of(cls, messages: Iterable[Message]) -> "History":
        if isinstance(messages, History):
            return messages
        history = None
        for message in messages:
            history = cls(history, message)
        assert history is not None
        return history

    def backwards(self) -> Iterator["History"]:
        """Yield this history, and then each shorter one."""
        history: History | None = self
        while history:
            yield history
            history = history.earlier

    def __len__(self) -> int:
        return self._length

    def __reversed__(self) -> Iterator[Message]:
        return (history.last for history in self.backwards())

    def __iter__(self) -> Iterator[Message]:
        return reversed([*reversed(self)])

    def __getitem__(self, index: Any) -> Any:
        return self.last if index == -1 else tuple(self)[index]

    def __eq__(self, other: object) -> bool:
        return self.key == other.key if isinstance(other, History) else tuple(self) == other

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return repr(tuple(self))
