"""What the clients share of HTTP: connections through aiohttp, and OpenAI's errors, which other endpoints copy."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import aiohttp

from repro.core.redaction import excerpt
from repro.engines.api.access import Access
from repro.engines.api.client import BUSY, CONNECT_SECONDS, Fault, Trouble, trouble_of

CREDIT_CODES = {"insufficient_quota", "billing_hard_limit_reached", "billing_not_active"}
PROMPT_CODES = {"context_length_exceeded", "invalid_prompt", "content_filter", "string_above_max_length"}
ABSENT_CODES = {"model_not_found", "DeploymentNotFound"}
TOO_LONG = re.compile(r"context (length|size|window)|max_model_len|model length", re.IGNORECASE)
IMPLIED_STATUSES = {
    429: re.compile(r"rate.?limit|too many requests|resource.?exhausted|throttl|slow_down", re.IGNORECASE),
    503: BUSY,
    401: re.compile(r"authentication|unauthorized|invalid.api.key", re.IGNORECASE),
    400: re.compile(r"invalid_|bad.?request|unsupported|context.length", re.IGNORECASE),
}


def open_session(access: Access) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # Servers close connections unannounced (llama.cpp after each stream), and a request sent on one of
        # those can't be told from a dropped reply. So each request has its own.
        connector=aiohttp.TCPConnector(limit=0, force_close=True),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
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
    """`body` is the error as bytes or parsed, with or without its outer `error`. It may come under status 200."""
    if isinstance(body, bytes):
        body = body.decode(errors="replace")
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
    body = body[0] if isinstance(body, list) and body else body
    error = body.get("error") or body if isinstance(body, dict) else body
    if not isinstance(error, dict):
        error = {"message": error}
    message = str(error.get("message") or error.get("detail") or "")
    codes = {str(error.get(name)) for name in ("code", "type", "status")}
    if status == 200:
        status = _implied_status(codes, message)
    trouble: Trouble = trouble_of(status, message)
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
    return Fault(trouble, excerpt(f"HTTP {status}: {message}"), wait, status)


def _implied_status(codes: set[str], message: str) -> int:
    named = (int(code) for code in sorted(codes) if re.fullmatch(r"[45]\d\d", code))
    said = f"{codes} {message}"
    return next(named, 0) or next(
        (status for status, sign in IMPLIED_STATUSES.items() if sign.search(said)), 500
    )
