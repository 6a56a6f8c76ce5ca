"""Upstream files and users' files, turned into problems."""
