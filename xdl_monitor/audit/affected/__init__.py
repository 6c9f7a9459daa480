"""Finds the rows of a whole window that a stored finding affects. Nothing is stored."""

from xdl_monitor.audit.affected.search import AffectedRows, affected_rows

__all__ = ["AffectedRows", "affected_rows"]
