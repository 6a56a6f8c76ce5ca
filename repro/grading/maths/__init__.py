"""Finds the answer to a math problem in a reply, and compares it with the right one as a typed value."""
