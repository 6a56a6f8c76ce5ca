"""Rerun "Difficulty Perception in the Reasoning of LLMs", on the paper's models or on your own."""

from repro.api import Result, compare, grade, load_run, merge, plan, reproduce
from repro.core.errors import ReproError
from repro.grading.grade import Grade

__all__ = ["Grade", "ReproError", "Result", "compare", "grade", "load_run", "merge", "plan", "reproduce"]
