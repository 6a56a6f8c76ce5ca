"""Appendix C: training data, QLoRA training, and the fine-tuned variants that are then rated."""
