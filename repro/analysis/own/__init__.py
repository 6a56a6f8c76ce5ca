"""A model's own results, for a model or for problems that the paper did not study."""
