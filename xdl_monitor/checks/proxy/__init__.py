"""The proxy check: which features carry a gap in scores between groups, or stand in for a group?"""

from xdl_monitor.checks.proxy.check import Proxy

__all__ = ["Proxy"]
