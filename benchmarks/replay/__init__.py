"""Counts the decoding steps that a server would take for recorded outputs. See `__main__.py`."""
