"""vLLM servers: what fits the GPUs, starting and restarting them, and the image that they run in."""
