"""The SQL store: the one source of truth, from which every view can be rebuilt."""

from xdl_monitor.store.store import AuditSummary, Store, open_store, store_exists, stored_audits

__all__ = ["AuditSummary", "Store", "open_store", "store_exists", "stored_audits"]
