"""Reads from the store what earlier audits hand on to a new one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from xdl_monitor.audit.earlier_audits import has_same_target, with_earlier_audits
from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.checks.leak import Leak
from xdl_monitor.config import Settings
from xdl_monitor.modalities.registry import has_query_budget
from xdl_monitor.results import AuditResult
from xdl_monitor.results.history import AuditHistory
from xdl_monitor.results.segments import open_segments
from xdl_monitor.store import Store, open_store, store_exists
from xdl_monitor.store.timeline import TimelineEntry

_AUDITS_RECALLED = 3
_WATCHED = ("feature", "word", "concept", "region", "appearance", "mark")


def history_before_loading(store: Store, settings: Settings) -> AuditHistory:
    """Read the part that shapes the loading: subjects to test again, and what to keep."""
    findings = [finding for finding in store.findings.all() if finding.state != "resolved"]
    watched = {finding.subject for finding in findings if finding.about in _WATCHED}
    questioned = {finding.subject for finding in findings if finding.kind == Leak.name}
    budgets: dict[str | None, int] = {}
    fingerprints = []
    artefacts = {}
    if has_query_budget(settings):
        recent = _recent(store, store.earlier(None, ""), settings.model.version)
        artefacts = store.artefacts(recent)  # images' marks and colours
        for audit in recent:
            if queries := audit.settings["budget"]["queries"]:
                budgets.setdefault(audit.model.sha256, queries)
            fingerprints.append(audit.model.fingerprint)
    return AuditHistory(
        tuple(sorted(watched)),
        budgets,
        questioned=tuple(sorted(questioned)),
        artefacts=artefacts,
        fingerprints=tuple(fingerprints),
        segments=open_segments(findings),
    )


def stored_artefacts(settings: Settings) -> Mapping[str, str]:
    """Return what the last audits fitted, without creating a store if there is none."""
    if not store_exists(settings):
        return {}
    with open_store(settings) as store:
        return history_before_loading(store, settings).artefacts


def complete_history(store: Store, inputs: AuditInputs) -> AuditInputs:
    """Add the part that depends on which window was loaded: the baseline and saved artefacts."""
    audit_id, history = inputs.audit_id(), inputs.history
    earlier = store.earlier(inputs.traffic.sample.window.until, audit_id)
    # A repeat is given what its first run was, so that its result is identical.
    if first_run := store.records([audit_id]):
        history = replace(recorded_history(store, first_run[0]), watched=history.watched)
        return replace(inputs, history=history)
    if any(check.reads_baseline for check in inputs.checks):
        history = with_earlier_audits(store, inputs, earlier)
    recent = _recent(store, earlier, inputs.settings.model.version)
    artefacts = store.artefacts([a for a in recent if has_same_target(a, inputs.settings)])
    return replace(inputs, history=replace(history, artefacts=artefacts))


def recorded_history(store: Store, audit: AuditResult) -> AuditHistory:
    """Return the history that a stored audit was given."""
    assert audit.inputs is not None
    return AuditHistory(
        watched=audit.inputs.watched,
        audits=tuple(store.records(audit.inputs.history)),
        unresolved=audit.inputs.unresolved,
        broken=audit.inputs.broken,
        questioned=audit.inputs.questioned,
        segments=audit.inputs.segments,
        accepted_drift=audit.inputs.accepted_drift,
        artefacts=store.artefacts([audit]),
        fingerprints=(audit.model.fingerprint,),
    )


def _recent(
    store: Store, earlier: Sequence[TimelineEntry], version: str | None
) -> list[AuditResult]:
    """Return the last few audits, the latest first. Any of this model version are preferred."""
    ranked = sorted(earlier, key=lambda a: (not a.is_misdated, version in (None, a.model_version)))
    return store.records(audit.id for audit in reversed(ranked[-_AUDITS_RECALLED:]))
