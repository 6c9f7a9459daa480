"""Chooses the earlier audits that a new one is compared with.

They are the model's first audits, which set its baseline, and its latest ones, which show how
ordinary windows vary. Their windows do not overlap, so that each is evidence of its own.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.checks.drift import Drift
from xdl_monitor.checks.inputs import InputFaults
from xdl_monitor.config import Settings
from xdl_monitor.results import AuditResult, TrackedFinding, Window
from xdl_monitor.results.history import AuditHistory
from xdl_monitor.store import Store
from xdl_monitor.store.timeline import TimelineEntry

# More than a baseline needs, since a subject with a finding cannot use some of them.
_AUDITS_AT_EACH_END = 16


def with_earlier_audits(
    store: Store, inputs: AuditInputs, earlier: Sequence[TimelineEntry]
) -> AuditHistory:
    """Return the inputs' history, with the audits to compare with among the `earlier` ones."""
    sha256, since = inputs.traffic.space.model.identity.sha256, inputs.settings.reference.since
    entries = [
        entry
        for entry in earlier
        if not entry.is_misdated and (not since or (entry.window.since or entry.at).date() >= since)
    ]
    of_model = [entry for entry in entries if entry.model_sha256 == sha256]
    chain = _disjoint(of_model, inputs.traffic.sample.window)
    audits = {
        audit.id: audit
        for ordered in (chain, chain[::-1])
        for audit in islice(_comparable(store, ordered, inputs), _AUDITS_AT_EACH_END)
    }

    findings = store.findings.all()
    unresolved, last_seen_in = _unresolved(store, findings, inputs)
    accepted_drift = _accepted_drift(findings, of_model)
    wanted = {*accepted_drift.values(), *_inherited(last_seen_in, entries, sha256)}
    if not of_model and entries:
        wanted.add(entries[-1].id)  # so that `drift` can say how a new model differs
    others = store.records(wanted - audits.keys())
    audits |= {audit.id: audit for audit in others if has_same_target(audit, inputs.settings)}
    return replace(
        inputs.history,
        audits=tuple(audits[entry.id] for entry in entries if entry.id in audits),
        unresolved=_subjects(unresolved),
        broken=_subjects(finding for finding in unresolved if finding.kind == InputFaults.name),
        accepted_drift=accepted_drift,
    )


def has_same_target(audit: AuditResult, settings: Settings) -> bool:
    """Return whether an audit was of the same output. Another target's says nothing of this one."""
    return bool(audit.settings.get("model", {}).get("output_name") == settings.model.output_name)


def _disjoint(entries: Sequence[TimelineEntry], today: Window) -> list[TimelineEntry]:
    """Keep the first window, and each that begins after the last one kept, with their revisions."""
    kept: list[TimelineEntry] = []
    for entry in entries:
        if not kept or entry.window == kept[-1].window or _follows(entry.window, kept[-1].window):
            kept.append(entry)
    return [entry for entry in kept if _follows(today, entry.window)] or kept


def _follows(window: Window, earlier: Window) -> bool:
    return window.since is None or earlier.until is None or window.since >= earlier.until


def _comparable(
    store: Store, entries: Iterable[TimelineEntry], inputs: AuditInputs
) -> Iterator[AuditResult]:
    """Yield the audits that have profiles, except any of today's own rows."""
    sample = inputs.traffic.sample
    today = sample.window, sample.fingerprint()
    for entry in entries:
        for audit in store.records([entry.id]):
            has_profile = any(check.profile for check in audit.checks)
            is_comparable = has_profile and has_same_target(audit, inputs.settings)
            if is_comparable and (audit.window, audit.rows.fingerprint) != today:
                yield audit


def _unresolved(
    store: Store, findings: Iterable[TrackedFinding], inputs: AuditInputs
) -> tuple[list[TrackedFinding], list[AuditResult]]:
    """Return the open findings against this baseline, and the audits that saw them."""
    kinds = {check.name for check in inputs.checks if check.reads_baseline}
    since = inputs.recorded_settings()["reference"]["since"]
    unresolved, audits = [], []
    for finding in findings:
        if finding.kind in kinds and finding.state != "resolved" and finding.is_at_least("warning"):
            for audit in store.records([finding.audit]):
                if audit.reference_since == since and has_same_target(audit, inputs.settings):
                    unresolved.append(finding)
                    audits.append(audit)
    return unresolved, audits


def _subjects(findings: Iterable[TrackedFinding]) -> tuple[str, ...]:
    return tuple(sorted({subject for finding in findings for subject in finding.subjects}))


def _inherited(
    last_seen_in: Iterable[AuditResult], entries: Iterable[TimelineEntry], sha256: str | None
) -> Iterator[str]:
    """Yield the audits of earlier models that open findings were measured against."""
    of_other_models = {entry.id for entry in entries if entry.model_sha256 != sha256}
    for audit in last_seen_in:
        compared_with = audit.inputs.history if audit.inputs else ()
        yield from islice(filter(of_other_models.__contains__, compared_with), _AUDITS_AT_EACH_END)


def _accepted_drift(
    findings: Iterable[TrackedFinding], entries: Iterable[TimelineEntry]
) -> dict[str, str]:
    """Return the audit, among these, in which each feature's drift was last accepted."""
    ids = {entry.id for entry in entries}
    return {
        finding.subject: event.audit
        for finding in findings
        for event in finding.history
        if finding.kind == Drift.name and event.event == "accepted" and event.audit in ids
        if event.audit
    }
