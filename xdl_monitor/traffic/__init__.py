"""Logs of traffic: where they are, which rows fall in a window, and a sample of those."""
