"""Send and receive length-prefixed messages on a pipe."""

from typing import IO

HEADER_BYTES = 4
MAX_BYTES = 32 << 20


def send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(HEADER_BYTES) + message)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    header = pipe.read(HEADER_BYTES)
    size = int.from_bytes(header)
    if len(header) < HEADER_BYTES or size > MAX_BYTES or len(message := pipe.read(size)) < size:
        raise EOFError
    return message
