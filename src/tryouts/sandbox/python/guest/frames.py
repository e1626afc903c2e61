"""Messages on a pipe, each behind its length."""

from typing import IO

HEADER_BYTES = 4
MOST_BYTES = 32 << 20


def send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(HEADER_BYTES) + message)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    header = pipe.read(HEADER_BYTES)
    size = int.from_bytes(header)
    if len(header) < HEADER_BYTES or size > MOST_BYTES or len(message := pipe.read(size)) < size:
        raise EOFError
    return message
