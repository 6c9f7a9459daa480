"""Keeps a model busy, by building batches ahead and by finding out whether they may be padded."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from xdl_monitor.data.sample import Column, Inputs

T = TypeVar("T")
Predict = Callable[[Inputs], NDArray[Any]]

_TEXTS_TRIED = 8
_ROUNDING = 1e-4


def ignores_padding(exact: Predict, padded: Predict, texts: Inputs) -> bool:
    """Return whether a model scores padded texts as it does bare ones. Some misuse their mask.

    A few texts are tried beside shortened copies, so that there is something to pad.
    """
    trial = {}
    for name, column in texts.items():
        whole = column.take(slice(_TEXTS_TRIED)).cells().tolist()
        cut = [text[: len(text) * quarters // 4] for text in whole for quarters in (4, 3, 1)]
        trial[name] = Column(np.array(cut, object), np.arange(len(cut)))
    return bool(np.allclose(exact(trial), padded(trial), _ROUNDING, _ROUNDING, equal_nan=True))


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Yield the items, while another thread already makes the next one."""
    with ThreadPoolExecutor(1) as builder:
        item = next(items, None)
        while item is not None:
            coming = builder.submit(next, items, None)
            yield item
            item = coming.result()
