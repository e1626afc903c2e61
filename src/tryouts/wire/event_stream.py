"""Read a response whose every event names its own type, as those of Responses and Messages do."""

from codecs import BOM_UTF8

import msgspec

from ..records import Json
from .stream import ReplyStream, unreadable


class EventStream(ReplyStream):
    def read_fields(self, event: Json, now_s: float | None) -> None:
        """Read one event, or a whole response."""
        raise NotImplementedError

    def read_line(self, line: bytes, now_s: float) -> None:
        name, _, payload = line.removeprefix(BOM_UTF8).partition(b":")
        if name == b"data" and payload.strip() not in (b"", b"[DONE]"):
            self.read_event(payload, now_s)

    def read_event(self, payload: bytes, now_s: float | None) -> None:
        try:
            self.read_fields(msgspec.json.decode(payload, type=Json), now_s)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise unreadable(payload, error) from None
