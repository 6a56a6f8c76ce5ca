"""The paper's claims as statistical tests. docs/trust-a-verdict.md gives the reasons for the rules."""
