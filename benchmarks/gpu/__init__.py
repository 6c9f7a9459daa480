"""Checks and times the GPU path, on networks that are built on the spot."""
