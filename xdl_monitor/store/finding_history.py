"""Reads each finding's events, and looks up what the finding's figures were at each of them."""

from collections import defaultdict
from functools import cache, partial

from sqlmodel import Session, col, select

from xdl_monitor.results import FindingEvent, Sighting
from xdl_monitor.results.checks import with_effects
from xdl_monitor.store.excerpts import read_excerpt
from xdl_monitor.store.tables import FindingEventRow, FindingRow
from xdl_monitor.store.timeline import timeline


class SightingReader:
    """Looks up a finding as past audits reported it. Each audit is parsed at most once."""

    def __init__(self, session: Session, name: str) -> None:
        self._session = session
        self._audits = {audit.id: audit for audit in timeline(session, name)}
        self.excerpt = cache(partial(read_excerpt, session))

    def at_event(self, finding_id: str, event: FindingEvent) -> Sighting | None:
        """Return the finding as the event's audit reported it, or None if it did not."""
        audit = self._audits.get(event.audit or self._infer_audit(finding_id, event) or "")
        if audit is None or (excerpt := self.excerpt(audit.id)) is None:
            return None
        finding = next((f for f in with_effects(excerpt.findings) if f.id == finding_id), None)
        return None if finding is None else Sighting.of(finding, audit.id, audit.at)

    def _infer_audit(self, finding_id: str, event: FindingEvent) -> str | None:
        """Infer which audit a decision responded to, as the first release did not record it."""
        if event.event not in ("acknowledged", "accepted"):
            return None
        query = select(FindingRow.audit_id).where(
            FindingRow.id == finding_id, FindingRow.severity == event.severity
        )
        reported_in = set(self._session.exec(query))
        for audit in reversed(self._audits.values()):
            if audit.recorded_at <= event.at and audit.id in reported_in:
                return audit.id
        return None


def read_histories(session: Session, name: str) -> defaultdict[str, list[FindingEvent]]:
    """Return each finding's events, oldest first, by the finding's id."""
    histories = defaultdict(list)
    query = select(FindingEventRow).where(FindingEventRow.name == name)
    for row in session.exec(query.order_by(col(FindingEventRow.number))):
        histories[row.finding_id].append(FindingEvent.model_validate(dict(row)))
    return histories


def read_histories_with_sightings(
    session: Session, name: str
) -> defaultdict[str, list[FindingEvent]]:
    """Return what `read_histories` does, with each event's `seen` filled in."""
    histories, sightings = read_histories(session, name), SightingReader(session, name)
    for finding_id, events in histories.items():
        events[:] = (
            event.model_copy(update={"seen": sightings.at_event(finding_id, event)})
            for event in events
        )
    return histories
