"""The queue in which the models of one channel hold their alerts about broken columns.

An alert in it keeps its own row in the outbox until it is delivered, and gains a second row, whose
target is this queue. That row's `delivered_at` is when the alert was released. Alerts that are
released together have the same time, so a batch is the same however often it is tried.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from itertools import groupby

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, delete, func, select

from xdl_monitor.results import Alert
from xdl_monitor.store.batches import Batch, batch_id
from xdl_monitor.store.database import Database
from xdl_monitor.store.tables import AlertRow, DeliveryRow

SHARED_PREFIX = "shared:"


class _LinkedAlert(Alert):
    """An alert with its report's link, which the model that sends it could not work out."""

    report: str | None = None


class SharedQueue:
    """One channel's alerts about broken columns, from every model of the store.

    `target` is the channel's, and `address` tells apart the places that it may stand for.
    """

    def __init__(self, database: Database, target: str, address: str) -> None:
        self._database, self._target = database, target
        self._prefix = f"{SHARED_PREFIX}{target}:"
        self._queue = self._prefix + address

    def add(self, reports: Mapping[str, str | None], file: str | None = None) -> None:
        """Hold an audit file's alerts, unless they are here already. Each id has a link or None."""
        with self._database.writing() as session:
            for row in session.exec(select(AlertRow).where(col(AlertRow.id).in_(reports))).all():
                if session.get(DeliveryRow, (row.id, self._queue)):
                    continue
                at_old_address = col(DeliveryRow.target).startswith(self._prefix)
                session.exec(
                    delete(DeliveryRow).where(col(DeliveryRow.item) == row.id, at_old_address)
                )
                session.add(DeliveryRow(item=row.id, target=self._queue))
                alert = _LinkedAlert.model_validate_json(row.alert)
                places = {"report": reports[row.id], "file": file}
                row.alert = alert.model_copy(update=places).canonical_json()

    def held(self) -> list[Alert]:
        """Return the alerts that have not been released, oldest first."""
        with self._database.reading() as session:
            return [_unlinked(alert) for alert, at in self._undelivered(session) if at is None]

    def release(self, alerts: Sequence[Alert]) -> bool:
        """Make held alerts one batch. Return False if another process has released any of them."""
        in_queue = col(DeliveryRow.target) == self._queue
        query = select(DeliveryRow).where(in_queue, col(DeliveryRow.delivered_at).is_(None))
        query = query.where(col(DeliveryRow.item).in_([alert.id for alert in alerts]))
        with self._database.writing() as session:
            if len(rows := session.exec(query).all()) < len(alerts):
                return False
            now = datetime.now(UTC)
            # The times order the batches and tell them apart, whatever the machines' clocks say.
            last = session.exec(select(func.max(DeliveryRow.delivered_at)).where(in_queue)).one()
            for row in rows:
                row.delivered_at = max(now, last + timedelta.resolution) if last else now
        return True

    def released(self) -> list[Batch]:
        """Return the batches that the channel has not yet received, oldest first."""
        with self._database.reading() as session:
            by_time: dict[datetime, list[_LinkedAlert]] = {}
            for alert, at in self._undelivered(session):
                if at is not None:
                    by_time.setdefault(at, []).append(alert)
            keys = self._ids_and_incidents(session) if by_time else {}
        return [
            Batch(
                id=keys[at][0],
                alerts=tuple(map(_unlinked, alerts)),
                incidents=keys[at][1],
                reports={alert.id: alert.report for alert in alerts},
            )
            for at, alerts in sorted(by_time.items())
        ]

    def exclusive(self) -> AbstractContextManager[None]:
        """Return the lock that a process holds while it sends the batches."""
        return self._database.exclusive(self._queue)

    def _undelivered(self, session: Session) -> list[tuple[_LinkedAlert, datetime | None]]:
        """Return each alert that is still owed, with the time of its release."""
        own = aliased(DeliveryRow)
        query = select(AlertRow.alert, DeliveryRow.delivered_at).order_by(col(AlertRow.number))
        query = query.where(DeliveryRow.item == AlertRow.id, DeliveryRow.target == self._queue)
        query = query.where(own.item == AlertRow.id, own.target == self._target)
        rows = session.exec(query.where(col(own.delivered_at).is_(None)))
        return [(_LinkedAlert.model_validate_json(alert), at) for alert, at in rows]

    def _ids_and_incidents(self, session: Session) -> dict[object, tuple[str, tuple[str, ...]]]:
        """Return each batch's id and incidents, by the time of its release.

        A batch of several findings opens one incident, which closes with the last of them.
        """
        released_at = col(DeliveryRow.delivered_at)
        query = select(released_at, AlertRow.id, AlertRow.event, AlertRow.finding_id)
        query = query.where(DeliveryRow.item == AlertRow.id, DeliveryRow.target == self._queue)
        rows = session.exec(query.where(released_at.is_not(None)).order_by(released_at))
        keys: dict[object, tuple[str, tuple[str, ...]]] = {}
        unresolved: dict[str, set[str]] = {}
        for at, members in groupby(rows, key=lambda row: row[0]):
            _, alert_ids, events, finding_ids = zip(*members, strict=True)
            message_id, findings = batch_id(alert_ids), set(finding_ids)
            if "resolved" in events:
                incidents = sorted(findings.difference(*unresolved.values()))
                incidents += [key for key, left in unresolved.items() if left <= findings]
                unresolved = {
                    key: left - findings for key, left in unresolved.items() if left - findings
                }
            else:
                incidents = [message_id if len(findings) > 1 else finding_ids[0]]
                unresolved[incidents[0]] = findings
            keys[at] = message_id, tuple(incidents)
        return keys


def _unlinked(alert: _LinkedAlert) -> Alert:
    return Alert.model_validate(dict(alert))
