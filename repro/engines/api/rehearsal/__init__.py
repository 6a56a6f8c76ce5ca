"""Stand-ins for the two APIs on loopback, so that their code paths can be tried without a key."""
