"""Finds the faults that reading the sample hides: rows that were dropped, and texts respelled."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from xdl_monitor.checks.inputs.compared import Compared
from xdl_monitor.checks.inputs.faults import MIN_FAULTY_SHARE, Fault, percent_or_none
from xdl_monitor.checks.inputs.profile import REFUSED, RESPELLED, refused_share, respelled_rows
from xdl_monitor.data.sample import Sample
from xdl_monitor.results.wording import percent

_MIN_REFUSED_SHARE = 0.02
_MIN_RISE = 2


class Refusal(NamedTuple):
    """A column whose values leave a `share` of the rows unanswered, and whether that is new."""

    subject: str
    share: float
    what: str
    is_new: bool


def find_refusals(sample: Sample, columns: Mapping[str, Compared]) -> Iterator[Refusal]:
    """Find the columns that cost many rows their answer. This needs no baseline."""
    rejections = sorted(sample.rows.rejections, key=lambda rejection: rejection.count)
    for name, reason in {r.feature: r.reason for r in rejections if r.feature}.items():
        if (share := refused_share(sample, name)) < _MIN_REFUSED_SHARE:
            continue
        what = f"{percent(share)} of rows get no answer: {reason}."
        before = columns[name].past.level(REFUSED) if name in columns else 0.0
        if name in columns:
            what += f" In {columns[name].past.source}, that was so of {percent_or_none(before)}."
        is_new = share >= max(_MIN_RISE * before, before + _MIN_REFUSED_SHARE)
        yield Refusal(name, share, what, is_new)


def seldom_refused(sample: Sample) -> list[str]:
    """Return the columns that cost too few rows their answer for a finding to stay open."""
    return [
        name for name in sample.features if refused_share(sample, name) < _MIN_REFUSED_SHARE / 2
    ]


def find_respelled(column: Compared) -> Fault | None:
    """Find texts that the log has begun to write in another case or spacing than the model's.

    The audit reads them in the model's spelling, but production may have sent them as logged. So
    here it is the sample that is sound, and the "repair" that shows the fault.
    """
    sample, before = column.cohort.sample, column.past.level(RESPELLED)
    rows = respelled_rows(sample, column.name)
    if not column.is_above(rows, before + MIN_FAULTY_SHARE):
        return None
    return Fault(
        "renamed_values",
        f"In {percent(rows.mean())} of rows, {column.name} is logged in another case or spacing "
        f"than in {column.past.source}, which the model would not recognise.",
        f"Check how production spells {column.name}. If it sends what it logs, mend the spelling.",
        rows,
        {column.name: sample.as_logged[column.name].cells()},
    )
