"""HTTP connections through aiohttp, for Google's SDK and for Chat Completions."""

from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp

from repro.engines.api.access import Access
from repro.engines.api.provider import CONNECT_SECONDS, TIMEOUT_SECONDS, Fault


def open_session(access: Access) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS, sock_connect=CONNECT_SECONDS),
        trust_env=not access.loopback,
    )


@contextmanager
def connection_faults(access: Access) -> Iterator[None]:
    """A request that never left costs nothing. One that broke off later may be billed."""
    try:
        yield
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise Fault("unreachable", access.redact(str(error))) from None
    except TimeoutError:
        raise Fault("lost", "the request timed out") from None
    except (aiohttp.ClientError, OSError) as error:
        raise Fault("lost", f"the connection broke ({type(error).__name__})") from None
