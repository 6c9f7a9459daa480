"""What the benchmark needs of a data set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.data.sample import Floats, Ints, Sample

Change = Callable[[Any, np.random.Generator], Any]


class Planted(NamedTuple):
    """A fault: how it changes one row, and a pattern that a rightly named finding's title has."""

    change: Change
    title: str
    alternatives: Sequence[Change] = ()
    """Other changes of the sort, any of which a window may get instead."""


@dataclass(frozen=True)
class Corpus:
    """Rows, and the ways in which a window of them can change.

    Attributes
    ----------
    cells, loaded
        The texts or pictures, and a few of them as an audit loads them with a model.
    sample
        Makes a sample of any cells, as reading would.
    faults, ordinary
        The faults that apply, and for each harmless change a way to draw the rows' weights.
    sorts
        Each row's topic or class. Some windows have only sorts that their baseline lacks.
    others
        Sound rows of another sort, such as another category's reviews.
    """

    cells: Sequence[Any]
    loaded: Cohort
    sample: Callable[[Sequence[Any]], Sample]
    faults: Mapping[str, Planted]
    ordinary: Mapping[str, Callable[[np.random.Generator], Floats]]
    sorts: Ints
    others: Sequence[Any] = ()
