"""What a reader sees: tables, figures, the page and the terminal's summary."""
