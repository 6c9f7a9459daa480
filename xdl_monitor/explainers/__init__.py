"""The algorithms that say what a model relies on. None of them knows the kind of data."""
