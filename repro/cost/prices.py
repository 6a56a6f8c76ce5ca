"""List prices, from the tables that ship with genai-prices. Nothing is fetched."""

from dataclasses import dataclass
from functools import lru_cache

from genai_prices import Usage, calc_price

from repro.engines.api.access import access_for
from repro.protocol.variant import Variant

PROVIDER_IDS = {"openai": "openai", "gemini": "google"}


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
    usage = Usage(
        input_tokens=prompt, output_tokens=output, cache_read_tokens=cached, cache_write_tokens=written
    )
    context = {"processing": "batch"} if price.batch else None
    return float(
        calc_price(usage, price.source, provider_id=price.provider, price_context=context).total_price
    )


def price_of(variant: Variant, batch: bool = False) -> Price:
    """Another endpoint for a provider's model is taken to charge the provider's prices."""
    probe = Usage(input_tokens=1)
    try:
        if variant.engine in PROVIDER_IDS:
            found = calc_price(probe, variant.source, provider_id=PROVIDER_IDS[variant.engine])
        else:
            found = calc_price(probe, variant.source, provider_api_url=variant.endpoint)
    except LookupError:
        # An endpoint that is sent no key has no account to bill.
        return Price(variant.source, None, known=variant.engine == "chat" and not access_for(variant).key)
    return Price(variant.source, found.provider.id, batch)
