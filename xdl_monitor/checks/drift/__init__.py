"""The drift check: has what the model relies on moved since the baseline?"""

from xdl_monitor.checks.drift.check import Drift

__all__ = ["Drift"]
