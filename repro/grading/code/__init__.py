"""Judges the program in a reply against the tests of its problem. See docs/grade-replies.md."""
