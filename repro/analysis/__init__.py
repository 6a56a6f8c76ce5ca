"""Sample table in; values, intervals and verdicts out. Pure."""
