"""Drives a study: what to draw next, drawing it, and grading beside it."""
