"""The run folder: its schema, samples, provenance, import, export and bundles."""
