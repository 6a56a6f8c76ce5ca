"""The run's money: what is spent, what may yet be billed, and the cap on the two together."""

import asyncio
from dataclasses import asdict, dataclass

from repro.engines.base import Journal
from repro.errors import ReproError

TOPIC = "wallet"
DIRECT = "direct"
"""The account of all single requests. Each batch job has an account of its own, under its name."""
PICK_UP_SECONDS = 2
"""The time that another model's engine gets to pick up jobs from before, which may be what ties up the cap."""


@dataclass
class Account:
    spent: float = 0.0
    """Dollars at list prices, for the usage that the provider reported."""
    unconfirmed: float = 0.0
    """The worst case for requests that were sent and whose usage is not known."""


def spent(journal: Journal) -> float:
    return sum(account.spent for account in _accounts(journal).values())


def unconfirmed(journal: Journal) -> float:
    """The most that requests in flight, and those whose replies were lost, can add to the bill."""
    return sum(account.unconfirmed for account in _accounts(journal).values())


class Wallet:
    """A request's worst case is on disk before it is sent, so not even a kill takes a run past its cap."""

    def __init__(self, journal: Journal, max_dollars: float | None) -> None:
        if max_dollars is not None and not max_dollars >= 0:
            raise ReproError(f"--max-dollars takes an amount of 0 or more, not {max_dollars}.")
        self._journal = journal
        self._cap = max_dollars
        self._accounts = _accounts(journal)
        self._awaited = 0
        """Holds that this process will settle. Only they can give money back."""
        self._left_running = any(a.unconfirmed for name, a in self._accounts.items() if name != DIRECT)
        self._settled = asyncio.Event()
        self._turn = asyncio.Lock()

    async def room(self, least: float) -> float:
        """The dollars that may still be held, once they are at least `least`. Hold before the next await."""
        if self._cap is None or not least:
            return float("inf")
        async with self._turn:
            while (left := self._cap - sum(self._totals())) < least:
                if self._awaited:
                    self._settled.clear()
                    await self._settled.wait()
                elif self._left_running:
                    self._left_running = False
                    await asyncio.sleep(PICK_UP_SECONDS)
                else:
                    raise ReproError(self._at_cap(least))
            return left

    def hold(self, name: str, worst: float) -> None:
        """Set the worst case aside. Holding for a job again, after a restart, replaces the earlier hold."""
        before = self._accounts.get(name, Account()) if name == DIRECT else Account()
        self._save(name, Account(before.spent, before.unconfirmed + worst))
        self._awaited += 1

    def settle(self, name: str, worst: float, dollars: float | None) -> None:
        """Replace a hold by the real cost. With None, the cost is unknown and the worst case stands."""
        self._awaited -= 1
        self._settled.set()
        if dollars is not None:
            before = self._accounts[name]
            # Rounded, or sums of floats would leave dust where nothing is held.
            self._save(name, Account(before.spent + dollars, abs(round(before.unconfirmed - worst, 12))))

    def _save(self, name: str, account: Account) -> None:
        if account != self._accounts.get(name, Account()):
            self._journal.put(TOPIC, name, asdict(account))
        self._accounts[name] = account

    def _totals(self) -> tuple[float, float]:
        accounts = self._accounts.values()
        return sum(account.spent for account in accounts), sum(account.unconfirmed for account in accounts)

    def _at_cap(self, least: float) -> str:
        paid, unsure = self._totals()
        lost = f", up to ${unsure:,.2f} may be billed for replies that have not come" if unsure else ""
        return (
            f"The run stopped at its cap of ${self._cap:,.2f}: ${paid:,.2f} is spent{lost}, and the next request "
            f"could cost ${least:,.3f}. Every sample so far is stored. To go on, run the same command with a "
            "higher --max-dollars."
        )


def _accounts(journal: Journal) -> dict[str, Account]:
    return {name: Account(**fields) for name, fields in journal.items(TOPIC).items()}
