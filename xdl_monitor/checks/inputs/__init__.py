"""The inputs check: has a fault in a pipeline broken the values of a column?"""

from xdl_monitor.checks.inputs.check import InputFaults

__all__ = ["InputFaults"]
