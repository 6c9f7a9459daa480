"""Erases an audit's raw rows from the store, the reports and the dashboard."""

from dataclasses import dataclass

from xdl_flows.delivery.outbox import deliver
from xdl_flows.delivery.views import workspace_of
from xdl_monitor.audit.remembered import forget_answers
from xdl_monitor.config import Settings
from xdl_monitor.locations import is_web, locate, remove_drafts
from xdl_monitor.results import Erasure
from xdl_monitor.store import open_store, store_exists


@dataclass(frozen=True)
class ErasureOutcome:
    """The ids of the erased `audits`, and the other audit names that hold the same rows."""

    audits: list[str]
    other_holders: list[str]


def erase_everywhere(settings: Settings, erasure: Erasure) -> ErasureOutcome | None:
    """Apply an erasure, or return None if nothing is stored under this audit's name.

    If it fails midway, calling it again finishes the work.
    """
    forget_answers(settings)
    if not store_exists(settings):
        return None
    with open_store(settings) as store:
        try:
            # Otherwise a delivery under way could mark as done a page that still has the rows.
            with store.exclusive("delivering"):
                audits = store.erasures.erase(erasure, settings.views)
        finally:  # the views lose their rows even if the database cannot be compacted now
            _remove_drafts(settings)
            deliver(settings)
        if not store.history() and not store.erasures.all():
            return None
        return ErasureOutcome(audits, store.erasures.other_holders(audits))


def _remove_drafts(settings: Settings) -> None:
    """Delete the temporary files that interrupted writes left behind."""
    folders = [settings.resolve(settings.report.folder)]
    if settings.dashboard.enabled and not is_web(workspace := workspace_of(settings)):
        folders += locate(workspace).glob("*/snapshots")
    remove_drafts(folders)
