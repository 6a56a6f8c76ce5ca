"""Which replica a group of requests goes to."""

from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

REMEMBERED_GROUPS = 4096


class Router[Replica: Hashable]:
    """A new group goes to the least busy replica and stays there, where its statement is cached."""

    def __init__(self) -> None:
        self._homes: OrderedDict[str, Replica] = OrderedDict()
        self._busy: Counter[Replica] = Counter()

    @contextmanager
    def route(self, group: str, replicas: Sequence[Replica]) -> Iterator[Replica]:
        if self._homes.get(group) not in replicas:
            self._homes[group] = min(replicas, key=self._busy.__getitem__)
            if len(self._homes) > REMEMBERED_GROUPS:
                self._homes.popitem(last=False)
        home = self._homes[group]
        self._busy[home] += 1
        try:
            yield home
        finally:
            self._busy[home] -= 1
