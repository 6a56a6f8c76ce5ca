"""The run's money: what is spent, what may yet be billed, and the cap on the two together.

List prices come from the tables that ship with genai-prices. Nothing is fetched.
"""

import asyncio
from dataclasses import asdict, dataclass
from functools import lru_cache

from repro.core.console import waiting_for
from repro.core.errors import ReproError
from repro.core.records import Journal
from repro.engines.api.access import access_for
from repro.protocol.variant import Variant

TOPIC = "wallet"  # as released runs have it
DIRECT = "direct"
"""The name under which all single requests are charged. Each batch job is charged under its own."""
PICK_UP_SECONDS = 2
"""The time that another model's engine gets to pick up jobs from before, which may be what ties up the cap."""


@dataclass
class Charges:
    spent: float = 0.0
    """Dollars at list prices, for the usage that the provider reported."""
    unconfirmed: float = 0.0
    """The worst case for requests that were sent and whose usage is not known."""


def spent(journal: Journal) -> float:
    return sum(each.spent for each in _read_charges(journal).values())


def unconfirmed(journal: Journal) -> float:
    """The most that requests in flight, and those whose replies were lost, can add to the bill."""
    return sum(each.unconfirmed for each in _read_charges(journal).values())


class SpendingCap:
    """A request's worst case is on disk before it is sent, so not even a kill takes a run past its cap."""

    def __init__(self, journal: Journal, max_dollars: float | None) -> None:
        if max_dollars is not None and not max_dollars >= 0:
            raise ReproError(f"--max-dollars takes an amount of 0 or more, not {max_dollars}.")
        self._journal = journal
        self._cap = max_dollars
        self._charges = _read_charges(journal)
        self._awaited = 0
        """Holds that this process will settle. Only they can give money back."""
        self._left_running = any(a.unconfirmed for name, a in self._charges.items() if name != DIRECT)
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
                    with waiting_for("room under the spending cap"):
                        await self._settled.wait()
                elif self._left_running:
                    self._left_running = False
                    await asyncio.sleep(PICK_UP_SECONDS)
                else:
                    raise ReproError(self._at_cap(least))
            return left

    def hold(self, name: str, worst: float) -> None:
        """Set the worst case aside. Holding for a job again, after a restart, replaces the earlier hold."""
        before = self._charges.get(name, Charges()) if name == DIRECT else Charges()
        self._save(name, Charges(before.spent, before.unconfirmed + worst))
        self._awaited += 1

    def settle(self, name: str, worst: float, dollars: float | None) -> None:
        """Replace a hold by the real cost. With None, the cost is unknown and the worst case stands."""
        self._awaited -= 1
        self._settled.set()
        if dollars is not None:
            before = self._charges[name]
            # Rounded, or sums of floats would leave dust where nothing is held.
            self._save(name, Charges(before.spent + dollars, abs(round(before.unconfirmed - worst, 12))))

    def _save(self, name: str, charges: Charges) -> None:
        if charges != self._charges.get(name, Charges()):
            self._journal.put(TOPIC, name, asdict(charges))
        self._charges[name] = charges

    def _totals(self) -> tuple[float, float]:
        every = self._charges.values()
        return sum(each.spent for each in every), sum(each.unconfirmed for each in every)

    def _at_cap(self, least: float) -> str:
        paid, unsure = self._totals()
        lost = f", up to ${unsure:,.2f} may be billed for replies that have not come" if unsure else ""
        return (
            f"The run stopped at its cap of ${self._cap:,.2f}: ${paid:,.2f} is spent{lost}, and the next request "
            f"could cost ${least:,.3f}. Every sample so far is stored. To go on, run the same command with a "
            "higher --max-dollars."
        )


def _read_charges(journal: Journal) -> dict[str, Charges]:
    return {name: Charges(**fields) for name, fields in journal.items(TOPIC).items()}


@dataclass(frozen=True)
class Price:
    source: str
    provider: str | None
    """None for a model that costs nothing, or whose price is not known."""
    batch: bool = False
    known: bool = True

    def dollars(self, prompt: int, output: int, cached: int = 0, cache_written: int = 0) -> float:
        """For one request. `output` includes thinking; tokens read from or written to a cache are in `prompt`."""
        return _dollars(self, prompt, output, cached, cache_written) if self.provider else 0.0


@lru_cache(4096)  # every trial of a prompt has the same worst case
def _dollars(price: Price, prompt: int, output: int, cached: int, written: int) -> float:
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=prompt, output_tokens=output, cache_read_tokens=cached, cache_write_tokens=written
    )
    context = {"processing": "batch"} if price.batch else None
    return float(
        calc_price(usage, price.source, provider_id=price.provider, price_context=context).total_price
    )


def price_of(variant: Variant, batch: bool = False) -> Price:
    """Another endpoint for a provider's model is taken to charge the provider's prices."""
    from genai_prices import Usage, calc_price  # its tables take a second to load

    probe = Usage(input_tokens=1)
    try:
        if variant.provider:
            found = calc_price(probe, variant.source, provider_id=variant.provider.price_list)
        else:
            found = calc_price(probe, variant.source, provider_api_url=variant.endpoint)
    except LookupError:
        # An endpoint that is sent no key has no account to bill.
        return Price(variant.source, None, known=not variant.provider and not access_for(variant).key)
    return Price(variant.source, found.provider.id, batch)
