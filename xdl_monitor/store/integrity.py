"""Whether what is stored is still what was recorded."""

from collections.abc import Iterator

from sqlmodel import Session, select

from xdl_monitor.results import AuditResult, Integrity
from xdl_monitor.results.redaction import blobs_of, content_hash
from xdl_monitor.store import chain
from xdl_monitor.store.findings import histories_of, standings_of
from xdl_monitor.store.lifecycle import replayed
from xdl_monitor.store.rows import storable
from xdl_monitor.store.tables import AuditRow, BlobRow, StandingRow

_SET_THE_PEAK = ("opened", "reopened", "worsened")


def examine(session: Session, name: str, earlier_head: str | None) -> Integrity:
    """`earlier_head` may be cut short."""
    links = chain.links(session, name)
    problems = list(chain.breaks(session, name, links))
    if not problems:  # or the records may not even be readable
        stored = session.exec(select(AuditRow.result).where(AuditRow.name == name))
        records = {own.id: own for own in map(AuditResult.model_validate_json, stored)}
        problems += [*_edited_blobs(session, records), *_edited_standings(session, name, records)]
    if earlier_head and not any(link.hash.startswith(earlier_head) for link in links):
        problems.append(
            f"The chain does not hold the head {earlier_head}. Its end was cut off, or it was "
            "written anew."
        )
    head = links[-1].hash if links else None
    return Integrity(records=len(links), head=head, problems=tuple(problems))


def _edited_blobs(session: Session, records: dict[str, AuditResult]) -> Iterator[str]:
    """One that is gone is no fault: blobs are there to be erased."""
    owners = {sha256: own.id for own in records.values() for sha256 in blobs_of(own)}
    for sha256, audit in sorted(owners.items()):
        content = session.exec(select(BlobRow.content).where(BlobRow.sha256 == sha256)).first()
        if content is not None and content_hash(str(content)) != sha256:
            yield f"The blob {sha256[:12]} of audit {audit} was edited."


def _edited_standings(
    session: Session, name: str, records: dict[str, AuditResult]
) -> Iterator[str]:
    """Where a finding stands is not in the chain, but must follow from what is."""
    try:
        standings, histories = standings_of(session, name), histories_of(session, name)
    except ValueError:
        yield "The standing of a finding cannot be read."
        return
    query = select(StandingRow.id, StandingRow.state).where(StandingRow.name == name)
    listed = dict(session.exec(query).all())
    for finding_id in sorted({*standings, *histories}):
        if (standing := standings.get(finding_id)) is None:
            yield f"The finding {finding_id} was removed."
            continue
        state, acceptance = replayed(histories[finding_id])
        terms = [own and storable(dict(own)) for own in (acceptance, standing.acceptance)]
        shown = records[standing.audit].findings if standing.audit in records else ()
        is_as_found = any(dict(found).items() <= dict(standing).items() for found in shown)
        peaks = [own.severity for own in histories[finding_id] if own.event in _SET_THE_PEAK]
        derived = state, state, terms[0], peaks[-1:]
        stored = standing.state, listed[finding_id], terms[1], [standing.peak]
        if derived != stored or not is_as_found:
            yield f"The finding {finding_id} does not stand as its history says."
