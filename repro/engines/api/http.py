"""What the clients share of HTTP: connections through aiohttp, and OpenAI's errors, which other endpoints copy."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import aiohttp

from repro.core.redaction import excerpt
from repro.engines.api.access import Access
from repro.engines.api.client import CONNECT_SECONDS, TIMEOUT_SECONDS, Fault, Trouble, trouble_of

CREDIT_CODES = {"insufficient_quota", "billing_hard_limit_reached", "billing_not_active"}
PROMPT_CODES = {"context_length_exceeded", "invalid_prompt", "content_filter", "string_above_max_length"}
ABSENT_CODES = {"model_not_found", "DeploymentNotFound"}
TOO_LONG = re.compile(r"context (length|size|window)|max_model_len|model length", re.IGNORECASE)


def open_session(access: Access) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS, sock_connect=CONNECT_SECONDS),
        trust_env=not access.loopback,
    )


@contextmanager
def connection_faults() -> Iterator[None]:
    """A request that never left costs nothing. One that broke off later may be billed."""
    try:
        yield
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise Fault("unreachable", excerpt(str(error))) from None
    except TimeoutError:
        raise Fault("lost", "the request timed out") from None
    except (aiohttp.ClientError, OSError) as error:
        raise Fault("lost", f"the connection broke ({type(error).__name__})") from None


def fault_of(status: int, body: Any, headers: Mapping[str, str]) -> Fault:
    """`body` is the parsed JSON, with or without its outer `error`, or any text."""
    error = body.get("error", body) if isinstance(body, dict) else body
    if not isinstance(error, dict):
        error = {"message": error}
    message = str(error.get("message") or "")
    codes = {str(error.get("code")), str(error.get("type"))}
    trouble: Trouble = trouble_of(status)
    # An empty account answers 429 too, and waiting doesn't fill it.
    if codes & CREDIT_CODES:
        trouble = "credit"
    elif codes & ABSENT_CODES:
        trouble = "absent"
    elif trouble == "invalid" and (
        codes & PROMPT_CODES or any("policy" in code for code in codes) or TOO_LONG.search(message)
    ):
        trouble = "rejected"
    wait = 0.0
    with suppress(ValueError):  # the header may be a date
        wait = float(headers.get("retry-after", 0))
    return Fault(trouble, excerpt(f"HTTP {status}: {message}"), wait)
