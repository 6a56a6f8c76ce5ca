"""What every layer shares: records, errors, the console, settings and table files."""
