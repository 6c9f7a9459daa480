"""The tests of the `attention` check."""
