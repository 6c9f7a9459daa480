"""The release gate of `xdl audit`: what makes `--fail-on` and `--require` exit with 1."""

from collections.abc import Collection, Iterable, Sequence

from xdl_monitor.checks.registry import check_classes
from xdl_monitor.errors import InputError, suggestion
from xdl_monitor.results import AuditResult, Severity, TrackedFinding

_STATUS_PHRASES = {
    "flagged": "raised a finding",
    "inconclusive": "was inconclusive",
    "skipped": "was skipped",
    "failed": "failed to run",
}


def required_checks(options: Iterable[str]) -> list[str]:
    """Return the names that the `--require` options list. Raise `InputError` for an unknown one."""
    names = [name.strip() for option in options for name in option.split(",")]
    known = check_classes()
    for name in names:
        if name not in known:
            raise InputError(f"--require: {name!r} is not a check. {suggestion(name, known)}")
    return list(dict.fromkeys(names))


def accepted_ids(tracked: Sequence[TrackedFinding]) -> set[str]:
    """Return the ids of the accepted findings, and of their effects."""
    accepted = {finding.id for finding in tracked if finding.state == "accepted"}
    return accepted | {finding.id for finding in tracked if finding.cause in accepted}


def has_severe_finding(
    results: Sequence[AuditResult], severity: Severity, accepted: Collection[str]
) -> bool:
    """Return whether a model in service has a finding this severe that nobody has accepted."""
    findings = (finding for result in _in_service(results) for finding in result.all_findings())
    return any(f.is_at_least(severity) and f.id not in accepted for f in findings)


def unmet_requirements(
    results: Sequence[AuditResult], required: Sequence[str], accepted: Collection[str]
) -> list[str]:
    """Return a sentence for each required check that a model in service did not pass."""
    live, sentences = _in_service(results), []
    for result in live:
        version = f" for version {result.model.version}" if len(live) > 1 else ""
        for name in required:
            if why := _why_not_passed(result, name, accepted):
                sentences.append(f"The {name} check is required, but{version} it {why}")
    return sentences


def _in_service(results: Sequence[AuditResult]) -> list[AuditResult]:
    return [result for result in results if not result.model.is_retired]


def _why_not_passed(result: AuditResult, name: str, accepted: Collection[str]) -> str | None:
    check = next((check for check in result.checks if check.name == name), None)
    if check is None:
        return "is switched off (checks.only)." if name in result.switched_off else "did not run."
    status = result.shown_status(check)
    is_excused = status == "flagged" and _excused(result, name, accepted)
    if status in ("passed", "noted", "untested") or is_excused:
        return None
    return f"{_STATUS_PHRASES[check.status]}. {check.reason}"


def _excused(result: AuditResult, name: str, accepted: Collection[str]) -> bool:
    """Return whether the check raised findings, and someone has accepted them all."""
    raised = [f for f in result.all_findings() if f.kind == name and f.is_at_least("warning")]
    return bool(raised) and all(finding.id in accepted for finding in raised)
