"""The queue of audits to publish to each view, and of alerts to send to each channel.

A view is an output that is rebuilt from the store, such as the dashboard. An item stays queued
until it has been delivered.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from sqlmodel import Session, col, select

from xdl_monitor.config import PREFECT_EVENTS, Channel
from xdl_monitor.results import Alert, AlertKind
from xdl_monitor.store import operational_alerts
from xdl_monitor.store.database import Database
from xdl_monitor.store.shared_queue import SHARED_PREFIX, SharedQueue
from xdl_monitor.store.tables import AlertRow, AuditRow, DeliveryRow

_PENDING = col(DeliveryRow.delivered_at).is_(None)


class Outbox:
    """The pending deliveries of one audit name."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name

    def audits_for(self, view: str) -> list[str]:
        """Return the id of each audit that the view still lacks."""
        query = select(AuditRow.id).where(AuditRow.name == self._name)
        query = query.where(AuditRow.id == DeliveryRow.item, DeliveryRow.target == view, _PENDING)
        with self._database.reading() as session:
            return list(session.exec(query.order_by(col(AuditRow.number))))

    def alerts_for(self, channel: Channel) -> list[Alert]:
        """Return the alerts that the channel has not yet received, oldest first."""
        with self._database.reading() as session:
            pending = _pending_alerts(session, self._name)
            return [alert for alert, delivery in pending if delivery.target == channel.target]

    def shared(self, channel: Channel, address: str) -> SharedQueue:
        """Return the queue of every model whose channel leads to the same `address`."""
        return SharedQueue(self._database, channel.target, address)

    def mark_delivered(self, item: str, target: str) -> None:
        self.mark_all_delivered([item], target)

    def mark_all_delivered(self, items: Iterable[str], target: str) -> None:
        with self._database.writing() as session:
            for item in items:
                session.merge(DeliveryRow(item=item, target=target, delivered_at=datetime.now(UTC)))

    def drop(self, item: str, target: str) -> None:
        """Give up on delivering the item to this target."""
        with self._database.writing() as session:
            if row := session.get(DeliveryRow, (item, target)):
                session.delete(row)

    def report(self, alert: Alert, channels: Sequence[Channel], key: str | None = None) -> None:
        """Queue an operational alert, unless a problem of its kind and key was announced."""
        with self._database.writing() as session:
            queue_alerts(session, operational_alerts.note_problem(session, alert, key), channels)

    def clear(self, kind: AlertKind, key: str) -> None:
        """Mark an operational problem as over."""
        with self._database.writing() as session:
            operational_alerts.clear(session, self._name, kind, key)

    def queue(self, audit_ids: Iterable[str], views: Sequence[str]) -> None:
        """Queue the audits to be published to the views again."""
        with self._database.writing() as session:
            for audit_id in audit_ids:
                queue_audit(session, audit_id, views)

    def readdress(self, channels: Sequence[Channel]) -> None:
        """Move the pending alerts of removed channels to these, so fixing a URL loses none."""
        known = {channel.target for channel in (*channels, PREFECT_EVENTS)}
        successors = [channel for channel in channels if channel != PREFECT_EVENTS]
        with self._database.writing() as session:
            for alert, delivery in _pending_alerts(session, self._name):
                if delivery.target not in known and _add_deliveries(session, alert, successors):
                    session.delete(delivery)


def queue_audit(session: Session, audit_id: str, views: Iterable[str]) -> None:
    """Queue an audit for the views, even if it was delivered: that restores a deleted view."""
    for view in views:
        session.merge(DeliveryRow(item=audit_id, target=view, delivered_at=None))


def queue_alerts(session: Session, alerts: Iterable[Alert], channels: Sequence[Channel]) -> None:
    """Store the alerts, and queue each for the channels that should get it."""
    for alert in alerts:
        columns = alert.model_dump(include={"id", "name", "event", "severity", "raised_at"})
        finding_id = alert.finding.id if alert.finding else None
        session.add(AlertRow(finding_id=finding_id, alert=alert.canonical_json(), **columns))
        _add_deliveries(session, alert, channels)


def recipients(alert: Alert, channels: Sequence[Channel]) -> list[Channel]:
    """Return the channels that should get an alert.

    The channels for critical findings also get operational alerts, if no other URL would.
    """
    general = [channel for channel in channels if not channel.is_for_critical]
    is_unheard = alert.finding is None and all(channel == PREFECT_EVENTS for channel in general)
    return list(channels) if alert.severity == "critical" or is_unheard else general


def _add_deliveries(session: Session, alert: Alert, channels: Sequence[Channel]) -> bool:
    """Queue the alert for its recipients among the channels, and return whether it has any."""
    chosen = recipients(alert, channels)
    for channel in chosen:
        if session.get(DeliveryRow, (alert.id, channel.target)) is None:
            session.add(DeliveryRow(item=alert.id, target=channel.target))
    return bool(chosen)


def _pending_alerts(session: Session, name: str) -> list[tuple[Alert, DeliveryRow]]:
    query = select(AlertRow.alert, DeliveryRow).where(AlertRow.name == name)
    query = query.where(AlertRow.id == DeliveryRow.item, _PENDING).order_by(col(AlertRow.number))
    query = query.where(~col(DeliveryRow.target).startswith(SHARED_PREFIX))
    return [(Alert.model_validate_json(alert), row) for alert, row in session.exec(query).all()]
