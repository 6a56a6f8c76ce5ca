import html
import io
import json
import os
import random
import string
import traceback
from unittest import mock
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.core.errors import ReproError
from repro.core.keys import read_key
from repro.core.redaction import RedactedStream, excerpt, holds_key, redact, redact_all

KEY = "sk-Zq7/vT2+mX9dLw4Rb8=Kc1yHn6Pf"
ECHOES = [
    str,
    lambda key: json.dumps(key)[1:-1].replace("/", r"\/"),
    lambda key: json.dumps(json.dumps(key)[1:-1])[1:-1],
    lambda key: "".join(c if c.isalnum() else f"\\u{ord(c):04X}" for c in key),
    lambda key: quote(key, safe=""),
    lambda key: quote(quote(key, safe=""), safe=""),
    html.escape,
]
REPLY = """Let x = 12345678, so the EMPTY set is a placeholder and not-needed: **a***b**.
digits = "0123456789abcdef"; best = max(rows, key=x); line = "xxxxxxxxxxxxxxxxxxxxxxxx" \\boxed{1}"""


def made_up(seed):
    chance = random.Random(seed)
    return "sk-" + "".join(chance.choices(string.ascii_letters + string.digits + '-_/+="&', k=40))


@given(st.integers(0, 10**6).map(made_up), st.sampled_from(ECHOES))
def test_a_key_is_removed_however_it_is_escaped(key, echo):
    with mock.patch.dict(os.environ, VLLM_API_KEY=f"{key}\r"):
        assert redact(f"before {echo(key)} after") == "before [key] after"


@given(st.integers(0, 10**6).map(made_up), st.integers(12, 42))
def test_either_end_of_a_key_is_removed(key, length):
    with mock.patch.dict(os.environ, HF_TOKEN=key):
        assert redact(f"{key[:length]}... and ...{key[-length:]}") == "[key]... and ...[key]"


@pytest.mark.parametrize(
    "placeholder",
    ["EMPTY", "x", "1", "placeholder", "not-needed", "12345678", "0123456789abcdef", "sk-" + "x" * 24],
)
def test_a_placeholder_leaves_replies_alone_but_goes_from_a_header(monkeypatch, placeholder):
    monkeypatch.setenv("REPRO_ENDPOINT_KEY_A_INVALID", placeholder)
    assert redact(REPLY) == REPLY
    assert redact(f"Authorization: Bearer {placeholder}") == "Authorization: Bearer [key]"


def test_a_complaint_is_redacted_before_it_is_cut(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("VLLM_API_KEY", "hunter2")
    assert excerpt(f"No:\n{KEY}".encode(), 12) == "No: [key]"
    assert excerpt("hunter2 is wrong, as are sk-Zq****n6Pf and Bearer sk-Zq7 at http://me:pw@proxy.") == (
        "[key] is wrong, as are [key] and Bearer [key] at http://[key]@proxy"
    )


def test_errors_streams_notes_and_urls(monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Team: research-group-7\nX-Gateway-Key: {KEY}")
    assert "".join(traceback.format_exception(ReproError(KEY))).endswith("ReproError: [key]\n")
    print(KEY, "research-group-7", file=RedactedStream(written := io.StringIO()), flush=True)
    assert written.getvalue() == "[key] research-group-7\n"
    assert redact_all({KEY: (KEY, 1, None)}) == {"[key]": ["[key]", 1, None]}
    assert holds_key(f"https://a.invalid/{quote(KEY, safe='')}/v1") and not holds_key("https://a.invalid/v1")


@pytest.mark.parametrize("stray", ["\r", " ", "\u200b", "\ufeff", "é"])
def test_a_stray_character_in_a_key_is_named(monkeypatch, stray):
    monkeypatch.setenv("VLLM_API_KEY", f" {KEY}\r\n")
    assert read_key("VLLM_API_KEY") == KEY
    monkeypatch.setenv("VLLM_API_KEY", f"{KEY[:9]}{stray}{KEY[9:]}")
    with pytest.raises(ReproError) as caught:
        read_key("VLLM_API_KEY")
    assert f"VLLM_API_KEY holds the character {stray!a}" in str(caught.value)
