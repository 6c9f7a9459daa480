"""Names segments. The name is a finding's subject, so it must outlast a threshold that wobbles."""

from collections.abc import Collection, Mapping, Sequence
from itertools import count

from xdl_monitor.checks.segments.discovery import SAME_SEGMENT
from xdl_monitor.data.conditions import overlap
from xdl_monitor.data.sample import Mask
from xdl_monitor.results import Condition
from xdl_monitor.results.explanations import ABSENT, PRESENT
from xdl_monitor.results.wording import series

_RANGES = {(">",): "high", ("<=",): "low", ("<=", ">"): "mid-range", ("missing",): "missing"}
_MAX_VALUES_NAMED = 2


def earlier_name(rows: Mask, earlier: Mapping[str, Mask]) -> str | None:
    """Return the name of the open finding that has most nearly these rows, if one is near."""
    name = max(earlier, key=lambda name: overlap(rows, earlier[name]), default=None)
    return name if name and overlap(rows, earlier[name]) >= SAME_SEGMENT else None


def new_name(conditions: Sequence[Condition], taken: Collection[str]) -> str:
    """Name a segment by its columns and their sides, such as "high hours and region = south"."""
    features = sorted({condition.feature for condition in conditions})
    name = series(_side([c for c in conditions if c.feature == feature]) for feature in features)
    numbered = (name if number == 1 else f"{name} ({number})" for number in count(1))
    return next(candidate for candidate in numbered if candidate not in taken)


def _side(conditions: Sequence[Condition]) -> str:
    first = conditions[0]
    if side := _RANGES.get(tuple(sorted({condition.op for condition in conditions}))):
        return f"{side} {first.feature}"
    if isinstance(first.value, tuple) and len(first.value) > _MAX_VALUES_NAMED:
        return f"certain values of {first.feature}"
    if first.value in (PRESENT, ABSENT):
        is_present = first.value == PRESENT
        return first.feature if is_present else f"no {first.feature.removeprefix('the ')}"
    return str(first)
