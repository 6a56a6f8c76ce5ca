"""Where a model runs: on this machine, on named servers, over Ray or behind an API."""
