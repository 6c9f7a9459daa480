"""Shapley values: how much each part of a row adds to its score, against a baseline."""
