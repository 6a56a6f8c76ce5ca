"""The `repro` command."""
