"""Decides whether an audit shows that a finding is over."""

from xdl_monitor.results import OTHER_VERSIONS, AuditResult, Finding
from xdl_monitor.results.wording import subject_label

# Stored findings may have this check and measure, which no audit will ever pass again.
_RETIRED_MEASURE = "leak", "blanked"


def has_retired_measure(finding: Finding) -> bool:
    return (finding.kind, finding.measure) == _RETIRED_MEASURE


def why_cleared(finding: Finding, result: AuditResult) -> str | None:
    """Say how this audit shows that the finding is over, or return None if it does not."""
    if any(failure.step == OTHER_VERSIONS for failure in result.failures):
        return None
    if finding.about == "feature" and finding.subject not in result.model.features:
        return f"The model no longer takes {finding.subject}."
    check = next((check for check in result.checks if check.name == finding.kind), None)
    if check is None or check.status == "failed":
        return None
    if has_retired_measure(finding):
        return f"The {finding.kind} check no longer makes this test. The inputs check replaces it."
    if check.status == "skipped":
        return None
    wanted = finding.measure, finding.subject, finding.qualifier, "passed"
    passed = any((m.name, m.subject, m.qualifier, m.verdict) == wanted for m in check.measures)
    if passed or finding.subject in check.exempt.get(finding.measure, ()):
        subject = subject_label(finding.subject, finding.about, starts=True)
        return f"{subject} now passes the {finding.kind} check."
    return None
