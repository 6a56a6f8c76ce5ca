"""The errors of OpenAI's API, which compatible endpoints copy."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from repro.engines.api.access import Access
from repro.engines.api.provider import Fault, Trouble, trouble_of

CREDIT_CODES = {"insufficient_quota", "billing_hard_limit_reached", "billing_not_active"}
PROMPT_CODES = {"context_length_exceeded", "invalid_prompt", "content_filter", "string_above_max_length"}
ABSENT_CODES = {"model_not_found", "DeploymentNotFound"}
TOO_LONG = re.compile(r"context (length|size|window)|max_model_len|model length", re.IGNORECASE)


def fault_of(status: int, body: Any, headers: Mapping[str, str], access: Access) -> Fault:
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
    return Fault(trouble, access.redact(f"HTTP {status}: {message}"), wait)
