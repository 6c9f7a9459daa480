"""The rules by which verdicts on subjects become a check's status, and outcomes are merged."""

from collections.abc import Sequence
from dataclasses import replace

from xdl_monitor.checks.base import Flag, Outcome
from xdl_monitor.results import Impact, Measure, Profile, Severity, Verdict

MIN_ROWS = 30
"""The fewest independent rows that a verdict may rest on."""
_CRITICAL_SHARE_OF_DECISIONS = 0.05
_CRITICAL_LOSS_ADDED = 0.25


def majority_status(verdicts: Sequence[str | None]) -> Verdict:
    """Return "flagged" if any subject is, and "passed" only if more than half of them pass."""
    if "flagged" in verdicts:
        return "flagged"
    most_pass = not verdicts or 2 * verdicts.count("passed") > len(verdicts)
    return "passed" if most_pass else "inconclusive"


def unanimous_status(verdicts: Sequence[str | None]) -> Verdict:
    """Return "flagged" if any subject is, and "passed" only if none is inconclusive."""
    if "flagged" in verdicts:
        return "flagged"
    return "inconclusive" if "inconclusive" in verdicts else "passed"


def merge_outcomes(parts: Sequence[Outcome]) -> Outcome:
    """Merge the outcomes of several tests. Where two flag the same subject, the first is kept.

    A test that passes does not make up for one that is inconclusive.
    """
    verdicts = [part.status for part in parts if part.status not in ("skipped", "failed")]
    flags: dict[tuple[str, str | None], Flag] = {}
    for flag in (flag for part in parts for flag in part.flags):
        flags.setdefault((flag.measure.subject, flag.measure.qualifier), flag)
    exempt: dict[str, list[str]] = {}
    for measure, subjects in (item for part in parts for item in part.exempt.items()):
        exempt[measure] = list(dict.fromkeys([*exempt.get(measure, ()), *subjects]))
    profile: Profile = {}
    for subject, statistics in (item for part in parts for item in part.profile.items()):
        profile[subject] = profile.get(subject, {}) | statistics
    return Outcome(
        unanimous_status(verdicts) if verdicts else "skipped",
        " ".join(part.reason for part in parts if part.reason),
        [measure for part in parts for measure in part.measures],
        list(flags.values()),
        [block for part in parts for block in part.evidence],
        exempt,
        [artefact for part in parts for artefact in part.artefacts],
        [caveat for part in parts for caveat in part.caveats],
        profile,
    )


def without_pass(outcome: Outcome, why: str) -> Outcome:
    """Withdraw every pass and exemption, so that the outcome resolves no finding. Flags stay."""
    measures = [
        as_inconclusive(measure) if measure.verdict == "passed" else measure
        for measure in outcome.measures
    ]
    outcome = replace(outcome, measures=measures, exempt={})
    if outcome.status != "passed":
        return outcome
    return replace(outcome, status="inconclusive", reason=f"{outcome.reason} {why}")


def as_inconclusive(measure: Measure) -> Measure:
    return measure.model_copy(update={"verdict": "inconclusive"})


def severity_of(impact: Impact) -> Severity:
    """Return the severity of a fault that is known to matter."""
    changes_many = (impact.decisions or 0) >= _CRITICAL_SHARE_OF_DECISIONS
    return (
        "critical"
        if changes_many or (impact.loss_added or 0) >= _CRITICAL_LOSS_ADDED
        else "warning"
    )
