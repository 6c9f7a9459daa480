"""The ids of projects and panels, which are the same in every workspace and release."""

from uuid import NAMESPACE_URL, UUID, uuid5

FLEET_ID = uuid5(NAMESPACE_URL, "xdl-monitor-fleet")


def project_id(audit_name: str) -> UUID:
    return uuid5(NAMESPACE_URL, f"xdl-monitor:{audit_name}")


def panel_id(key: str) -> UUID:
    """Return the id of a chart, by its title, or of a card, by `text:` and its key."""
    return uuid5(NAMESPACE_URL, f"xdl-monitor-panel:{key}")
