"""Keeps each finding's standing and its history, to which lines are only ever added."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from sqlmodel import Session, col, select

from xdl_monitor.errors import whole_id
from xdl_monitor.results import (
    SEVERITIES,
    Acceptance,
    Alert,
    AuditResult,
    FindingEvent,
    TrackedFinding,
    digest,
)
from xdl_monitor.store import chain, lifecycle
from xdl_monitor.store.database import Database
from xdl_monitor.store.lifecycle import Move, Standing
from xdl_monitor.store.rows import storable
from xdl_monitor.store.tables import FindingEventRow, StandingRow


class Findings:
    """Those of one audit name. Any unambiguous start of a finding's id stands for it."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name

    def all(self) -> list[TrackedFinding]:
        """With those that need attention first, and then the most severe and the oldest."""
        now = datetime.now(UTC)
        with self._database.reading() as session:
            standings = standings_of(session, self._name)
            history = histories_of(session, self._name)
        moves = (lifecycle.as_of(standing, now) for standing in standings.values())
        tracked = [m.standing.public([*history[m.standing.id], *m.events]) for m in moves]
        rank = {"acknowledged": 1, "accepted": 2, "resolved": 3}
        return sorted(
            tracked, key=lambda f: (rank.get(f.state, 0), -SEVERITIES.index(f.severity), f.since)
        )

    def histories(self) -> dict[str, list[FindingEvent]]:
        with self._database.reading() as session:
            return histories_of(session, self._name)

    def one(self, finding_id: str) -> TrackedFinding:
        tracked = {finding.id: finding for finding in self.all()}
        return tracked[whole_id(finding_id, tracked, "finding", "xdl findings")]

    def accepted_ids(self) -> set[str]:
        return {finding.id for finding in self.all() if finding.state == "accepted"}

    def acknowledge(self, finding_id: str, by: str, why: str | None = None) -> TrackedFinding:
        return self._decide(finding_id, lambda s, now: lifecycle.acknowledged(s, by, why, now))

    def accept(self, finding_id: str, acceptance: Acceptance) -> TrackedFinding:
        return self._decide(finding_id, lambda s, now: lifecycle.accepted(s, acceptance, now))

    def _decide(
        self, finding_id: str, decision: Callable[[Standing, datetime], Move]
    ) -> TrackedFinding:
        whole = self.one(finding_id).id
        with self._database.writing() as session:
            standing = standings_of(session, self._name)[whole]
            _save(session, self._name, decision(standing, datetime.now(UTC)))
        return self.one(whole)


def track_findings(
    session: Session, results: Sequence[AuditResult], now: datetime, *, announce: bool
) -> list[Alert]:
    name, window = results[-1].name, results[-1].window
    live = [r for r in results if r.status != "no_traffic" and not r.model.is_retired]
    alerts = []
    for move in lifecycle.after_audit(standings_of(session, name), live, now, announce=announce):
        _save(session, name, move)
        standing = move.standing
        if move.alert:
            is_over = move.alert == "resolved"
            alert = Alert(
                id=digest([name, move.alert, standing.id, now.isoformat()])[:12],
                name=name,
                event=move.alert,
                severity=(is_over and standing.announced) or standing.severity,
                raised_at=now,
                window=window,
                audit=move.audit,
                finding=standing.public(),
                reason=" ".join(event.why for event in move.events if event.why),
            )
            alerts.append(alert)
    return alerts


def standings_of(session: Session, name: str) -> dict[str, Standing]:
    query = select(StandingRow).where(StandingRow.name == name)
    rows = session.exec(query.order_by(col(StandingRow.since), col(StandingRow.id)))
    return {row.id: Standing.model_validate_json(row.standing) for row in rows}


def histories_of(session: Session, name: str) -> defaultdict[str, list[FindingEvent]]:
    histories = defaultdict(list)
    query = select(FindingEventRow).where(FindingEventRow.name == name)
    for row in session.exec(query.order_by(col(FindingEventRow.number))):
        histories[row.finding_id].append(FindingEvent.model_validate(dict(row)))
    return histories


def _save(session: Session, name: str, move: Move) -> None:
    standing = move.standing
    columns = storable(standing.model_dump(include=set(StandingRow.model_fields)))
    session.merge(StandingRow(name=name, standing=standing.canonical_json(), **columns))
    for event in move.events:
        row = FindingEventRow(name=name, finding_id=standing.id, **storable(dict(event)))
        session.add(row)
        session.flush()  # which numbers it
        chain.append(session, name, "event", row.number)
