"""Finds the true class among the model's inputs: as it is, recoded, or with noise.

Predicting it well is not enough. A number that decides the class at some threshold is no copy.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from xdl_monitor.checks.leak.cases import Cases, Clue
from xdl_monitor.checks.leak.likeness import EXACT_LIKENESS, MAX_LIKENESS, copy_clue
from xdl_monitor.data.sample import Floats, Ints
from xdl_monitor.results.wording import likely, percent
from xdl_monitor.stats.folds import explained_share
from xdl_monitor.stats.intervals import exact_interval, mean_error

_MIN_PRECISION = 0.5
_MAX_STATUSES = 20
_MAX_OFFSET_FROM_CODE = 0.15
_EASY_TABLE_FIT = 0.5


def find_copied_classes(cases: Cases, columns: Sequence[int], alpha: float) -> list[Clue]:
    """Return a clue for each column that looks like the true class."""
    if len(cases.members) < 2:
        return []
    copies = {f: clue for f in columns if (clue := _class_copy(cases, f, alpha))}
    if not copies:
        return []
    # Where other columns tell the classes apart too, a sound one can nearly match them.
    is_class = np.column_stack(list(cases.members.values())).astype(float)
    is_easy = any(
        explained_share(cases.levels(feature), is_class, cases.clusters)[0] >= _EASY_TABLE_FIT
        for feature in columns
        if feature not in copies
    )
    least = EXACT_LIKENESS if is_easy else 0
    return [clue for clue in copies.values() if (clue.measure.value or 0) >= least]


def _class_copy(cases: Cases, feature: int, alpha: float) -> Clue | None:
    name, chance = cases.name(feature), 1 / len(cases.members)
    for codes, how, may_be_rule in _readings(cases, feature):
        agreement, error = _agreement(cases, codes)
        interval = exact_interval(agreement, error, len(cases), 2 * alpha)
        likeness, low, high = ((share - chance) / (1 - chance) for share in (agreement, *interval))
        if likeness > (EXACT_LIKENESS if may_be_rule else MAX_LIKENESS):
            claim = (
                f"{how.format(name)} matches the outcome in {percent(agreement)} of cases"
                f"{likely(interval)}."
            )
            return copy_clue(
                cases, [feature], likeness, (low, high), claim, may_be_rule=may_be_rule
            )
    return None


def _readings(cases: Cases, feature: int) -> Iterator[tuple[Ints, str, bool]]:
    """Yield each way to read a column as classes, its wording, and whether a rule looks so too."""
    column = cases.column(feature)
    values = np.count_nonzero(column.counts()[~column.is_missing])
    if values <= len(cases.classes):
        yield column.codes, "{}", False
    if len(cases.members) == 2:
        yield cases.is_blank(feature).astype(int), "Whether {} is blank or zero", False
    if (numbers := cases.numbers(feature)) is not None:
        centres = np.array([np.median(numbers[rows]) for rows in cases.members.values()])
        if _are_class_numbers(centres, len(cases.classes)):
            yield np.abs(numbers[:, None] - centres).argmin(axis=1), "{}, once rounded,", False
    elif values <= _MAX_STATUSES:
        yield column.codes, "{}, with its categories merged,", True


def _are_class_numbers(centres: Floats, classes: int) -> bool:
    """Return whether each class is centred on a number of its own, counting from 0 or 1."""
    codes = np.round(centres)
    is_near = np.abs(centres - codes).max() <= _MAX_OFFSET_FROM_CODE
    is_in_range = codes.min() >= 0 and codes.max() <= classes and np.ptp(codes) < classes
    return bool(is_near and is_in_range and len(set(codes)) == len(codes))


def _agreement(cases: Cases, codes: Ints) -> tuple[float, float]:
    """Return the balanced accuracy of reading each code as one class, and its standard error."""
    is_class = np.column_stack(list(cases.members.values()))
    shares = np.stack([np.bincount(codes, rows) / rows.sum() for rows in is_class.T], axis=1)
    is_read = shares.argmax(axis=1)[codes, None] == np.arange(is_class.shape[1])
    hits = is_read & is_class
    # An alarm for a rare outcome can catch nearly every case, and still be wrong most times.
    if (cases.weights @ hits < _MIN_PRECISION * (cases.weights @ is_read)).any():
        return 0.0, 0.0
    recalls = hits.sum(axis=0) / is_class.sum(axis=0)
    influence = ((hits - recalls * is_class) / is_class.mean(axis=0)).mean(axis=1)
    return float(recalls.mean()), mean_error(influence, cases.clusters)
