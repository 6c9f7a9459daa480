"""Decides whether an audit shows that a finding is over."""

from xdl_monitor.results import OTHER_VERSIONS, AuditResult, Finding
from xdl_monitor.results.wording import subject_label

# Stored findings may have this check and measure, which no audit will ever pass again.
_RETIRED_MEASURE = "leak", "blanked"


def has_retired_measure(finding: Finding) -> bool:
    return (finding.kind, finding.measure) == _RETIRED_MEASURE


def why_moot(finding: Finding, result: AuditResult) -> str | None:
    """Say why the finding is over whatever the audit's rows hold, or return None if it is not."""
    if finding.about == "feature" and finding.subject not in result.model.features:
        return f"The model no longer takes {finding.subject}."
    has_run = any(c.name == finding.kind and c.status != "failed" for c in result.checks)
    if has_run and has_retired_measure(finding):
        return f"The {finding.kind} check no longer makes this test. The inputs check replaces it."
    return None


def why_cleared(finding: Finding, result: AuditResult) -> str | None:
    """Say how this audit shows that the finding is over, or return None if it does not."""
    if any(failure.step == OTHER_VERSIONS for failure in result.failures):
        return None
    if why := why_moot(finding, result):
        return why
    check = next((check for check in result.checks if check.name == finding.kind), None)
    if check is None or check.status in ("failed", "skipped"):
        return None
    wanted = finding.measure, finding.subject, finding.qualifier, "passed"
    passed = any((m.name, m.subject, m.qualifier, m.verdict) == wanted for m in check.measures)
    if passed or finding.subject in check.exempt.get(finding.measure, ()):
        if other := _successor(finding, result):
            return f"Its signs are gone, but there is another fault: {other.title}"
        subject = subject_label(finding.shown_subject, finding.about, starts=True)
        return f"{subject} now passes the {finding.kind} check."
    return None


def _successor(finding: Finding, result: AuditResult) -> Finding | None:
    """Return another fault that the audit found in the same texts or images."""
    others = (f for f in result.all_findings() if f.about == "input" and f.is_at_least("warning"))
    place = finding.kind, finding.subject
    return next((f for f in others if (f.kind, f.subject) == place and f.id != finding.id), None)
