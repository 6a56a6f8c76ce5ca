"""A transformers model in this process, with continuous batching and prefix reuse."""
