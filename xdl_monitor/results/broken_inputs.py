"""Names the columns whose faults make the rest of an audit doubtful."""

from collections.abc import Iterable, Sequence

from xdl_monitor.results.checks import Finding
from xdl_monitor.results.wording import series

_MAX_NAMED = 3


def suspect_columns(findings: Iterable[Finding]) -> list[str]:
    """Return the columns whose faults change enough answers to be more than a note."""
    faults = (f for f in findings if f.kind == "inputs" and f.is_at_least("warning"))
    return sorted({name for fault in faults for name in fault.subjects})


def what_they_did(columns: Sequence[str]) -> str:
    named = series(columns) if len(columns) <= _MAX_NAMED else f"{len(columns):,} columns"
    what = f"{named}s" if named in ("image", "text") else f"values in {named}"
    return f"Suspect {what} changed the model's answers"


def broken_input_warnings(findings: Iterable[Finding]) -> list[str]:
    if not (columns := suspect_columns(findings)):
        return []
    return [f"{what_they_did(columns)}, so a check that passed here may not pass on sound rows."]
