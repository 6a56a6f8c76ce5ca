"""Where a model's requests go, and which key goes with them."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from repro.core.errors import ReproError
from repro.core.keys import read_key
from repro.core.redaction import holds_key
from repro.protocol.providers import PROVIDERS
from repro.protocol.variant import Variant

ENDPOINT_KEY = "REPRO_ENDPOINT_KEY"
NO_KEY = "no-key"
"""The SDKs refuse to start without a key, so an endpoint that needs none is sent this."""


@dataclass(frozen=True)
class Access:
    url: str
    key: str = field(repr=False)
    """Empty if none is set."""
    key_variable: str
    """The variable that the key came from, or the one to set."""
    own_account: bool = False
    """The key is the provider's, so the SDK may send the account's other settings too."""

    @property
    def host(self) -> str:
        return _host(self.url)

    @property
    def at_home(self) -> bool:
        return any(self.host == _host(provider.url) for provider in PROVIDERS.values())

    @property
    def loopback(self) -> bool:
        return self.host in ("127.0.0.1", "localhost", "::1")


def keys_set() -> dict[str, bool]:
    return {
        provider.key_variables[0]: bool(_key(provider.key_variables)[0]) for provider in PROVIDERS.values()
    }


def access_for(variant: Variant) -> Access:
    """A provider's key goes to its own host, or where its SDK's own variable points, and nowhere else."""
    if variant.endpoint:
        return _at_endpoint(variant.model, variant.endpoint)
    provider = PROVIDERS[variant.engine]
    url = _checked(os.environ.get(provider.url_variable) or provider.url, provider.url_variable)
    return Access(url, *_key(provider.key_variables), own_account=True)


def check_endpoints(endpoints: Mapping[str, str]) -> None:
    """All of a profile's together, used in this run or not, since all are stored with it."""
    routes = [_at_endpoint(model, url) for model, url in endpoints.items()]
    sharing = {host_variable(a.url) for a in routes if a.key and a.key_variable == ENDPOINT_KEY}
    if len(sharing) > 1:
        raise ReproError(
            f"{ENDPOINT_KEY} would go to several hosts. Unset it, and give each its own key: "
            f"{', '.join(sorted(sharing))}."
        )


def _at_endpoint(model: str, endpoint: str) -> Access:
    url = _checked(endpoint, f"The endpoint for {model}")
    secure = url.lower().startswith("https:")
    provider = next(
        (provider for provider in PROVIDERS.values() if secure and _host(provider.url) == _host(url)), None
    )
    variables = provider.key_variables if provider else (ENDPOINT_KEY, host_variable(url))
    return Access(url, *_key(variables), own_account=provider is not None)


def host_variable(url: str) -> str:
    """The variable for one host's key, such as REPRO_ENDPOINT_KEY_OPENROUTER_AI."""
    return f"{ENDPOINT_KEY}_{re.sub(r'[^A-Z0-9]', '_', _host(url).upper())}"


def _key(variables: tuple[str, ...]) -> tuple[str, str]:
    """The last of the variables that is set wins, as in Google's SDK."""
    for name in reversed(variables):
        if key := read_key(name):
            return key, name
    return "", variables[0]


def _checked(url: str, name: str) -> str:
    """The messages leave the URL out, since it may hold a key."""
    if not re.fullmatch(r"(?i)https?://[^\s/]+(/\S*)?", url) or not _host(url):
        raise ReproError(f"{name} is not a base URL such as https://example.org/v1.")
    if re.search(r"://[^/]*@|[?#]", url) or holds_key(url):
        raise ReproError(
            f"{name} holds a login, a query or a key, and URLs are stored with the run. Give the bare base URL, "
            f"and put the key in {ENDPOINT_KEY}."
        )
    return url.rstrip("/")


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        return (parts.hostname or "") if parts.port != 0 else ""
    except ValueError:  # a port that is no number, or a broken IPv6 address
        return ""
