"""Holds a challenger against the model in service, on the same rows. `run.py` has the steps."""

from xdl_monitor.audit.comparison.run import compare

__all__ = ["compare"]
