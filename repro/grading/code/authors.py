"""The grading of the authors' public Codeforces runs, imitated as a sensitivity check."""

import re

from repro.core.records import Case

TESTS = 3
"""It runs only the first tests."""


def can_be_met(case: Case) -> bool:
    """Its outputs lose their carriage returns and its answers keep them, so those of several lines fail."""
    return "\r" not in case.output.strip()


def compare(case: Case, output: str) -> str | None:
    same = re.sub(r"\r\n?", "\n", output).strip() == case.output.strip()
    return None if same else "the output is not exactly the stored answer"
