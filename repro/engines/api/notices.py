"""What a user should know about how an API model's samples were drawn."""

from repro.core.console import say
from repro.core.records import Journal

TOPIC = "notices"


class Notices:
    """Says each notice once, and keeps it with the run."""

    def __init__(self, journal: Journal, model: str) -> None:
        self._journal, self._model = journal, model
        self._given: set[str] = set()

    def give(self, notice: str) -> None:
        if notice not in self._given:
            self._given.add(notice)
            self._journal.put(TOPIC, f"{self._model}: {notice}", True)
            say(f"{self._model}: {notice}")


def notices(journal: Journal) -> list[str]:
    return list(journal.items(TOPIC))
