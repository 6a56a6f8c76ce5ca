"""What the host and the supervisor say to each other: lists of byte strings, never pickles."""

import struct
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, cast, get_args

Ending = Literal["finished", "runtime_error", "time_limit", "memory_limit", "output_limit"]

READY = b"ready"
FAILED = b"failed"
RAN = b"ran"

_LENGTH = struct.Struct("<I")
_LONGEST_MESSAGE = 1 << 30


class Execution(NamedTuple):
    ending: Ending
    """`finished` means exit status 0 within every limit."""
    stdout: bytes = b""
    detail: str = ""
    """Why it did not finish, such as the last line of its traceback. The program can choose this text."""
    cpu_seconds: float = 0.0


def pack(parts: Sequence[bytes]) -> bytes:
    body = b"".join(piece for part in parts for piece in (_LENGTH.pack(len(part)), part))
    return _LENGTH.pack(len(body)) + body


def receive(read: Callable[[int], bytes]) -> list[bytes]:
    """The next message. `read(n)` gives n bytes, or fewer at the end of the stream."""

    def exactly(size: int) -> bytes:
        if size > _LONGEST_MESSAGE or len(data := read(size)) < size:
            raise EOFError("the stream ended")
        return data

    body = exactly(*_LENGTH.unpack(exactly(_LENGTH.size)))
    parts, start = [], 0
    while start < len(body):
        end = start + _LENGTH.size + _LENGTH.unpack_from(body, start)[0]
        parts.append(body[start + _LENGTH.size : end])
        start = end
    return parts


def encode(executions: Sequence[Execution]) -> list[bytes]:
    return [
        part
        for o in executions
        for part in (o.ending.encode(), o.stdout, o.detail.encode(), repr(o.cpu_seconds).encode())
    ]


def decode(parts: Sequence[bytes]) -> list[Execution]:
    endings = [part.decode() for part in parts[::4]]
    if not endings or not set(endings) <= set(get_args(Ending)):
        raise ValueError("the runner's reply is malformed")
    return [
        Execution(cast(Ending, ending), stdout, detail.decode(), float(seconds))
        for ending, stdout, detail, seconds in zip(
            endings, parts[1::4], parts[2::4], parts[3::4], strict=True
        )
    ]
