"""Says what would become of each open finding if the challenger went into service."""

from collections.abc import Iterable, Sequence

from xdl_monitor.results import (
    SEVERITIES,
    AuditResult,
    ComparedFinding,
    Finding,
    TrackedFinding,
    is_worse,
)
from xdl_monitor.results.causes import share_a_feature
from xdl_monitor.results.wording import series
from xdl_monitor.store.clearing import why_cleared

# These hold a model against its own past. A challenger is held against the champion instead.
_AGAINST_OWN_PAST = "performance", "drift"
_NOT_LEGITIMATE = "forbidden", "leak"
_ORDER = "new", "worsened", "mended", "kept", "unjudged", "absent"


def compare_findings(
    current: AuditResult, other: AuditResult, tracked: Sequence[TrackedFinding]
) -> tuple[ComparedFinding, ...]:
    """Return the fate of each warning or worse: the store's, this window's and the challenger's."""
    unresolved = [finding for finding in tracked if finding.state != "resolved"]
    known = {f.id: f for f in (*_serious(unresolved), *_serious(current.all_findings()))}
    fates = {id_: _fate(finding, current, other) for id_, finding in known.items()}
    # A leaked word stays in the texts, so a model that rightly ignores it is off where it occurs.
    leaked = [f for f in known.values() if f.kind == "leak" and f.about != "feature"]
    for finding in _serious(other.all_findings()):
        if finding.conditions and any(share_a_feature(finding, leak) for leak in leaked):
            continue
        if finding.kind not in _AGAINST_OWN_PAST and not _match(finding, known.values()):
            fates[finding.id] = _entry(finding, "new", finding.summary)

    causes = {finding.id: finding.cause for finding in unresolved}
    causes |= {e.id: f.id for f in (*other.findings, *current.findings) for e in f.effects}

    def goes_with_its_cause(entry: ComparedFinding) -> bool:
        cause = fates.get(causes.get(entry.finding.id) or "")
        return cause is not None and entry.status in (cause.status, "unjudged", "absent")

    listed = (entry for entry in fates.values() if not goes_with_its_cause(entry))
    return tuple(
        sorted(
            listed, key=lambda e: (_ORDER.index(e.status), -SEVERITIES.index(e.finding.severity))
        )
    )


def unavailable_features(current: AuditResult, other: AuditResult) -> tuple[str, ...]:
    """Return the leaked and forbidden features that the current model uses and the other does not.

    What they add to the current model's accuracy is not there for a sound model to match.
    """
    faults = [f for f in _serious(current.all_findings()) if f.kind in _NOT_LEGITIMATE]
    mended = [
        f for f in faults if f.about != "model" and _fate(f, current, other).status == "mended"
    ]
    # Clearing a finding's subject says nothing of the related features that the other still takes.
    dropped = {name for f in mended for name in f.related if name not in other.model.features}
    return tuple(sorted({finding.subject for finding in mended} | dropped))


def _fate(finding: Finding, current: AuditResult, other: AuditResult) -> ComparedFinding:
    if theirs := _match(finding, _serious(other.all_findings())):
        status = "worsened" if is_worse(theirs.severity, finding.severity) else "kept"
        return _entry(theirs, status, theirs.summary)
    dropped = sorted({c.feature for c in finding.conditions} - {*other.model.features})
    if dropped and other.settings["traffic"]["kind"] == "table":  # traits describe any model's rows
        reason = f"The challenger does not take {series(dropped)}, so these rows were not tested."
        return _entry(finding, "unjudged", reason)
    if why := why_cleared(finding, other):
        is_shown = _match(finding, _serious(current.all_findings()))
        if not is_shown and why_cleared(finding, current):
            return _entry(finding, "absent", "Neither model shows it in this window.")
        return _entry(finding, "mended", why)
    if note := _match(finding, other.all_findings()):
        return _entry(finding, "unjudged", f"It is only a note in the challenger: {note.summary}")
    check = next((check for check in other.checks if check.name == finding.kind), None)
    if check is None:
        return _entry(finding, "unjudged", f"A comparison does not run the {finding.kind} check.")
    if check.status in ("skipped", "inconclusive"):
        return _entry(finding, "unjudged", check.reason)
    return _entry(finding, "unjudged", "These rows neither show it in the challenger nor clear it.")


def _entry(finding: Finding, status: str, reason: str) -> ComparedFinding:
    plain = {name: getattr(finding, name) for name in Finding.model_fields}
    return ComparedFinding.model_validate({"finding": plain, "status": status, "reason": reason})


def _serious(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.is_at_least("warning")]


def _match(finding: Finding, others: Iterable[Finding]) -> Finding | None:
    """Find the same fault, which may be named after another of the features that it is about."""
    alike = (f for f in others if (f.kind, f.qualifier) == (finding.kind, finding.qualifier))
    # Two segments of one column can have no row in common.
    is_by_feature = finding.about != "segment"
    same = [
        f for f in alike if f.id == finding.id or (is_by_feature and share_a_feature(f, finding))
    ]
    return max(same, key=lambda f: f.id == finding.id, default=None)
