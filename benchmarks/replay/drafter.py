"""`drafter.c`, compiled with the system's `cc` on first use. A replay takes millions of steps, too many for Python."""

import ctypes
import subprocess
import tempfile
from ctypes import c_int, c_int64, c_void_p
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

type Ids = NDArray[np.int32]

SLOTS, LONGEST = 8, 64
PROMPT_CONTEXT = 3
"""The last tokens of a prompt enter the corpus with its reply."""


@cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "drafter.so")
        subprocess.run(
            ["cc", "-O3", "-shared", "-fPIC", "-o", built, Path(__file__).with_suffix(".c")], check=True
        )
        library = ctypes.CDLL(str(built))
    library.remember.argtypes = c_void_p, c_void_p, c_int64
    library.decode.argtypes = c_void_p, c_void_p, c_int, c_int, c_int, c_int, c_int64
    library.decode.restype = c_int64
    return library


class Sequence(ctypes.Structure):
    """One call to the server, with the reply that it will get."""

    _fields_ = ("_tokens", c_void_p), ("_earlier", c_void_p), ("known", c_int64), ("end", c_int64)

    def __init__(self, prompt: Ids, reply: Ids) -> None:
        self.tokens, self.prompt = np.concatenate([prompt, reply], dtype=np.int32), len(prompt)
        by_token = np.argsort(self.tokens, kind="stable")
        again = np.flatnonzero(np.diff(self.tokens[by_token]) == 0)
        self.earlier = np.full(len(self.tokens), -1, np.int32)
        self.earlier[by_token[again + 1]] = by_token[again]
        super().__init__(self.tokens.ctypes.data, self.earlier.ctypes.data, len(prompt), len(self.tokens))


class Drafter(ctypes.Structure):
    """A server's corpus of finished replies, and the decoding that drafts from it."""

    _fields_ = (
        *((name, c_void_p) for name in ("_tokens", "_index")),
        *((name, c_int64) for name in ("size", "buckets", "head", "documents")),
    )

    def __init__(self, corpus_tokens: int, draft_tokens: int) -> None:
        assert draft_tokens <= LONGEST
        buckets = 1 << (max(16, corpus_tokens // 4) - 1).bit_length()
        self.tokens = np.full(corpus_tokens, -1, np.int32)
        self.index = np.full(2 * buckets * SLOTS, -1, np.int64)
        self.draft_tokens = draft_tokens
        super().__init__(self.tokens.ctypes.data, self.index.ctypes.data, corpus_tokens, buckets)

    @property
    def bytes(self) -> int:
        """What it takes of a GPU's memory."""
        return self.tokens.nbytes + self.index.nbytes

    def remember(self, finished: Sequence) -> None:
        if self.size:
            reply = finished.tokens[max(0, finished.prompt - PROMPT_CONTEXT) :]
            _library().remember(ctypes.byref(self), reply.ctypes.data, len(reply))

    def decode(self, batch: list[Sequence], starting: int, checked: int, room: int) -> int:
        """See `decode` in drafter.c."""
        addresses = (c_void_p * len(batch))(*map(ctypes.addressof, batch))
        return _library().decode(
            ctypes.byref(self), addresses, len(batch), starting, self.draft_tokens, checked, room
        )
