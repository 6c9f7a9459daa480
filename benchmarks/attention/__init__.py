"""Attention and the explainers that learn, on rt_polarity."""
