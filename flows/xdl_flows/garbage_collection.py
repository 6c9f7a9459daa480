"""Tunes Python's garbage collector in the processes that are ours. The engine leaves it alone."""

import atexit
import gc
from functools import cache

# Ten times Python's own number of young collections between two full ones.
_FULL_COLLECTION_THRESHOLD = 100


@cache
def tune_garbage_collector() -> None:
    """Make full collections rare, and skip those at exit.

    Each walks the million objects that importing Prefect, Evidently and torch leaves, and frees
    next to nothing. Young garbage, which may hold large arrays, is collected as often as before.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, _FULL_COLLECTION_THRESHOLD)
    atexit.register(gc.freeze)
