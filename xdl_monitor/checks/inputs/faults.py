"""A fault in one or more columns, and the words for its values."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

import numpy as np
import pandas as pd

from xdl_monitor.checks.inputs.marginal import Cells, Value
from xdl_monitor.data.sample import Mask
from xdl_monitor.results import Affected
from xdl_monitor.results.wording import number, percent

MIN_FAULTY_SHARE = 0.05
EVERY_VALUE = Affected(ranges=((None, None),))

Symptom = Literal[
    "missing_values",
    "filled_values",
    "changed_units",
    "renamed_values",
    "swapped_values",
    "broken_ties",
    "refused_rows",
]


TITLES: dict[Symptom, str] = {
    "missing_values": "Values of {} have gone missing.",
    "filled_values": "One value has taken the place of others in {}.",
    "changed_units": "The scale of {} has changed.",
    "renamed_values": "The values of {} are written differently now.",
    "swapped_values": "{} seem to be swapped.",
    "broken_ties": "The values of {} seem to be on the wrong rows.",
    "refused_rows": "The model gives no answer for some values of {}.",
}
"""How a finding opens, given its columns."""


class Doubt(Enum):
    """How readily a change of population could explain a symptom instead."""

    NONE = auto()
    """No population has such values."""
    SLIGHT = auto()
    """It could, if the columns that go with this one moved in proportion."""
    SOME = auto()
    """It also could if much else has moved, unless this column jumped."""
    MUCH = auto()
    """It also could if a column that goes with this one moved at all."""


@dataclass(frozen=True)
class Fault:
    """Something that happened to one or more columns.

    Attributes
    ----------
    symptom
        The kind of fault, which names its measure.
    what, advice
        What happened and what to do, in sentences.
    rows
        The rows that it may have happened to.
    repaired
        Each faulty column as it would be without the fault. The first is the finding's subject.
    doubt
        What else could explain it.
    certainty
        The share of `rows` that are faulty. It is under 1 if sound rows look the same.
    is_lost
        Whether the true values cannot be worked out, so that `repaired` is only a guess.
    is_blank
        Whether the rows hold no information: no value, or a default.
    is_proven
        Whether it can be told from a harmless change. If not, it is only for information.
    needs_confirming
        Whether one unusual window could look the same. It is then a warning at most.
    broken
        The subject's values in `rows`, if those alone tell the rows from others.
    """

    symptom: Symptom
    what: str
    advice: str
    rows: Mask
    repaired: Mapping[str, Cells]
    doubt: Doubt = Doubt.NONE
    certainty: float = 1.0
    is_lost: bool = False
    is_blank: bool = False
    is_proven: bool = True
    needs_confirming: bool = False
    broken: Affected | None = None

    @property
    def subject(self) -> str:
        return next(iter(self.repaired))


def rows_with(broken: Affected, cells: Cells) -> Mask:
    """Mark the cells that hold one of the broken values."""
    is_missing = pd.isna(cells)
    rows = is_missing & (None in broken.values) | pd.Index(cells).isin(broken.values)
    for low, high in broken.ranges:
        if low is None and high is None:
            rows |= ~is_missing
        elif cells.dtype != object:
            above, below = -np.inf if low is None else low, np.inf if high is None else high
            rows |= (cells > above) & (cells < below)
    return np.asarray(rows & ~pd.Index(cells).isin(broken.sound))


def percent_or_none(share: float) -> str:
    return percent(share) if share else "none"


def quoted(value: Value) -> str:
    """Format a common value for a sentence."""
    return repr(value) if isinstance(value, str) else number(value, 6)
