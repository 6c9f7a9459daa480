"""Tunes Python's garbage collector in the processes that are ours. The engine leaves it alone."""

import atexit
import gc
from functools import cache

# Ten times Python's own number of young collections between two full ones.
_FULL_COLLECTION_THRESHOLD = 100
# The first objects come from imports, and last. A command that only reads never makes this many.
_OBJECTS_BEFORE_FIRST_COLLECTION = 300_000


@cache
def tune_garbage_collector() -> None:
    """Put off the first collection, make full ones rare, and skip those at exit.

    Each walks the objects that imports leave, up to a million, and frees next to nothing. After
    that start, young garbage, which may hold large arrays, is collected as often as usual.
    """
    young, middle, _ = gc.get_threshold()

    def resume(*_: object) -> None:
        gc.set_threshold(young, middle, _FULL_COLLECTION_THRESHOLD)
        gc.callbacks.remove(resume)

    gc.set_threshold(_OBJECTS_BEFORE_FIRST_COLLECTION)
    gc.callbacks.append(resume)
    atexit.register(gc.freeze)
