"""Checks that nothing in the store was edited or removed after it was recorded."""

from collections.abc import Iterator, Sequence

from sqlmodel import Session, select

from xdl_monitor.results import AuditResult, FindingEvent, Integrity
from xdl_monitor.results.redaction import blobs_of, content_hash
from xdl_monitor.results.tracking import ONSETS
from xdl_monitor.store import chain
from xdl_monitor.store.finding_history import read_histories
from xdl_monitor.store.finding_state import FindingState
from xdl_monitor.store.findings import read_states
from xdl_monitor.store.lifecycle import replay_events
from xdl_monitor.store.rows import storable
from xdl_monitor.store.tables import AuditRow, BlobRow, FindingStateRow


def check_integrity(session: Session, name: str, earlier_head: str | None) -> Integrity:
    """Check the hash chain, the blobs and the findings' states.

    `earlier_head` is a head noted at some earlier time, or a prefix of it, that the chain must
    still contain.
    """
    links = chain.read_links(session, name)
    problems = list(chain.find_breaks(session, name, links))
    if not problems:  # records that break the chain may not even parse
        stored = session.exec(select(AuditRow.result).where(AuditRow.name == name))
        records = {record.id: record for record in map(AuditResult.model_validate_json, stored)}
        problems += [*_edited_blobs(session, records), *_edited_states(session, name, records)]
    if earlier_head and not any(link.hash.startswith(earlier_head) for link in links):
        problems.append(
            f"The chain does not hold the head {earlier_head}. Its end was cut off, or it was "
            "written anew."
        )
    head = links[-1].hash if links else None
    return Integrity(records=len(links), head=head, problems=tuple(problems))


def _edited_blobs(session: Session, records: dict[str, AuditResult]) -> Iterator[str]:
    """Report blobs that do not match their hash. A missing blob is fine: it may be erased."""
    owners = {sha256: record.id for record in records.values() for sha256 in blobs_of(record)}
    for sha256, audit in sorted(owners.items()):
        content = session.exec(select(BlobRow.content).where(BlobRow.sha256 == sha256)).first()
        if content is not None and content_hash(str(content)) != sha256:
            yield f"The blob {sha256[:12]} of audit {audit} was edited."


def _edited_states(session: Session, name: str, records: dict[str, AuditResult]) -> Iterator[str]:
    """Report findings whose state, which is not chained, does not follow from what is."""
    try:
        states, histories = read_states(session, name), read_histories(session, name)
    except ValueError:
        yield "The standing of a finding cannot be read."
        return
    query = select(FindingStateRow.id, FindingStateRow.state).where(FindingStateRow.name == name)
    state_column = dict(session.exec(query).all())
    for finding_id in sorted({*states, *histories}):
        if (tracked := states.get(finding_id)) is None:
            yield f"The finding {finding_id} was removed."
        elif not (
            state_column[finding_id] == tracked.state
            and _matches_history(tracked, histories[finding_id])
            and _matches_audit(tracked, records.get(tracked.audit))
        ):
            yield f"The finding {finding_id} does not stand as its history says."


def _matches_history(tracked: FindingState, history: Sequence[FindingEvent]) -> bool:
    state, acceptance = replay_events(history)
    # Events are stored with NUL escaped, so the acceptances are compared in that form.
    expected, stored = (a and storable(dict(a)) for a in (acceptance, tracked.acceptance))
    peaks = [entry.severity for entry in history if entry.event in ONSETS]
    return state == tracked.state and expected == stored and peaks[-1:] == [tracked.peak]


def _matches_audit(tracked: FindingState, record: AuditResult | None) -> bool:
    findings = record.all_findings() if record else ()
    return any(dict(finding).items() <= dict(tracked).items() for finding in findings)
