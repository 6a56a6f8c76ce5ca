"""One thin module a command, each with a typer `app`. They import their work on use, so `--help` is quick."""
