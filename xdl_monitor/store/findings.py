"""Stores each finding's current state and its append-only history. `lifecycle` has the rules."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from sqlmodel import Session, col, select

from xdl_monitor.errors import expand_id
from xdl_monitor.results import (
    SEVERITIES,
    Acceptance,
    Alert,
    AuditResult,
    FindingEvent,
    TrackedFinding,
    digest,
)
from xdl_monitor.results.causes import cost_of
from xdl_monitor.store import chain, decisions, lifecycle
from xdl_monitor.store.database import Database
from xdl_monitor.store.excerpts import model_setup
from xdl_monitor.store.finding_history import (
    SightingReader,
    read_histories,
    read_histories_with_sightings,
)
from xdl_monitor.store.finding_state import FindingState, Transition
from xdl_monitor.store.rows import storable
from xdl_monitor.store.tables import FindingEventRow, FindingStateRow

_STATE_ORDER = {"acknowledged": 1, "accepted": 2, "resolved": 3}


class Findings:
    """The tracked findings of one audit name. Any unambiguous prefix can stand for an id."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name

    def all(self) -> list[TrackedFinding]:
        """Return every finding: open ones first, then by severity, cost and age."""
        now = datetime.now(UTC)
        with self._database.reading() as session:
            states = read_states(session, self._name)
            histories = read_histories_with_sightings(session, self._name)
        findings = []
        for finding_id, tracked in states.items():
            current = decisions.expire_acceptance(tracked, now)
            findings.append(current.tracked.with_history([*histories[finding_id], *current.events]))
        return sorted(
            findings,
            key=lambda f: (
                _STATE_ORDER.get(f.state, 0),
                -SEVERITIES.index(f.severity),
                -cost_of(f),
                f.since,
            ),
        )

    def histories(self) -> dict[str, list[FindingEvent]]:
        """Return each finding's events, oldest first, by the finding's id."""
        with self._database.reading() as session:
            return read_histories_with_sightings(session, self._name)

    def get(self, finding_id: str) -> TrackedFinding:
        tracked = {finding.id: finding for finding in self.all()}
        return tracked[expand_id(finding_id, tracked, "finding", "xdl findings")]

    def acknowledge(self, finding_id: str, by: str, why: str | None = None) -> TrackedFinding:
        """Record that a person has seen the finding."""
        return self._decide(finding_id, lambda f, now: decisions.acknowledge(f, by, why, now))

    def accept(self, finding_id: str, acceptance: Acceptance) -> TrackedFinding:
        """Record that a person tolerates the finding until a given time."""
        return self._decide(finding_id, lambda f, now: decisions.accept(f, acceptance, now))

    def _decide(
        self, finding_id: str, decide: Callable[[FindingState, datetime], Transition]
    ) -> TrackedFinding:
        full_id = self.get(finding_id).id
        with self._database.writing() as session:
            tracked = read_states(session, self._name)[full_id]
            _save(session, self._name, decide(tracked, datetime.now(UTC)))
        return self.get(full_id)


def track_findings(
    session: Session, results: Sequence[AuditResult], now: datetime, *, announce: bool
) -> list[Alert]:
    """Update the findings' states from the newest window's results, and return the alerts due."""
    main = results[-1]
    live = [r for r in results if r.status != "no_traffic" and not r.model.is_retired]
    states = _read_states_with_decisions(session, main.name)
    alerts = []
    for transition in lifecycle.apply_audit(states, live, now, announce=announce):
        _save(session, main.name, transition)
        if event := transition.alert:
            tracked = transition.tracked
            is_over = event == "resolved"
            reasons = [_reason(entry) for entry in transition.events if entry.why]
            reasons += _lingering_effects(tracked, live) if is_over else []
            alert = Alert(
                id=digest([main.name, event, tracked.id, now.isoformat()])[:12],
                name=main.name,
                event=event,
                severity=tracked.announced if is_over and tracked.announced else tracked.severity,
                raised_at=now,
                window=main.window,
                audit=transition.audit,
                finding=tracked.with_history(),
                reason=" ".join(reasons),
            )
            alerts.append(alert)
    return alerts


def read_states(session: Session, name: str) -> dict[str, FindingState]:
    """Return each finding's stored state by its id."""
    query = select(FindingStateRow).where(FindingStateRow.name == name)
    rows = session.exec(query.order_by(col(FindingStateRow.since), col(FindingStateRow.id)))
    return {row.id: FindingState.model_validate_json(row.standing) for row in rows}


def _read_states_with_decisions(session: Session, name: str) -> dict[str, FindingState]:
    """Read the states, adding the figures and the model that each decision in force was about."""
    states, histories = read_states(session, name), read_histories(session, name)
    sightings = SightingReader(session, name)
    for finding_id, tracked in states.items():
        if decision := tracked.with_history(histories[finding_id]).decision:
            update: dict[str, object] = {"decided_on": sightings.at_event(finding_id, decision)}
            # The first release stored the models' file hashes, but not their setups.
            if not tracked.setups and (excerpt := sightings.excerpt(tracked.audit)):
                update["setups"] = (model_setup(excerpt),)
            states[finding_id] = tracked.model_copy(update=update)
    return states


def _reason(event: FindingEvent) -> str:
    return f"Its acceptance has lapsed. {event.why}" if event.event == "lapsed" else str(event.why)


def _lingering_effects(cause: FindingState, live: Sequence[AuditResult]) -> list[str]:
    """Return a sentence that names the effects of a resolved finding that are still found."""
    found = {f.id for result in live for f in result.all_findings() if f.is_at_least("warning")}
    if titles := [effect.title for effect in cause.effects if effect.id in found]:
        return [f"Still found: {' '.join(titles)} What is also found in later rows will alert."]
    return []


def _save(session: Session, name: str, transition: Transition) -> None:
    tracked = transition.tracked
    columns = storable(tracked.model_dump(include=set(FindingStateRow.model_fields)))
    session.merge(FindingStateRow(name=name, standing=tracked.canonical_json(), **columns))
    for event in transition.events:
        columns = storable(event.model_dump(exclude={"seen"}))
        row = FindingEventRow(name=name, finding_id=tracked.id, **columns)
        session.add(row)
        session.flush()  # assigns its number
        chain.append(session, name, "event", row.number)
