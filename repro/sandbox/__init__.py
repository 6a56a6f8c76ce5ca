"""Runs an untrusted Python program on an input and says how it ended. See docs/grade-replies.md."""
