"""The performance check: is the model still as good as it was at its baseline?"""

from xdl_monitor.checks.performance.check import Performance

__all__ = ["Performance"]
