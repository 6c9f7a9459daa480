"""The segments check: finds the parts of a table's traffic where outcomes contradict the model."""

from xdl_monitor.checks.segments.check import Segments

__all__ = ["Segments"]
