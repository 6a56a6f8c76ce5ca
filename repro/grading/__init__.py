"""Reply in, verdict out: math, choice and code."""
