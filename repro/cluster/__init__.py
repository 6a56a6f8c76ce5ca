"""Engines and judges on the nodes of a Ray cluster. Only the process that the user started writes the store."""
