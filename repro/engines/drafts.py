"""The tokens that have arrived for a sample in flight, which a stopped run keeps so that the next one goes on.

The samples in flight at any moment are mostly long ones. To draw them afresh would shorten the run's replies.
"""

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field

import orjson

from repro.engines.base import Completion


@dataclass(slots=True)
class Draft:
    """One completion, as far as it has come."""

    ids: list[int] = field(default_factory=list)
    tail: str = ""
    """The end of its text, in which a stop text may have begun."""
    cached: int = 0
    label_mass: float | None = None
    finished: bool = False
    broke: bool = False
    unseen: bool = False
    """The server may have drawn tokens that can't be continued from here."""


class Drafts:
    """The completions of one draw. It is empty for an engine that shows no tokens before a reply is whole."""

    def __init__(self, saved: Iterable[str] = ()) -> None:
        self._saved = {key: Draft(**each) for text in saved for key, each in orjson.loads(text).items()}
        self._opened: dict[str, Draft] = {}
        self.continued = False
        """Whether this draw goes on from a saved one."""

    def of(self, call: Completion) -> Draft:
        key = f"{call.seed}/{hash(tuple(call.prompt))}"
        self.continued |= key in self._saved
        draft = self._opened[key] = self._saved.pop(key, Draft())
        return draft

    @property
    def intact(self) -> bool:
        """Whether all that was generated is here."""
        return bool(self._opened) and not any(draft.unseen for draft in self._opened.values())

    def saved(self) -> str | None:
        """As JSON; None if no token has arrived."""
        begun = {key: draft for key, draft in self._opened.items() if draft.ids}
        return orjson.dumps(begun).decode() if begun else None


CURRENT: ContextVar[Drafts | None] = ContextVar("drafts", default=None)
"""Those of the draw that the running task works on."""


def draft_of(call: Completion) -> Draft:
    drafts = CURRENT.get()
    return drafts.of(call) if drafts and not call.label_starts else Draft()
